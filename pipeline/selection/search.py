"""What a study searches, the table of what the inner folds found, and the rule that picks the winner."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from pipeline.config import Config
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.learners.edges import Winner
from pipeline.learners.learner import Candidate, Diagnostics, Fitted, Learner
from pipeline.learners.model import Model
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.steps.grid import Preparation
from pipeline.support.arrays import Floats
from pipeline.support.messages import Setting
from pipeline.support.workspace import Workspace
from pipeline.tasks import find_metric, smooth_loss, task_of
from pipeline.tasks.operating_point import OperatingPoint
from pipeline.tasks.task import BAR, NEGLIGIBLE, Metric, Prediction

MOST_PAIRS = 100_000  # Of a list of steps and a candidate, if there are several lists.
LEAST_SMOOTH_GAIN = 1e-3  # Where the classes are apart, a loss near 0 can go on falling to no purpose.


@dataclass(frozen=True, eq=False)
class Search:
    """Every list of steps with every candidate of the learner, and how each such pair is fitted and ranked."""

    learner: Learner
    metric: Metric
    recipe: Recipe
    probability: bool = False
    criterion: str | None = "metric"
    importance: bool = False
    operating_point: OperatingPoint | None = None
    learning_curve: bool = False
    race: bool = False
    scores_blocks: bool = False
    coverage: float | None = None

    def __post_init__(self) -> None:
        if self.operating_point:  # A threshold is a probability.
            object.__setattr__(self, "probability", True)
        lists = len(self.recipe.steps.preparations)
        if lists > 1 and (count := lists * len(self.learner.candidates)) > MOST_PAIRS:
            raise UserError(f"The steps and the learner give {count:,} candidates, and the limit is {MOST_PAIRS:,}.")

    @classmethod
    def from_config(cls, config: Config, learner: Learner, recipe: Recipe) -> Self:
        return cls(
            learner,
            find_metric(config.search.metric),
            recipe,
            probability=config.model.probability,
            criterion=config.search.criterion,
            importance=config.report.importance,
            operating_point=OperatingPoint.of(config.model),
            learning_curve=config.report.learning_curve,
            race=bool(config.search.race),
            scores_blocks=config.report.blocks,
            coverage=config.model.coverage,
        )

    @cached_property
    def batches(self) -> list[list[Candidate]]:
        """Of equal scores, the earlier steps are preferred, and then what the learner prefers."""
        size = len(self.learner.candidates)
        return [
            [Candidate(at * size + one.number, {**one, **steps.params}, one.kernel) for one in batch]
            for at, steps in enumerate(self.recipe.steps.preparations)
            for batch in self.learner.batches
        ]

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Each has the parameters of its steps beside the learner's."""
        return sorted((one for batch in self.batches for one in batch), key=lambda one: one.number)

    @property
    def is_smooth(self) -> bool:
        """A regression's errors are smooth as they are."""
        return self.criterion == "smooth" and self.metric.span is not None

    @property
    def own_code(self) -> dict[str, Any]:
        """The user's functions that it calls, by the names under which they are trusted."""
        return self.learner.own_code | self.recipe.steps.own_code

    def prepared(self, sample: Sample) -> tuple["Search", Sample]:
        """Refuse what cannot be done with these rows, before any fit. Nothing is learned from them here."""
        task = task_of(sample)
        task.check_settings([] if self.recipe.class_weight is None else [Setting("model.class_weight")])
        if self.operating_point:
            self.operating_point.check_suits(sample)
        task.check_settings([Setting("model.probability")] if self.probability else [])
        if self.coverage and (barred := [name for name in sample.names if BAR in name]):
            raise UserError(Setting("model.coverage"), f" joins labels by {BAR}, so {barred[0]!r} must be renamed.")
        self.recipe.class_weights(sample)  # It refuses labels that the data lacks.
        needs = [
            *([Setting("search.metric", self.metric.name)] if self.metric.ranks else []),
            *([self.operating_point.setting] if self.operating_point else []),
            *([Setting("model.probability", True)] if self.probability else []),
            *([Setting("search.criterion", "smooth")] if self.is_smooth else []),
        ]
        learner = self.learner.for_race() if self.race else self.learner
        learner, sample = learner.prepared(self.recipe.steps.prepared(sample), self.recipe, needs)
        return replace(self, learner=learner), sample

    def fit(self, sample: Sample, candidate: Candidate, workspace: Workspace) -> Model:
        workspace.release()
        at, number = divmod(candidate.number, len(own := self.learner.candidates))
        preparation = self.recipe.steps.preparations[at]
        train = TrainingSet.of(sample, self.recipe, preparation.steps)
        return self.model(train, preparation, self.learner.fit(train, own[number], workspace))

    def model(self, train: TrainingSet, preparation: Preparation, fitted: Fitted) -> Model:
        model = Model.of(self.learner, train, fitted)
        return replace(model, params={**model.params, **preparation.params, **train.steps.params})


