"""From the `dataset` keys to a data set."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.config import DATA_FILES, OPTIONS, Config, DatasetConfig, files_of
from pipeline.data.blocks import checked_blocks
from pipeline.data.builtin import BUILTIN
from pipeline.data.dataset import Dataset
from pipeline.data.inspection import inspected, overlap
from pipeline.data.joining import block_names
from pipeline.data.kinds import KINDS
from pipeline.data.kinds.vector_files import assemble
from pipeline.data.questions import asking_together
from pipeline.data.readers import ReadOptions, openml
from pipeline.data.roles import LISTS, Column, Instructions
from pipeline.data.stems import Stem
from pipeline.data.tags import BY, GROUP
from pipeline.data.test_set import TEST_WHERE, load_divided, parse_conditions, with_test_set
from pipeline.errors import UserError, check_choice
from pipeline.objects import VECTORS
from pipeline.results.files import near
from pipeline.support.messages import Setting
from pipeline.sweeps.listener import Listener
from pipeline.tasks import find_task

DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_READ_KEYS = {"separator", "encoding", "header", "skip_rows", "sheet"}
# Each `dataset` option, and the keys that one cannot do without if it uses them.
DATASETS = (*BUILTIN, "file", "openml", *(kind for kind in KINDS if kind != VECTORS))
NAMED_FILES = 3  # More go by the name of their folder.
REQUIRED = {"path": "FILE", "id": "NUMBER_OR_NAME"}


class Datasets:
    """Keeps the latest data set, which the next job usually shares."""

    def __init__(self, listener: Listener | None = None) -> None:
        self._listener = listener or Listener()
        self._latest: tuple[tuple[DatasetConfig, Column | None], Dataset] | None = None
        self._announced: dict[str, str] | None = None

    def get(
        self, config: DatasetConfig, by: Column | None = None, findings: Mapping[str, str] | None = None
    ) -> Dataset:
        if self._latest is None or self._latest[0] != (_as_read(config), by):
            self._read(config, by)
        assert self._latest is not None
        dataset = replace(self._latest[1], findings=dict(findings or {}))
        if self._announced != dataset.findings:
            self._announced = dataset.findings
            self._listener.dataset_read(dataset)
        return dataset

    def inspect(self, config: Config) -> tuple[Config, dict[str, str]]:
        """The config with the settings of what was found, and the findings."""
        config, dataset = inspected(config, lambda one: self._read(one.dataset, one.report.by))
        self._latest = (_as_read(config.dataset), config.report.by), dataset
        return config, dataset.findings

    def _read(self, config: DatasetConfig, by: Column | None) -> Dataset:
        self._latest = self._announced = None
        with self._listener.reading() as progress:
            dataset = load_dataset(config, progress, by)
        self._latest = (_as_read(config), by), replace(dataset, table=None)
        return dataset

    def forget(self) -> None:
        self._latest = None


def _as_read(config: DatasetConfig) -> DatasetConfig:
    """One positive class changes nothing in how a file is read."""
    return config if isinstance(config.positive, list) else replace(config, positive=None)


def dataset_keys(name: str) -> set[str]:
    """The last names of those that this `dataset` option uses."""
    options = (OPTIONS[f"dataset.{key}"] for key in vars(DatasetConfig()) if key != "name")
    return {option.name for option in options if not option.only or name in option.only}


def check_dataset(config: DatasetConfig) -> None:
    for key, example in REQUIRED.items():
        if key in dataset_keys(config.name) and getattr(config, key) in (None, "", []):
            needed = Setting(f"dataset.{key}", example)
            raise UserError(Setting("dataset", config.name), " needs to know what to read: add ", needed, ".")
    for key in DATA_FILES:
        if len(files_of(getattr(config, key))) > 1 and (config.name != "file" or "labels" in key):
            raise UserError(Setting(f"dataset.{key}"), " takes one file here. Only tables of features can be several.")
    if config.test_labels and not config.test_path:
        raise UserError(
            Setting("dataset.test_labels"),
            " has the labels of a test file, so it needs ",
            Setting("dataset.test_path"),
            ".",
        )
    if config.labels and config.test_path and not config.test_labels:
        raise UserError(
            "With ", Setting("dataset.labels"), ", a test file needs ", Setting("dataset.test_labels"), " too."
        )
    if config.test_where is not None and config.test_path:
        raise UserError(TEST_WHERE, " and ", Setting("dataset.test_path"), " each give a test set. Use one of them.")
    if isinstance(config.positive, list) and config.name in BUILTIN:
        raise UserError(
            Setting("dataset.positive"), f" merges the labels of a file. For {config.name}, name one class."
        )
    if config.test_overlap is not None:
        check_choice(Setting(overlap.DROP.key), config.test_overlap, (overlap.DROP.value, overlap.KEEP.value))
    parse_conditions(as_tuple("test_where", config.test_where))
    instructions_of(config)


def data_paths(config: DatasetConfig) -> dict[str, str]:
    """By a name for each file that is the same wherever it is."""
    return {f"{key} {at}": path for key in DATA_FILES for at, path in enumerate(files_of(getattr(config, key)))}


def _with_each_file(config: DatasetConfig, change: Callable[[str], str]) -> dict[str, Any]:
    changed = {key: list(map(change, files_of(getattr(config, key)))) for key in DATA_FILES}
    return {key: paths if len(paths) > 1 else paths[0] for key, paths in changed.items() if paths}


def with_absolute_paths(config: DatasetConfig) -> DatasetConfig:
    """Links are not followed, since a link's name is the one that the user knows."""
    return replace(config, **_with_each_file(config, lambda path: os.path.abspath(Path(path).expanduser())))  # noqa: PTH100


