"""From the `dataset` keys to a data set, and the account of it that is printed before fitting."""

from collections import defaultdict
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from pipeline.cli import terminal
from pipeline.cli.schema import DatasetConfig
from pipeline.data.assembly import Roles, assemble, with_test_set
from pipeline.data.builtin import BUILTIN
from pipeline.data.columns import DATES
from pipeline.data.dataset import Dataset
from pipeline.data.readers import ReadOptions, openml, read_whole
from pipeline.data.table import Table, listing
from pipeline.errors import UserError, check_choice

DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_ROLE_KEYS = {"positive", *(field.name for field in fields(Roles))}
_READ_KEYS = {field.name for field in fields(ReadOptions)} - {"expected"}
# The keys that each `dataset` option uses, and the one that it cannot do without.
DATASET_KEYS = {
    **{name: {"positive"} for name in BUILTIN},
    "file": {"path", "test_path", *_ROLE_KEYS, *_READ_KEYS},
    "openml": {"id", "version", *_ROLE_KEYS},
}
REQUIRED = {"file": ("path", "FILE"), "openml": ("id", "NUMBER_OR_NAME")}


def check_dataset(config: DatasetConfig) -> None:
    if config.name in REQUIRED and getattr(config, REQUIRED[config.name][0]) in (None, ""):
        raise UserError(
            f"dataset={config.name} needs to know what to read: add dataset.{'='.join(REQUIRED[config.name])}."
        )
    _roles(config)


def dataset_name(config: DatasetConfig) -> str:
    if config.id is not None:
        return f"openml-{config.id}"
    return Path(config.path.removesuffix(".gz")).stem if config.path else config.name


def decimal_mark(name: str | None, key: str) -> str | None:
    if name is not None and name not in DECIMALS:
        check_choice(key, name, ("point", "comma"))
    return None if name is None else DECIMALS[name]


class Datasets:
    """Keeps the latest data set, which the next job usually shares, and describes each one once."""

    def __init__(self) -> None:
        self._latest: tuple[DatasetConfig, Dataset] | None = None
        self.warned: set[str] = set()

    def get(self, config: DatasetConfig) -> Dataset:
        if self._latest is None or self._latest[0] != config:
            self._latest = None
            self._latest = config, _load(config)
            terminal.inform("\n".join(describe(self._latest[1])))
            for warning in self._latest[1].warnings:
                terminal.warn(warning)
                self.warned.add(warning)
        return self._latest[1]


def _load(config: DatasetConfig) -> Dataset:
    name, roles = dataset_name(config), _roles(config)
    if config.id is not None:
        return assemble(name, openml.fetch(config.id, config.version), roles)
    if config.path is None:
        return BUILTIN[config.name]()
    named = tuple(column for columns in roles.columns().values() for column in columns if isinstance(column, str))
    options = ReadOptions(**{key: getattr(config, key) for key in _READ_KEYS}, expected=named)
    dataset = assemble(name, read_whole(Path(config.path).expanduser(), options), roles)
    if not config.test_path:
        return dataset
    layout = dataset.sample.layout
    test = read_whole(Path(config.test_path).expanduser(), replace(options, expected=layout.header))
    if config.skip_rows and layout.has_header and isinstance(test, Table) and not test.has_header:
        raise UserError(
            f"dataset.skip_rows applies to {test.origin} too, and skips its header. Give both the same form."
        )
    return with_test_set(dataset, test, roles)


def _roles(config: DatasetConfig) -> Roles:
    lists = {key: _as_tuple(key, getattr(config, key)) for key in ("drop", "keep", "categorical", "drop_classes")}
    return Roles(
        target=config.target,
        groups=config.groups,
        weights=config.weights,
        time=config.time,
        missing=tuple(map(str, _as_tuple("missing", config.missing))),
        decimal=decimal_mark(config.decimal, "dataset.decimal"),
        **lists,
    )


def _as_tuple(key: str, value: Any) -> tuple[Any, ...]:
    values = () if value is None else tuple(value) if isinstance(value, list) else (value,)
    if any(isinstance(item, list | dict) for item in values):
        raise UserError(f"dataset.{key} takes one value or a flat list, as in 'dataset.{key}=[a,b]'.")
    return values


def describe(dataset: Dataset) -> list[str]:
    sample, layout = dataset.sample, dataset.sample.layout
    classes = [f"{name} ({count:,})" for name, count in zip(sample.names, sample.class_counts(), strict=True)]
    numeric = [name for name in layout.features if name not in layout.categories]
    categorical = [f"{name} ({len(values)})" for name, values in layout.categories.items()]
    facts = {
        "target": layout.target,
        "classes": listing(classes, 30),
        "numeric": listing(numeric, 8) if layout.first_index is None else f"features {numeric[0]} to {numeric[-1]}",
        "categorical": listing(categorical),
        "missing": (missing := dataset.missing_values) and f"{missing:,} numbers, filled in within each fold",
        **dataset.roles,
    }
    lines = [f"{dataset.name}: {len(sample):,} rows, {len(layout.features):,} features"]
    lines += [f"  {title:12}{fact}" for title, fact in facts.items() if fact]
    by_reason = defaultdict(list)
    for column, reason in dataset.left_out.items():
        by_reason[reason].append(column)
    for reason, columns in by_reason.items():
        remedies = {DATES: "; dataset.time splits by them", "empty": "", "dropped": ""}
        lines.append(f"  {'left out':12}{listing(columns)}: {reason}{remedies.get(reason, '; dataset.keep uses them')}")
    return lines + [f"  {note}" for note in dataset.notes]
