"""Nested cross-validation from Python."""

import inspect
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.api.data import SPELLING as READING
from pipeline.api.data import Data
from pipeline.api.described import described
from pipeline.api.estimator import Seed, as_names
from pipeline.api.presets import preset_arguments
from pipeline.api.progress import progress_bar
from pipeline.api.search import (
    SEARCH_KEYWORDS,
    Counts,
    KernelRegressionCV,
    Kernels,
    KernelSearchCV,
    Searcher,
    as_splitter,
    giveaways,
)
from pipeline.api.study import Study
from pipeline.api.study_sources import FittedStudy
from pipeline.config import CELL_SIZE, CLASSIFICATION, REGRESSION, Config, CVConfig, LearnerConfig, ModelConfig
from pipeline.data import tags
from pipeline.data.dataset import Dataset
from pipeline.data.sample import Sample
from pipeline.data.targets import are_measurements, hint_of_regression
from pipeline.errors import UserError, check_choice, check_whole, checked_flag, errors_worded
from pipeline.kernels.parameters import Grid
from pipeline.learners.custom_estimator import CustomEstimator
from pipeline.learners.learner import Learner, learners
from pipeline.learners.local_svm import LocalSVM
from pipeline.learners.training import ClassWeight
from pipeline.messages import Setting, as_keywords, worded
from pipeline.objects import VECTORS
from pipeline.ranges import check
from pipeline.selection.forecast import planned
from pipeline.selection.nested import run_study
from pipeline.selection.resampling import Resampling
from pipeline.tasks import TASKS, task_of
from pipeline.tasks.operating_point import OperatingPoint
from solvers import Solver

USUAL_KERNELS = {"strings": "spectrum", "graphs": "weisfeiler_lehman", "sets": "mean_embedding", "gram": "precomputed"}
SPELLING = as_keywords(
    SEARCH_KEYWORDS
    | {f"cv.{name}": name for name in ("outer", "inner", "repeats", "share_folds")}
    | {
        "learner": "learner",
        "learner.params": "params",
        "learner.cell_size": "cell_size",
        "max_days": "max_days",
        "preset": "preset",
        "dataset.positive": "positive",
        "dataset.task": "task",
    }
    | {f"report.{name}": name for name in ("importance", "learning_curve", "by", "permutations")}
)


