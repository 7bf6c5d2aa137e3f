"""The search over kernels and C, as estimators."""

import inspect
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from pipeline.api.estimator import KEYWORDS, Classifier, KernelEstimator, Regressor, Seed
from pipeline.api.presets import preset_arguments
from pipeline.config import DEFAULT_CS, DEFAULT_EPSILONS, default_Cs
from pipeline.data.checks import warn_of_giveaways
from pipeline.data.dataset import Dataset
from pipeline.data.limits import MAX_ROWS
from pipeline.data.sample import Sample
from pipeline.errors import check_whole, checked_flag, errors_worded
from pipeline.kernels.families import AUTO, as_kernel, automatic
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.parameters import Grid
from pipeline.learners.learner import Learner
from pipeline.learners.svm.tuning import SVM, as_solver
from pipeline.learners.training import ClassWeight
from pipeline.objects import VECTORS
from pipeline.selection.advice import warn_of_duplicates, warn_of_unconverged_candidates
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.nested import select
from pipeline.selection.own_input import with_own_input
from pipeline.selection.resampling import Listed, Resampling
from pipeline.selection.search import Search, SearchTable
from pipeline.steps.grid import StepGrid
from pipeline.steps.own_transformer import OwnTransformer
from pipeline.support.arrays import Floats
from pipeline.support.messages import as_keywords
from pipeline.support.resources import available_cores
from pipeline.tasks import find_metric, task_of
from pipeline.tasks.operating_point import OperatingPoint
from pipeline.tasks.positive import default_positive
from pipeline.tasks.task import Metric
from solvers import Solver

SEARCH_KEYWORDS = KEYWORDS | {
    "search.metric": "metric",
    "preprocess.scale": "preprocess",
    **{f"preprocess.{name}": name for name in ("select", "pca", "relevance")},
    "preprocess.function": "preprocess",
    **{f"search.{name}": name for name in ("criterion", "race")},
    **{f"model.{name}": name for name in ("probability", "threshold", "sensitivity", "specificity")},
    "dataset.positive": "positive",
    "dataset.groups": "groups",
}
Kernels = str | Kernel | Sequence[str | Kernel]
Counts = int | Sequence[int | None] | None


class Searcher(KernelEstimator):
    C: Grid | None
    metric: str
    cv: Any
    preprocess: Any
    select: Counts
    pca: Counts
    relevance: bool | Sequence[bool] | None
    criterion: str | None
    race: bool | None
    preset: str | None
    n_jobs: int | None

    _imputes = True
    _keywords = SEARCH_KEYWORDS | {"cv.inner": "cv"}
    __metadata_request__fit: ClassVar = {"groups": True}  # As a search with a group splitter asks for them.

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """No group is on both sides of a split. Weights apply to preprocessing, fitting and scoring."""
        with errors_worded(as_keywords(self._keywords)):
            sample, remarks = self._sample(X, y, sample_weight, groups)
            search, positive = self._search(self._svm(sample)), getattr(self, "positive", None)
            task = task_of(sample, default_positive(sample, search.operating_point) if positive is None else positive)
            _, rows, search = with_own_input(Dataset("", sample, np.arange(len(sample))), sample, search, X)
            design = Design.flat(rows, search, Resampling(inner=as_splitter(self.cv)), task)
            self._warn([*remarks, *giveaways(sample), *warn_of_duplicates(sample, design.final)])
            self._warn(search.recipe.steps.remarks(sample))
            table, model = select(self._executor(design))
        self.best_kernel_ = model.kernel
        self.best_params_, self.best_score_ = model.params, table.best.mean_score
        self.best_index_, self.cv_results_ = table.lines.index(table.best), _cv_results(table, search.metric)
        self._warn(warn_of_unconverged_candidates([table], search.learner), ConvergenceWarning)
        return self._adopt(model, search.learner, sample)

    def _svm(self, sample: Sample | None = None, most_rows: int = MAX_ROWS) -> SVM:
        """`most_rows` is the size of a cell, if the rows are divided."""
        kind, kernel = VECTORS if sample is None else sample.layout.kind, self._setting("kernel")
        usual = DEFAULT_CS if sample is None else default_Cs(sample.task, min(len(sample), most_rows))
        Cs = usual if self.C is None else self.C
        given = kernel if isinstance(kernel, list | tuple) else [kernel]
        kernels = [one for kernel in given for one in (automatic(kind) if kernel == AUTO else [as_kernel(kernel)])]
        return SVM(tuple(kernels), Cs, as_solver(self.solver), epsilons=getattr(self, "epsilon", None))

    def _search(self, learner: Learner | None = None) -> Search:
        metric, probability = find_metric(self.metric), getattr(self, "probability", False)
        criterion, point = self._setting("criterion") or "metric", OperatingPoint.of(self)
        recipe, race = self._recipe(self._steps()), checked_flag("race", self._setting("race"))
        return Search(learner or self._svm(), metric, recipe, probability, criterion, operating_point=point, race=race)

    def _steps(self) -> StepGrid:
        scale, transformer, relevance = self._setting("preprocess"), None, self._setting("relevance")
        if hasattr(scale, "fit"):
            scale, transformer = preset_arguments(self.preset).get("preprocess", "standard"), OwnTransformer(scale)
        return StepGrid(scale, self.select, self.pca, False if relevance is None else relevance, transformer)

    def _setting(self, name: str) -> Any:
        """An argument that is left at its default is the preset's to set."""
        value, default = getattr(self, name), inspect.signature(type(self)).parameters[name].default
        is_default = value is None or (type(value) is type(default) and value == default)
        return preset_arguments(self.preset).get(name, value) if is_default else value

    def _executor(self, design: Design) -> Executor:
        return Executor(design, design.threads(self._threads()))

    def _threads(self) -> int:
        if self.n_jobs is None:
            return 1
        if isinstance(self.n_jobs, Integral) and self.n_jobs < 0:
            return max(1, available_cores() + 1 + int(self.n_jobs))
        check_whole("n_jobs (or -1 for all cores)", self.n_jobs, 1)
        return self.n_jobs


