"""The user's own scikit-learn model: an estimator, a Pipeline or a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sklearn.pipeline import Pipeline

from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.learners.estimator import EstimatorLearner
from pipeline.learners.learner import Account
from pipeline.learners.training import TargetScale, TrainingSet
from pipeline.objects import VECTORS, Graphs, Sets, Strings
from pipeline.support.messages import Either, Message, Setting
from pipeline.support.trust import import_function

EXAMPLE = "my_models.neighbours"


@dataclass(frozen=True, eq=False)
class CustomEstimator(EstimatorLearner):
    given: Any = None
    reference: str | None = None  # The function that made it.
    function: Any = None

    name = "custom"
    keys = ("learner.params", "learner.function")
    takes = (VECTORS, Strings.kind, Graphs.kind, Sets.kind)
    gains_by_weights = ()  # It is fitted as it was given.

    @classmethod
    def account(cls, config: Config, target: str, fits: Sequence[Mapping[str, Any]]) -> Account:
        return Account(users_own=True)

    @classmethod
    def from_config(cls, config: Config, kind: str) -> Self:
        if (reference := config.learner.function) is None:
            named = Message("a function that returns the estimator, as in ", Setting("learner.function", EXAMPLE))
            raise UserError(
                Setting("learner", cls.name), " needs ", Either(named, "the estimator itself in its place"), "."
            )
        params = {} if config.learner.params is None else config.learner.params
        if isinstance(reference, type):
            raise UserError(Setting("learner"), f" takes an estimator, not its class. Write {reference.__name__}().")
        if not isinstance(reference, str):  # The estimator itself, from Python.
            return cls(params, reference)
        function = import_function(reference, "learner", EXAMPLE)
        try:
            given = function()
        except Exception as error:
            raise UserError(f"Calling {reference}() failed with {type(error).__name__}: {error}") from error
        return cls(params, given, reference, function)

    def estimator(self) -> Any:
        return self.given

    def target_scale(self, train: TrainingSet, estimator: Any) -> TargetScale:
        """Its parameters and transformations are meant for the target as it is."""
        return TargetScale()

    @property
    def title(self) -> str:
        return _name_of(self.given)

    @property
    def own_code(self) -> dict[str, Any]:
        return {} if self.reference is None else {self.reference: self.function}


def _name_of(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        return " + ".join(_name_of(step) for _, step in estimator.steps if step not in (None, "passthrough"))
    if hasattr(estimator, "cv") and getattr(estimator, "estimator", None) is not None:
        return f"{type(estimator).__name__}({_name_of(estimator.estimator)})"
    return type(estimator).__name__
