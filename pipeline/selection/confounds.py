"""Whether a model knows anything but its confounds: their own score, what it adds, and its score within them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pipeline.data.confounds import Confounds
from pipeline.learners.model import Model
from pipeline.selection.blocks import gain_with
from pipeline.selection.breakdown import estimate_from, estimate_on, ranked_among
from pipeline.selection.design import Design
from pipeline.selection.held_out import HeldOut, baseline_of
from pipeline.selection.intervals import Estimate
from pipeline.selection.out_of_fold import OutOfFold
from pipeline.selection.rival import as_prediction, rival_outputs
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks import find_metric

MOST_LISTED_LEVELS = 100
# The first that is defined judges the control. In others, such as the MAE, a model can beat the baseline by no skill.
WITH_A_CHANCE_LEVEL = ("roc_auc", "balanced_accuracy", "rmse")


def beside_confounds(design: Design, number: int, model: Model, folds: Iterable[OutOfFold]) -> Floats:
    """The rival's outputs for an outer fold, when it also gets the model's. It learns from out-of-fold ones alone."""
    test = design.outer[number].test
    parts = [(fold.split.test, _as_columns(fold.model or model, fold.outputs)) for fold in folds]
    parts.append((test, _as_columns(model, np.hstack(list(model.in_blocks(design.sample.X[test]))))))
    columns = np.full((len(design.sample), parts[-1][1].shape[1]), np.nan)
    for rows, values in parts:
        columns[rows] = values
    return rival_outputs(design, number, Confounds.of(design.sample), columns)


def _as_columns(model: Model, outputs: Floats) -> Floats:
    predicted, decisions = model.predictor.predictions(outputs), model.predictor.class_decisions(outputs)
    if not len(model.classes):
        return predicted[:, None]
    values = predicted[:, None] == np.arange(len(model.classes)) if decisions is None else decisions.T
    return np.asarray(values[:, 1:] if len(model.classes) == 2 else values, np.float64)


def held_out_of(design: Design, outputs: Sequence[Floats]) -> HeldOut:
    """From the rival's for each outer fold."""
    labels = design.sample.labels_only()
    answers = [
        as_prediction(design, labels.take(one.test), own) for one, own in zip(design.outer, outputs, strict=True)
    ]
    return HeldOut.of(design, answers, [0.0] * len(answers))


def alone(design: Design, confounds: Confounds) -> HeldOut:
    return held_out_of(design, [rival_outputs(design, number, confounds) for number in range(len(design.outer))])


def added(both: HeldOut, without: HeldOut, baseline: float) -> Estimate:
    """Confounds that tell nothing often score below the baseline, and merely to reach that is no gain."""
    gain = min(both.metric.sign * (both.mean - score) for score in (without.mean, baseline))
    return gain_with(gain + 0.0, both.spread_against(without), 1)


@dataclass(frozen=True)
class Control(Estimate):
    """The score of the same study when the features have been shuffled among the rows."""

    metric: str
    chance: float

    @classmethod
    def of(cls, design: Design, held_out: HeldOut) -> Self:
        scores = held_out.estimates()
        name = next((name for name in WITH_A_CHANCE_LEVEL if name in scores), held_out.metric.name)
        chance = baseline_of(replace(design, search=replace(design.search, metric=find_metric(name)))).mean
        return cls(scores[name].mean, scores[name].low, scores[name].high, name, chance)

    @property
    def failed(self) -> bool:
        return self.beats(self.chance, find_metric(self.metric))


@dataclass(frozen=True)
class Level:
    name: str
    rows: int
    score: Estimate | None  # None if its rows do not define it.
    baseline: float | None  # Of always predicting its own largest class, or its own mean.
    error: Estimate | None  # For regression: the mean of predicted − true.

    def as_line(self, column: str) -> dict[str, Any]:
        line = {"column": column, "level": self.name, "rows": self.rows, "baseline": self.baseline}
        for name, one in (("score", self.score), ("error", self.error)):
            line |= {name: one.mean, f"{name}_low": one.low, f"{name}_high": one.high} if one else {}
        return line


@dataclass(frozen=True)
class Within(Estimate):
    """The mean of the scores within a confound's levels, each weighted by its rows."""

    column: str
    baseline: float
    gain: Estimate  # Over that, and positive if the model does better.
    levels: list[Level]  # The largest first.
    better: int  # The levels in which it beats their baseline,
    scored: int  # of those that define the score.


def within_levels(held_out: HeldOut, confounds: Confounds) -> Iterator[Within]:
    """For each categorical confound in which some level defines the score."""
    for name, names in confounds.levels.items():
        if len(names) > 1 and (found := _within(held_out, name, names, confounds.codes(name)[held_out.rows])):
            yield found