def relocated(config: DatasetConfig, find: Callable[[str], str]) -> dict[str, Any]:
    """The changes that point a stored config at where its files are now."""
    return {f"dataset.{key}": paths for key, paths in _with_each_file(config, find).items()}


def data_kind(config: DatasetConfig) -> str:
    return config.name if config.name in KINDS else VECTORS


def dataset_name(config: DatasetConfig) -> str:
    if config.id is not None:
        return f"openml-{config.id}"
    if len(paths := list(map(Path, files_of(config.path)))) > 1:
        return "+".join(block_names(paths)) if len(paths) <= NAMED_FILES else paths[0].parent.name or config.name
    return Path(re.sub(r"(?<=.)\.(gz|bz2|xz)$", "", str(paths[0]) if paths else "")).stem or config.name


def decimal_mark(name: str | None) -> str | None:
    if name is not None and name not in DECIMALS:
        check_choice(Setting("dataset.decimal"), name, ("point", "comma"))
    return None if name is None else DECIMALS[name]


@asking_together()
def load_dataset(
    config: DatasetConfig, progress: Callable[[Path, float], None] | None = None, by: Column | None = None
) -> Dataset:
    """`by` is the column of `report.by`."""
    check_choice(Setting("dataset"), config.name, DATASETS)
    if by is not None and "groups" not in dataset_keys(config.name):
        raise UserError(BY, f" names a column of your file, and dataset={config.name} has no such columns.")
    name, asked = dataset_name(config), replace(instructions_of(config), by=by)
    if config.id is not None:
        return assemble(name, openml.fetch(config.id, config.version, config.target), asked)
    if config.path is None:
        builtin = BUILTIN[config.name]()
        if config.task not in (None, builtin.sample.task):
            raise UserError(
                f"dataset={name} is for {builtin.sample.task}, so it cannot take dataset.task={config.task}."
            )
        return builtin
    named = tuple(column for columns in asked.columns().values() for column in columns if isinstance(column, str))
    given = {key: getattr(config, key) for key in _READ_KEYS}
    options = ReadOptions(
        **given, expected=named, target=asked.target, transpose=bool(config.transpose), progress=progress
    )
    path, *beside = _near(config.path)
    dropped = tuple(column for column in asked.drop if isinstance(column, str))
    options = replace(
        options, labels=config.labels and near(Path(config.labels)), dropped=dropped, beside=tuple(beside)
    )
    if conditions := parse_conditions(as_tuple("test_where", config.test_where)):
        dataset = load_divided(name, path, options, asked, conditions)
    else:
        dataset = KINDS[data_kind(config)].load(name, path, options, asked)
    if config.test_path:
        path, *beside = _near(config.test_path)
        test_options = replace(options, labels=config.test_labels, beside=tuple(beside))
        dataset = with_test_set(dataset, path, test_options, asked.decimal, asked.drop_totals)
    if dataset.test is not None and config.test_overlap == overlap.DROP.value:
        seen = overlap.seen_rows(dataset.test, dataset.sample, dataset.sample.tags.get(GROUP, ()))
        if seen.rows.all():
            raise UserError(overlap.DROP, f" leaves no test row, since all are {seen.what}.")
        dataset = overlap.without(dataset, seen.rows)
    return dataset


def _near(paths: Any) -> list[Path]:
    """Messages then name them as the user does."""
    return [Path(near(Path(path))) for path in files_of(paths)]


def instructions_of(config: DatasetConfig) -> Instructions:
    lists: dict[str, Any] = {key: as_tuple(key, getattr(config, key)) for key in (*LISTS, "drop_classes")}
    return Instructions(
        target=config.target,
        task=None if config.task is None else find_task(config.task).target,
        groups=config.groups,
        stem=stem_of(config),
        weights=config.weights,
        time=config.time,
        text=config.text,
        molecules=config.molecules,
        blocks=checked_blocks(config.blocks),
        set=config.set,
        folds=config.folds,
        row_id=config.row_id,
        positives=as_tuple("positive", config.positive) if isinstance(config.positive, list) else None,
        missing=tuple(map(str, as_tuple("missing", config.missing))),
        not_missing=tuple(map(str, as_tuple("not_missing", config.not_missing))),
        drop_totals=config.drop_totals,
        decimal=decimal_mark(config.decimal),
        **lists,
    )


def stem_of(config: DatasetConfig) -> Stem | None:
    if config.stem is None:
        return None
    stem, example = as_tuple("stem", config.stem), Setting("dataset.stem", [0, -1])
    if len(stem) != 2 or type(stem[0]) is not int or not (stem[1] is None or type(stem[1]) is int):
        raise UserError(Setting(example.key), " takes the first part and the one after the last, as in ", example, ".")
    if config.groups is None:
        raise UserError(
            Setting(example.key), " shortens the ids in a column, which ", Setting("dataset.groups"), " names."
        )
    return stem[0], stem[1]


def as_tuple(key: str, value: Any) -> tuple[Any, ...]:
    values = () if value is None else tuple(value) if isinstance(value, list) else (value,)
    if any(isinstance(item, list | dict) for item in values):
        raise UserError(
            Setting(f"dataset.{key}"),
            " takes one value or a flat list, as in ",
            Setting(f"dataset.{key}", ["a", "b"]),
            ".",
        )
    return values
