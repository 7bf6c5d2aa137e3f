"""The Python interface, in scikit-learn's conventions."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from pipeline.data import frames
from pipeline.data.sample import Sample
from pipeline.errors import UserError, check_whole, checked_number
from pipeline.kernels.base import Grid, Kernel
from pipeline.kernels.families import as_kernel
from pipeline.kernels.vector import RBF
from pipeline.model.model import Model
from pipeline.model.recipe import ClassWeight, Recipe, as_solver
from pipeline.model.resources import available_cores, default_memory_gb
from pipeline.model.training import fit_model
from pipeline.selection.advice import CONVERGENCE_REMEDY
from pipeline.selection.design import Design
from pipeline.selection.nested import run_study, select
from pipeline.selection.search import DEFAULT_CS, Search
from pipeline.selection.splits import Folding
from pipeline.selection.study import Study
from pipeline.selection.table import SearchTable
from pipeline.selection.workers import workers
from solvers import Solver
from solvers.compilation import Floats

Kernels = str | Kernel | Sequence[str | Kernel]


class _Classifier(ClassifierMixin, BaseEstimator):
    kernel: Any
    model_: Model
    _imputes: ClassVar[bool]  # Whether it preprocesses, and so takes missing values and categories.

    def predict(self, X: Any) -> NDArray[Any]:
        """A label for each row."""
        rows = self._rows(X)
        return self.model_.predict(rows)

    def decision_function(self, X: Any) -> Floats:
        """With two classes, one value per row, positive for `classes_[1]`. With more, one column per class."""
        rows = self._rows(X)
        return self.model_.decision_function(rows)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep=False)
        if deep and isinstance(self.kernel, Kernel):
            params |= {f"kernel__{field.name}": getattr(self.kernel, field.name) for field in fields(self.kernel)}
        return params

    def set_params(self, **params: Any) -> Self:
        """Kernels are immutable, so `kernel__sigma=…` replaces this estimator's kernel with a changed copy."""
        changes = {key.removeprefix("kernel__"): params.pop(key) for key in list(params) if key.startswith("kernel__")}
        super().set_params(**params)
        if changes:
            kernel = self._kernel()
            for name in changes.keys() - {field.name for field in fields(kernel)}:
                raise UserError(f"{type(kernel).__name__} has no parameter {name!r}.")
            if changes.get("scale") is not None:  # An absolute width would silently overrule it.
                changes = dict.fromkeys(kernel.params()) | changes
            self.kernel = replace(kernel, **changes)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self._imputes
        return tags

    def _kernel(self) -> Kernel:
        return as_kernel(self.kernel)

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        if self.model_.layout.categories or (self._imputes and frames.needs_encoding(X)):
            validate_data(self, X, reset=False, skip_check_array=True)
            return (
                X.set_axis(self.model_.layout.source or self.model_.layout.features, axis=1)
                if isinstance(X, pd.DataFrame)
                else X
            )
        finite = "allow-nan" if self._imputes else True
        return validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=finite)

    def _sample(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Sample:
        checks = {"accept_sparse": "csr", "dtype": np.float64, "order": "C", "ensure_all_finite": False}
        if self._imputes and frames.needs_encoding(X):
            validate_data(self, X, y, skip_check_array=True)
            encoded, layout = frames.encode_frame(X)
            X, y = check_X_y(encoded, y, **checks)
        else:
            given, (X, y) = X, validate_data(self, X, y, **checks)
            layout = frames.numeric_layout(given, X.shape[1])
        frames.check_finite(X, layout, allow_missing=self._imputes)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if sample_weight is not None:
            sample_weight = _one_per_row("sample_weight", sample_weight, len(y)).astype(np.float64)
            if not (np.isfinite(sample_weight) & (sample_weight >= 0)).all():
                raise UserError("sample_weight must be finite and not negative.")
        if groups is not None:
            groups = pd.factorize(_one_per_row("groups", groups, len(y)), sort=True)[0]
            if (groups < 0).any():
                raise UserError(f"groups has no value for row {groups.argmin()}.")
        sample = Sample(X, codes, classes, sample_weight, groups, layout=layout)
        sample.check_learnable()
        return sample

    def _adopt(self, model: Model) -> Self:
        self.model_, self.classes_ = model, model.classes
        self.support_, self.n_support_ = model.support, np.array(model.support_per_class)
        if not model.evidence.converged:
            message = f"The fit did not converge (KKT violation {model.evidence.kkt_violation:.2g}). "
            warnings.warn(message + CONVERGENCE_REMEDY, ConvergenceWarning, stacklevel=3)
        return self


class KernelSVC(_Classifier):
    """One SVM with the given kernel and C, on the rows as they are.

    After `fit`: `classes_`, `support_` (row numbers), `n_support_` (per class) and `model_`.
    """

    _imputes = False

    def __init__(
        self,
        kernel: str | Kernel = RBF(),  # noqa: B008 (kernels are immutable)
        *,
        C: float = 1.0,
        solver: str | Solver = "smo",
        class_weight: ClassWeight = None,
        random_state: int = 0,
        memory_gb: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.solver = solver
        self.class_weight = class_weight
        self.random_state = random_state
        self.memory_gb = memory_gb

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        recipe = replace(_recipe(self, "none"), gamma_from_data=False)
        kernel, C, sample = self._kernel(), checked_number("C", self.C), self._sample(X, y, sample_weight)
        with workers(1) as pool:
            return self._adopt(pool.result(pool.submit(lambda: fit_model(sample, recipe, kernel, C))))

    def _kernel(self) -> Kernel:
        """A family's name means its default parameters here, not its default grid."""
        return type(as_kernel(self.kernel))() if isinstance(self.kernel, str) else as_kernel(self.kernel)


class KernelSearchCV(_Classifier):
    """Selects the kernel's parameters and C by cross-validation, then refits the winner on all rows.

    After `fit`: `best_params_`, `best_score_`, `best_index_`, `cv_results_`, and what `KernelSVC` has.
    `best_score_` is the best of many and so is optimistic: report the score of `nested_cv` instead.
    """

    _imputes = True

    def __init__(
        self,
        kernel: Kernels = "rbf",
        *,
        C: Grid = DEFAULT_CS,
        metric: str = "accuracy",
        cv: Any = 5,
        solver: str | Solver = "smo",
        preprocess: str = "standard",
        class_weight: ClassWeight = None,
        probability: bool = False,
        random_state: int = 0,
        n_jobs: int = 1,
        memory_gb: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.metric = metric
        self.cv = cv
        self.solver = solver
        self.preprocess = preprocess
        self.probability = probability
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.memory_gb = memory_gb

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        design = Design.flat(
            self._sample(X, y, sample_weight, groups), self._search(), Folding(inner=_splitter(self.cv))
        )
        table, model = select(design, self._threads())
        self.best_params_, self.best_score_ = model.params, table.best.mean_score
        self.best_index_, self.cv_results_ = table.candidates.index(table.best), _cv_results(table)
        if barred := sum(not candidate.eligible for candidate in table.candidates):
            message = f"{barred} of {len(table.candidates)} candidates did not converge and could not win. "
            warnings.warn(message + CONVERGENCE_REMEDY, ConvergenceWarning, stacklevel=2)
        return self._adopt(model)

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Floats:
        """One column per class, calibrated on held-out decision values. `predict` gives the most probable class."""
        rows = self._rows(X)
        return self.model_.predict_proba(rows)

    def _search(self) -> Search:
        kernels = self.kernel if isinstance(self.kernel, list | tuple) else [self.kernel]
        Cs: Any = self.C
        return Search(tuple(map(as_kernel, kernels)), Cs, self.metric, _recipe(self, self.preprocess), self.probability)

    def _threads(self) -> int:
        if self.n_jobs == -1:
            return available_cores()
        check_whole("n_jobs (or -1 for all cores)", self.n_jobs, 1)
        return self.n_jobs


def nested_cv(
    X: Any,
    y: Any,
    *,
    outer: Any = 5,
    inner: Any = 5,
    repeats: int = 1,
    groups: Any = None,
    sample_weight: Any = None,
    **options: Any,
) -> Study:
    """Estimate how well `KernelSearchCV(cv=inner, **options)` does on unseen rows, and run it on all rows.

    `outer` and `inner` are numbers of folds or scikit-learn splitters. The `Study` has `score` (mean, low, high),
    `folds`, `model` and `warnings`.
    """
    if "cv" in options:
        raise UserError("nested_cv takes outer and inner, not cv.")
    searcher = KernelSearchCV(**options)
    sample, folding = searcher._sample(X, y, sample_weight, groups), Folding(_splitter(outer), inner, repeats)
    design = Design.nested(sample, searcher._search(), folding)
    return run_study(design, searcher._threads())


def _recipe(estimator: KernelSVC | KernelSearchCV, scaling: str) -> Recipe:
    return Recipe(
        solver=as_solver(estimator.solver),
        scaling=scaling,
        class_weight=estimator.class_weight,
        seed=estimator.random_state,
        memory_gb=default_memory_gb() if estimator.memory_gb is None else estimator.memory_gb,
    )


def _splitter(cv: Any) -> Any:
    """scikit-learn also takes a list of (train, test) pairs."""
    return check_cv(cv) if isinstance(cv, Iterable) and not isinstance(cv, str) else cv


def _one_per_row(name: str, values: Any, rows: int) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != (rows,):
        raise UserError(f"{name} needs one value for each of the {rows} rows, but has shape {array.shape}.")
    return array


def _cv_results(table: SearchTable) -> dict[str, Any]:
    candidates = table.candidates
    scores = np.array([candidate.scores for candidate in candidates])
    converged = np.array([candidate.eligible for candidate in candidates])
    means = scores.mean(axis=1)
    names = dict.fromkeys(name for candidate in candidates for name in candidate.params)
    return {
        "params": [candidate.params for candidate in candidates],
        "param_kernel": np.array([candidate.kernel.name for candidate in candidates]),
        **{f"param_{name}": np.array([c.params.get(name, np.nan) for c in candidates]) for name in names},
        **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
        "mean_test_score": means,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata(-np.where(converged, means.round(12), -np.inf), method="min"),
        "converged": converged,
    }
