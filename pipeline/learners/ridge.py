"""Ridge regression. It is stored as plain arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pipeline.data.sample import Numbers
from pipeline.learners.edges import Winner, warn_of_edge
from pipeline.learners.estimator import EstimatorLearner
from pipeline.learners.predictor import Frame, NumericPredictor
from pipeline.learners.training import TargetScale, TrainingSet
from pipeline.steps.chain import MISMATCH, Stored
from pipeline.support.arrays import Floats
from pipeline.support.messages import Setting
from pipeline.support.trust import Trusted


@dataclass(frozen=True, eq=False)
class LinearValues(NumericPredictor):
    coef: Floats  # One per feature, in the target's units.
    intercept: float

    name = "linear_regression"

    def outputs(self, features: Any) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):  # Callers check that the result is finite.
            return np.asarray(features @ self.coef + self.intercept)[None]

    def linear_form(self) -> tuple[Floats, Any]:
        """As `Ridge` has them."""
        return self.coef, self.intercept

    def stored(self) -> Stored:
        return Stored({}, {"coef": self.coef, "intercept": np.array(self.intercept)})

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted) -> Self:
        coef, intercept = stored.arrays["coef"], stored.arrays["intercept"]
        if (coef.shape, intercept.shape, len(frame.classes)) != ((frame.n_features,), (), 0):
            raise ValueError(MISMATCH)
        return cls(coef, float(intercept))


class Ridge(EstimatorLearner):
    name = "ridge"
    title = "ridge regression"
    targets = (Numbers.kind,)
    default_grid = {"alpha": [1e5, 1e4, 1e3, 100.0, 10.0, 1.0, 0.1, 0.01, 1e-3]}

    def estimator(self) -> Any:
        from sklearn import linear_model

        return linear_model.Ridge()

    def predictor(self, fitted: Any, train: TrainingSet) -> LinearValues:
        scale = self.target_scale(train, fitted)
        return LinearValues(scale.spread * fitted.coef_, float(scale.restored(fitted.intercept_)))

    def target_scale(self, train: TrainingSet, estimator: Any) -> TargetScale:
        scale = train.target_scale
        return scale if estimator.fit_intercept else scale._replace(centre=0.0)

    def advise(self, winner: Winner) -> Iterator[str]:
        steps = (lambda alpha: alpha / 10, lambda alpha: alpha * 10)
        return warn_of_edge(Setting("learner.params.alpha"), winner, sorted(self.grid["alpha"]), steps, "alpha")
