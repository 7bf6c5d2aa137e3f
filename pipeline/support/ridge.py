"""Ridge regression on a few columns, for the small models that stand beside a study's own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Moments:
    """Of some weighted rows. The fits with any scales of the columns and any penalty follow from them."""

    centre: Floats
    means: Floats
    gram: Floats
    products: Floats

    @classmethod
    def of(cls, X: Floats, targets: Floats, weights: Floats) -> Self:
        centre, means = weights @ X / weights.sum(), weights @ targets / weights.sum()
        weighted = (X - centre).T * weights
        return cls(centre, means, weighted @ (X - centre), weighted @ (targets - means))

    def coef(self, scales: Floats, penalties: Floats) -> Floats:
        """[penalty, column, output]. A column with a larger scale is penalised less."""
        used, coef = np.flatnonzero(scales), np.zeros((len(penalties), *self.products.shape))
        values, vectors = np.linalg.eigh(self.gram[np.ix_(used, used)] * np.outer(scales[used], scales[used]))
        vectors *= scales[used, None]
        shrunk = vectors.T @ self.products[used] / (np.maximum(values, 0) + penalties[:, None])[:, :, None]
        coef[:, used] = vectors @ shrunk
        return coef

    def predict(self, X: Floats, scales: Floats, penalties: Floats) -> Floats:
        """[penalty, row, output]"""
        return np.asarray(self.means + (X - self.centre) @ self.coef(scales, penalties))
