"""The forms in which members see the features. Each maps every column on its own, and keeps the order of its values."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from pipeline.data.layout import Columns
from pipeline.data.sample import Sample
from pipeline.learners.training import TrainingSet
from pipeline.objects.collection import dense
from pipeline.steps.chain import Chain, Stored, Transform
from pipeline.steps.relevance import MOST_ROWS, by_slopes, relevance_weights
from pipeline.strategies.ensemble.likelihood import BLOCK_ROWS, MOST_BLOCKS, by_likelihood
from pipeline.support.arrays import Floats
from pipeline.support.trust import Trusted

PIECES, REACH = 16, 2.6  # The knots are the quantiles at even steps of the normal score, so a tail has several.
MOST_PIECES = 1024  # Of all columns, if each piece gets a length of its own.
WEIGHED_ROWS = MOST_BLOCKS * BLOCK_ROWS


@dataclass(frozen=True, eq=False)
class FittedView(Transform):
    """A column is linear between its knots and flat beyond them, and is then weighted."""

    knots: Floats | None = None  # [knot, column]
    rises: Floats | None = None  # [piece, column]: from each knot to the next.
    weights: Floats | None = None

    def transform(self, X: Any) -> Any:
        if self.knots is not None and self.rises is not None:
            given, X = dense(X), np.zeros(X.shape)
            for (low, high), rise in zip(itertools.pairwise(self.knots), self.rises, strict=True):
                X += (np.clip(given, low, high) - low) / np.where(high > low, high - low, 1) * rise
            X -= self.rises.sum(axis=0) / 2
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
        weights = stored.array("weights", width) if "weights" in stored.arrays else None
        if "knots" not in stored.arrays:
            return cls(weights=weights)
        knots = stored.array("knots", None, width)
        return cls(knots, stored.array("rises", len(knots) - 1, width), weights)


def normal_knots(X: Floats, counts: Floats, pieces: int = PIECES) -> tuple[Floats, Floats]:
    """Knots and rises that take each column to the normal scores of its ranks. Ties get the middle of their places."""
    order, shares = np.argsort(X, axis=0), counts / counts.sum()
    ranked, reached = np.take_along_axis(X, order, axis=0), np.cumsum(shares[order], axis=0)
    levels = special.ndtr(np.linspace(-REACH, REACH, pieces + 1)[1:-1])
    inner = (ranked[(reached[:-1] < level).sum(axis=0), np.arange(X.shape[1])] for level in levels)
    knots = np.array([ranked[0], *inner, ranked[-1]])
    places = np.array([shares @ (1 + np.sign(knot - X)) / 2 for knot in knots])
    rises = np.diff(special.ndtri(np.clip(places, 1e-3, 1 - 1e-3)), axis=0)
    # A column of two values has no shape to mend, and normal scores would put them far apart.
    return knots, np.where(_has_middle(X), rises, np.diff(knots, axis=0) > 0)


def _has_middle(X: Floats) -> Any:
    return ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)


def _unchanged(sample: Sample, seed: int) -> FittedView:
    return FittedView()


def _scaled(sample: Sample, seed: int) -> FittedView:
    return FittedView(weights=relevance_weights(sample, seed, by_likelihood, WEIGHED_ROWS))


def _ranked(sample: Sample, seed: int) -> FittedView:
    view = FittedView(*normal_knots(dense(sample.X), sample.row_weights))
    ranks = replace(sample, X=view.transform(sample.X))
    return replace(view, weights=relevance_weights(ranks, seed, by_slopes, MOST_ROWS))


def _stretched(sample: Sample, seed: int) -> FittedView:
    """Long pieces where the target changes, and short ones where it does not. That finds thresholds, as trees do.

    With a step for each piece, two rows' squared distance is the sum of the pieces that lie between them.
    """
    X = dense(sample.X)
    pieces = int(np.clip(MOST_PIECES // max(_has_middle(X).sum(), 1), 1, PIECES))
    knots, rises = normal_knots(X, sample.row_weights, pieces)
    places, columns = np.nonzero(rises)
    if not len(columns):
        return FittedView()
    steps = X[:, columns] > knots[places, columns] / 2 + knots[places + 1, columns] / 2
    sample = replace(sample, X=steps * np.sqrt(rises[places, columns]))
    rises[places, columns] *= relevance_weights(sample, seed, partial(by_likelihood, owners=columns), WEIGHED_ROWS) ** 2
    return FittedView(knots, rises)


class View(NamedTuple):
    title: str
    learn: Callable[[Sample, int], FittedView]
    with_svm: bool = False  # Whether SVMs are tried on it, beside kernel ridge.

    def fit(self, train: TrainingSet) -> FittedView:
        return self.learn(train.sample, train.recipe.seed)


def through(view: FittedView, train: TrainingSet) -> TrainingSet:
    return replace(train, sample=replace(train.sample, X=view.transform(train.sample.X)), steps=train.steps.then(view))


VIEWS = (
    View("features", _unchanged, with_svm=True),
    View("weighted features", _scaled),
    View("weighted ranks", _ranked),
    View("stretched ranks", _stretched, with_svm=True),
)
