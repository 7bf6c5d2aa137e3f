"""A study's outer predictions, and the one way from them to a score with its 95% interval."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata

from pipeline.selection.design import Design
from pipeline.selection.intervals import (
    Estimate,
    Spread,
    contributions_of,
    corrected_standard_error,
    covering,
    ends_around,
    spreads_of,
    unbiased,
)
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks.task import TINY_FOLD, UPPER_TAIL, Metric, Prediction, Task

BOOTSTRAP_DRAWS = 2000
# These three factors were set by simulation.
AMONG_REPEATS = 2.0  # Times the variance among repeats, it is added to that of the rows.
ACROSS_FOLDS = 1.5  # Where repeats do not measure that, the rows' variance is multiplied by this.
SHARE_OF_CONSENSUS = 0.5  # What training on all rows gains, as a share of what the consensus of repeats gains.
LEAST_DEGREES = 4  # Of that variance, or two repeats would be less certain than five folds without any.


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One line per tested row and repeat, in the order of the folds.

    Decision values differ in scale between folds unless they are calibrated.
    """

    prediction: Prediction
    rows: Indices
    folds: Indices
    inner_scores: Floats  # One per fold.
    task: Task
    metric: Metric
    pooled: bool  # Whether one group was left out at a time. Labels and numbers are then scored all together.
    test_to_train: float
    seed: int
    external: bool = False  # Whether these are test rows, which the final model predicted.

    @classmethod
    def of(cls, design: Design, answers: Sequence[Any], inner_scores: Sequence[float]) -> Self:
        """`answers` holds each outer fold's `predicted` and `decisions`."""
        sizes, rows = [len(split.test) for split in design.outer], np.concatenate([s.test for s in design.outer])
        truth = design.sample.labels_only().take(rows)
        return cls(
            prediction=design.task.prediction(truth, truth.y, None).with_answers_of(answers),
            rows=rows,
            folds=np.repeat(np.arange(len(sizes)), sizes),
            inner_scores=np.array(inner_scores),
            task=design.task,
            metric=design.search.metric,
            pooled=design.resampling.pools,
            test_to_train=design.test_to_train,
            seed=design.search.recipe.seed,
        )

    @classmethod
    def of_test_set(cls, prediction: Prediction, rows: Indices, task: Task, metric: Metric) -> Self:
        """As one fold."""
        return cls(prediction, rows, np.zeros(len(rows), np.int64), np.zeros(1), task, metric, False, 0.0, 0, True)

    @classmethod
    def as_repeats(cls, parts: Sequence[Self]) -> Self:
        """Cross-validations that tested the same rows in other folds, as the repeats of one."""
        first, rows = parts[0], np.concatenate([part.rows for part in parts])
        order = np.argsort(first.rows)
        truth = first.prediction.take(order[np.searchsorted(first.rows[order], rows)])
        starts = np.cumsum([0, *(len(part.inner_scores) for part in parts)])
        return replace(
            first,
            prediction=truth.with_answers_of([part.prediction for part in parts]),
            rows=rows,
            folds=np.concatenate([part.folds + start for part, start in zip(parts, starts, strict=False)]),
            inner_scores=np.concatenate([part.inner_scores for part in parts]),
            test_to_train=float(np.mean([part.test_to_train for part in parts])),
        )

    @cached_property
    def by_fold(self) -> list[Prediction]:
        return [self.prediction.take(np.flatnonzero(self.folds == fold)) for fold in range(len(self.inner_scores))]

    @cached_property
    def scored_folds(self) -> list[int]:
        """Those that define the metric. A site or a prescribed fold may lack a class."""
        return [at for at, fold in enumerate(self.by_fold) if self.task.defines(self.metric, fold)]

    @property
    def resamples_groups(self) -> bool:
        """Never for a ranking metric, since decision values differ in scale between folds."""
        return self.pooled and not self.metric.ranks

    @cached_property
    def pools_folds(self) -> bool:
        """Whether the folds are too small for scores of their own, or lack a class."""
        return not self.pooled and self.task.pools(self.metric, [fold.truth for fold in self.by_fold])

    @property
    def scores_rows_together(self) -> bool:
        return self.resamples_groups or self.pools_folds

    @cached_property
    def scores(self) -> Floats:
        """The folds' scores or pseudo-values; or the scores of resampled groups, which all runs draw alike."""
        if self.pools_folds:
            return self.task.parts_of_pooled(self.by_fold, self.metric)
        scored = self._group_draws() if self.resamples_groups else (self.by_fold[at] for at in self.scored_folds)
        return np.array([self.metric.compute(one) for one in scored])

    @cached_property
    def mean(self) -> float:
        return self.metric.compute(self.prediction) if self.scores_rows_together else float(self.scores.mean())

    @property
    def repeats(self) -> float:
        """How often a tested row was tested."""
        return len(self.rows) / int(np.count_nonzero(np.bincount(self.rows)))

    @property
    def degrees(self) -> int:
        return len(self.inner_scores if self.resamples_groups else self.scores) - 1

    def estimate(self) -> Estimate:
        """Its interval covers each of several, since any one of them can be too narrow by chance."""
        mean, metric = self.mean, self.metric
        if self.whole_repeats > 1:
            spreads = self.with_repeats(self._contributions, self.scored_lines, self.scores)
            ends = [end for one in spreads for end in ends_around(mean, one.half_width, metric, one.lean)]
            return self.extended(mean, [*ends, *self._narrowest()], metric, lambda run: run.comparable)
        ends = []
        if self.degrees:
            half = self._among_folds(self.scores).half_width
            ends += [mean - half, mean + half, *self._narrowest()]
        if self.resamples_groups:
            # The percentiles follow a skew, but alone they are too close together with few groups.
            ends += list(np.quantile(self.scores, [1 - UPPER_TAIL, UPPER_TAIL]))
        for spread in self._in_one_pass():
            ends += ends_around(mean, spread.half_width, metric)
        if not self.degrees and (not metric.ranks or min(ends) == max(ends)):
            ends += self._narrowest()
        return covering(mean, ends, metric)

    def estimates(self) -> dict[str, Estimate]:
        """Every metric that these folds define."""
        scored = {name: replace(self, metric=metric) for name, metric in self.task.metrics.items()}
        return {name: one.estimate() for name, one in scored.items() if one._is_defined(name == self.metric.name)}

    def _is_defined(self, is_the_score: bool) -> bool:
        """Beside the score, a metric is left out if only a few of the groups define it."""
        if self.scores_rows_together:
            return self.task.defines(self.metric, self.prediction)
        needed = 1 if is_the_score else len(self.by_fold) / (2 if self.pooled else 1)
        return len(self.scored_folds) >= needed

    def spread_against(self, other: "HeldOut") -> Spread:
        """Of the difference between two runs on the same folds. It is 0 only if no row differs."""
        if not (least := self.least_error(other)):
            return Spread(0.0, max(self.degrees, 1))
        spreads = [self._among_folds(self.scores - other.scores)] if self.degrees else []
        if not self.degrees or self.whole_repeats > 1:
            contributions, scores = self._contributions - other._contributions, self.scores - other.scores
            spreads += self.with_repeats(
                contributions, np.arange(len(self.rows)), scores, self.task.among_repeats_of_difference
            )
        # Folds that happen to agree must not pass for certainty.
        spreads[0] = spreads[0]._replace(error=max(spreads[0].error, least))
        return max(spreads, key=lambda spread: spread.half_width)

    def least_error(self, other: "HeldOut") -> float:
        """The standard error that the rows on which two runs differ would give their difference on one test set."""
        ours, theirs = (
            [run.prediction] if self.scores_rows_together else [run.by_fold[at] for at in self.scored_folds]
            for run in (self, other)
        )
        return float(np.sqrt(self.repeats) * self.task.least_error(ours, theirs, self.metric))

    def _among_folds(self, scores: Floats) -> Spread:
        if self.resamples_groups:
            return Spread(float(np.std(scores) * np.sqrt(1 + 1 / self.degrees)), self.degrees)
        return Spread(float(corrected_standard_error(scores, self.test_to_train)), self.degrees)

    def _in_one_pass(self) -> list[Spread]:
        """Plain folds of independent rows need none beside that among the folds."""
        truth = self.prediction.truth
        if self.degrees and truth.groups is None:
            return []
        spreads = list(spreads_of(self._contributions, self.rows, truth))
        # Stratified folds hide how much the mix of groups varies.
        return [spreads[-1].times(ACROSS_FOLDS)] if self.degrees else spreads

    def with_repeats(
        self, contributions: Floats, lines: Indices, by_fold: Floats, factor: float = AMONG_REPEATS
    ) -> list[Spread]:
        """Rows both train and test, which the `contributions` of these lines miss. The repeats show by how much."""
        spreads = list(spreads_of(contributions, self.rows[lines], self.prediction.truth.take(lines)))
        if (repeats := self.whole_repeats) < 2:
            return spreads
        error = np.sqrt(factor * by_fold.reshape(repeats, -1).mean(axis=1).var(ddof=1))
        return [spread.plus(Spread(float(error), max(repeats - 1, LEAST_DEGREES))) for spread in spreads]

    @cached_property
    def _contributions(self) -> Floats:
        lines, contributions = self.scored_lines, np.zeros(len(self.rows))
        together = self.comparable.take(lines)
        influences = unbiased(
            self.task.influences(together, self.metric), self.rows[lines], together.truth, self.metric
        )
        contributions[lines] = contributions_of(influences, together.truth)
        return contributions

    @cached_property
    def scored_lines(self) -> Indices:
        return np.flatnonzero(np.isin(self.folds, self.scored_folds) | self.scores_rows_together)

    @cached_property
    def comparable(self) -> Prediction:
        """With each decision value replaced by its rank within its fold, so that those of all folds can be pooled."""
        if self.prediction.decisions is None or len(self.by_fold) == 1 or (self.metric.ranks and self.pools_folds):
            return self.prediction
        ranks = [(rankdata(fold.decisions, axis=1) - 0.5) / len(fold.truth) for fold in self.by_fold]
        return replace(self.prediction, decisions=np.hstack(ranks))

    @cached_property
    def whole_repeats(self) -> int:
        """How many times the same rows were divided into as many folds. It is 1 for other kinds of resampling."""
        repeats, folds = round(self.repeats), len(self.inner_scores)
        if repeats != self.repeats or folds % repeats or self.resamples_groups or len(self.scores) < folds:
            return 1
        ordered = np.sort(self.rows.reshape(repeats, -1), axis=1)
        starts = self.folds.reshape(repeats, -1)[:, 0]
        whole = (ordered == ordered[0]).all() and (starts == np.arange(0, folds, folds // repeats)).all()
        return repeats if whole else 1

    def extended(
        self, score: float, ends: list[float], metric: Metric, part: Callable[["HeldOut"], Prediction]
    ) -> Estimate:
        """The interval that holds these ends, with room for a final model that leaves no fold out.

        Averaging a row's predictions over the repeats takes away the noise that leaving rows out has added. `part`
        gives the lines that are scored.
        """
        found, gain = covering(score, ends, metric), 0.0
        if self.whole_repeats > 1 and self.task.defines(metric, agreed := part(self._consensus)):
            gain = SHARE_OF_CONSENSUS * max(metric.sign * (metric.compute(agreed) - metric.compute(part(self))), 0.0)
        better_end = found.high if metric.larger_is_better else found.low
        return covering(score, [found.low, found.high, better_end + metric.sign * gain], metric)

    @cached_property
    def _consensus(self) -> "HeldOut":
        """As one fold, in which each line has what the repeats agree on for its row."""
        starts = np.arange(0, len(self.rows), len(self.rows) // self.whole_repeats)[:, None]
        orders = starts + np.argsort(self.rows.reshape(self.whole_repeats, -1), axis=1)
        agreed = self.task.consensus([self.comparable.take(lines) for lines in orders])
        lines = np.searchsorted(self.rows[orders[0]], self.rows)
        return self.of_test_set(agreed.take(lines), self.rows, self.task, self.metric)

    def _narrowest(self) -> tuple[float, float]:
        lines = self.scored_lines
        tested = self.prediction.take(lines[np.unique(self.rows[lines], return_index=True)[1]])
        return self.task.narrowest_interval(self.mean, self.metric, tested)

    def _group_draws(self) -> Iterator[Prediction]:
        """Groups drawn with replacement. The draws depend on the labelled rows, not on the predictions."""
        truth, rng = self.prediction.truth, np.random.default_rng(self.seed)
        assert truth.groups is not None
        names, groups = np.unique(truth.groups, return_inverse=True)
        weights, size = truth.row_weights, len(names)
        for _ in range(BOOTSTRAP_DRAWS):
            counts = np.bincount(rng.integers(size, size=size), minlength=size)
            drawn = replace(self.prediction, truth=replace(truth, weights=weights * counts[groups]))
            if self.task.defines(self.metric, drawn):
                yield drawn


def baseline_of(design: Design) -> HeldOut:
    """The predictions of the task's baseline on the same folds.

    With strata it learns from all rows where taking out a group, or a row or two, tips the others against its class.
    """
    sample = design.sample.labels_only()
    is_tiny = design.resampling.scheme != "time" and min(len(split.test) for split in design.outer) < TINY_FOLD
    from_all = (sample.groups is not None or is_tiny) and design.task.strata(sample) is not None
    guesses = [
        design.task.baseline(sample if from_all else sample.take(split.train), sample.take(split.test))
        for split in design.outer
    ]
    return HeldOut.of(design, guesses, [0.0] * len(guesses))


def chosen_in_each_fold(runs: Sequence[HeldOut]) -> tuple[HeldOut, Indices]:
    """The predictions of whichever run had the best inner score, and which that was. No outer score has a say."""
    inner_scores, first = np.array([run.inner_scores for run in runs]), runs[0]
    winners = first.metric.best_of(inner_scores)
    prediction = first.prediction.with_answers_of([runs[winner].by_fold[fold] for fold, winner in enumerate(winners)])
    return replace(first, prediction=prediction, inner_scores=inner_scores[winners, range(len(winners))]), winners
