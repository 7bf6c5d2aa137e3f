"""The probability from which a model of two classes predicts the positive one, and the rules that choose it."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from pipeline.config import YOUDEN, check
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Either, Message, Setting
from pipeline.tasks import task_of
from pipeline.tasks.calibration import probabilities
from pipeline.tasks.class_metrics import hits_and_misses
from pipeline.tasks.task import Prediction

ROUNDING = 1e-12  # Equal probabilities must fall on one side, however they are rounded.


@dataclass(frozen=True)
class Cutoff:
    positive: int  # The class's position.
    threshold: float

    @classmethod
    def by_weights(cls, positive: int, class_weights: Floats) -> Self:
        """Where the two classes' probabilities, each times its weight, are equal."""
        return cls(positive, float(class_weights[1 - positive] / class_weights.sum()))

    def predictions(self, class_decisions: Floats) -> Indices:
        is_positive = probabilities(class_decisions)[self.positive] >= self.threshold
        return np.where(is_positive, self.positive, 1 - self.positive)


@dataclass(frozen=True)
class OperatingPoint:
    """The `model` keys of the same names, of which one is set."""

    threshold: float | str | None = None
    sensitivity: float | None = None
    specificity: float | None = None

    @classmethod
    def of(cls, settings: Any) -> Self | None:
        """From anything with these attributes. None if it sets none."""
        given = {one.name: value for one in fields(cls) if (value := getattr(settings, one.name, None)) is not None}
        keys = [Setting(f"model.{name}") for name in given]
        if len(keys) > 1:
            raise UserError(keys[0], " and ", keys[1], " each set the threshold. Give only one of them.")
        for name, value in given.items():
            check(Setting(f"model.{name}"), value)
            given[name] = value if isinstance(value, str) else float(value)
        return cls(**given) if given else None

    @property
    def setting(self) -> Setting:
        name = next(one.name for one in fields(self) if getattr(self, one.name) is not None)
        return Setting(f"model.{name}", getattr(self, name))

    @property
    def required(self) -> tuple[str, float] | None:
        """The rate that it is to reach, and the level."""
        if self.sensitivity is not None:
            return "sensitivity", self.sensitivity
        return None if self.specificity is None else ("specificity", self.specificity)

    def describe(self) -> str:
        """Follows "the threshold was"."""
        if self.required:
            return f"chosen to reach a {self.required[0]} of {self.required[1]:g}"
        return "chosen to maximise Youden's index" if self.threshold == YOUDEN else "fixed beforehand"

    def check_suits(self, sample: Sample) -> None:
        task_of(sample).check_settings([self.setting])
        if len(sample.classes) > 2:
            merge = Message(" List the positive ones, as in ", Setting("dataset.positive", sample.names[-2:]), ".")
            raise UserError(
                self.setting, f" needs two classes, but there are {len(sample.classes)}.", Either(merge, "")
            )

    def choose(self, held_out: Prediction) -> Cutoff:
        """`held_out` has calibrated values from models that were not trained on its rows."""
        assert held_out.decisions is not None
        truth, positive = held_out.truth, held_out.positive
        chances, weights = probabilities(held_out.decisions)[positive], truth.row_weights
        cases, controls = ((side & (weights > 0)) for side in (truth.y == positive, truth.y != positive))
        if self.threshold is not None and not isinstance(self.threshold, str):
            return Cutoff(positive, self.threshold)
        if not (cases.any() and controls.any()):
            raise UserError(self.setting, " needs both classes among the inner folds' test rows, and one is absent.")
        if self.sensitivity is not None:
            return Cutoff(positive, _quantile(chances[cases], weights[cases], 1 - self.sensitivity) - ROUNDING)
        if self.specificity is not None:
            return Cutoff(positive, _quantile(chances[controls], weights[controls], self.specificity) + ROUNDING)
        return Cutoff(positive, _youden(Prediction(truth, truth.y, np.array([chances, chances]), positive)))


def _quantile(values: Floats, weights: Floats, share: float) -> float:
    """Weibull's: on average, a new value falls below the k-th of m with probability k / (m + 1)."""
    order, size = np.argsort(values, kind="stable"), len(values)
    ranks = size * (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum() + 0.5
    return float(np.interp(share * (size + 1), ranks, values[order]))


def _youden(ranked: Prediction) -> float:
    """Halfway to the next lower value. Of equally good thresholds, the highest."""
    assert ranked.decisions is not None
    hits, misses = hits_and_misses(ranked, ranked.positive)
    values = np.append(np.unique(ranked.decisions[0][ranked.truth.row_weights > 0])[::-1], 0.0)
    best = int(np.argmax((hits / hits[-1] - misses / misses[-1]).round(12)))
    return float(values[best] + values[best + 1]) / 2
