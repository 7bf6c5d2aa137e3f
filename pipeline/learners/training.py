"""One set of training rows, as every learner gets it. No other rows are ever passed in here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pipeline.config import PreprocessConfig
from pipeline.data.sample import Sample
from pipeline.data.targets import find_label
from pipeline.errors import UserError, checked_number
from pipeline.steps.chain import Chain
from pipeline.steps.grid import StepGrid
from pipeline.steps.step import ChainFitter, Stage
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Setting
from pipeline.support.resources import default_memory_gb

ClassWeight = str | Mapping[Any, float] | None


@dataclass(frozen=True)
class Recipe:
    """The settings that every fit in a study shares, whatever the learner."""

    steps: StepGrid = field(default_factory=lambda: StepGrid.from_config(PreprocessConfig()))
    class_weight: ClassWeight = None
    seed: int = 0
    memory_gb: float = field(default_factory=default_memory_gb)

    def __post_init__(self) -> None:
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                checked_number(f"The weight of class {label!r}", weight)
        elif self.class_weight not in (None, "balanced"):
            key = Setting("model.class_weight")
            raise UserError(key, " must be null, balanced, or a weight per label, not ", f"{self.class_weight!r}.")

    def class_weights(self, sample: Sample) -> Floats:
        """One factor per class. `balanced` gives every class of these rows the same total weight."""
        if isinstance(self.class_weight, Mapping):
            return _by_label(self.class_weight, sample.names)
        if self.class_weight is None:
            return np.ones(len(sample.classes))
        totals = sample.class_totals()
        return np.asarray(totals.mean() / totals)


def _by_label(given: Mapping[Any, float], names: Sequence[str]) -> Floats:
    """As in scikit-learn, a label that these rows lack is a mistake only if it leaves a class without a weight."""
    weights, errors = np.full(len(names), np.nan), []
    for label, weight in given.items():
        try:
            weights[find_label(label, names, Setting("model.class_weight"))] = weight
        except UserError as error:
            errors.append(error)
    if errors and np.isnan(weights).any():
        raise errors[0]
    return np.nan_to_num(weights, nan=1.0)


class TargetScale(NamedTuple):
    """What standardises a numeric target, so that one grid suits all data. The default changes nothing."""

    centre: float = 0.0
    spread: float = 1.0

    def standardised(self, y: Floats) -> Floats:
        return (y - self.centre) / self.spread

    def restored(self, values: Floats) -> Floats:
        return self.centre + self.spread * values


@dataclass(frozen=True, eq=False)
class TrainingSet:
    sample: Sample  # The rows that have weight, with the features that `steps.columns` describes.
    rows: Indices  # Their positions among those that were given.
    steps: Chain
    recipe: Recipe

    @classmethod
    def of(cls, sample: Sample, recipe: Recipe, steps: Sequence[Stage] | None = None) -> "TrainingSet":
        """Without `steps`, the recipe's first list of them."""
        return TrainingSets(sample, recipe).after(recipe.steps.preparations[0].steps if steps is None else steps)

    @property
    def weights(self) -> Floats | None:
        """Each row's own times its class's."""
        if self.recipe.class_weight is None:
            return self.sample.weights
        return self.recipe.class_weights(self.sample)[self.sample.y] * self.sample.row_weights

    @property
    def target_scale(self) -> TargetScale:
        mean, sd = self.sample.mean_and_sd()
        return TargetScale(mean, sd or 1.0)


class TrainingSets:
    """The same rows after one list of steps or another, which share what they can."""

    def __init__(self, sample: Sample, recipe: Recipe) -> None:
        self._rows, self._recipe = sample.row_weights.nonzero()[0], recipe
        self._fitter = ChainFitter(sample if len(self._rows) == len(sample) else sample.take(self._rows), recipe.seed)

    def after(self, steps: Sequence[Stage]) -> TrainingSet:
        chain, transformed = self._fitter.fit(steps)
        return TrainingSet(transformed, self._rows, chain, self._recipe)
