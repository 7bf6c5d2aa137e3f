"""The forms in which members see the features: as they are or as ranks, and with or without a weight for each."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from pipeline.data.layout import Columns
from pipeline.learners.training import TrainingSet
from pipeline.objects.collection import dense
from pipeline.steps.chain import MISMATCH, Chain, Stored, Transform
from pipeline.steps.preprocessing import normal_scores, quantiles_of
from pipeline.steps.relevance import Weigh, by_slopes, distances_of, median_of, relevance_weights
from pipeline.support.arrays import Floats, Indices
from pipeline.support.lapack import cholesky, invert, solved
from pipeline.support.trust import Trusted

WEIGHED_ROWS = 1000  # Finding weights costs their cube.
STEPS, FIRST_STEP = 12, 0.7  # In the logarithms of the weights.
SPREAD = 1.75  # Of those logarithms, under their normal prior.
FIRST_WIDTH, FIRST_NOISE = 2, 0.1  # Times the median distance, and times the signal's variance.


def by_likelihood(X: Floats, targets: Floats, counts: Floats) -> Floats:
    """Automatic relevance determination: the inverse length scales of a Gaussian process with a Matérn 3/2 kernel.

    Each climbs the marginal likelihood by a few steps, which are halved where they overshoot.
    """
    if not (median := median_of(distances_of(X))) or not targets.any():
        return np.zeros(X.shape[1])
    X = X * (math.sqrt(3) / (FIRST_WIDTH * median))
    logs = last = np.zeros(X.shape[1] + 1)  # The noise comes last.
    steps = np.full(len(logs), FIRST_STEP)
    for _ in range(STEPS):
        gradient = likelihood_gradient(X * np.exp(logs[:-1]), targets, FIRST_NOISE * np.exp(logs[-1]) / counts)
        gradient[:-1] -= (logs[:-1] - logs[:-1].mean()) / SPREAD**2
        steps[gradient * last < 0] /= 2
        logs, last = logs + steps * np.clip(gradient / 2, -1, 1), gradient
    return np.exp(logs[:-1])


def likelihood_gradient(X: Floats, targets: Floats, noise: Floats) -> Floats:
    """For each target, in the logarithms of the columns' scales and of the noise. The signal has its best variance."""
    gram = distances_of(X)
    decay = np.exp(-gram)
    gram += 1
    gram *= decay
    gram[np.diag_indices(len(X))] += noise
    if not cholesky(gram):
        return np.zeros(X.shape[1] + 1)
    coef = solved(gram, targets)
    invert(gram)
    pulls = (coef * (len(X) / np.sum(coef * targets))) @ coef.T
    pulls -= gram
    of_noise = pulls.diagonal() @ noise / 2
    pulls *= decay
    pulls *= np.tri(len(X), k=-1, dtype=bool).T
    return np.append(2 * np.sum(X * (pulls @ X), axis=0) - (pulls.sum(axis=0) + pulls.sum(axis=1)) @ X**2, of_noise)


@dataclass(frozen=True, eq=False)
class FittedView(Transform):
    ranked: Indices | None = None  # The columns that become normal scores,
    quantiles: Floats | None = None  # by these.
    weights: Floats | None = None

    def transform(self, X: Any) -> Any:
        if self.quantiles is not None:
            X = dense(X).copy()
            X[:, self.ranked] = normal_scores(X[:, self.ranked], self.quantiles)
        return X if self.weights is None else dense(X) * self.weights

    def columns(self, given: Columns) -> Columns:
        return given

    def stored(self) -> Stored:
        return Stored({}, {one.name: array for one in fields(self) if (array := getattr(self, one.name)) is not None})

    @classmethod
    def from_stored(cls, stored: Stored, before: Chain, trusted: Trusted) -> Self:
        return cls.of_width(stored, before.n_features)

    @classmethod
    def of_width(cls, stored: Stored, width: int) -> Self:
        view = cls(weights=stored.array("weights", width) if "weights" in stored.arrays else None)
        if "ranked" not in stored.arrays:
            return view
        if not np.isin(ranked := stored.array("ranked", None, kind="i"), np.arange(width)).all():
            raise ValueError(MISMATCH)
        return replace(view, ranked=ranked, quantiles=stored.array("quantiles", len(ranked), None))


class View(NamedTuple):
    title: str
    ranks: bool = False
    weigh: Weigh | None = None

    def fit(self, train: TrainingSet) -> FittedView:
        view, sample = FittedView(), train.sample
        if self.ranks:
            X = dense(sample.X)
            # A column of two values has no shape to mend, and normal scores would put them far apart.
            if len(ranked := np.flatnonzero(((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0))):
                view = FittedView(ranked, quantiles_of(X[:, ranked], sample.weights))
        if self.weigh is None:
            return view
        sample = replace(sample, X=view.transform(sample.X))
        return replace(view, weights=relevance_weights(sample, train.recipe.seed, self.weigh, WEIGHED_ROWS))


def through(view: FittedView, train: TrainingSet) -> TrainingSet:
    return replace(train, sample=replace(train.sample, X=view.transform(train.sample.X)), steps=train.steps.then(view))


VIEWS = (
    View("features"),
    View("ranks", ranks=True),
    View("ranks, weighted by slopes", ranks=True, weigh=by_slopes),
    View("features, weighted by likelihood", weigh=by_likelihood),
)
