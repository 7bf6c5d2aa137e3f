"""What our estimators share: reading their input, and predicting."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, column_or_1d, validate_data

from pipeline.api.keywords import KEY_OF, Keys, as_keys, differing, spelled
from pipeline.data import python_input
from pipeline.data.cells import text_of
from pipeline.data.checks import warn_of_spellings
from pipeline.data.layout import Layout
from pipeline.data.limits import MAX_CLASSES, check_limit, check_shape
from pipeline.data.sample import NO_CLASSES, Classes, Numbers, Sample, Target
from pipeline.data.tags import GROUP, NO_VALUE
from pipeline.data.targets import check_range
from pipeline.errors import UserError
from pipeline.kernels.families import as_kernel
from pipeline.kernels.kernel import Kernel
from pipeline.learners.learner import Learner
from pipeline.learners.model import Model
from pipeline.objects import VECTORS, GramRows, Sets, kind_of
from pipeline.selection.advice import warn_of_unconverged_model
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Spelling, as_keywords, worded
from solvers import Solver

Seed = int | np.random.RandomState | None


@dataclass(repr=False, eq=False)
class KernelEstimator(BaseEstimator, ABC):
    """Its fields are keywords of `nested_cv`, with defaults of their own."""

    kernel: Any
    _: KW_ONLY
    solver: str | Solver = "smo"
    random_state: Seed = 0
    memory_gb: float | None = None

    _target: ClassVar[Target]
    _imputes: ClassVar[bool]  # Whether it preprocesses, and so takes missing values and categories.
    _other_keywords: ClassVar[dict[str, str]] = {}  # By key.

    def predict(self, X: Any) -> NDArray[Any]:
        """A label for each row, or a number in the target's units."""
        rows = self._rows(X)
        return self.model_.predict(rows)

    @property
    def rkhs_norm_(self) -> float:
        return self.model_.rkhs_norm

    @property
    def dual_coef_(self) -> Floats:
        """As `SVC` or `SVR` has it. In a search, this and the next two are about the features after preprocessing."""
        return self.model_.dual_coef_

    @property
    def intercept_(self) -> Floats:
        return self.model_.intercept_

    @property
    def coef_(self) -> Floats:
        """For a linear kernel."""
        return self.model_.coef_

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep=deep)
        if deep and isinstance(self.kernel, Kernel):
            params |= {f"kernel__{name}": value for name, value in self.kernel.settings().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Kernels are immutable, so `kernel__sigma=…` replaces this estimator's kernel with a changed copy."""
        changes = {key.removeprefix("kernel__"): params.pop(key) for key in list(params) if key.startswith("kernel__")}
        super().set_params(**params)
        if changes:
            self.kernel = self._kernel().with_params(changes)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self._imputes
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        return tags

    def _keys(self) -> tuple[Keys, Keys]:
        """Those that were set, and the defaults. An argument that equals its default counts as left out."""
        defaults = {field.name: field.default for field in fields(self)}
        both = differing(vars(self), defaults), defaults
        given, usual = (as_keys({"inner" if name == "cv" else name: one[name] for name in one}) for one in both)
        return given, usual

    @property
    def _spelling(self) -> Spelling:
        own = spelled([KEY_OF.get(field.name, "") for field in fields(self)])
        return as_keywords(own | {"dataset.weights": "sample_weight"} | self._other_keywords)

    def _kernel(self) -> Kernel:
        return as_kernel(self.kernel)

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        if self.model_.layout.kind != VECTORS:
            return X
        if (
            self.model_.layout.given
            or self.model_.layout.categories
            or self.model_.layout.units
            or (self._imputes and python_input.needs_encoding(X))
        ):
            validate_data(self, X, reset=False, skip_check_array=True)
            return X.set_axis(self._columns, axis=1) if isinstance(X, pd.DataFrame) else X
        finite = "allow-nan" if self._imputes else True
        return validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=finite)

    def _objects(self, X: Any, y: Any, kind: str) -> tuple[Any, Any, Layout]:
        objects, layout = python_input.training_objects(X, kind)
        if isinstance(objects, Sets):
            objects.check_finite(allow_missing=self._imputes)
        return objects, one_per_row("y", column_or_1d(y, warn=True), len(objects)), layout

    def _vectors(self, X: Any, y: Any, remarks: list[str]) -> tuple[Any, Any, Layout]:
        if len(shape := getattr(X, "shape", ())) == 2:
            check_shape("X", *shape, is_sparse=sparse.issparse(X))
        checks = {"accept_sparse": "csr", "dtype": np.float64, "order": "C", "ensure_all_finite": False}
        if self._imputes and python_input.needs_encoding(X):
            validate_data(self, X, y, skip_check_array=True)
            self._columns = python_input.column_names(X)
            encoded, layout, found = python_input.encode_frame(X)
            remarks += found
            X, y = check_X_y(encoded, y, **checks)
        else:
            given, (X, y) = X, validate_data(self, X, y, **checks)
            layout = python_input.numeric_layout(given, X.shape[1])
            self._columns = layout.features
        python_input.check_finite(X, layout, allow_missing=self._imputes)
        return X, y, layout

    @abstractmethod
    def _encoded(self, y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """A sample's `y` and `classes`."""

    def _sample(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> tuple[Sample, list[str]]:
        """With warnings about how the columns, labels and groups are spelled."""
        remarks: list[str] = []
        kind = kind_of_rows(X, self.kernel)
        X, y, layout = self._vectors(X, y, remarks) if kind == VECTORS else self._objects(X, y, kind)
        y, classes = self._encoded(y)
        remarks += _warn_of_twins("y", classes)
        check_limit("y", len(classes), MAX_CLASSES, "classes", "If it is a quantity, use a regression.")
        sample_weight = None if sample_weight is None else weights_of(sample_weight, len(y))
        tags: dict[str, NDArray[Any]] = {}
        if groups is not None:
            groups, tags = groups_of(groups, len(y))
            remarks += _warn_of_twins("groups", pd.unique(tags[GROUP]))
        sample = Sample(X, y, classes, sample_weight, groups, layout=layout, tags=tags, target=self._target)
        sample.check_learnable()
        return sample, remarks

    def _adopt(self, model: Model, learner: Learner, sample: Sample) -> Self:
        if isinstance(sample.X, GramRows) and sample.X.repair:
            self._warn([sample.X.repair])
        self.model_: Model = model
        self.support_ = model.support
        self.n_support_ = np.array(model.facts.get("n_support_per_class", [model.n_support]))
        self._warn(warn_of_unconverged_model("The fit", model.diagnostics, learner), ConvergenceWarning, 4)
        return self

    def _warn(self, remarks: Iterable[str], category: type[Warning] = UserWarning, stacklevel: int = 3) -> None:
        for remark in remarks:
            warnings.warn(worded(remark, self._spelling), category, stacklevel)


class Classifier(ClassifierMixin, KernelEstimator):
    _target = Classes()

    @property
    def classes_(self) -> NDArray[Any]:
        return self.model_.classes

    @property
    def margin_(self) -> float:
        return self.model_.margin

    def decision_function(self, X: Any) -> Floats:
        """With two classes, one value per row, positive for `classes_[1]`. With more, one column per class."""
        rows = self._rows(X)
        return self.model_.decision_function(rows)

    def _encoded(self, y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        return codes, classes


class Regressor(RegressorMixin, KernelEstimator):
    _target = Numbers()

    def _encoded(self, y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        try:
            values = y.astype(np.float64)
        except (ValueError, TypeError) as error:
            raise UserError(f"A regression needs numbers in y: {error}.") from None
        if not np.isfinite(values).all():
            raise UserError(f"y has no finite number for row {np.isfinite(values).argmin()}.")
        check_range(values, "y")
        return values, NO_CLASSES


def _warn_of_twins(subject: str, distinct: NDArray[Any]) -> list[str]:
    names = distinct.astype(object) if distinct.dtype.kind in "OU" else np.empty(0, dtype=object)
    return list(warn_of_spellings(subject, names, np.array([str(name) for name in names], dtype=object)))


def is_precomputed(kernel: Any) -> bool:
    kernels = kernel if isinstance(kernel, list | tuple) else [kernel]
    return any(k.suits(GramRows.kind) if isinstance(k, Kernel) else str(k) == "precomputed" for k in kernels)


def kind_of_rows(X: Any, kernel: Any) -> str:
    return GramRows.kind if is_precomputed(kernel) else kind_of(X)


def weights_of(given: Any, rows: int) -> Floats:
    weights = one_per_row("sample_weight", given, rows).astype(np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise UserError("sample_weight must be finite and not negative.")
    return weights


def groups_of(given: Any, rows: int) -> tuple[Indices, dict[str, NDArray[Any]]]:
    """A number for each row's group, and their names as a sample's tags."""
    groups = pd.factorize(one_per_row("groups", given, rows), sort=True)[0]
    if (groups < 0).any():
        raise UserError(f"groups has no value for row {groups.argmin()}.")
    return groups, {GROUP: as_names("groups", given, rows)}


def as_names(name: str, values: Any, rows: int) -> NDArray[Any]:
    codes, distinct = pd.factorize(one_per_row(name, values, rows))
    return np.array([*map(text_of, distinct), NO_VALUE], dtype=object)[codes]


def one_per_row(name: str, values: Any, rows: int) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != (rows,):
        raise UserError(f"{name} needs one value for each of the {rows} rows, but has shape {array.shape}.")
    return array
