"""What a study searches: every list of steps, with every candidate of the learner."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.data.sample import Sample
from pipeline.data.targets import unsuited
from pipeline.errors import UserError
from pipeline.learners.learner import Candidate, Fitted, Judging, Learner
from pipeline.learners.model import Model
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.ranges import check
from pipeline.steps.components import Projection
from pipeline.steps.grid import COMPONENTS, SELECT, Preparation
from pipeline.steps.selection import Selected
from pipeline.support.arrays import Floats
from pipeline.support.messages import Setting
from pipeline.support.workspace import Workspace
from pipeline.tasks.calibration import Calibration
from pipeline.tasks.operating_point import Cutoff, OperatingPoint
from pipeline.tasks.task import Metric, Task

COUNTED: dict[type, Setting] = {Selected: SELECT, Projection: COMPONENTS}
MAX_CHOICES = 100_000  # With several lists of steps.


@dataclass(frozen=True, eq=False)
class Choice(Candidate):
    """A learner's candidate after one list of steps. It maps the parameters of both."""

    own: Candidate = field(kw_only=True)
    preparation: Preparation = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Search:
    """What is searched, and how each candidate is fitted, ranked and scored."""

    learner: Learner
    metric: Metric
    recipe: Recipe
    probability: bool = False
    criterion: str = "metric"
    importance: bool = False
    operating_point: OperatingPoint | None = None
    learning_curve: bool = False
    race: bool = False

    def __post_init__(self) -> None:
        if self.operating_point:  # A threshold is a probability.
            object.__setattr__(self, "probability", True)
        check(Setting("search.criterion"), self.criterion)
        lists = len(self.recipe.steps.preparations)
        if lists > 1 and (count := lists * len(self.learner.candidates)) > MAX_CHOICES:
            raise UserError(f"The steps and the learner give {count:,} candidates, and the limit is {MAX_CHOICES:,}.")

    @cached_property
    def batches(self) -> list[list[Choice]]:
        """Of equal scores, the earlier steps are preferred, and then what the learner prefers."""
        size = len(self.learner.candidates)
        return [
            [
                Choice(at * size + one.number, {**one, **steps.params}, one.kernel, own=one, preparation=steps)
                for one in batch
            ]
            for at, steps in enumerate(self.recipe.steps.preparations)
            for batch in self.learner.batches
        ]

    @cached_property
    def candidates(self) -> list[Choice]:
        return sorted((one for batch in self.batches for one in batch), key=lambda one: one.number)

    @property
    def is_smooth(self) -> bool:
        """A regression's errors are smooth as they are."""
        return self.criterion == "smooth" and self.metric.span is not None

    @property
    def judging(self) -> Judging:
        return Judging(self.metric, self.is_smooth, self.race)

    @property
    def own_code(self) -> dict[str, Any]:
        """The user's functions that it calls, by the names under which they are trusted."""
        own = self.recipe.steps.transformer
        return self.learner.own_code | ({own.reference: own.function} if own and own.reference else {})

    def prepared(self, sample: Sample) -> tuple["Search", Sample]:
        """Refuse what cannot be done with these rows, before any fit. Nothing is learned from them here."""
        if sample.is_regression and self.recipe.class_weight is not None:
            raise unsuited(Setting("model.class_weight"), sample.task)
        if self.operating_point:
            self.operating_point.check_suits(sample)
        if sample.is_regression and self.probability:
            raise unsuited(Setting("model.probability"), sample.task)
        self.recipe.class_weights(sample)  # It refuses labels that the data lacks.
        needs = [
            *([Setting("search.metric", self.metric.name)] if self.metric.ranks else []),
            *([self.operating_point.setting] if self.operating_point else []),
            *([Setting("model.probability", True)] if self.probability else []),
            *([Setting("search.criterion", "smooth")] if self.is_smooth else []),
        ]
        learner = self.learner.judged_by(self.judging)
        learner, sample = learner.prepared(self.recipe.steps.prepared(sample), self.recipe, needs)
        return replace(self, learner=learner), sample

    def fit(self, sample: Sample, choice: Choice, workspace: Workspace) -> Model:
        workspace.release()
        train = TrainingSet.of(sample, self.recipe, choice.preparation.steps)
        return self.model(train, choice, self.learner.fit(train, choice.own, workspace))

    def model(self, train: TrainingSet, choice: Choice, fitted: Fitted) -> Model:
        model = Model.of(self.learner, train, fitted)
        # These rows may have fewer features or components than were asked for.
        counts = {COUNTED[type(one)].key: one.n_features for one in train.steps.transforms if type(one) in COUNTED}
        return replace(model, params={**model.params, **choice.preparation.params, **counts})

    def calibrated(self, model: Model, decisions: Floats, truth: Sample, class_weights: Floats, task: Task) -> Model:
        """With probabilities and any threshold, from the pairs' decision values on inner test rows."""
        model = replace(model, calibration=(calibration := Calibration.fit(decisions, truth, class_weights)))
        if len(truth.classes) > 2 or (self.operating_point is None and not np.ptp(class_weights)):
            return model
        prediction = task.prediction(truth, truth.y, calibration.class_decisions(decisions, 2))
        if self.operating_point is None:
            return replace(model, cutoff=Cutoff.by_weights(prediction.positive, class_weights))
        return replace(model, cutoff=self.operating_point.choose(prediction))
