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
from pipeline.api.data import Column, Data, as_in_a_config, dataset_key
from pipeline.api.described import IN_PYTHON, described
from pipeline.api.estimator import Seed, as_names, is_precomputed
from pipeline.api.given_rows import GivenRows
from pipeline.api.presets import preset_arguments
from pipeline.api.search import (
    SEARCH_KEYWORDS,
    Counts,
    KernelRegressionCV,
    Kernels,
    KernelSearchCV,
    Searcher,
    as_splitter,
)
from pipeline.api.study import Study
from pipeline.config import (
    CELL_SIZE,
    REGRESSION,
    Config,
    CVConfig,
    DatasetConfig,
    LearnerConfig,
    ModelConfig,
)
from pipeline.data import tags
from pipeline.data.checks import with_copies_grouped
from pipeline.data.dataset import Dataset
from pipeline.data.inspection import explained_by, inspected
from pipeline.data.sample import Sample
from pipeline.errors import UserError, check_choice, check_whole, checked_flag, errors_worded
from pipeline.kernels.parameters import Grid
from pipeline.learners.custom_estimator import CustomEstimator
from pipeline.learners.learner import Learner, learners
from pipeline.learners.training import ClassWeight
from pipeline.objects import VECTORS, GramRows, kind_of
from pipeline.ranges import check
from pipeline.results.provenance import Origin, now
from pipeline.results.run import Run
from pipeline.selection.defaults import METRIC, POSITIVE, WEIGHTS, Plan, class_defaults, with_defaults
from pipeline.selection.forecast import planned
from pipeline.selection.nested import run_study
from pipeline.selection.own_input import takes_table, with_own_input
from pipeline.selection.resampling import Listed, Resampling
from pipeline.strategies.local_svm import LocalSVM
from pipeline.strategies.local_svm.learner import SIZE
from pipeline.support.messages import Setting, as_keywords, series, worded
from pipeline.support.progress import progress_bar
from pipeline.tasks import TASKS, task_of
from pipeline.tasks.operating_point import OperatingPoint
from solvers import Solver

