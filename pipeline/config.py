"""Every option, declared once. The command line, Python's keywords, `--help` and the manual's table follow from here.

A default is that of a new study. What a stored config lacks is filled in by `pipeline.results.stored_config`.
"""

# ruff: noqa: RUF009 (`option` returns a field)

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

from pipeline.errors import check_choice, listed
from pipeline.options import (
    Shapes,
    Takes,
    count,
    declared,
    each,
    fold_count,
    grids_by_name,
    option,
    positive,
    positives,
    rate,
    share,
    switch,
    threads,
    whole,
    zero_or_positives,
)
from pipeline.support.messages import Setting

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONFIG_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
DEFAULT_CS = (0.125, 0.5, 2, 8, 32, 128, 512)
DEFAULT_EPSILONS = (0.01, 0.1)  # In standard deviations of the target.
CELL_SIZE = 2000
CLASSIFICATION, REGRESSION = "classification", "regression"
GROUPS = ("dataset", "learner", "kernel", "solver")
BUNDLES = ("preset", "experiment")  # Groups whose files only set other keys.
LAUNCHER_PREFIX = "hydra.launcher."
IN_PYTHON = "python"  # The `dataset` of rows that no file holds.
YOUDEN = "youden"
BACKENDS = ("CLARABEL", "OSQP", "SCS")


class Section:
    # A stored setting that this version lacks may have shaped the result, so it is never passed over.
    __pydantic_config__ = {"extra": "forbid"}


# The `dataset` choices that use a key.
_TABLES = ("file", "strings", "sets", "gram")
_FILES = (*_TABLES, "graphs")
_COLUMNS = (*_TABLES, "openml", IN_PYTHON)
_LABELS = (*_COLUMNS, "graphs")
_FEATURES = ("file", "sets", "openml", IN_PYTHON)
_BLOCKS = ("file", "openml", IN_PYTHON)

_WHERE_IT_APPLIES = "true [where it applies](method.md#the-default-design)"

_data = partial(option, None, shapes=Shapes.DATA)
_file = partial(_data, takes=Takes.FILE, only=_FILES)
_column = partial(_data, takes=Takes.NAME, only=_COLUMNS)
_names = partial(_data, takes=Takes.NAMES, only=_FEATURES)
_reading = partial(_data, usually="detected", reading=True, only=_TABLES)
_grid = partial(option, None, takes=Takes.GRID)
_report = partial(option, shapes=Shapes.REPORT)
_running = partial(option, shapes=Shapes.NOTHING)


