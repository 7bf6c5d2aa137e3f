"""Ways to do the same search: the same folds, grid and tolerance, ending with a refit of the winner.

Each returns every candidate's mean score, by (C, kernel candidate), with ε after C for regression. The peers get each
fold's median distance for free, outside the timer. We pay for ours.
"""

import importlib.util
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

from benchmarks.measurement import Work
from pipeline import KernelRegressionCV, KernelSearchCV, nested_cv
from pipeline.config import DEFAULT_CS, DEFAULT_EPSILONS
from pipeline.kernels import Kernel
from pipeline.kernels.families import family
from pipeline.kernels.prior import Priors, PriorSettings
from pipeline.learners.svm import Tube

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
UNSTRATIFIED_FOLDS = KFold(5, shuffle=True, random_state=0)
Scores = dict[tuple[Any, ...], float]


@dataclass(frozen=True)
class Task:
    X: Any
    y: Any
    family: str
    threads: int
    memory_gb: float | None = None

    @property
    def candidates(self) -> list[Kernel]:
        return family(self.family, {}).candidates()

    @property
    def is_regression(self) -> bool:
        return bool(self.y.dtype.kind == "f")

    @property
    def folds(self) -> Any:
        return UNSTRATIFIED_FOLDS if self.is_regression else FOLDS


def prepare(contender: Callable[[Task], Work], task: Task) -> Work:
    """Warm up on a few rows of each class, then return the real work."""
    threadpool_limits(1)
    few = np.concatenate([np.flatnonzero(task.y == label)[:10] for label in np.unique(task.y)[:3]])
    few = np.arange(30) if task.is_regression else few
    contender(Task(task.X[few], task.y[few], task.family, task.threads))()
    return contender(task)


def ours(task: Task) -> Work:
    def search() -> Scores:
        searcher = KernelSearchCV(task.family, cv=FOLDS, n_jobs=task.threads, memory_gb=task.memory_gb)
        results = searcher.fit(task.X, task.y).cv_results_
        if not results["converged"].all():
            raise RuntimeError("A candidate did not converge, so this time would not be comparable.")
        keys = [(C, kernel) for C in DEFAULT_CS for kernel in task.candidates]
        return dict(zip(keys, results["mean_test_score"], strict=True))

    return search


def our_regression(task: Task) -> Work:
    def search() -> Scores:
        searcher = KernelRegressionCV(task.family, cv=task.folds, n_jobs=task.threads, memory_gb=task.memory_gb)
        results = searcher.fit(task.X, task.y).cv_results_
        if not results["converged"].all():
            raise RuntimeError("A candidate did not converge, so this time would not be comparable.")
        keys = itertools.product(Tube.grids(len(task.y))["search.C"], reversed(DEFAULT_EPSILONS), task.candidates)
        return dict(zip(keys, np.abs(results["mean_test_score"]), strict=True))

    return search


def our_study(task: Task) -> Work:
    return partial(nested_cv, task.X, task.y, independent=True, kernel=task.family, n_jobs=task.threads)


class PriorSVC(ClassifierMixin, BaseEstimator):
    """An SVC whose width is relative to its training rows' prior, which it looks up."""

    svc: ClassVar[Any]
    resolved: ClassVar[dict[tuple[bytes, Kernel], dict[str, Any]]]

    def __init__(self, kernel: Any = None, C: float = 1.0) -> None:
        self.kernel, self.C = kernel, C

    def fit(self, X: Any, y: Any) -> Self:
        params = self.resolved[X[0].tobytes(), self.kernel]
        if "sigma" in params:
            options = {"C": self.C, "gamma": 0.5 / params["sigma"] ** 2}
        elif "degree" in params:
            options = {"C": self.C, "kernel": "poly", "gamma": params["gamma"]}
            options |= {"degree": params["degree"], "coef0": params["offset"]}
        else:  # Scaling a linear kernel is the same as scaling C.
            options = {"C": self.C * params["gamma"], "kernel": "linear"}
        self.model_ = PriorSVC.svc(**options).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> Any:
        return self.model_.predict(X)


class PriorSVR(RegressorMixin, BaseEstimator):
    """The same for an RBF SVR, which also standardises the target."""

    resolved: ClassVar[dict[tuple[bytes, Kernel], dict[str, Any]]]

    def __init__(self, kernel: Any = None, C: float = 1.0, epsilon: float = 0.1) -> None:
        self.kernel, self.C, self.epsilon = kernel, C, epsilon

    def fit(self, X: Any, y: Any) -> Self:
        gamma = 0.5 / self.resolved[X[0].tobytes(), self.kernel]["sigma"] ** 2
        self.mean_, self.sd_ = y.mean(), y.std()
        self.model_ = SVR(C=self.C, epsilon=self.epsilon, gamma=gamma).fit(X, (y - self.mean_) / self.sd_)
        return self

    def predict(self, X: Any) -> Any:
        return self.mean_ + self.sd_ * self.model_.predict(X)


