"""The model that says what confounds can predict: ridge regression on their levels, curves and interactions.

The study's own learner would be no fair rival. A linear one misses a curve, and a hinge ranks no site above another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from pipeline.data.confounds import Confounds
from pipeline.data.sample import Sample
from pipeline.learners.predictor import LogProbabilities, NumericOutput
from pipeline.selection.design import Design
from pipeline.support.arrays import Floats, Indices
from pipeline.support.ridge import Moments
from pipeline.tasks.regression import MAE
from pipeline.tasks.task import Prediction
from solvers.cancellation import checkpoint

MOST_ROWS = 10_000  # Of a fold's training rows. A few columns need no more.
LANDMARKS, PIECES, MOST_PIECES = 80, 8, 96
LINEAR = 4.0  # The scale of a straight line beside that of a level. It has one coefficient, so it needs less penalty.
SHAPES = ((0, 0), (0.5, 0), (0.5, 1), (0.5, 6))  # The scales of the curves and the interactions. The plainest first.
PENALTIES = np.logspace(5, -2, 15)
EVENINGS = (0, 0.5, 1)  # A class's probability is divided by this power of its share.
MEDIAN_STEPS, SMALL_ERROR = 15, 0.02


@dataclass(frozen=True, eq=False)
class Basis:
    """Learned from training rows, without their target."""

    levels: Sequence[Indices]  # For each categorical column, those that training has.
    fill: Floats
    knots: Floats  # [knot, numeric column]
    centre: Floats
    spread: Floats
    landmarks: Floats | None = None
    width: float = 1.0
    whitening: Floats | None = None

    @classmethod
    def fit(cls, codes: Indices, numbers: Floats, rng: np.random.Generator) -> Self:
        fill = np.array([np.median(own[~np.isnan(own)]) if np.isfinite(own).any() else 0.0 for own in numbers.T])
        numbers = np.where(np.isnan(numbers), fill, numbers)
        pieces = int(np.clip(MOST_PIECES // max(len(fill), 1), 1, PIECES))
        knots, spread = np.quantile(numbers, np.linspace(0, 1, pieces + 1), axis=0), numbers.std(axis=0)
        spread = np.where(knots[-1] > knots[0], spread, np.inf)
        basis = cls([np.unique(own) for own in codes.T], fill, knots, numbers.mean(axis=0), spread)
        if not len(fill) and codes.shape[1] == 1:  # Its levels say all that there is.
            return basis
        rows = rng.permutation(len(codes))[: 10 * LANDMARKS]
        points = rng.permutation(np.unique(np.hstack(basis._plain(codes[rows], numbers[rows])), axis=0))[:LANDMARKS]
        if len(points) < 2:
            return basis
        distances = cdist(points, points)
        width = float(np.median(distances[distances > 0]))
        values, vectors = np.linalg.eigh(_matern(distances / width))
        kept = values > 1e-8 * values[-1]
        return replace(basis, landmarks=points, width=width, whitening=vectors[:, kept] / np.sqrt(values[kept]))

    def _plain(self, codes: Indices, numbers: Floats) -> tuple[Floats, Floats]:
        marks = [own[:, None] == levels for own, levels in zip(codes.T, self.levels, strict=True)]
        return np.hstack([np.empty((len(codes), 0)), *marks]), (numbers - self.centre) / self.spread

    def parts(self, codes: Indices, numbers: Floats) -> list[Floats]:
        """The levels and straight lines, the curves, and Nyström's features of a kernel on all columns."""
        numbers = np.clip(np.where(np.isnan(numbers), self.fill, numbers), self.knots[0], self.knots[-1])
        (marks, lines), steps = self._plain(codes, numbers), np.diff(self.knots, axis=0)
        ramps = np.clip((numbers[:, None] - self.knots[:-1]) / np.where(steps > 0, steps, np.inf), 0, 1)
        joint = np.empty((len(codes), 0))
        if self.landmarks is not None and self.whitening is not None:
            joint = _matern(cdist(np.hstack([marks, lines]), self.landmarks) / self.width) @ self.whitening
        return [np.hstack([marks, LINEAR * lines]), ramps.reshape(len(codes), -1), joint]


def _matern(distances: Floats) -> Floats:
    return np.asarray((1 + np.sqrt(3) * distances) * np.exp(-np.sqrt(3) * distances))