@dataclass
class DatasetConfig(Section):
    name: str = option(
        "breast_cancer",
        "the data",
        "`diabetes` and `sinc` are for regression. See [`file` and `openml`](data.md), and "
        "[`strings`, `graphs`, `sets` and `gram`](kinds.md#strings-graphs-and-sets)",
        shapes=Shapes.DATA,
        keyword=None,
    )
    path: Any = _file("the file to read, or a list of [files with the same rows](kinds.md#several-files)")
    test_path: Any = _file("the external test set: a file or a list of them, scored once by the final model")
    id: int | str | None = _data("a number or a name", takes=Takes.NAME, only=["openml"])
    version: int | None = _data("the version of a name", usually="the active one", only=["openml"])
    target: int | str | None = _column(
        "the column of labels, or of numbers to predict", usually="the last column", only=(*_TABLES, "openml")
    )
    task: str | None = _data(
        "what is predicted",
        usually="[from the target](checks.md#classes-or-a-quantity)",
        choices=[CLASSIFICATION, REGRESSION],
        registered=True,
    )
    positive: Any = _data(
        "with two classes: the one that sensitivity and a threshold refer to",
        "So do average precision and the decision values in `predictions.csv`. A list merges those labels into one "
        "class, and all others into a second",
        usually="[1, true, yes and the like](evidence.md#the-operating-point); otherwise the rarer class",
        takes=Takes.NAME_OR_NAMES,
    )
    groups: int | str | None = _column(
        "the column that identifies groups, such as subjects",
        "A group is never divided between training and testing",
        usually="found",
    )
    stem: Any = _data(
        "[which parts](checks.md#subjects) of the ids in `dataset.groups` name the subject",
        "As in a slice: `[0,-1]` makes 300_1 and 300_2 one subject",
        only=_COLUMNS,
    )
    weights: int | str | None = _column("the column of row weights")
    time: int | str | None = _column("the column of numbers or dates that orders the rows", usually="found")
    text: int | str | None = _column(
        "a column of [free text](kinds.md#free-text), or that of the strings",
        usually="none; for `strings`, the longest column",
        only=["strings", *_BLOCKS],
    )
    molecules: int | str | None = _column(
        "a column of [SMILES](kinds.md#molecules)", usually="found, if there is no other feature", only=_BLOCKS
    )
    blocks: Any = _data(
        "names for [sets of columns](kinds.md#blocks), each of which gets its own steps and kernel",
        "Write `'{clinical:[age,sex],genes:[g_*]}'`",
        python='Write `{"clinical": ["age", "sex"], "genes": ["g_*"]}`',
        takes=Takes.PARAMS,
        only=_BLOCKS,
    )
    confounds: Any = _names(
        "columns that [must not explain the result](features.md#confounds), such as the age or the site",
        "They are no features, and may be in the labels file",
        only=_BLOCKS,
    )
    set: int | str | None = _column("the column of their ids", usually="the first column", only=["sets"])
    labels: str | None = _file("a separate file of labels", only=["file", "gram"])
    test_labels: str | None = _file("a separate file of the external test set's labels", only=["file", "gram"])
    drop: Any = _names("columns to leave out", reading=True)
    keep: Any = _names(
        "columns to use although they look like identifiers or have another role",
        "The same goes for those that seem to [give the target away](checks.md#columns-that-give-the-target-away)",
        reading=True,
    )
    categorical: Any = _names("columns to treat as categories", reading=True)
    drop_classes: Any = _names("labels whose rows are left out", only=_LABELS)
    missing: Any = _names(
        "further markers of a missing value or label",
        "`'dataset.missing=[-999,\"education=99\"]'` has one for all columns and one for "
        "[a single column](checks.md#codes-for-a-missing-value)",
        python='-999 holds for all columns, and `{"education": 99}` for one',
        reading=True,
        only=_LABELS,
    )
    not_missing: Any = _names(
        "usual markers, such as `NA` or 999, that are real values here",
        "A word may be a class, a group or a category",
        reading=True,
        only=_LABELS,
    )
    ignore_case: Any = _names(
        "columns in which words that differ only in case or spacing are one",
        usually="[found](checks.md#labels)",
        only=_COLUMNS,
    )
    drop_totals: bool | None = _data(
        "whether to leave out a row that looks like the others' totals or means",
        usually="[found](checks.md#rows-of-totals)",
        only=_COLUMNS,
    )
    separator: str | None = _reading(
        "between cells: a character, or `comma`, `semicolon`, `tab`, `bar`, `space`", takes=Takes.TEXT, reading=False
    )
    decimal: str | None = _reading("the decimal mark: `point` or `comma`", takes=Takes.TEXT, only=_COLUMNS)
    encoding: str | None = _reading("a text file's encoding, such as `cp1251` or `shift_jis`", takes=Takes.TEXT)
    header: bool | None = _reading("whether the first row names the columns")
    skip_rows: int | None = _reading("the number of lines above the table")
    sheet: int | str | None = _reading(
        "a workbook's sheet or an R file's table: a name, or a position from 0",
        usually="the one with a table",
        takes=Takes.NAME,
    )
    transpose: bool | None = _data("each column is an example, and each row a feature", usually="false", only=["file"])
    folds: int | str | None = _column("the column that [prescribes the outer folds](evidence.md#prescribed-folds)")
    row_id: int | str | None = _column("a column to carry into the table of predictions")
    test_where: Any = _data(
        "`column=value`, which picks the rows of [the external test set](evidence.md#the-external-test-set)",
        "It can be a list of such conditions",
        takes=Takes.NAME_OR_NAMES,
        only=["file"],
    )
    test_overlap: str | None = _data(
        "`drop` or `keep` the external rows that copy training rows or share their groups",
        usually="[found](checks.md#external-rows-that-training-has-seen)",
        only=_FILES,
    )