def _within(held_out: HeldOut, column: str, names: Sequence[str], codes: Indices) -> Within | None:
    task, metric, truth = held_out.task, held_out.metric, held_out.prediction.truth
    source = held_out.comparable if metric.ranks else held_out.prediction
    counted = np.flatnonzero(truth.row_weights)
    every = ranked_among(held_out, counted) if metric.ranks else counted
    values, influences = np.full((2, len(codes)), np.nan), np.zeros((2, len(codes)))  # The model's, and the baseline's.
    levels, gains, sizes = list[Level](), [], np.bincount(codes[counted], minlength=len(names))
    for code in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        lines = every[codes[every] == code]
        part = source.take(lines)
        # With one row, the level's own baseline would be that row's answer.
        if is_scored := len(np.unique(held_out.rows[lines])) > 1 and task.defines(metric, part):
            for at, one in enumerate((part, task.baseline(part.truth, part.truth))):
                values[at, lines], influences[at, lines] = metric.compute(one), task.influences(one, metric)
            gains.append(metric.sign * (values[0, lines[0]] - values[1, lines[0]]))
        if len(levels) < MOST_LISTED_LEVELS:
            score, baseline = (estimate_on(held_out, lines, metric), values[1, lines[0]]) if is_scored else (None, None)
            error = _mean_error(held_out, lines) if is_scored and not len(truth.classes) else None
            rows = len(np.unique(held_out.rows[counted[codes[counted] == code]]))
            levels.append(Level(names[code], rows, score, baseline, error))
    if not len(lines := np.flatnonzero(~np.isnan(values[0]))):
        return None
    mean, baseline = np.average(values[:, lines], axis=1, weights=truth.row_weights[lines]).tolist()
    own, theirs = (influences + values)[:, lines] - [[mean], [baseline]]
    score = estimate_from(held_out, lines, mean, own, metric)
    gain = estimate_from(held_out, lines, metric.sign * (mean - baseline) + 0.0, metric.sign * (own - theirs))
    better = sum(bool(one > metric.tie(mean)) for one in gains)
    return Within(mean, score.low, score.high, column, baseline, gain, levels, better, len(gains))


def _errors(held_out: HeldOut) -> Floats:
    return np.asarray(held_out.prediction.predicted - held_out.prediction.truth.y)


def _mean_error(held_out: HeldOut, lines: Indices) -> Estimate:
    errors = _errors(held_out)[lines]
    mean = float(np.average(errors, weights=held_out.prediction.truth.row_weights[lines]))
    return estimate_from(held_out, lines, mean, errors - mean)


@dataclass(frozen=True)
class Trend:
    slope: Estimate | None  # Per unit. A categorical column has none.
    share: float  # Of the errors' variance, adjusted for the number of coefficients.


@dataclass(frozen=True)
class Dependence:
    """Of a regression's errors, predicted − true, on the target or on a confound."""

    column: str | None  # None for the target.
    overall: Trend | None
    at_equal_target: Trend | None  # A model that shrinks makes them follow all that follows the target.


def dependences(held_out: HeldOut, confounds: Confounds) -> Iterator[Dependence]:
    y = held_out.prediction.truth.y
    yield Dependence(None, _trend(held_out, y, False, None), None)
    for name, values in confounds.columns.items():
        given = values[held_out.rows], name in confounds.levels
        yield Dependence(name, _trend(held_out, *given, None), _trend(held_out, *given, y))


def _trend(held_out: HeldOut, values: Floats, is_categorical: bool, control: Floats | None) -> Trend | None:
    """By least squares, beside any `control`. None if the rows are too few, or the column says nothing more."""
    lines = np.flatnonzero(~np.isnan(values) & (held_out.prediction.truth.row_weights > 0))
    weights, values, errors = held_out.prediction.truth.row_weights[lines], values[lines], _errors(held_out)[lines]
    codes = np.unique(values, return_inverse=True)[1]
    degrees = len(np.unique(held_out.rows[lines])) - 1 - (control is not None)
    if not codes.any() or (left := degrees - (codes.max() if is_categorical else 1)) < 1:
        return None

    def residuals(of: Floats, groups: Indices) -> Floats:
        def centred(column: Floats) -> Floats:
            return np.asarray(column - (np.bincount(groups, weights * column) / np.bincount(groups, weights))[groups])

        other = np.zeros(len(lines)) if control is None else centred(control[lines])
        return centred(of) - other * (weights @ (other * of) / (weights @ other**2 or np.inf))

    before, slope = residuals(errors, 0 * codes), None
    if is_categorical:
        after = residuals(errors, codes)
    else:
        own = residuals(values, 0 * codes)
        if (variance := np.average(own**2, weights=weights)) <= 1e-18 * np.average(values**2, weights=weights):
            return None
        value = float(np.average(own * before, weights=weights) / variance)
        after = before - value * own
        slope = estimate_from(held_out, lines, value, own * after / variance)
    unexplained = weights @ after**2 / left / (total / degrees) if (total := weights @ before**2) else 1.0
    return Trend(slope, max(1 - float(unexplained), 0.0))
