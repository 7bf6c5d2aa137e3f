"""Projection on the leading principal components."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg

from pipeline.data.sample import Sample
from pipeline.objects.collection import dense
from pipeline.steps.step import MISMATCH, Destination, Input, Step, Stored, Transform
from pipeline.support.arrays import Floats

NO_VARIANCE = 1e-10  # Of the largest singular value. Such a component's direction is rounding alone.


@dataclass(frozen=True)
class PCA(Step):
    count: int

    def fit(self, given: Input) -> "Projection":
        centre, components = given.remember("decomposition", lambda: decomposition(given.sample))
        return Projection(centre, components[: self.count].copy())


def decomposition(sample: Sample) -> tuple[Floats, Floats]:
    """The mean, and every component that has variance. The largest loading of each is positive, as in scikit-learn."""
    X, shares = dense(sample.X), sample.row_weights / sample.row_weights.sum()
    centre = shares @ X
    _, lengths, components = linalg.svd(np.sqrt(shares)[:, None] * (X - centre), full_matrices=False)
    components = components[lengths >= NO_VARIANCE * lengths[0]]
    largest = components[np.arange(len(components)), np.abs(components).argmax(axis=1)]
    return centre, components * np.sign(largest)[:, None]


@dataclass(frozen=True, eq=False)
class Projection(Transform):
    centre: Floats
    components: Floats  # [component, feature]

    name = "pca"
    mixes = True

    def transform(self, X: Any) -> Any:
        return (dense(X) - self.centre) @ self.components.T

    def pulled_back(self, coef: Floats) -> Floats:
        return coef @ self.components

    @property
    def n_features(self) -> int:
        return len(self.components)

    def stored(self) -> Stored:
        return Stored({}, {"centre": self.centre, "components": self.components})

    @classmethod
    def from_stored(cls, stored: Stored, place: Destination) -> Self:
        centre, components = stored.arrays["centre"], stored.arrays["components"]
        if not centre.shape == components.shape[1:] == (place.width,):
            raise ValueError(MISMATCH)
        return cls(centre, components)