@dataclass
class LearnerConfig(Section):
    name: str = option(
        "svm",
        "what is fitted",
        "See [learners](learners.md) and [local SVMs](learners.md#local-svms). The `kernel` and `prior` keys and "
        "`search.C` apply only to learners with a kernel, `search.epsilon` only to `svm` and `local_svm`, and the "
        "`solver` keys to those two and `ensemble`",
        keyword="learner",
    )
    function: str | None = option(
        None, "`module.function`, which returns a scikit-learn estimator", only=["custom"], keyword="learner"
    )
    params: Any = option(
        None,
        "for a learner without a kernel: a value or a grid for each parameter",
        "It takes the place of the default grid",
        takes=Takes.PARAMS,
    )
    cell_size: int | None = option(
        None,
        "about how many rows a cell has, at least 50",
        usually=str(CELL_SIZE),
        check=whole(50),
        only=["local_svm"],
    )


@dataclass
class KernelConfig(Section):
    """The keys of all families, so that one sweep can mix them. A parameter is a number or a list of numbers."""

    name: str | None = option(
        "rbf",
        "the kernel family",
        "See [kernels](kernels.md)",
        usually="`rbf`, or one that suits the data",
        keyword="kernel",
    )
    scale: Any = _grid(
        "widths as multiples of the median distance",
        usually="`[0.125,0.25,0.5,1,2,4]`; twice these for `laplace` and `manhattan`",
        check=positives,
    )
    sigma: Any = _grid(
        "the absolute width σ, in place of `kernel.scale`",
        "It is for `rbf`, `laplace`, `manhattan` and the kernels on sets",
        check=positives,
    )
    c: Any = _grid("the absolute c of `rational_quadratic`, in place of `kernel.scale`", check=positives)
    degree: Any = _grid("the polynomial's degree", usually="`[2,3,4]`", check=positives)
    offset: Any = _grid("the polynomial's offset; 0 makes it homogeneous", usually="`[0,1]`", check=zero_or_positives)
    gamma: Any = _grid("γ for `linear` and `polynomial`", usually="from the data", check=positives)
    k: Any = _grid(
        "the length of the substrings",
        usually="`[2,3,4,5]` for `spectrum`; `[2,3,4]` for `subsequence`",
        check=positives,
    )
    decay: Any = _grid("the gap weight of `subsequence`, up to 1", usually="0.5", check=positives)
    h: Any = _grid("the rounds of `weisfeiler_lehman`", usually="`[1,2,3,4,5]`", check=zero_or_positives)
    normalise: bool | None = option(
        None, "cosine normalisation", usually="true on strings, graphs and for `mean_embedding`"
    )
    columns: Any = option(None, "the columns that a vector kernel sees", usually="all", takes=Takes.NAMES)
    base: str | None = option(
        None, "for sets: the kernel on their points, as an expression", usually="`rbf`", takes=Takes.EXPRESSION
    )
    expression: str | None = option(
        None, "sums and products of kernels", usually="`rbf + linear`", takes=Takes.EXPRESSION, only=["composite"]
    )
    families: Any = _grid(
        "the families to choose among", usually="[by the data](kernels.md#letting-the-search-choose)", only=["auto"]
    )
    function: str | None = option(None, "your kernel, as `module.function`", only=["custom"], keyword="kernel")
    params: Any = option(
        None, "a value or a grid for each parameter", takes=Takes.PARAMS, only=["custom"], keyword="kernel_params"
    )