class KernelSearchCV(Classifier, Searcher):
    """Choose a classifier's kernel parameters and C by cross-validation, and refit the winner on all rows.

    Parameters
    ----------
    kernel
        A family's name, which stands for its default grid; "auto"; a kernel object; or a list of these.
    C
        The values of C to search.
    metric
        "accuracy", "balanced_accuracy", "roc_auc", "average_precision", "f1_macro" or "mcc".
    cv
        A number of folds, a scikit-learn splitter, or a list of (train, test) rows.
    solver
        "smo", "osqp" or "cvxpy", or a solver object.
    preprocess
        The scaling, a list of scalings to search, or a transformer, as for `nested_cv`.
    select
        How many features to keep, or a list of counts to search.
    pca
        How many principal components to keep, or a list of counts to search.
    relevance
        Whether to learn a weight for each feature.
    criterion
        What ranks the candidates: "metric" or "smooth".
    race
        Whether to drop hopeless candidates after each fold.
    preset
        "fast" or "accurate". It replaces an argument that equals its default, so write `kernel=["rbf"]` to keep that.
    random_state
        The seed of the folds and of all other randomness.
    n_jobs
        The number of threads, or -1 for all cores.
    memory_gb
        The memory that fitting may use.
    class_weight
        "balanced", or a factor for each label.
    probability
        Whether to calibrate probabilities, on held-out rows.
    threshold
        With two classes: the probability from which the positive class is predicted, or "youden".
    sensitivity
        In place of `threshold`: the sensitivity that the threshold is to reach.
    specificity
        In place of `threshold`: the specificity that the threshold is to reach.
    positive
        With two classes: the one that a threshold is about. The default is 1, true or yes, else the rarer one.

    Attributes
    ----------
    best_params_ : dict
        The winner's parameters, with the absolute values that the refit took from all rows, such as `sigma`.
    best_kernel_ : Kernel
        The winner's kernel.
    best_score_ : float
        The winner's mean score. It is the best of many and so is optimistic: report that of `nested_cv` instead.
    best_index_ : int
        The winner's place in `cv_results_`.
    cv_results_ : dict
        Every candidate's scores, as in `GridSearchCV`, with the family in `param_kernel`.
    model_ : Model
        The refitted winner. The attributes of `KernelSVC` describe it too.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(200, noise=0.1, factor=0.5, random_state=0)
    >>> KernelSearchCV(["linear", "rbf"]).fit(X, y).best_kernel_.family
    'rbf'
    """

    def __init__(
        self,
        kernel: Kernels = "rbf",
        *,
        C: Grid | None = DEFAULT_CS,
        metric: str = "accuracy",
        cv: Any = 5,
        solver: str | Solver = "smo",
        preprocess: Any = "standard",
        select: Counts = None,
        pca: Counts = None,
        relevance: bool | Sequence[bool] | None = None,
        criterion: str | None = None,
        race: bool | None = None,
        preset: str | None = None,
        class_weight: ClassWeight = None,
        probability: bool = False,
        threshold: float | str | None = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        positive: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = 1,
        memory_gb: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.metric = metric
        self.cv = cv
        self.solver = solver
        self.preprocess = preprocess
        self.select = select
        self.pca = pca
        self.relevance = relevance
        self.criterion = criterion
        self.race = race
        self.preset = preset
        self.probability = probability
        self.threshold = threshold
        self.sensitivity = sensitivity
        self.specificity = specificity
        self.positive = positive
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.memory_gb = memory_gb

    @property
    def threshold_(self) -> float | None:
        """With an operating point: the probability of the `positive` class from which it is predicted."""
        return self.model_.threshold

    @available_if(lambda self: self.probability or (self.threshold, self.sensitivity, self.specificity) != (None,) * 3)
    def predict_proba(self, X: Any) -> Floats:
        """One column per class, calibrated on held-out decision values."""
        rows = self._rows(X)
        return self.model_.predict_proba(rows)


class KernelRegressionCV(Regressor, Searcher):
    """Choose a regression's kernel parameters, C and ε by cross-validation, and refit the winner on all rows.

    The target is standardised for each fit. Predictions and errors are in its own units.

    Parameters
    ----------
    kernel
        A family's name, which stands for its default grid; "auto"; a kernel object; or a list of these.
    C
        The values of C to search. The default grid loses its largest values on many rows.
    epsilon
        The tube's half-widths to search, in standard deviations of the target.
    metric
        "rmse", "mae" or "r2".
    cv
        A number of folds, a scikit-learn splitter, or a list of (train, test) rows.
    solver
        "smo", "osqp" or "cvxpy", or a solver object.
    preprocess
        The scaling, a list of scalings to search, or a transformer, as for `nested_cv`.
    select
        How many features to keep, or a list of counts to search.
    pca
        How many principal components to keep, or a list of counts to search.
    relevance
        Whether to learn a weight for each feature.
    criterion
        What ranks the candidates: "metric" or "smooth".
    race
        Whether to drop hopeless candidates after each fold.
    preset
        "fast" or "accurate". It replaces an argument that equals its default, so write `kernel=["rbf"]` to keep that.
    random_state
        The seed of the folds and of all other randomness.
    n_jobs
        The number of threads, or -1 for all cores.
    memory_gb
        The memory that fitting may use.

    Attributes
    ----------
    best_params_ : dict
        The winner's parameters, with the absolute values that the refit took from all rows, such as `sigma`.
    best_kernel_ : Kernel
        The winner's kernel.
    best_score_ : float
        The winner's mean score, in the metric itself, so that a smaller RMSE is better. It is optimistic.
    best_index_ : int
        The winner's place in `cv_results_`.
    cv_results_ : dict
        Every candidate's scores, as in `GridSearchCV`, with the family in `param_kernel`.
    model_ : Model
        The refitted winner. The attributes of `KernelSVR` describe it too.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(-3, 3, 60)[:, None]
    >>> KernelRegressionCV().fit(x, x[:, 0] ** 2).predict([[2]]).round().tolist()
    [4.0]
    """

    def __init__(
        self,
        kernel: Kernels = "rbf",
        *,
        C: Grid | None = None,
        epsilon: Grid = DEFAULT_EPSILONS,
        metric: str = "rmse",
        cv: Any = 5,
        solver: str | Solver = "smo",
        preprocess: Any = "standard",
        select: Counts = None,
        pca: Counts = None,
        relevance: bool | Sequence[bool] | None = None,
        criterion: str | None = None,
        race: bool | None = None,
        preset: str | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = 1,
        memory_gb: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.epsilon = epsilon
        self.metric = metric
        self.cv = cv
        self.solver = solver
        self.preprocess = preprocess
        self.select = select
        self.pca = pca
        self.relevance = relevance
        self.criterion = criterion
        self.race = race
        self.preset = preset
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.memory_gb = memory_gb


def giveaways(sample: Sample) -> Iterable[str]:
    if sample.layout.kind != VECTORS:
        return ()
    return list(warn_of_giveaways(sample))


def as_splitter(cv: Any) -> Any:
    """scikit-learn also takes None for five folds, and a list of (train, test) pairs."""
    if cv is None:
        return 5
    return Listed(list(cv)) if isinstance(cv, Iterable) and not isinstance(cv, str) else cv


def _cv_results(table: SearchTable, metric: Metric) -> dict[str, Any]:
    candidates = [line.candidate for line in table.lines]
    scores = np.array([line.scores + [np.nan] * (table.n_folds - len(line.trials)) for line in table.lines])
    finished = np.array([not line.dropped or line is table.best for line in table.lines])
    converged, means = np.array([line.converged for line in table.lines]), scores.mean(axis=1)
    gains = np.array([metric.rounded(table.gain(line)) for line in table.lines])
    names = dict.fromkeys(name for candidate in candidates for name in candidate)
    return {
        "params": [dict(candidate) for candidate in candidates],
        "param_kernel": np.array([candidate.family for candidate in candidates]),
        **{f"param_{name}": pd.Series([c.get(name, np.nan) for c in candidates]).to_numpy() for name in names},
        **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
        "mean_test_score": means,
        **(
            {"smooth_loss": np.where(finished, [line.smooth[0] for line in table.lines], np.nan)}
            if table.is_smooth
            else {}
        ),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata(-np.where(converged & finished, gains, -np.inf), method="min"),
        "converged": converged,
        **({"dropped": ~finished} if table.raced else {}),
    }