def nested_cv(
    X: Any,
    y: Any = None,
    *,
    learner: Any = "svm",
    kernel: Kernels | None = None,
    C: Grid | None = None,
    epsilon: Grid | None = None,
    solver: str | Solver | None = None,
    params: Mapping[str, Any] | None = None,
    cell_size: int | None = None,
    task: str | None = None,
    metric: str | None = None,
    outer: Any = 5,
    inner: Any = 5,
    repeats: int = 1,
    groups: Any = None,
    sample_weight: Any = None,
    positive: Any = None,
    preprocess: Any = None,
    select: Counts = None,
    pca: Counts = None,
    relevance: bool | Sequence[bool] | None = None,
    criterion: str | None = None,
    race: bool | None = None,
    share_folds: bool | None = None,
    preset: str | None = None,
    importance: bool = False,
    learning_curve: bool = False,
    by: Any = None,
    class_weight: ClassWeight = None,
    probability: bool = False,
    threshold: float | str | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    permutations: int = 0,
    random_state: Seed = 0,
    n_jobs: int | None = 1,
    memory_gb: float | None = None,
    max_days: float = Config.max_days,
    name: str | None = None,
    progress: bool = True,
) -> Study:
    """Estimate how well a learner does on unseen rows when inner folds tune it, and then tune it on all rows.

    `X` is what `read_data` returns, or rows with their labels or numbers in `y`. A continuous `y` is regression;
    `task` settles it where that is unclear. `metric` is accuracy or RMSE unless it is given. `kernel`, `C`, `epsilon`
    and `solver` are the SVM's, and None means their default. `learner` may also be "logistic", "ridge", "forest" or
    "boosting", or a scikit-learn estimator, Pipeline or search, with its grid in `params`. `outer` and `inner` are
    numbers of folds or scikit-learn splitters. `name` is what a report calls the data.

    `preprocess` is a scaling ("standard" unless it is given), a list of them, or a scikit-learn transformer. It,
    `select`, `pca` and `relevance` are learned inside the folds. `preset` sets arguments that are left out.
    `race` and `share_folds` save fits, and `preset="fast"` is both. `learner="local_svm"` fits an SVM in each cell of
    about `cell_size` rows. A study that is expected to take more than `max_days` is refused.

    For two classes, one of `threshold` (a probability, or "youden"), `sensitivity` and `specificity` sets an operating
    point. `by` is a column's name or a value for each row, and each of its values is scored separately.
    """
    call = _as_called(locals())
    with errors_worded(SPELLING):
        check_whole("permutations", permutations, 0)
        other = _other_learner(learner, params, {"kernel": kernel, "C": C, "epsilon": epsilon, "solver": solver})
        if cell_size is not None and learner != LocalSVM.name:
            raise UserError("cell_size= belongs to learner='local_svm'.")
        task, remarks = _task(X, y, task)
        searcher = (KernelRegressionCV if task == REGRESSION else KernelSearchCV)(
            "rbf" if kernel is None else _typed(kernel),
            C=list(C) if isinstance(C, tuple) else C,
            metric=TASKS[task].default_metric if metric is None else metric,
            solver="smo" if solver is None else solver,
            preprocess="standard" if preprocess is None else _typed(preprocess),
            select=select,
            pca=pca,
            relevance=relevance,
            criterion=criterion,
            race=race,
            preset=preset,
            random_state=random_state,
            n_jobs=n_jobs,
            memory_gb=memory_gb,
        )
        data, dataset = X if isinstance(X, Data) else None, _dataset(searcher, X, y, groups, sample_weight)
        dataset = dataset if by is None else _divided(dataset, X, by)
        dataset = replace(dataset, warnings=[*remarks, *dataset.warnings])
        dataset, sample = replace(dataset, name=name or dataset.name), dataset.sample
        if kernel is None:
            searcher.kernel = USUAL_KERNELS.get(sample.layout.kind, "rbf")
        chosen = positive
        if data and (positive is None or dataset.merged):
            positive, chosen = data.config.positive, _positive_of(data, positive)
        if tags.FOLD in sample.tags and isinstance(outer, int) and outer != CVConfig.outer:
            raise UserError("read_data's folds= gives the outer folds, so outer= has no effect. Leave one of them out.")
        scheme = "stratified" if sample.times is None else "time"
        shares = checked_flag(
            "share_folds", preset_arguments(preset).get("share_folds") if share_folds is None else share_folds
        )
        resampling = Resampling(
            as_splitter(outer), as_splitter(inner), repeats, scheme, tags.FOLD in sample.tags, shares
        )
        search = searcher._search(other or _svm(searcher, sample, learner, epsilon, cell_size))
        search = replace(search, recipe=replace(search.recipe, class_weight=class_weight), probability=probability)
        point = OperatingPoint.of(ModelConfig(threshold=threshold, sensitivity=sensitivity, specificity=specificity))
        search = replace(
            search, importance=bool(importance), operating_point=point, learning_curve=bool(learning_curve)
        )
        check(Setting("max_days"), max_days)
        parts = sample, search, resampling, task_of(sample, chosen)
        design, forecast = planned(*parts, permutations, lambda one: one.threads(searcher._threads()), max_days)
        _warn([*([] if data else dataset.warnings), *design.search.learner.cost_notes(sample)])
        if progress and forecast and (estimate := forecast.message(design.threads(searcher._threads()))):
            print(worded(estimate, SPELLING), file=sys.stderr)
        with progress_bar("nested_cv", design.total_steps(permutations), progress) as advance:
            result = run_study(searcher._executor(design), permutations=permutations, advance=advance)
    _warn(result.warnings)
    about_data = [str(worded(text, READING if data else SPELLING)) for text in dataset.warnings]
    result = replace(result, warnings=[str(worded(text, SPELLING)) for text in result.warnings])
    design = replace(design, sample=result.sample)  # Without the matrices that the folds shared.
    config, unnamed = described(design, data, kernel or searcher.kernel, positive, permutations)
    config.preset, config.max_days = preset or config.preset, float(max_days)
    if by is not None:
        config.report.by, unnamed = (by, unnamed) if isinstance(by, str | int) else (None, [*unnamed, "the subgroups"])
    digests = data.digests if data else {}
    study = FittedStudy(replace(dataset, warnings=about_data), design, result, config, call, unnamed, digests)
    if dataset.test is not None:
        _warn([*filter(None, [study._run.record.failure]), *study._test[1]])
    return study


def _positive_of(data: Data, given: Any) -> Any:
    if given is not None:
        raise UserError("read_data has merged the labels by its own positive=, so leave it out here.")
    return data.dataset.positive or data.config.positive


