"""Logistic regression with a ridge penalty. It is stored as plain arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from pipeline.data.sample import Classes, labels_of
from pipeline.errors import checked_number
from pipeline.learners.edges import Winner, warn_of_edge
from pipeline.learners.estimator import EstimatorLearner
from pipeline.learners.learner import Candidate
from pipeline.learners.predictor import Frame, LogProbabilities, Predictor
from pipeline.learners.training import TrainingSet
from pipeline.steps.chain import MISMATCH, Stored
from pipeline.support.arrays import Floats
from pipeline.support.messages import Setting
from pipeline.support.trust import Trusted

C_KEY = Setting("learner.params.C")


@dataclass(frozen=True, eq=False)
class LinearScores(LogProbabilities, Predictor):
    """Its outputs are the classes' log-probabilities, but for a constant in each row."""

    coef: Floats  # [class, feature]
    intercept: Floats

    name = "linear"

    @classmethod
    def of(cls, estimator: Any, classes: Any) -> Self:
        coef, intercept = estimator.coef_, np.broadcast_to(estimator.intercept_, len(estimator.coef_))
        if len(classes) == 2:
            coef, intercept = np.vstack([np.zeros_like(coef), coef]), np.append(0.0, intercept)
        order = pd.Index(estimator.classes_).get_indexer(labels_of(classes))
        return cls(coef[order], intercept[order])

    def outputs(self, features: Any) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):  # Callers check that the result is finite.
            return np.asarray(features @ self.coef.T + self.intercept).T

    def class_decisions(self, outputs: Floats) -> Floats:
        return np.asarray(outputs - outputs[::-1] if len(outputs) == 2 else special.softmax(outputs, axis=0))

    def linear_form(self) -> tuple[Floats, Floats]:
        """The coefficients and intercepts as `LogisticRegression` has them: with two classes, one row."""
        if len(self.coef) == 2:
            return np.diff(self.coef, axis=0), np.diff(self.intercept)
        return self.coef, self.intercept

    def stored(self) -> Stored:
        return Stored({}, {"coef": self.coef, "intercept": self.intercept})

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted) -> Self:
        coef, intercept, size = stored.arrays["coef"], stored.arrays["intercept"], len(frame.classes)
        if (coef.shape, intercept.shape) != ((size, frame.n_features), (size,)):
            raise ValueError(MISMATCH)
        return cls(coef, intercept)


class Logistic(EstimatorLearner):
    name = "logistic"
    title = "logistic regression"
    targets = (Classes.kind,)
    default_grid = {"C": [1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3]}

    def __post_init__(self) -> None:
        super().__post_init__()
        for C in self.grid["C"]:
            if np.inf != C:  # Infinity is allowed, and means no penalty.
                checked_number(C_KEY, C)

    def estimator(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=5000)

    def _parameters(self) -> dict[str, Any]:
        return {name: value for name, value in super()._parameters().items() if name != "alpha"} | {"C": 1.0}

    def arguments(self, candidate: Candidate) -> dict[str, Any]:
        """From version 1.10, scikit-learn takes alpha = 1 / C. Our key stays C, so that a config means the same."""
        arguments = super().arguments(candidate)
        if "alpha" in self.estimator().get_params():
            arguments["alpha"] = 1 / arguments.pop("C")
        return arguments

    def predictor(self, fitted: Any, train: TrainingSet) -> LinearScores:
        return LinearScores.of(fitted, train.sample.classes)

    def converged(self, fitted: Any, warned: bool) -> bool:
        return bool(fitted.n_iter_.max() < fitted.max_iter)

    def advise(self, winner: Winner) -> Iterator[str]:
        return warn_of_edge(C_KEY, winner, sorted(self.grid["C"]), (lambda C: C / 10, lambda C: C * 10))