@dataclass
class SolverConfig(Section):
    name: str | None = option("smo", "what solves the SVM's dual problem", keyword="solver")
    tol: float | None = option(1e-3, "the largest KKT violation of a converged fit", check=share)
    max_iter: int | None = option(
        None,
        "the iteration budget of one fit",
        "For `osqp` and `cvxpy`, it is that of one working set",
        usually="[by solver](method.md#solvers)",
        check=whole(1),
    )
    backend: str | None = option(
        None,
        ", ".join(f"`{name}`" for name in BACKENDS),
        usually="`CLARABEL`",
        check=lambda key, name: check_choice(key, str(name).upper(), BACKENDS),
        only=["cvxpy"],
    )


@dataclass
class PriorConfig(Section):
    quantile: float | None = option(
        0.5,
        "the quantile of the distances that [the median heuristic](method.md#the-median-heuristic) takes",
        check=share,
    )
    sample_size: int | None = option(
        1000, "the number of rows on which that quantile is measured, at most 5,000", check=whole(2, 5000)
    )


@dataclass
class SearchConfig(Section):
    C: Any = option(
        list(DEFAULT_CS),
        "the cost of a training error",
        "In a regression, the default grid is [shorter](method.md#regression) for a large SVR, and "
        "[longer](learners.md#kernel-ridge) for kernel ridge",
        takes=Takes.GRID,
        check=positives,
    )
    epsilon: Any = _grid(
        "for regression: the tube's half-width, in standard deviations of the target",
        usually="`[0.01,0.1]`",
        check=zero_or_positives,
    )
    metric: str = option(
        "accuracy",
        "the score",
        "`rmse`, `mae` and `r2` are for regression",
        usually="`accuracy`, unless [a class is rare](method.md#a-rare-class); for regression `rmse`",
        choices=[
            "accuracy",
            "balanced_accuracy",
            "roc_auc",
            "average_precision",
            "f1_macro",
            "mcc",
            "rmse",
            "mae",
            "r2",
        ],
        registered=True,
    )
    criterion: str | None = option(
        None,
        "what ranks the candidates",
        "[The smooth criterion](method.md#the-smooth-criterion) is less noisy",
        usually="`smooth` [where it applies](method.md#the-default-design)",
        choices=["metric", "smooth"],
    )
    race: bool | None = option(
        None, "[drop hopeless candidates](method.md#racing) after each inner fold", usually=_WHERE_IT_APPLIES
    )


@dataclass
class CVConfig(Section):
    outer: int = option(5, "the folds that estimate the score", check=fold_count, shapes=Shapes.DATA)
    inner: int = option(
        5,
        "the folds that choose the parameters; at most one per group",
        usually="[the other outer folds](method.md#shared-folds), or else 5",
        check=fold_count,
    )
    repeats: Any = option(
        None,
        "repeats of the outer loop, each shuffled anew",
        "They give [narrower intervals](method.md#intervals), and the time is in proportion to them",
        usually="[by the number of rows](method.md#the-default-design)",
        check=whole(1),
        shapes=Shapes.DATA,
    )
    scheme: str | None = _data(
        "how rows are split",
        usually="`stratified`; `time` if `dataset.time` is set",
        choices=["stratified", "time", "leave_one_group_out", "scaffold"],
    )
    group_duplicates: bool | None = _data(
        "keep rows with equal features in one fold", usually="true if the data has copies"
    )
    independent: bool = option(False, "the rows are independent: do not look for subjects, copies or an order in time")
    share_folds: bool | None = option(
        None,
        "[the inner folds are the other outer folds](method.md#shared-folds), in place of `cv.inner`",
        usually=_WHERE_IT_APPLIES,
    )


