"""The target column: whether it holds classes or measurements, and how each is read."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.data import units
from pipeline.data.cells import COMMA, POINT, Cells, Notation, as_text, text_of
from pipeline.data.limits import MAX_CLASSES, check_limit
from pipeline.data.sample import AS_REGRESSION
from pipeline.data.table import Table
from pipeline.errors import UserError, suggestion
from pipeline.support.arrays import Floats
from pipeline.support.messages import Either, Message, Setting, listing

MAX_NAMED = 4  # Labels in the name of the merged rest.
FEW_VALUES, MANY_VALUES = 10, 20
MOST_CODES, ROWS_PER_CODE = 30, 10  # So many whole numbers, with so many rows on average, may well number classes.
LARGEST = 1e100  # Squares of errors must neither overflow nor vanish.


def find_classes(cells: Cells, keys: Cells) -> dict[str, str]:
    """Each class's key and its first spelling. Numbers sort as numbers, so 2 comes before 10."""
    spellings = dict(zip(keys[::-1], as_text(cells)[::-1], strict=True))
    spellings.pop("", None)
    numeric = all(POINT.number(key) is not None for key in spellings)
    return {
        key: spellings[key] for key in sorted(spellings, key=lambda key: (POINT.number(key) if numeric else 0, key))
    }


def check_classes(keys: Cells, subject: str, *, declared: bool) -> None:
    """`declared` means that the user or the file has said that these are categories."""
    counts = Counter(keys[keys != ""])
    scattered = len(counts) > 20 and min(counts.values()) < 3
    remedy = Message("Name the class column with ", Setting("dataset.target"), ".")
    if not declared and scattered and 2 * len(counts) > counts.total():
        raise UserError(f"{subject} has {len(counts):,} different values in {counts.total():,} rows. ", remedy)
    if not declared and len(counts) > MAX_CLASSES and all(POINT.number(key) is not None for key in counts):
        remedy = Message("If the numbers are a quantity, add ", AS_REGRESSION, ".")
    check_limit(subject, len(counts), MAX_CLASSES, "classes", remedy)


def find_label(wanted: Any, labels: Sequence[Any], key: str | Setting) -> int:
    """The position of a label given in a config, where +1 arrives as 1 and true as True."""
    names, text = [str(label) for label in labels], str(wanted)
    for same in (str, POINT.key, COMMA.key, str.casefold):
        matches = [position for position, name in enumerate(names) if same(name) == same(text) != ""]
        if len(matches) == 1:
            return matches[0]
    raise UserError(key, f" names {wanted!r}, but the classes are {listing(names)}.{suggestion(wanted, names)}")


def merged_classes(positives: Sequence[Any], labels: Sequence[str]) -> tuple[dict[str, str], str]:
    """Each label's class when the listed ones stand against the rest, and the class of the listed ones."""
    key = Setting("dataset.positive")
    if (whole := f"[{','.join(map(str, positives))}]") in labels:  # A range, such as [0,10], and no list.
        return {}, whole
    listed = {labels[find_label(label, labels, key)] for label in positives}
    sides = [[label for label in labels if (label in listed) == wanted] for wanted in (False, True)]
    if not all(sides):
        raise UserError(key, f" must list some of the labels and not all. They are {listing(labels)}.")
    rest, positive = (" or ".join(filter(None, [", ".join(side[:-1]), side[-1]])) for side in sides)
    if len(sides[0]) > MAX_NAMED:
        rest = f"not {positive}"
    merged = {label: positive if label in listed else rest for label in labels}
    return merged if len(labels) > 2 else {}, positive


class Measurements(NamedTuple):
    values: Floats  # NaN where there is none.
    unit: str | None


def are_measurements(counts: Mapping[float, int]) -> bool:
    """The first reading, from how often each number occurs. `inspection.task` then looks at the features too."""
    if any(value % 1 for value in counts):
        return len(counts) > FEW_VALUES
    could_be_codes = len(counts) <= min(MOST_CODES, sum(counts.values()) / ROWS_PER_CODE)
    return len(counts) > MANY_VALUES and min(counts.values()) < 3 and not could_be_codes


def holds_measurements(keys: Cells) -> bool:
    """Also if they have a unit, or a few cells are spoilt: reading them then names those."""
    written = Counter(keys[keys != ""])
    unit = units.main_unit(written) if len(written) > FEW_VALUES else None
    bare = np.array(list(written), dtype=object)
    counts: Counter[float] = Counter()
    words = 0
    for text, count in zip(units.without_unit(bare, unit) if unit else bare, written.values(), strict=True):
        if (number := POINT.number(text)) is None and (number := COMMA.number(text)) is None:
            words += 1
        else:
            counts[number] += count
    plain = all(POINT.number(text) is not None for text in written)
    return are_measurements(counts) and (plain or (words < len(counts) and min(counts.values()) < 3))


def read_measurements(table: Table, name: str, notation: Notation, unit: str | None = None) -> Measurements:
    """`unit` is the training file's, if this is a test file."""
    cells, own = table[name], notation.of(name)
    values, is_word = own.numbers(cells)
    if unit:
        units.check_not_shares(table, name, unit, values)
    if is_word.any() and (unit := unit or units.main_unit(Counter(cells[is_word]))):
        bare = np.nan_to_num(values) != 0  # Zero is the same in any unit.
        values, is_word = own.numbers(units.without_unit(cells, unit))
        is_word |= bare
    if (wrong := is_word | np.isinf(values)).any():
        row = int(wrong.argmax())
        word, wanted = text_of(cells[row]), f"a finite number{f' in {unit}' if unit else ''}"
        missing = Message('; or, if it means "no value", add ', Setting("dataset.missing", [*notation.missing, word]))
        raise UserError(
            f"{table.place(row, name)}: {word!r} is not {wanted}, which the target of a regression must be. Correct it",
            Either(missing, ""),
            ".",
        )
    check_range(values[~np.isnan(values)], f"Column {name!r}")
    return Measurements(values, unit)


def check_range(values: Floats, subject: str) -> None:
    largest = np.abs(values).max(initial=0)
    if largest > LARGEST or 0 < largest < 1 / LARGEST:
        raise UserError(f"{subject} reaches {largest:g}, beyond 1e-100 to 1e100. Give it in another unit.")


def hint_of_regression(classes: Sequence[str]) -> Iterator[Message]:
    numbers = [POINT.number(name) for name in as_text(np.array(classes, dtype=object))]
    if None not in numbers and (len(numbers) > FEW_VALUES or sum(bool(one and one % 1) for one in numbers) > 2):
        yield Message(
            f"The target's {len(classes):,} different numbers are taken as classes. If they are counts or "
            "measurements, add ",
            AS_REGRESSION,
            ".",
        )
