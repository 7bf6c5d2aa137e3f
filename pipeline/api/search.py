"""The search over kernels and C, as estimators."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from pipeline.api.estimator import Classifier, KernelEstimator, Regressor
from pipeline.api.keywords import composed, typed
from pipeline.config import DEFAULT_CS, DEFAULT_EPSILONS, Config
from pipeline.data.checks import warn_of_giveaways
from pipeline.data.dataset import Dataset
from pipeline.data.sample import Sample
from pipeline.errors import errors_worded
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.parameters import Grid
from pipeline.learners.training import ClassWeight
from pipeline.objects import VECTORS
from pipeline.selection.advice import warn_of_duplicates, warn_of_unconverged_candidates
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.nested import select
from pipeline.selection.own_input import with_own_input
from pipeline.selection.resampling import Resampling
from pipeline.selection.search import SearchTable
from pipeline.support.arrays import Floats
from pipeline.sweeps.builder import build_search
from pipeline.sweeps.defaults import FOR_A_RARE_CLASS, settled
from pipeline.tasks import task_of
from pipeline.tasks.task import Metric

Kernels = str | Kernel | Sequence[str | Kernel]
Counts = int | Sequence[int | None] | None
# What the arguments mean while they are None, whatever the defaults of a study are.
EXACT = {"search.criterion": "metric", "search.race": False, "preprocess.relevance": False, "cv.scheme": "stratified"}


@dataclass(repr=False, eq=False)
class Searcher(KernelEstimator):
    kernel: Kernels = "rbf"
    _: KW_ONLY
    cv: Any = 5
    preprocess: Any = "standard"
    select: Counts = None
    pca: Counts = None
    relevance: bool | Sequence[bool] | None = None
    criterion: str | None = None
    race: bool | None = None
    preset: str | None = None
    n_jobs: int | None = 1

    _imputes = True
    _other_keywords: ClassVar[dict[str, str]] = {"cv.inner": "cv", "dataset.groups": "groups"}
    # As a search with a group splitter asks for them.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """No group is on both sides of a split. Weights apply to preprocessing, fitting and scoring."""
        with errors_worded(self._spelling):
            sample, remarks = self._sample(X, y, sample_weight, groups)
            config = self._config(sample)
            search, dataset = build_search(config, sample.layout.kind), Dataset("", sample, np.arange(len(sample)))
            _, rows, search = with_own_input(dataset, sample, search, X)
            design = Design.flat(rows, search, Resampling.from_config(config), task_of(sample, config.dataset.positive))
            self._warn([*remarks, *giveaways(sample), *warn_of_duplicates(sample, design.final)])
            self._warn(search.recipe.steps.remarks(sample))
            table, model = select(Executor(design, design.threads(config.n_jobs or 1)))
        self.best_kernel_ = model.kernel
        self.best_params_, self.best_score_ = model.params, table.best.mean_score
        self.best_index_, self.cv_results_ = table.lines.index(table.best), _cv_results(table, search.metric)
        self._warn(warn_of_unconverged_candidates([table], search.learner), ConvergenceWarning)
        return self._adopt(model, search.learner, sample)

    def _config(self, sample: Sample) -> Config:
        """A rare class changes no default, as it changes none of `GridSearchCV`. There are no outer folds."""
        keys, defaults = self._keys()
        config = composed(keys | {"cv.share_folds": False, "cv.repeats": 1}, EXACT | defaults)
        return settled([(config, sample)], [*typed(keys), *FOR_A_RARE_CLASS])[0]


@dataclass(repr=False, eq=False, kw_only=True)
class KernelSearchCV(Searcher, Classifier):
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
        "fast", or "accurate" for an ensemble, which `model_.members` lists. Its `best_kernel_` is the heaviest one's.
        It replaces an argument that equals its default, so write `kernel=["rbf"]` to keep that.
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

    C: Grid | None = DEFAULT_CS
    metric: str = "accuracy"
    class_weight: ClassWeight = None
    probability: bool = False
    threshold: float | str | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    positive: Any = None

    @property
    def threshold_(self) -> float | None:
        """With an operating point: the probability of the `positive` class from which it is predicted."""
        return self.model_.threshold

    def _calibrates(self) -> bool:
        has_threshold = (self.threshold, self.sensitivity, self.specificity) != (None,) * 3
        return bool(self.probability or has_threshold or self.preset == "accurate")

    @available_if(_calibrates)
    def predict_proba(self, X: Any) -> Floats:
        """One column per class, calibrated on held-out decision values."""
        rows = self._rows(X)
        return self.model_.predict_proba(rows)


@dataclass(repr=False, eq=False, kw_only=True)
class KernelRegressionCV(Searcher, Regressor):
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
        "fast", or "accurate" for an ensemble, which `model_.members` lists. Its `best_kernel_` is the heaviest one's.
        It replaces an argument that equals its default, so write `kernel=["rbf"]` to keep that.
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

    C: Grid | None = None
    epsilon: Grid = DEFAULT_EPSILONS
    metric: str = "rmse"


def giveaways(sample: Sample) -> Iterable[str]:
    if sample.layout.kind != VECTORS:
        return ()
    return list(warn_of_giveaways(sample))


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
