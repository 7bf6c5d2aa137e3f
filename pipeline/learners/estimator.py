"""Any scikit-learn estimator as a learner. A subclass says which, and gives its grid."""

import inspect
import itertools
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from pipeline.config import Config
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.errors import UserError, suggestion
from pipeline.learners.fitted_estimator import FittedClassifier, FittedRegressor
from pipeline.learners.learner import Candidate, Diagnostics, Fitted, Learner
from pipeline.learners.predictor import Predictor
from pipeline.learners.training import Recipe, TargetScale, TrainingSet
from pipeline.steps.own_objects import as_input, check_own_folds, naming_input, probe_of, with_own_folds
from pipeline.steps.step import NEEDS_DENSE, stays_sparse
from pipeline.support.guard import guarded, seeded
from pipeline.support.messages import Message, Setting, listing
from pipeline.support.workspace import Workspace
from solvers.cancellation import checkpoint

MAX_CANDIDATES = 10_000
EMPTY = inspect.Parameter.empty
PARAMS = Setting("learner.params")
Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True, eq=False)
class EstimatorLearner(Learner):
    """`params` gives a parameter one value or a list to search, in place of any that `default_grid` has for it."""

    params: Mapping[str, Any] = field(default_factory=dict)
    target_kind: str | None = field(default=None, kw_only=True)  # The data's, once it is prepared.
    stored_grids: Mapping[str, Grid] = field(default_factory=dict, kw_only=True)  # An earlier run's default grids.

    keys: ClassVar[tuple[str, ...]] = ("learner.params",)
    default_grid: ClassVar[Grid] = {}  # Among equal scores, earlier values win.
    grid_changes: ClassVar[Mapping[str, Grid]] = {}  # To that, by the kind of target.
    convergence_remedy = Message("Scale the features, or give it more iterations in ", PARAMS, ".")

    @abstractmethod
    def estimator(self) -> Any:
        """Unfitted. It is cloned for each fit."""

    def for_target(self, table: Mapping[str, Any]) -> Any:
        """Its entry in a table by kinds of target. While the kind is open, the first that it takes."""
        return table[self.target_kind or self.targets[0]]

    def _default_grid(self, kind: str) -> Grid:
        return self.stored_grids.get(kind, {**self.default_grid, **self.grid_changes.get(kind, {})})

    def default_grids(self) -> dict[str, Any]:
        return {self.name: {kind: self._default_grid(kind) for kind in self.targets}} if self.default_grid else {}

    def arguments(self, candidate: Candidate) -> dict[str, Any]:
        """As the estimator takes them."""
        return dict(clone(dict(candidate), safe=False))

    def target_scale(self, train: TrainingSet, estimator: Any) -> TargetScale:
        """A regressor is fitted to the target standardised by this."""
        return train.target_scale

    def fit_in_place(self, estimator: Any, X: Any, y: Any, **options: Any) -> None:
        """`options` holds the rows' weights, if there are any."""
        estimator.fit(X, y, **options)

    def predictor(self, fitted: Any, train: TrainingSet) -> Predictor:
        return ADAPTERS[train.sample.target.kind].predictor(self, train, fitted)

    def converged(self, fitted: Any, warned: bool) -> bool:
        """`warned` says whether the fit issued a `ConvergenceWarning`."""
        return not warned

    @classmethod
    def from_config(cls, config: Config, kind: str) -> Self:
        params = {} if config.learner.params is None else config.learner.params
        return cls(params, stored_grids=(config.default_grids or {}).get(cls.name, {}))

    def __post_init__(self) -> None:
        if not isinstance(self.params, Mapping) or not all(isinstance(name, str) for name in self.params):
            raise UserError(PARAMS, " maps each parameter's name to a value, or to a list of values to search.")
        if _estimator_type(self.estimator()) not in ("classifier", "regressor"):
            raise UserError(f"{self.title} is not a scikit-learn classifier or regressor.")
        known = self._parameters()
        for name, values in self.grid.items():
            # Which parameters a step has is not known while the step itself is searched.
            if name not in known and name.rpartition("__")[0] not in self.grid:
                hint = suggestion(name, known) or f" It has {listing(list(known))}."
                raise UserError(PARAMS, f" names {name!r}, which is not a parameter of {self.title}.{hint}")
            if not values:
                raise UserError(PARAMS, f" has an empty list for {name}. Give at least one value.")
        if (count := math.prod(map(len, self.grid.values()))) > MAX_CANDIDATES:
            raise UserError(PARAMS, f" gives {count:,} candidates, and the limit is {MAX_CANDIDATES:,}.")

    def _parameters(self) -> dict[str, Any]:
        """While the kind of target is open, those for any."""
        if self.target_kind is not None:
            return dict(self.estimator().get_params())
        return {
            name: value
            for kind in self.targets
            for name, value in replace(self, params={}, target_kind=kind)._parameters().items()
        }

    @cached_property
    def grid(self) -> dict[str, list[Any]]:
        grid = {**self._default_grid(self.target_kind or self.targets[0]), **self.params}
        return {name: _as_list(values) for name, values in grid.items()}

    @cached_property
    def candidates(self) -> list[Candidate]:
        points = itertools.product(*self.grid.values())
        return [Candidate(number, dict(zip(self.grid, point, strict=True))) for number, point in enumerate(points)]

    @cached_property
    def batches(self) -> list[list[Candidate]]:
        return [[candidate] for candidate in self.candidates]

    def prepared(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> tuple[Self, Sample]:
        learner, sample = super().prepared(sample, recipe, needs)
        learner = replace(learner, target_kind=sample.target.kind)
        if _estimator_type(learner.estimator()) != sample.target.estimator_type:
            raise sample.target.unsuited(self.title, f"Give a {sample.target.estimator_type}.")
        learner._check_candidates(sample, recipe, needs)
        return learner, sample

    def _check_candidates(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> None:
        too_large = stays_sparse(sample, recipe.steps.most_features(sample))
        for candidate in self.candidates:
            estimator = self._configured(candidate, recipe.seed)
            self._check_weights(estimator, sample, recipe)
            ranks = hasattr(estimator, "decision_function") or hasattr(estimator, "predict_proba")
            if needs and not ranks:
                raise UserError(needs[0], f" needs decision_function or predict_proba, and {self.title} has neither.")
            if too_large and not get_tags(estimator).input_tags.sparse:
                raise UserError(
                    Setting("learner", self.name),
                    f"{NEEDS_DENSE} ",
                    Setting("learner", ADAPTERS[sample.target.kind].for_sparse_rows),
                    " takes them as they are.",
                )
            check_own_folds(estimator, sample)

    def _check_weights(self, estimator: Any, sample: Sample, recipe: Recipe) -> None:
        if (sample.weights is not None or recipe.class_weight is not None) and _weight_keyword(estimator) is None:
            cause = Setting("model.class_weight" if sample.weights is None else "dataset.weights")
            raise UserError(cause, f" needs an estimator whose fit takes sample_weight, and {self.title}'s does not.")

    def fit(self, train: TrainingSet, candidate: Candidate, workspace: Workspace) -> Fitted:
        estimator, diagnostics = self.fitted_estimator(train, candidate)
        chosen = getattr(estimator, "best_params_", {})
        return Fitted(self.predictor(estimator, train), {**candidate, **chosen}, diagnostics)

    def fitted_estimator(self, train: TrainingSet, candidate: Candidate) -> tuple[Any, Diagnostics]:
        checkpoint()
        sample, estimator = train.sample, self._configured(candidate, train.recipe.seed)
        options: dict[str, Any] = {}
        if (weights := train.weights) is not None:
            options[str(_weight_keyword(estimator))] = weights.copy()
        y = ADAPTERS[sample.target.kind].y(self, train, estimator)
        with naming_input(sample), guarded(f"Fitting {self.title}{_with(candidate)}") as caught:
            self.fit_in_place(with_own_folds(estimator, sample), as_input(sample.X, estimator), y, **options)
        failed = not self.converged(estimator, caught.convergence_warning)
        return estimator, Diagnostics(unconverged_fits=int(failed), remarks=sorted(caught.remarks))

    def _configured(self, candidate: Candidate, seed: int) -> Any:
        with guarded(f"Setting up {self.title}{_with(candidate)}"):
            return seeded(clone(self.estimator()).set_params(**self.arguments(candidate)), seed)

    def description(self) -> dict[str, Any]:
        """The estimator is named with the settings that the grid leaves as they are."""
        estimator = clone(self.estimator())
        defaults = {name: one.default for name, one in inspect.signature(type(estimator)).parameters.items()}
        searched = {name: defaults[name] for name in self.grid if defaults.get(name, EMPTY) is not EMPTY}
        return {"grid": self.grid, "method": " ".join(repr(estimator.set_params(**searched)).split())}


class Adapter(NamedTuple):
    """How an estimator gets a kind of target, and gives it back."""

    y: Callable[[EstimatorLearner, TrainingSet, Any], Any]
    predictor: Callable[[EstimatorLearner, TrainingSet, Any], Predictor]
    for_sparse_rows: str  # A learner to suggest.


ADAPTERS = {
    Classes.kind: Adapter(
        lambda learner, train, estimator: train.sample.for_estimators,
        lambda learner, train, fitted: FittedClassifier.of(fitted, train.sample),
        "logistic",
    ),
    Numbers.kind: Adapter(
        lambda learner, train, estimator: learner.target_scale(train, estimator).standardised(train.sample.y),
        lambda learner, train, fitted: FittedRegressor(
            fitted, probe_of(train.sample), learner.target_scale(train, fitted)
        ),
        "ridge",
    ),
}


def _estimator_type(estimator: Any) -> str | None:
    return get_tags(estimator).estimator_type if hasattr(estimator, "__sklearn_tags__") else None


def _as_list(values: Any) -> list[Any]:
    """A tuple is one value, as a network's layer sizes are."""
    if isinstance(values, np.ndarray):
        return list(values.tolist())
    return list(values) if isinstance(values, list | range) else [values]


def _with(candidate: Candidate) -> str:
    return f" with {', '.join(f'{name}={value!r}' for name, value in candidate.items())}" if len(candidate) else ""


def _is_search(estimator: Any) -> bool:
    return all(hasattr(estimator, name) for name in ("estimator", "cv", "refit"))


def _weight_keyword(estimator: Any) -> str | None:
    """The argument of `fit` that takes the rows' weights to the last estimator."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (keyword := _weight_keyword(last)) and f"{name}__{keyword}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    # The others take any keyword, and hand it on.
    if _is_search(estimator) or type(estimator) is RFE:
        return _weight_keyword(estimator.estimator)
    if isinstance(estimator, TransformedTargetRegressor):
        return "sample_weight" if estimator.regressor is None else _weight_keyword(estimator.regressor)
    if hasattr(estimator, "named_estimators"):  # Voting and stacking.
        members = [*estimator.named_estimators.values(), getattr(estimator, "final_estimator", None)]
        keywords = {_weight_keyword(member) for member in members if member not in (None, "drop")}
        return "sample_weight" if keywords == {"sample_weight"} else None
    return None