class Trial(NamedTuple):
    """One candidate on one fold."""

    score: float
    diagnostics: Diagnostics
    losses: Sequence[float] = ()  # For the smooth criterion: the sum at each slope,
    weight: float = 0.0  # over rows of this total weight.
    parts: Floats | None = None  # For a race, and only until that has seen them.
    prediction: Prediction | None = None  # Of a pooled fold, and only until its score is known.
    contends: bool = True  # False if it had lost the race, and was fitted only to complete the table.


@dataclass(frozen=True, eq=False)
class Line:
    """One candidate on all inner folds or, if it lost a race, perhaps only on the first few."""

    candidate: Candidate
    trials: Sequence[Trial]
    needs_convergence: bool
    dropped: bool = False  # Whether it lacks folds.

    @cached_property
    def in_race(self) -> Self:
        """Without the folds on which it could no longer win."""
        trials = [trial for trial in self.trials if trial.contends]
        return self if len(trials) == len(self.trials) else replace(self, trials=trials, dropped=True)

    @property
    def scores(self) -> list[float]:
        return [trial.score for trial in self.trials]

    @cached_property
    def mean_score(self) -> float:
        return float(np.add.reduce(self.scores) / len(self.trials))

    @cached_property
    def smooth(self) -> tuple[float, Floats]:
        """The pooled smooth loss, and each fold's."""
        if not all(trial.losses for trial in self.trials):
            return math.nan, np.full(len(self.trials), np.nan)
        return smooth_loss.pooled([one.losses for one in self.trials], [one.weight for one in self.trials])

    @cached_property
    def converged(self) -> bool:
        return all(trial.diagnostics.converged for trial in self.trials) and not math.isnan(self.mean_score)

    @property
    def eligible(self) -> bool:
        return self.converged if self.needs_convergence else not math.isnan(self.mean_score)


class Parts(NamedTuple):
    """The parts of a model in which each chose for itself among the `candidates`."""

    noun: str
    candidates: Sequence[Candidate]
    choices: Sequence[Mapping[str, Any] | None]  # Each one's kernel and parameters, or None if it predicts a constant.
    table: tuple[list[str], list[list[Any]]]  # A header, and a line for each.


class SearchTable:
    """Its `lines` are in the order of preference among equals."""

    parts: Parts | None = None
    remarks: Sequence[str] = ()  # Warnings about this selection.

    def __init__(self, search: Search, candidates: Sequence[Candidate], folds: Sequence[Mapping[int, Trial]]) -> None:
        """Each fold has its trials by the candidates' numbers."""
        learner = search.learner
        trials = [[fold[one.number] for fold in folds if one.number in fold] for one in candidates]
        self.lines = [
            Line(one, own, learner.needs_convergence, len(own) < len(folds))
            for one, own in zip(candidates, trials, strict=True)
        ]
        eligible = [line for line in self.lines if line.in_race.eligible]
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
        furthest = max(len(line.in_race.trials) for line in eligible)
        eligible = [line for line in eligible if len(line.in_race.trials) == furthest]
        scores = [search.metric.sign * self.gain(line.in_race) for line in eligible]
        self.best: Line = eligible[search.metric.best_of(scores)]

    def gain(self, line: Line) -> float:
        """What the candidates are ranked by. A larger one is better."""
        return -line.smooth[0] if self.is_smooth else self._metric.sign * line.mean_score

    @property
    def winner(self) -> Winner:
        metric, eligible = self._metric, [line for line in self.lines if line.eligible or line is self.best]
        if self.is_smooth:
            gains = {line.candidate: -line.smooth[1] for line in eligible}
            return Winner(self.best.candidate, gains, max(NEGLIGIBLE * self.best.smooth[0], LEAST_SMOOTH_GAIN))
        gains = {line.candidate: metric.sign * np.array(line.scores) for line in eligible}
        return Winner(self.best.candidate, gains, metric.negligible(self.best.mean_score))