@dataclass
class PreprocessConfig(Section):
    scale: Any = option(
        "standard",
        "the scaling",
        "`minmax` scales to [−1, 1]",
        choices=["standard", "minmax", "quantile", "none"],
        takes=Takes.GRID,
        keyword="preprocess",
    )
    deconfound: str = option(
        "none",
        "how [the confounds are removed](features.md#removing-confounds) from the features",
        choices=["none", "linear", "combat"],
    )
    select: Any = _grid("how many features [to keep](features.md#steps), by their F-scores", check=each(count))
    pca: Any = _grid("how many [principal components](features.md#steps) to keep", check=each(count))
    relevance: Any = option(
        False, "whether to learn [a weight for each feature](features.md#steps)", takes=Takes.GRID, check=each(switch)
    )
    function: str | None = option(
        None, "`module.function`, which returns [a scikit-learn transformer](features.md#steps)", keyword="preprocess"
    )
    as_given: bool | None = option(
        None,
        "your own estimator or transformer [gets the table as it was given](learners.md#what-your-estimator-gets)",
        "Nothing is then imputed, encoded or scaled",
        usually="true if it picks or encodes columns",
    )


@dataclass
class ModelConfig(Section):
    class_weight: Any = option(
        None,
        "`balanced`, or a factor on the weights of each label's rows",
        "Write `'{malignant:3}'`. They shape the fit and the cut-off, and not the probabilities",
        python="They shape the fit and the cut-off, and not the probabilities",
        usually="none, unless [a class is rare](method.md#a-rare-class)",
        takes=Takes.WEIGHTS,
    )
    probability: bool = option(False, "calibrate probabilities, on held-out rows")
    threshold: Any = option(
        None,
        "with two classes: the probability that counts as positive, or `youden`",
        "See [the operating point](evidence.md#the-operating-point)",
        check=partial(rate, words=(YOUDEN,)),
    )
    sensitivity: float | None = option(
        None, "the sensitivity that [the threshold](evidence.md#the-operating-point) is to reach", check=rate
    )
    specificity: float | None = option(
        None, "the specificity that [the threshold](evidence.md#the-operating-point) is to reach", check=rate
    )
    coverage: float | None = option(
        None,
        "the share of rows whose [interval or set of labels](models.md#intervals-and-sets) is to hold the truth",
        usually="0.9 for regression; none for classes",
        check=rate,
    )


@dataclass
class TrackingConfig(Section):
    uri: str | None = _running(
        None,
        "the MLflow store",
        usually="`MLFLOW_TRACKING_URI`, else SQLite in `output_dir`",
        takes=Takes.ADDRESS,
        keyword=None,
        reset=True,
    )
    experiment: str | None = _running(
        None,
        "the MLflow experiment",
        "With several data sets, the default is their names joined by `+`",
        usually="`MLFLOW_EXPERIMENT_NAME` or `_ID`, else the data set's name",
        takes=Takes.TEXT,
        keyword=None,
    )
    rows: bool = _running(
        False,
        "whether a remote store also gets [rows, ids and models](tracking.md)",
        keyword=None,
        reset=True,
    )


@dataclass
class ReportConfig(Section):
    margin: float = _report(
        0.01,
        "the difference in score that [does not matter](report.md)",
        usually="0.01; for `rmse` and `mae`, 1% of the target's standard deviation",
        check=positive,
    )
    permutations: int = _report(0, "repeats on shuffled labels, for [the permutation test](report.md)", check=whole(0))
    importance: bool = _report(False, "measure [which columns matter](features.md#what-matters)")
    blocks: bool = _report(
        False,
        "score [each block](kinds.md#what-a-block-adds) alone, and the others without it",
        keyword="score_blocks",
    )
    learning_curve: bool = _report(False, "repeat the study on [fewer rows](evidence.md#the-learning-curve)")
    by: int | str | None = _report(
        None, "a column whose values are [scored separately](evidence.md#sites-and-subgroups)", takes=Takes.NAME
    )


@dataclass
class ClusterConfig(Section):
    scheduler: str | None = _running(
        None,
        "the address of a [Dask scheduler](tracking.md)",
        takes=Takes.ADDRESS,
        reset=True,
    )


