"""Projection on each block's leading principal components."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg

from pipeline.data.layout import Columns
from pipeline.errors import UserError
from pipeline.objects.collection import dense
from pipeline.steps.chain import Chain, Stored, Transform
from pipeline.steps.step import Input, Reduction
from pipeline.support.arrays import Floats
from pipeline.support.messages import Setting, counted
from pipeline.support.trust import Trusted

NO_VARIANCE = 1e-10  # Of the largest singular value. Such a component's direction is rounding alone.


class PCA(Reduction):
    key, place, noun = Setting("preprocess.pca"), 50, "component"
    needs_dense = True

    def fit(self, given: Input, value: int) -> "Projection":
        centre, by_block = given.remember("decomposition", lambda: decomposition(given))
        return Projection(centre, np.vstack([components[:value] for components in by_block]))

    @classmethod
    def clause(cls, values: list[int | None]) -> str:
        return f"they were projected on their leading principal components ({cls.alternatives(values, 'not at all')})"

    @classmethod
    def word(cls, value: int | None) -> str:
        return counted(value, cls.noun) if value else "no PCA"

    def limit(self, width: int, rows: int) -> int:
        return min(width, rows - 1)

    def check_rows(self, rows: int) -> None:
        if self.largest >= rows:
            raise UserError(
                self.key,
                f" asks for {self.largest:,} components, but the smallest training fold has {counted(rows, 'row')}, "
                f"which have at most {rows - 1:,}.",
            )


def decomposition(given: Input) -> tuple[Floats, list[Floats]]:
    """The mean, and for each block every component that has variance, with no loading on other blocks."""
    X, shares = dense(given.sample.X), given.sample.row_weights / given.sample.row_weights.sum()
    centre, by_block = shares @ X, []
    for block in given.columns.by_block().values():
        own = _components(np.sqrt(shares)[:, None] * (X.take(block, axis=1) - centre[block]))
        by_block.append(np.zeros((len(own), X.shape[1])))
        by_block[-1][:, block] = own
    return centre, by_block


def _components(centred: Floats) -> Floats:
    """The largest loading of each is positive, as in scikit-learn."""
    _, lengths, components = linalg.svd(centred, full_matrices=False)
    components = components[lengths >= NO_VARIANCE * lengths[0]]
    largest = components[np.arange(len(components)), np.abs(components).argmax(axis=1)]
    return np.asarray(components * np.sign(largest)[:, None])


@dataclass(frozen=True, eq=False)
class Projection(Transform):
    centre: Floats
    components: Floats  # [component, feature]

    name = "pca"

    def transform(self, X: Any) -> Any:
        return (dense(X) - self.centre) @ self.components.T

    def columns(self, given: Columns) -> Columns:
        """A component is in the block of the features that it loads on."""
        return given[np.abs(self.components).argmax(axis=1)].mixed()

    def pulled_back(self, coef: Floats) -> Floats:
        return coef @ self.components

    @property
    def params(self) -> dict[str, Any]:
        return {PCA.key.key: len(self.components)}

    def stored(self) -> Stored:
        return Stored({}, {"centre": self.centre, "components": self.components})

    @classmethod
    def from_stored(cls, stored: Stored, before: Chain, trusted: Trusted) -> Self:
        return cls(stored.array("centre", before.n_features), stored.array("components", None, before.n_features))
