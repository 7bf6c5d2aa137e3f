"""The inner loop's results, and the rule that picks the winner."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.errors import UserError
from pipeline.learners.edges import Winner
from pipeline.learners.learner import Diagnostics
from pipeline.learners.local_svm import LocalSVM
from pipeline.learners.svm.tuning import SVM
from pipeline.selection.search import Choice, Search
from pipeline.support.arrays import Floats
from pipeline.tasks import smooth_loss
from pipeline.tasks.task import NEGLIGIBLE, Prediction

LEAST_SMOOTH_GAIN = 1e-3  # Where the classes are apart, a loss near 0 can go on falling to no purpose.


class Trial(NamedTuple):
    """One candidate on one fold."""

    score: float
    diagnostics: Diagnostics
    losses: Sequence[float] = ()  # For the smooth criterion: the sum at each slope,
    weight: float = 0.0  # over rows of this total weight.
    parts: Floats | None = None  # For a race, and only until that has seen them.
    prediction: Prediction | None = None  # Of a pooled fold, and only until its score is known.


@dataclass(frozen=True, eq=False)
class Tried:
    """One candidate on all inner folds or, if it lost a race, on the first few."""

    candidate: Choice
    trials: Sequence[Trial]
    needs_convergence: bool
    dropped: bool = False

    @property
    def scores(self) -> list[float]:
        return [trial.score for trial in self.trials]

    @cached_property
    def mean_score(self) -> float:
        return float(np.mean(self.scores))

    @cached_property
    def smooth(self) -> tuple[float, Floats]:
        """The pooled smooth loss, and each fold's."""
        if not all(trial.losses for trial in self.trials):
            return math.nan, np.full(len(self.trials), np.nan)
        return smooth_loss.pooled([one.losses for one in self.trials], [one.weight for one in self.trials])

    @cached_property
    def converged(self) -> bool:
        return all(trial.diagnostics.converged for trial in self.trials) and not np.isnan(self.mean_score)

    @property
    def eligible(self) -> bool:
        return self.converged if self.needs_convergence else not np.isnan(self.mean_score)


class SearchTable:
    """Its `lines` are in the order of preference among equals."""

    def __init__(self, search: Search, folds: Sequence[Mapping[int, Trial]]) -> None:
        """Each fold has its trials by the candidates' numbers."""
        learner = search.learner
        self.prior_quantile = learner.prior.quantile if isinstance(learner, SVM) else 0.5
        self.in_each_cell = learner.svm.candidates if isinstance(learner, LocalSVM) else []
        trials = [[fold[one.number] for fold in folds if one.number in fold] for one in search.candidates]
        self.lines = [
            Tried(one, own, learner.needs_convergence, len(own) < len(folds))
            for one, own in zip(search.candidates, trials, strict=True)
        ]
        eligible = [line for line in self.lines if line.eligible]
        if not eligible:
            raise UserError(
                f"None of the {len(self.lines)} candidates converged on every inner fold, so none can be chosen. ",
                learner.convergence_remedy,
            )
        self.is_smooth, self._metric, self.raced, self.n_folds = (
            search.is_smooth,
            search.metric,
            search.race,
            len(folds),
        )
        # A dropped candidate wins only if all that outlasted it failed to converge later.
        furthest = max(len(line.trials) for line in eligible)
        eligible = [line for line in eligible if len(line.trials) == furthest]
        self.best: Tried = eligible[search.metric.best_of([search.metric.sign * self.gain(line) for line in eligible])]

    def gain(self, line: Tried) -> float:
        """What the candidates are ranked by. A larger one is better."""
        return -line.smooth[0] if self.is_smooth else self._metric.sign * line.mean_score

    @property
    def winner(self) -> Winner:
        metric, eligible = self._metric, [line for line in self.lines if line.eligible]
        if self.is_smooth:
            gains = {line.candidate: -line.smooth[1] for line in eligible}
            return Winner(self.best.candidate, gains, max(NEGLIGIBLE * self.best.smooth[0], LEAST_SMOOTH_GAIN))
        gains = {line.candidate: metric.sign * np.array(line.scores) for line in eligible}
        return Winner(self.best.candidate, gains, metric.negligible(self.best.mean_score))