@dataclass
class Config(Section):
    """Once it is resolved, a key that its job does not use is None."""

    dataset: DatasetConfig = field(default_factory=DatasetConfig)
    learner: LearnerConfig = field(default_factory=LearnerConfig)
    kernel: KernelConfig = field(default_factory=KernelConfig)
    solver: SolverConfig = field(default_factory=SolverConfig)
    prior: PriorConfig = field(default_factory=PriorConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    cv: CVConfig = field(default_factory=CVConfig)
    preprocess: PreprocessConfig = field(default_factory=PreprocessConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    report: ReportConfig = field(default_factory=ReportConfig)
    # Once it is composed, only a name for the runs. The keys that it has set say what it means.
    preset: str = option(
        "none",
        "values for the keys that you leave out",
        "See [`fast`](learners.md#many-rows-little-time) and [`accurate`](learners.md#the-ensemble)",
        python='"fast" means one repeat, and "accurate" the ensemble',
    )
    seed: int = option(
        0,
        "fixes the folds and all other randomness",
        "That includes a learner's, and the rows sampled for the median heuristic",
        check=whole(0, 2**32 - 1),
        shapes=Shapes.DATA,
        keyword="random_state",
    )
    n_jobs: int | None = _running(
        None, "threads; results do not depend on it", usually="the cores available", check=threads, reset=True
    )
    memory_gb: float | None = _running(
        None,
        "the [memory](learners.md#memory-and-threads) that fitting may use, in GiB",
        "The default respects a container's or Slurm job's limit",
        usually="half of the memory available",
        check=positive,
    )
    max_days: float = _running(
        14, "a study that is [expected to take longer](learners.md#how-long-will-it-take) is refused", check=positive
    )
    cluster: ClusterConfig = field(default_factory=ClusterConfig)
    output_dir: str = _running(
        "outputs", "where run folders and the MLflow store go", takes=Takes.FOLDER, keyword=None, reset=True
    )
    tracking: TrackingConfig = field(default_factory=TrackingConfig)
    default_grids: Any = option(
        None,
        "the default grids of the kernel families and the learner, by name",
        "A run sets it, so that `resume` and `reproduce` search the same grids in any later version",
        check=grids_by_name,
        shapes=Shapes.REPORT,
        keyword=None,
    )

    def __getitem__(self, key: str) -> Any:
        return attrgetter(key)(self)

    def flat(self) -> dict[str, Any]:
        """By the keys as they are typed."""
        return {key: self[key] for key in OPTIONS}

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """The sections are copies, but not their values, which in Python can be the user's objects."""
        config = copy(self)
        vars(config).update({name: copy(one) for name, one in vars(self).items() if isinstance(one, Section)})
        for key, value in changes.items():
            section, _, name = key.rpartition(".")
            setattr(config[section] if section else config, name, value)
        return config


OPTIONS = {one.key: one for one in declared(Config)}
DATA_FILE_KEYS = tuple(key for key, one in OPTIONS.items() if one.takes is Takes.FILE)
DATA_FILES = tuple(OPTIONS[key].name for key in DATA_FILE_KEYS)
READING_KEYS = tuple(key for key, one in OPTIONS.items() if one.reading)
RESET_ON_REPRODUCE = {key: one.default for key, one in OPTIONS.items() if one.reset}


def files_of(value: Any) -> list[str]:
    """Of a key that takes a file, or several."""
    return [str(path) for path in listed(value)] if value else []


def check(setting: Setting, value: Any) -> None:
    OPTIONS[setting.key].validate(value)


def check_ranges(config: Config) -> None:
    for key, value in config.flat().items():
        if value is not None:
            OPTIONS[key].validate(value)


def given(section: Any) -> dict[str, Any]:
    """A group's keys that are set."""
    return {key: value for key, value in vars(section).items() if key != "name" and value is not None}


def is_anothers_grid(key: str, config: Config, sweep: Iterable[Config]) -> bool:
    """In a sweep with a custom learner, the `learner.params` that the user types are for that one alone."""
    if not key.lstrip("+").startswith("learner.params") or config.learner.name == "custom":
        return False
    return any(other.learner.name == "custom" for other in sweep)