USUAL_KERNELS = {"strings": "spectrum", "graphs": "weisfeiler_lehman", "sets": "mean_embedding", "gram": "precomputed"}
# The `dataset` keys that a DataFrame has as a file has them.
COLUMN_KEYS = (
    *("stem", "time", "folds", "row_id", "drop", "keep", "categorical"),
    *("drop_classes", "missing", "not_missing", "ignore_case", "drop_totals", "decimal"),
)
SPELLING = as_keywords(
    SEARCH_KEYWORDS
    | {f"cv.{name}": name for name in vars(CVConfig())}
    | {f"dataset.{name}": name for name in COLUMN_KEYS}
    | {
        "learner": "learner",
        "learner.params": "params",
        "learner.cell_size": "cell_size",
        "preprocess.as_given": "as_given",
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
    scheme: str | None = None,
    groups: Any = None,
    stem: Any = None,
    time: Column = None,
    folds: Column = None,
    group_duplicates: bool | None = None,
    independent: bool = False,
    sample_weight: Any = None,
    positive: Any = None,
    row_id: Column = None,
    drop: Any = None,
    keep: Any = None,
    categorical: Any = None,
    drop_classes: Any = None,
    missing: Any = None,
    not_missing: Any = None,
    ignore_case: Any = None,
    drop_totals: bool | None = None,
    decimal: str | None = None,
    preprocess: Any = None,
    as_given: bool | None = None,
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
    class_weight: ClassWeight = "auto",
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
    """Estimate how well a tuned model does on new rows, and then tune it on all rows.

    Inner folds choose the parameters, and outer folds that had no part in that choice give the score. A DataFrame
    or an array is inspected as a file is: ids are left out, dependent rows share a fold, and a doubt is an error.

    Parameters
    ----------
    X
        What `read_data` returns, or the rows: an array, a DataFrame, a sparse matrix, or a list of strings, graphs or
        sets.
    y
        The labels, or the numbers to predict. Leave it out if `X` comes from `read_data`.
    learner
        "svm", "local_svm", "logistic", "ridge", "forest" or "boosting", or a scikit-learn estimator, Pipeline or
        search object.
    kernel
        A family's name, which stands for its default grid; "auto"; a kernel object; or a list of these. The default is
        "rbf" for a table.
    C
        The values of C to search. The default is 0.125, 0.5, …, 512.
    epsilon
        For regression: the tube's half-widths to search, in standard deviations of the target.
    solver
        "smo" (the default), "osqp" or "cvxpy", or a solver object such as `SMO(tol=1e-5)`.
    params
        The grid of a learner other than the SVM: a value or a list for each of its parameters.
    cell_size
        For "local_svm": about how many rows each SVM gets. The default is 2,000.
    task
        "classification" or "regression". By default a `y` with fractions is a regression.
    metric
        What chooses the parameters and is reported: "accuracy" (the default), "balanced_accuracy", "roc_auc",
        "average_precision", "f1_macro" or "mcc"; for regression "rmse" (the default), "mae" or "r2". If one class has
        80% of the rows or more, the default is "roc_auc" with Youden's threshold, or "balanced_accuracy" for more than
        two classes.
    outer
        The folds that give the score: a number, a scikit-learn splitter, or a list of (train, test) rows.
        `LeaveOneGroupOut` pools the predictions.
    inner
        The folds that choose the parameters, in the same forms. A list or a `PredefinedSplit` covers all rows, and each
        outer training set gets its part.
    repeats
        How often the outer folds are drawn. Ten give narrower intervals.
    scheme
        "stratified", "time" or "leave_one_group_out". The default is "time" if the rows have times.
    groups
        A column of X, or one value per row, such as the patient. No group is on both sides of any split. By default,
        subjects are found in X and in its index.
    stem
        Which parts of that column's ids name the subject, as for `read_data`.
    time
        The column of X that orders the rows. By default one is found if neighbours in time are plainly alike.
    folds
        The column of X that prescribes the outer folds.
    group_duplicates
        Whether rows with equal features stay in one fold. By default they do, unless they are equal by chance.
    independent
        True says that the rows are independent, so that subjects, copies and an order in time are not looked for.
    sample_weight
        One weight per row. It applies to preprocessing, fitting and scoring.
    positive
        With two classes: the one that sensitivity and a threshold are about. The default is 1, true, yes or the
        like, and otherwise the rarer one.
    row_id
        A column of X to copy into the table of predictions.
    drop
        Columns of X to leave out.
    keep
        Columns of X to use although they look like identifiers, or as if they gave the target away.
    categorical
        Columns of X to treat as categories.
    drop_classes
        Labels whose rows are left out.
    missing
        Further markers of a missing value, such as -999. `{"education": 99}` ties one to a column.
    not_missing
        Usual markers, such as "NA" or 999, that are real values here.
    ignore_case
        Columns in which words that differ only in case or spacing are one. By default they are found.
    drop_totals
        False keeps a row that looks like the totals or means of the others.
    decimal
        "point" or "comma", for numbers that X holds as text.
    preprocess
        "standard" (the default), "minmax", "quantile" or "none"; a list of these to search; or a scikit-learn
        transformer.
    as_given
        Whether your own estimator or transformer gets the table as you gave it, with no imputation, encoding or
        scaling. By default it does if it picks or encodes columns, as a `ColumnTransformer` does.
    select
        How many features to keep by their F-scores, or a list of counts to search.
    pca
        How many principal components to keep, or a list of counts to search.
    relevance
        Whether to learn a weight for each feature. `[False, True]` lets the inner folds decide.
    criterion
        What ranks the candidates: "metric" (the default), or "smooth" for a Brier score.
    race
        Whether to drop hopeless candidates after each inner fold.
    share_folds
        Whether the other outer folds serve as the inner ones, which saves half of the fits.
    preset
        "fast" or "accurate". It sets arguments that you leave out.
    importance
        Whether to measure the permutation importance of each column.
    learning_curve
        Whether to repeat the study on parts of the training rows.
    by
        A column's name, or one value per row. The rows of each value are also scored separately.
    class_weight
        "balanced", a factor for each label, or None. "auto" is "balanced" where a class has 80% of the rows and the
        metric gains by it. The weights shape the fit and the cut-off, and never the probabilities.
    probability
        Whether to calibrate probabilities, on held-out rows.
    threshold
        With two classes: the probability from which the positive class is predicted, or "youden".
    sensitivity
        In place of `threshold`: the sensitivity that the threshold is to reach.
    specificity
        In place of `threshold`: the specificity that the threshold is to reach.
    permutations
        How often to repeat the study on shuffled labels, for a permutation test.
    random_state
        The seed of the folds and of all other randomness.
    n_jobs
        The number of threads, or -1 for all cores. Results do not depend on it.
    memory_gb
        The memory that fitting may use. The default is half of what is available.
    max_days
        A study that is expected to take longer is refused.
    name
        What a report calls the data.
    progress
        Whether to show an estimate of the time and a progress bar.

    Returns
    -------
    Study
        The score with its interval, the outer folds, and the final model.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> study = nested_cv(*load_wine(return_X_y=True))
    >>> round(study.score.mean, 2)
    0.98
    """
    call, started = _as_called(arguments := dict(locals())), now()
    with errors_worded(SPELLING):
        check_whole("permutations", permutations, 0)
        importance, learning_curve = (
            checked_flag("importance", importance),
            checked_flag("learning_curve", learning_curve),
        )
        other = _other_learner(learner, params, {"kernel": kernel, "C": C, "epsilon": epsilon, "solver": solver})
        if cell_size is not None and learner != LocalSVM.name:
            raise UserError("cell_size= belongs to learner='local_svm'.")
        shares = checked_flag(
            "share_folds", preset_arguments(preset).get("share_folds") if share_folds is None else share_folds
        )
        copies = None if group_duplicates is None else checked_flag("group_duplicates", group_duplicates)
        cv = CVConfig(as_splitter(outer), as_splitter(inner), repeats, scheme, copies, share_folds=shares)
        cv.independent, data = checked_flag("independent", independent), X if isinstance(X, Data) else None
        as_given = None if as_given is None else checked_flag("as_given", as_given)
        reads_text = takes_table(other, preprocess if hasattr(preprocess, "fit") else None, as_given)
        found, dataset = _inspected(arguments, cv, reads_text)
        cv, task = found.cv, dataset.sample.task
        searcher = (KernelRegressionCV if task == REGRESSION else KernelSearchCV)(
            "rbf" if kernel is None else _typed(kernel),
            C=C,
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
        dataset, sample = replace(dataset, name=name or dataset.name), dataset.sample
        if kernel is None:
            searcher.kernel = USUAL_KERNELS.get(sample.layout.kind, "rbf")
        sample = with_copies_grouped(sample, cv.group_duplicates)
        if data and positive is not None and dataset.merged:
            raise UserError("read_data has merged the labels by its own positive=, so leave it out here.")
        if positive is None or not data:
            positive = found.dataset.positive
        chosen = dataset.positive if isinstance(positive, list) and dataset.positive else positive
        if tags.FOLD in sample.tags and isinstance(outer, int) and outer != CVConfig.outer:
            raise UserError("folds= gives the outer folds, so outer= has no effect. Leave one of them out.")
        scheme = cv.scheme or ("stratified" if sample.times is None else "time")
        resampling = Resampling(cv.outer, cv.inner, cv.repeats, scheme, tags.FOLD in sample.tags, cv.share_folds)
        search = searcher._search(other or _svm(searcher, sample, learner, epsilon, cell_size))
        weights = None if class_weight == "auto" else class_weight
        recipe = replace(search.recipe, steps=replace(search.recipe.steps, as_given=as_given), class_weight=weights)
        search = replace(search, recipe=recipe, probability=probability)
        point = OperatingPoint.of(ModelConfig(threshold=threshold, sensitivity=sensitivity, specificity=specificity))
        search = replace(search, importance=importance, operating_point=point, learning_curve=learning_curve)
        check(Setting("max_days"), max_days)
        typed = [*([] if metric is None else [METRIC]), *([] if class_weight == "auto" else [WEIGHTS])]
        (defaults,) = class_defaults([Plan(sample, search, resampling, chosen)], typed)
        positive, chosen = defaults.get(POSITIVE, positive), defaults.get(POSITIVE, chosen)
        dataset, sample, search = with_own_input(dataset, sample, with_defaults(search, defaults), None if data else X)
        parts = sample, search, resampling, task_of(sample, chosen)
        with explained_by(dataset):
            design, forecast = planned(*parts, permutations, lambda one: one.threads(searcher._threads()), max_days)
        _warn([*([] if data else dataset.warnings), *design.search.learner.cost_notes(sample)])
        if progress and forecast and (estimate := forecast.message(design.threads(searcher._threads()))):
            print(worded(estimate, SPELLING), file=sys.stderr)
        with progress_bar("nested_cv", design.total_ticks(permutations), progress) as advance:
            result = run_study(searcher._executor(design), permutations=permutations, advance=advance)
    _warn(result.warnings)
    about_data = [str(worded(text, READING if data else SPELLING)) for text in dataset.warnings]
    result = replace(result, warnings=[str(worded(text, SPELLING)) for text in result.warnings])
    config, unnamed = described(design, found, kernel or searcher.kernel, positive, permutations)
    config.preset, config.max_days = preset or config.preset, float(max_days)
    if by is not None:
        config.report.by, unnamed = (by, unnamed) if isinstance(by, str | int) else (None, [*unnamed, "the subgroups"])
    digests, notes = (
        data.digests if data else {},
        [worded(note, READING if data else SPELLING) for note in dataset.notes],
    )
    dataset = replace(dataset, warnings=about_data, notes=notes)
    run = Run.of(config, dataset, design, result, Origin.of_call(call, started), given_in_python=unnamed)
    _warn([*filter(None, [run.record.failure]), *(run.fitting.unlike if run.fitting else ())])
    return Study(run, digests)


def _inspected(arguments: Mapping[str, Any], cv: CVConfig, reads_text: bool) -> tuple[Config, Dataset]:
    """The data, and its `dataset` and `cv` keys with those that were found."""
    X, y, groups, weights, by = (arguments[name] for name in ("X", "y", "groups", "sample_weight", "by"))
    keys = {name: dataset_key(name, arguments[name]) for name in COLUMN_KEYS if arguments[name] is not None}
    column = by if isinstance(by, str | int) else None
    if (task := arguments["task"]) is not None:
        check_choice(Setting("dataset.task"), task, TASKS)
    if isinstance(X, Data):
        if keys or any(value is not None for value in (y, groups, weights)):
            raise UserError(
                "What read_data returns has its own labels, groups and weights, and its columns are settled. Name "
                "them there, or pass data.X and data.y with yours."
            )
        if task not in (None, X.dataset.sample.task):
            raise UserError(f"This data was read for {X.dataset.sample.task}. Give task={task!r} to read_data.")
        found, dataset = X._inspected(cv, column)
        return found, dataset if by is column else _divided(dataset, as_names("by", by, len(dataset.sample)))
    if y is None:
        raise UserError("nested_cv needs the labels as y, unless it is given what read_data returns.")
    if column is not None and (not isinstance(X, pd.DataFrame) or column not in X.columns):
        raise UserError(f"by={by!r} is not a column of X. Name one of a DataFrame, or give a value for each row.")
    if isinstance(groups, str | int):
        keys["groups"], groups = groups, None
    kind = GramRows.kind if is_precomputed(arguments["kernel"]) else kind_of(X)
    given, positive = GivenRows.of(X, y, kind, weights, groups), as_in_a_config(arguments["positive"])
    config = Config(DatasetConfig(IN_PYTHON, task=task, positive=positive, **keys), cv=cv)
    config.report.by = None if column is None else str(column)
    found, dataset = inspected(config, (given.leaving_text() if reads_text else given).read)
    if len(dataset.rows) < len(given.y) and any(isinstance(one, Listed) for one in (cv.outer, cv.inner)):
        raise UserError(f"The listed folds count all rows, but {series(dataset.exclusions)} would be left out.")
    return found, dataset if by is column else _divided(dataset, as_names("by", by, len(given.y))[dataset.rows])


def _divided(dataset: Dataset, subgroups: Any) -> Dataset:
    tags.check_subgroups(subgroups, "by")
    return replace(dataset, sample=replace(dataset.sample, tags={**dataset.sample.tags, tags.SUBGROUP: subgroups}))


def _typed(value: Any) -> Any:
    """A name as a list of one, so that the search does not take it for a default that a preset may replace."""
    return [value] if isinstance(value, str) else value


def _svm(searcher: Searcher, sample: Sample, name: str, epsilon: Grid | None, cell_size: int | None) -> Learner:
    if name != LocalSVM.name:
        return replace(searcher._svm(sample), epsilons=epsilon)
    check(SIZE, size := CELL_SIZE if cell_size is None else cell_size)
    svm = searcher._svm(sample, most_rows=size)
    return LocalSVM(svm.kernels, svm.Cs, svm.solver, epsilons=epsilon, cell_size=size)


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
                name == "sample_weight"
                or (name in ("groups", "by") and np.ndim(arguments[name]) > 0)
                or (name in ("outer", "inner") and np.iterable(arguments[name]))
            )
            words.append(f"{name}={'…' if per_row else ' '.join(repr(arguments[name]).split())}")
    return f"nested_cv({', '.join(words)})"


def _warn(remarks: list[str]) -> None:
    for remark in remarks:
        warnings.warn(worded(remark, SPELLING), stacklevel=3)