def _divided(dataset: Dataset, X: Any, by: Any) -> Dataset:
    """With the rows' subgroups."""
    if isinstance(by, str | int) and isinstance(X, Data):
        return X._read_again(by)
    if isinstance(by, str | int):
        if not isinstance(X, pd.DataFrame) or by not in X.columns:
            raise UserError(f"by={by!r} is not a column of X. Name one of a DataFrame, or give a value for each row.")
        dataset, by = replace(dataset, roles=dataset.roles | {"by": str(by)}), X[by]
    tags.check_subgroups(names := as_names("by", by, len(dataset.sample)), "by")
    return replace(dataset, sample=replace(dataset.sample, tags={**dataset.sample.tags, tags.SUBGROUP: names}))


def _typed(value: Any) -> Any:
    """A name as a list of one, so that the search does not take it for a default that a preset may replace."""
    return [value] if isinstance(value, str) else value


def _task(X: Any, y: Any, given: str | None) -> tuple[str, list[str]]:
    """With a warning where it was a close call."""
    if given is not None:
        check_choice(Setting("dataset.task"), given, TASKS)
    if isinstance(X, Data):
        if given not in (None, X.dataset.sample.task):
            raise UserError(f"This data was read for {X.dataset.sample.task}. Give task={given!r} to read_data.")
        return X.dataset.sample.task, []
    if given is not None or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return given or CLASSIFICATION, []
    values = pd.Series(np.ravel(np.asarray(y))).infer_objects().dropna()
    if values.dtype.kind not in "fiu":
        return CLASSIFICATION, []
    if (values % 1).any():  # scikit-learn never takes these for classes.
        return REGRESSION, []
    if not are_measurements(values.value_counts().to_dict()):
        return CLASSIFICATION, list(hint_of_regression([str(value) for value in values.unique()]))
    return REGRESSION, [
        f"y has {values.nunique():,} different whole numbers, which are taken as a quantity to regress on. Say "
        "task='regression' to confirm it, or task='classification' if they are classes."
    ]


def _dataset(searcher: Searcher, X: Any, y: Any, groups: Any, sample_weight: Any) -> Dataset:
    if isinstance(X, Data):
        if y is not None or groups is not None or sample_weight is not None:
            raise UserError(
                "What read_data returns has its own labels, groups and weights. Name their columns there, or pass "
                "data.X and data.y with yours."
            )
        return X.dataset
    if y is None:
        raise UserError("nested_cv needs the labels as y, unless it is given what read_data returns.")
    sample, remarks = searcher._sample(X, y, sample_weight, groups)
    return Dataset("data", sample, np.arange(len(sample)), warnings=[*remarks, *giveaways(sample)])


def _svm(searcher: Searcher, sample: Sample, name: str, epsilon: Grid | None, cell_size: int | None) -> Learner:
    if name != LocalSVM.name:
        return replace(searcher._svm(sample), epsilons=epsilon)
    local = LocalSVM(searcher._svm(sample), CELL_SIZE if cell_size is None else cell_size)
    return replace(
        local, svm=replace(searcher._svm(sample.take(np.arange(len(sample))[: local.cell_size])), epsilons=epsilon)
    )


def _other_learner(learner: Any, params: Mapping[str, Any] | None, of_svm: Mapping[str, Any]) -> Learner | None:
    """None for the SVM and for local SVMs."""
    if isinstance(learner, str) and learner in ("svm", LocalSVM.name):
        if params is not None:
            raise UserError("params= is the grid of another learner. The SVM's is given by kernel= and C=.")
        return None
    for name, value in of_svm.items():
        if value is not None:
            raise UserError(f"{name}= belongs to learner='svm'. Give another learner's grid as params=.")
    if isinstance(learner, type):
        raise UserError(f"learner= takes an estimator, not its class. Write {learner.__name__}().")
    if not isinstance(learner, str):
        return CustomEstimator({} if params is None else params, learner)
    check_choice(Setting("learner"), learner, learners())
    return learners()[learner].from_config(Config(learner=LearnerConfig(learner, params=params)), VECTORS)


def _as_called(arguments: Mapping[str, Any]) -> str:
    """For the report's provenance. Rows are named, and never quoted."""
    words = ["data"] if isinstance(arguments["X"], Data) else ["X", "y"]
    for name, parameter in inspect.signature(nested_cv).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and repr(arguments[name]) != repr(parameter.default):
            per_row = (
                name in ("groups", "sample_weight")
                or (name == "by" and np.ndim(arguments[name]) > 0)
                or (name in ("outer", "inner") and np.iterable(arguments[name]))
            )
            words.append(f"{name}={'…' if per_row else ' '.join(repr(arguments[name]).split())}")
    return f"nested_cv({', '.join(words)})"


def _warn(remarks: list[str]) -> None:
    for remark in remarks:
        warnings.warn(worded(remark, SPELLING), stacklevel=3)