def _resolve_kernels(task: Task) -> dict[tuple[bytes, Kernel], dict[str, Any]]:
    """Absolute parameters for each training set, which its first scaled row identifies."""
    resolved: dict[tuple[bytes, Kernel], dict[str, Any]] = {}
    for rows in [*(train for train, _ in task.folds.split(task.X, task.y)), slice(None)]:
        Z = StandardScaler().fit_transform(task.X[rows])
        priors = Priors(Z, None, PriorSettings(), seed=0, gamma_from_data=True)
        resolved |= {(Z[0].tobytes(), kernel): kernel.resolved(priors).params() for kernel in task.candidates}
    return resolved


def grid_search(task: Task, svc: Any = SVC, backend: str = "threading") -> Work:
    PriorSVC.svc, PriorSVC.resolved = svc, _resolve_kernels(task)
    grid = {"priorsvc__C": DEFAULT_CS, "priorsvc__kernel": task.candidates}
    pipeline = make_pipeline(StandardScaler(), PriorSVC())

    def search() -> Scores:
        with joblib.parallel_config(backend):  # SVC releases the GIL, and threads start sooner than processes.
            searcher = GridSearchCV(pipeline, grid, cv=FOLDS, n_jobs=task.threads, error_score="raise")
            results = searcher.fit(task.X, task.y).cv_results_
        keys = [(params["priorsvc__C"], params["priorsvc__kernel"]) for params in results["params"]]
        return dict(zip(keys, results["mean_test_score"], strict=True))

    return search


def regression_grid_search(task: Task) -> Work:
    PriorSVR.resolved = _resolve_kernels(task)
    Cs = Tube.grids(len(task.y))["search.C"]
    grid = {"priorsvr__C": Cs, "priorsvr__epsilon": DEFAULT_EPSILONS, "priorsvr__kernel": task.candidates}
    pipeline, scoring = make_pipeline(StandardScaler(), PriorSVR()), "neg_root_mean_squared_error"

    def search() -> Scores:
        searcher = GridSearchCV(pipeline, grid, scoring=scoring, cv=task.folds, error_score="raise")
        results = searcher.fit(task.X, task.y).cv_results_
        keys = [tuple(params[name] for name in grid) for params in results["params"]]
        return dict(zip(keys, -results["mean_test_score"], strict=True))

    return search


def intelex(task: Task) -> Work:
    import sklearnex.svm

    # It parallelises each fit itself, and would take every core unless told otherwise.
    return grid_search(replace(task, threads=1), partial(sklearnex.svm.SVC, n_jobs=task.threads), "sequential")


def precomputed(task: Task) -> Work:
    """One base matrix per fold, one Gram matrix per kernel candidate, and no repeated input checks."""
    resolved = _resolve_kernels(task)

    def bases(train: Any, test: Any) -> tuple[bytes, Any, Any]:
        scaler = StandardScaler()
        Z, held_out = scaler.fit_transform(task.X[train]), scaler.transform(task.X[test])
        base = partial(euclidean_distances, squared=True) if task.family == "rbf" else lambda A, B: A @ B.T
        return Z[0].tobytes(), base(Z, Z), base(held_out, Z)

    def gram(base: Any, params: dict[str, Any]) -> Any:
        if "sigma" in params:
            exponent = base * (-0.5 / params["sigma"] ** 2)
            return np.exp(exponent, out=exponent)
        factor = values = params["gamma"] * base + params.get("offset", 0)
        for _ in range(params.get("degree", 1) - 1):
            values = values * factor
        return values

    def score_fold(train: Any, test: Any) -> Scores:
        key, *matrices = bases(train, test)
        scores = {}
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            for kernel in task.candidates:
                fitting, scoring = (gram(base, resolved[key, kernel]) for base in matrices)
                for C in DEFAULT_CS:
                    predicted = SVC(kernel="precomputed", C=C).fit(fitting, task.y[train]).predict(scoring)
                    scores[C, kernel] = float(np.mean(predicted == task.y[test]))
        return scores

    def search() -> Scores:
        folds = joblib.Parallel(task.threads, "threading")(
            joblib.delayed(score_fold)(*split) for split in FOLDS.split(task.X, task.y)
        )
        means = {candidate: float(np.mean([fold[candidate] for fold in folds])) for candidate in folds[0]}
        C, kernel = max(means, key=means.__getitem__)
        key, base, _ = bases(slice(None), slice(1))
        SVC(kernel="precomputed", C=C).fit(gram(base, resolved[key, kernel]), task.y)
        return means

    return search


PEERS: dict[str, Callable[[Task], Work]] = {"GridSearchCV": grid_search, "precomputed": precomputed}
if importlib.util.find_spec("sklearnex"):
    PEERS["intelex"] = intelex
