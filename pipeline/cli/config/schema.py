"""Every config key and its type. Defaults in conf/ overrule those here. Ranges are checked where values are used."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONFIG_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
GROUPS = ("dataset", "kernel", "solver")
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


@dataclass
class DatasetConfig:
    name: str = MISSING
    path: str | None = None
    test_path: str | None = None
    id: int | str | None = None
    version: int | None = None
    target: int | str | None = None
    positive: Any = None
    groups: int | str | None = None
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
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: int | str | None = None
    transpose: bool | None = None


@dataclass
class KernelConfig:
    """The keys of all families, so that one sweep can mix them. A parameter is a number or a list of numbers."""

    name: str = MISSING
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
class SolverConfig:
    name: str = MISSING
    tol: float = 1e-3
    max_iter: int | None = None
    backend: str | None = None


@dataclass
class PriorConfig:
    quantile: float = MISSING
    sample_size: int = MISSING


@dataclass
class SearchConfig:
    C: Any = MISSING
    metric: str = MISSING


@dataclass
class CVConfig:
    outer: int = MISSING
    inner: int = MISSING
    repeats: int = MISSING
    scheme: str | None = None
    group_duplicates: bool = MISSING


@dataclass
class PreprocessConfig:
    scale: str = MISSING


@dataclass
class ModelConfig:
    class_weight: Any = None
    probability: bool = MISSING


@dataclass
class TrackingConfig:
    uri: str | None = None
    experiment: str | None = None


@dataclass
class ReportConfig:
    margin: float = MISSING
    permutations: int = MISSING


@dataclass
class ClusterConfig:
    scheduler: str | None = None


@dataclass
class Config:
    dataset: DatasetConfig = field(default_factory=DatasetConfig)
    kernel: KernelConfig = field(default_factory=KernelConfig)
    solver: SolverConfig = field(default_factory=SolverConfig)
    prior: PriorConfig = field(default_factory=PriorConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    cv: CVConfig = field(default_factory=CVConfig)
    preprocess: PreprocessConfig = field(default_factory=PreprocessConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    report: ReportConfig = field(default_factory=ReportConfig)
    seed: int = MISSING
    n_jobs: int | None = None
    memory_gb: float | None = None
    cluster: ClusterConfig = field(default_factory=ClusterConfig)
    output_dir: str = MISSING
    tracking: TrackingConfig = field(default_factory=TrackingConfig)


ConfigStore.instance().store(name="schema", node=Config)
