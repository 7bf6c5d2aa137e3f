"""Keeping each block's features with the best F-scores."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from pipeline.data.sample import Sample
from pipeline.objects.collection import dense
from pipeline.steps.chain import MISMATCH, Chain, Stored, Subset
from pipeline.steps.step import Input, Reduction
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Setting, counted
from pipeline.support.trust import Trusted


class Selection(Reduction):
    key, place, noun = Setting("preprocess.select"), 30, "feature"
    supervised = selects = True
    centres = False

    def fit(self, given: Input, value: int) -> "Selected":
        rankings = given.remember("rankings", lambda: _rankings(given))
        return Selected(np.sort(np.concatenate([ranking[-value:] for ranking in rankings])), len(given.columns))

    @classmethod
    def clause(cls, values: list[int | None]) -> str:
        return f"the features with the largest F-scores were kept ({cls.alternatives(values, 'all')})"

    @classmethod
    def word(cls, value: int | None) -> str:
        return counted(value, cls.noun) if value else "all features"


def _rankings(given: Input) -> list[Indices]:
    """Each block's features, the best last. Of equal scores the later feature is kept, as by SelectKBest."""
    shares = explained_shares(given.sample)
    return [block[np.argsort(shares[block], kind="stable")] for block in given.columns.by_block().values()]


def explained_shares(sample: Sample) -> Floats:
    """The share of each feature's variance that the target explains. It ranks as F does. A constant gets −1."""
    X, shares = sample.X, sample.row_weights / sample.row_weights.sum()
    varies = dense(X.max(axis=0)).ravel() > dense(X.min(axis=0)).ravel()
    if sparse.issparse(X):
        means, variances = mean_variance_axis(X, axis=0, weights=sample.weights)
    else:
        X = X - shares @ X
        means, variances = np.zeros(X.shape[1]), shares @ X**2
    # The target's columns are orthogonal, so what each explains adds up.
    targets = sample.target.columns(sample)
    norms = np.sqrt(shares @ targets**2)
    directions = shares[:, None] * targets / np.where(norms > 0, norms, 1)
    explained = ((X.T @ directions - np.outer(means, directions.sum(axis=0))) ** 2).sum(axis=1)
    usable = varies & (variances > 0)
    # Rounded, so that rounding in the sums does not choose between copies of one feature.
    return np.where(usable, explained / np.where(usable, variances, 1), -1).round(13)


class Selected(Subset):
    name = "selection"

    @property
    def params(self) -> dict[str, Any]:
        return {Selection.key.key: len(self.kept)}

    def stored(self) -> Stored:
        return Stored({}, {"selected": self.kept})

    @classmethod
    def from_stored(cls, stored: Stored, before: Chain, trusted: Trusted) -> Self:
        kept = stored.array("selected", None, kind="i")
        if not 0 <= kept.min() <= kept.max() < before.n_features:
            raise ValueError(MISMATCH)
        return cls(kept, before.n_features)
