"""Text that goes with each row into the results and is never learned from: its id, site, subgroup and fold."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from pipeline.data import stems
from pipeline.data.cells import POINT, Cells, Notation, as_text
from pipeline.data.table import Table
from pipeline.data.targets import find_classes
from pipeline.errors import UserError
from pipeline.support.arrays import Indices
from pipeline.support.messages import Setting

Tags = Mapping[str, Cells]  # By their headers in predictions.csv.
GROUP, SUBGROUP, FOLD = "group_name", "subgroup", "fold_name"
HEADERS = {"groups": GROUP, "by": SUBGROUP, "folds": FOLD}  # By role. Ids keep their column's name.
OWN_HEADERS = ("row", "repeat", "fold", "label", "prediction", "decision", "weight", "group")
MARKS = ("low", "high", "set", "unusual")  # Also ours, but versions 0.1 and 0.2 let ids have these names.
NO_VALUE = "(missing)"
MAX_SUBGROUPS = 100
BY = Setting("report.by")
TRAINING = {"train", "training", "trn", "derivation", "-1"}  # −1 as in scikit-learn's PredefinedSplit.
VALIDATION = {"validation", "valid", "val", "dev", "development"}
TEST = {"test", "testing", "te", "tst", "holdout", "hold-out"}


def part_name(name: str) -> str:
    """As those sets have it, so that "Training set" is "training"."""
    return name.casefold().removesuffix("set").strip(" _-") if name != "-1" else name


def is_own_header(name: str) -> bool:
    """Whether it is one of the columns of predictions.csv that are not tags."""
    return name in OWN_HEADERS or name.startswith(("decision_", "probability_"))


def read_tags(table: Table, columns: Mapping[str, str], notation: Notation, stem: stems.Stem | None) -> Tags:
    """`columns` has the table's column for each role, and `stem` is `dataset.stem`."""
    tags = {
        header: _names(table, columns[role], notation.for_labels if role == "folds" else notation)
        for role, header in HEADERS.items()
        if role in columns
    }
    if GROUP in tags and stem is not None:
        found = stems.of(table.keys(columns["groups"], notation), stem)
        tags[GROUP] = np.where(found == "", NO_VALUE, found)
    if SUBGROUP in tags and columns["by"] != columns.get("groups"):
        check_subgroups(tags[SUBGROUP], f"column {columns['by']!r}")
    if (ids := columns.get("row_id")) is not None:
        is_taken = is_own_header(ids) or ids in (*HEADERS.values(), *MARKS) or ids in table.unnamed
        tags["row_id" if is_taken else ids] = as_text(table[ids])
    return tags


def group_numbers(names: Cells) -> Indices:
    """A row with no name is a group of its own."""
    codes = pd.factorize(names)[0]
    return np.asarray(pd.factorize(np.where(names == NO_VALUE, -1 - np.arange(len(names)), codes))[0], dtype=np.int64)


def check_subgroups(names: Cells, subject: str) -> None:
    if (count := len(set(names))) > MAX_SUBGROUPS:
        raise UserError(
            BY,
            f" scores each value separately, but {subject} has {count:,}, and the limit is {MAX_SUBGROUPS}. "
            "Make a column of bands, such as age groups.",
        )


def _names(table: Table, column: str, notation: Notation) -> Cells:
    """Cells that count as one value, such as 1 and 1.0, get its first spelling."""
    keys = table.keys(column, notation)
    spellings = find_classes(table[column], keys) | {"": NO_VALUE}
    return np.array([spellings[key] for key in keys], dtype=object)


def in_order(names: Iterable[str]) -> list[str]:
    """The distinct ones. Numbers sort as numbers."""

    def place(name: str) -> tuple[bool, bool, float, str]:
        number = POINT.number(name)
        return name == NO_VALUE, number is None, number or 0.0, name

    return sorted(set(names), key=place)


def rows_by_name(names: Cells) -> Iterator[tuple[str, np.ndarray]]:
    ordered = in_order(names)
    places = {name: place for place, name in enumerate(ordered)}
    codes = np.array([places[name] for name in names])
    return zip(ordered, np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1]), strict=True)