def rival_outputs(design: Design, number: int, confounds: Confounds, beside: Floats | None = None) -> Floats:
    """[output, test row] for an outer fold, tuned on its inner folds. `beside` has further columns for all rows."""
    split, labels = design.outer[number], design.sample.labels_only()
    rng = np.random.default_rng([design.search.recipe.seed, number])
    rows = np.sort(rng.permutation(split.train[labels.row_weights[split.train] > 0])[:MOST_ROWS])
    none = np.empty((len(labels), 0))
    codes = np.column_stack([none, *map(confounds.codes, confounds.levels)]).astype(np.int64)
    numeric = (values for name, values in confounds.columns.items() if name not in confounds.levels)
    numbers = np.column_stack([none if beside is None else beside, *numeric])
    basis = Basis.fit(codes[rows], numbers[rows], rng)
    parts, train = basis.parts(codes[rows], numbers[rows]), labels.take(rows)
    train = replace(train, weights=train.row_weights / train.row_weights.mean())  # A penalty counts in rows.
    X, sizes = np.hstack(parts), [part.shape[1] for part in parts]
    shapes = list({(one := np.repeat([1, *shape], sizes)).tobytes(): one for shape in SHAPES}.values())
    inner = [[np.flatnonzero(np.isin(rows, own)) for own in (one.train, one.test)] for one in design.inner[number]]
    scales, penalty, factors = _tuned(design, train, X, shapes, [one for one in inner if all(map(len, one))])
    targets, weights = train.target.columns(train), train.row_weights
    ridge = Moments.of(X, targets, weights)
    for _ in range(MEDIAN_STEPS if design.search.metric == MAE else 0):  # Its best prediction is the median.
        errors = np.abs(ridge.predict(X, scales, penalty)[0] - targets)[:, 0]
        ridge = Moments.of(X, targets, weights * max(errors.mean(), SMALL_ERROR) / np.maximum(errors, SMALL_ERROR))
    blocks = (np.hstack(basis.parts(codes[own], numbers[own])) for own in _in_blocks(split.test))
    # Rounded, so that rows with the same confounds tie.
    outputs = np.vstack([ridge.predict(block, scales, penalty)[0] for block in blocks]).round(10)
    if len(train.classes):
        return np.asarray((outputs * factors).T)
    mean, sd = train.mean_and_sd()
    return np.asarray(mean + sd * outputs.T)


def _in_blocks(rows: Indices) -> Iterator[Indices]:
    return (rows[start : start + MOST_ROWS] for start in range(0, len(rows), MOST_ROWS))


def _tuned(
    design: Design, train: Sample, X: Floats, shapes: Sequence[Floats], folds: Sequence[Sequence[Indices]]
) -> tuple[Floats, Floats, Floats]:
    """The scales and the penalty with the least squared error, and the classes' factors that suit the metric."""
    targets, weights = train.target.columns(train), train.row_weights
    ridges, errors = [Moments.of(X[fit], targets[fit], weights[fit]) for fit, _ in folds], []
    for scales in shapes:
        checkpoint()
        paths = (
            (ridge.predict(X[held], scales, PENALTIES), held) for ridge, (_, held) in zip(ridges, folds, strict=True)
        )
        errors.append(sum(((path - targets[held]) ** 2).sum(axis=2) @ weights[held] for path, held in paths))
    shape, place = divmod(int(np.argmin(errors)), len(PENALTIES))
    scales, penalty, factors = shapes[shape], PENALTIES[[place]], np.ones(targets.shape[1])
    if not (len(train.classes) and folds):
        return scales, penalty, factors
    held = [ridge.predict(X[own], scales, penalty)[0] for ridge, (_, own) in zip(ridges, folds, strict=True)]
    truth, metric = train.take(np.concatenate([own for _, own in folds])), design.search.metric
    shares = np.maximum(train.class_totals() / weights.sum(), 1 / len(train))
    answers = [as_prediction(design, truth, (np.vstack(held) / shares**power).T) for power in EVENINGS]
    if not metric.ranks and design.task.defines(metric, answers[0]):
        factors = 1 / shares ** EVENINGS[metric.best_of(list(map(metric.compute, answers)))]
    return scales, penalty, factors


def as_prediction(design: Design, truth: Sample, outputs: Floats) -> Prediction:
    reader = LogProbabilities() if len(truth.classes) else NumericOutput()
    return design.task.prediction(truth, reader.predictions(outputs), reader.class_decisions(outputs))
