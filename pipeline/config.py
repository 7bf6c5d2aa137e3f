"""Every config key, with its type and default. Their ranges are in `pipeline.ranges`."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONFIG_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
DEFAULT_CS = (0.125, 0.5, 2, 8, 32, 128, 512)
DEFAULT_EPSILONS = (0.01, 0.1)  # In standard deviations of the target.
CELL_SIZE = 2000
MOST_C_TIMES_ROWS = 2**20  # In a regression's default grid.
CLASSIFICATION, REGRESSION = TASKS = "classification", "regression"
GROUPS = ("dataset", "learner", "kernel", "solver")
BUNDLES = ("preset", "experiment")  # Groups whose files only set other keys.
DATA_FILES = ("path", "test_path", "labels", "test_labels")  # The `dataset` keys that name a file.
DATA_FILE_KEYS = tuple(f"dataset.{key}" for key in DATA_FILES)
# The keys that an error in reading a file can name as its remedy.
READING_KEYS = tuple(
    f"dataset.{key}"
    for key in [
        "categorical",
        "drop",
        "keep",
        "missing",
        "not_missing",
        "decimal",
        "encoding",
        "header",
        "skip_rows",
        "sheet",
    ]
)
LAUNCHER_PREFIX = "hydra.launcher."
# In a reproduction, the original's addresses are not contacted and its folder is not written to, unless the user names
# them again.
RESET_ON_REPRODUCE = {
    "n_jobs": None,
    "output_dir": "outputs",
    "tracking.uri": None,
    "tracking.rows": False,
    "cluster.scheduler": None,
}


class Section:
    # A stored setting that this version lacks may have shaped the result, so it is never passed over.
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012


@dataclass
class DatasetConfig(Section):
    name: str = "breast_cancer"
    path: str | None = None
    test_path: str | None = None
    id: int | str | None = None
    version: int | None = None
    target: int | str | None = None
    task: str | None = None
    positive: Any = None
    groups: int | str | None = None
    stem: Any = None
    weights: int | str | None = None
    time: int | str | None = None
    text: int | str | None = None
    set: int | str | None = None
    labels: str | None = None
    test_labels: str | None = None
    drop: Any = None
    keep: Any = None
    categorical: Any = None
    drop_classes: Any = None
    missing: Any = None
    not_missing: Any = None
    ignore_case: Any = None
    drop_totals: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: int | str | None = None
    transpose: bool | None = None
    folds: int | str | None = None
    row_id: int | str | None = None
    test_where: Any = None
    test_overlap: str | None = None


@dataclass
class LearnerConfig(Section):
    name: str = "svm"
    function: str | None = None
    params: Any = None
    cell_size: int | None = None


@dataclass
class KernelConfig(Section):
    """The keys of all families, so that one sweep can mix them. A parameter is a number or a list of numbers."""

    name: str | None = "rbf"
    scale: Any = None
    sigma: Any = None
    c: Any = None
    degree: Any = None
    offset: Any = None
    gamma: Any = None
    k: Any = None
    decay: Any = None
    h: Any = None
    normalise: bool | None = None
    columns: Any = None
    base: str | None = None
    expression: str | None = None
    families: Any = None
    function: str | None = None
    params: Any = None


@dataclass
class SolverConfig(Section):
    name: str | None = "smo"
    tol: float | None = 1e-3
    max_iter: int | None = None
    backend: str | None = None


@dataclass
class PriorConfig(Section):
    quantile: float | None = 0.5
    sample_size: int | None = 1000


@dataclass
class SearchConfig(Section):
    C: Any = None
    epsilon: Any = None
    metric: str = "accuracy"
    criterion: str = "metric"
    race: bool = False


@dataclass
class CVConfig(Section):
    outer: int = 5
    inner: int = 5
    repeats: int = 1
    scheme: str | None = None
    group_duplicates: bool | None = None
    independent: bool = False
    share_folds: bool = False


@dataclass
class PreprocessConfig(Section):
    scale: Any = "standard"
    select: Any = None
    pca: Any = None
    relevance: Any = False
    function: str | None = None
    as_given: bool | None = False  # What a stored config without this key meant.


@dataclass
class ModelConfig(Section):
    class_weight: Any = None
    probability: bool = False
    threshold: Any = None
    sensitivity: float | None = None
    specificity: float | None = None


@dataclass
class TrackingConfig(Section):
    uri: str | None = None
    experiment: str | None = None
    rows: bool = False


@dataclass
class ReportConfig(Section):
    margin: float = 0.01
    permutations: int = 0
    importance: bool = False
    learning_curve: bool = False
    by: int | str | None = None


@dataclass
class ClusterConfig(Section):
    scheduler: str | None = None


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
    preset: str = "none"  # Only a name for the runs. The keys that it has set say what it means.
    seed: int = 0
    n_jobs: int | None = None
    memory_gb: float | None = None
    max_days: float = 14
    cluster: ClusterConfig = field(default_factory=ClusterConfig)
    output_dir: str = "outputs"
    tracking: TrackingConfig = field(default_factory=TrackingConfig)

    def flat(self) -> dict[str, Any]:
        """By the keys as they are typed."""
        values: dict[str, Any] = {}
        for key, value in asdict(self).items():
            values |= (
                {f"{key}.{name}": item for name, item in value.items()} if isinstance(value, dict) else {key: value}
            )
        return values

    def changed(self, changes: Mapping[str, Any]) -> Self:
        config = deepcopy(self)
        for key, value in changes.items():
            section, _, name = key.rpartition(".")
            setattr(getattr(config, section) if section else config, name, value)
        return config


def default_Cs(task: str, rows: int) -> tuple[float, ...]:
    """C times the rows sets how little an SVR is regularised. Beyond the limit, its fits take most of a search."""
    if task != REGRESSION:
        return DEFAULT_CS
    return DEFAULT_CS[:4] + tuple(C for C in DEFAULT_CS[4:] if C * rows <= MOST_C_TIMES_ROWS)


def given(section: Any) -> dict[str, Any]:
    """A group's keys that are set."""
    return {key: value for key, value in asdict(section).items() if key != "name" and value is not None}


def is_anothers_grid(key: str, config: Config, sweep: Iterable[Config]) -> bool:
    """In a sweep with a custom learner, the `learner.params` that the user types are for that one alone."""
    if not key.lstrip("+").startswith("learner.params") or config.learner.name == "custom":
        return False
    return any(other.learner.name == "custom" for other in sweep)
