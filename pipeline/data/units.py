"""Numbers that are written with a unit: 5.8 mmol/L, 20%, $12."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.data.cells import Cells, is_number
from pipeline.data.dates import MONTH
from pipeline.data.table import Table
from pipeline.errors import UserError
from pipeline.support.arrays import Floats

_CURRENCY = r"(?:US|R|[ACS])?\$|[€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)"
# Only these may touch their number: 2A, 3rd and 4WD are names.
_KNOWN = re.compile(
    rf"{_CURRENCY}|[%‰]|° ?[CF]?|([kmµμun]?(g|m|mol)|[mµμun]s|[mµμudc][lL]|cm|I?U|lbs?|oz|ft|mi|min|h|hrs?|yrs?"
    r"|mmHg|kcal|bpm|pp[mb]|[kM]?(Hz|Wh?|Pa)|[KkMGT]B|mph|(second|minute|hour|day|week|month|year)s?)[²³23]?(/\w+)*"
)
_QUANTITY = re.compile(
    rf"(?P<sign>[+−-]?)(?P<before>{_CURRENCY})?\s?(?P<number>[+−-]?[.,]?\d([\d.,'’\s]*\d)?([eE][+-]?\d+)?)"
    r"(?P<gap>\s*)(?P<after>[^\d\s.,+–<>=(-]\S*( [^\d\s]+)?)?"
)
_NO_UNIT = re.compile(rf"(?i:{MONTH}|(or|and) \w+|plus)|[A-Z][a-z]+ [A-Z].*")  # The last is a street.
LEAST_VALUES = 3  # A word that follows so many different numbers is their unit, not the name of a code.


class Quantity(NamedTuple):
    number: str
    unit: str


def quantity(cell: Any) -> Quantity | None:
    found = _QUANTITY.fullmatch(cell) if isinstance(cell, str) else None
    if found is None or bool(found["before"]) == bool(found["after"]):
        return None
    number, unit = found["sign"] + found["number"], found["before"] or found["after"]
    if not is_number(number) or _NO_UNIT.fullmatch(unit) or not (found["gap"] or is_known(unit)):
        return None
    return Quantity(number, unit)


def is_money(cell: Any) -> bool:
    found = quantity(cell)
    return bool(found and re.fullmatch(_CURRENCY, found.unit))


def is_known(unit: str) -> bool:
    return bool(_KNOWN.fullmatch(unit))


def same_unit(unit: str, other: str) -> bool:
    return _spelling(unit) == _spelling(other)


def _spelling(unit: str) -> str:
    """mL is ml, and 1 month goes with 2 months; but ms is not m, nor mW MW."""
    plain = unit.casefold().rstrip(".")
    if re.fullmatch(r"M\w{1,2}(/.*)?", unit) and plain != "min":
        plain = "M" + plain[1:]
    return plain.removesuffix("s") if len(plain) > 2 else plain


def main_unit(words: Counter[Any]) -> str | None:
    """The commonest unit, if most of these cells are measurements. 1 low, 2 mid and 3 high are not."""
    counts: Counter[str] = Counter()
    numbers, spelled = defaultdict(set), dict[str, str]()
    for word, count in words.most_common():
        if found := quantity(word):
            unit = spelled.setdefault(_spelling(found.unit), found.unit)
            counts[unit] += count
            numbers[unit].add(found.number)
    known = [unit for unit in counts if is_known(unit)]
    if 2 * sum(counts[unit] for unit in known) > words.total():
        return max(known, key=counts.__getitem__)
    for unit, count in counts.most_common(1):
        if 2 * count > words.total() and (len(numbers[unit]) >= LEAST_VALUES or count == words.total()):
            return unit if len(numbers[unit]) > 1 else None
    return None


def without_unit(cells: Cells, unit: str) -> Cells:
    """Cells with another unit, or with none, stay as they are."""
    if cells.dtype != object:
        return cells
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return np.fromiter(_stripped(distinct, unit), dtype=object, count=len(distinct))[codes]


def _stripped(cells: Cells, unit: str) -> Iterable[Any]:
    for cell in cells:
        found = quantity(cell)
        yield found.number if found and same_unit(found.unit, unit) else cell


def check_not_shares(table: Table, name: str, unit: str, values: Floats) -> None:
    """A spreadsheet keeps 20% as 0.2."""
    fractions = (values != 0) & (np.abs(values) < 1)
    if unit == "%" and fractions.any() and fractions.sum() >= (np.abs(values) > 1).sum():
        row = int(fractions.argmax())
        raise UserError(
            f"{table.place(row, name)}: {values[row]:g} could be {values[row]:g}% or {100 * values[row]:g}%. The "
            "training file had this column in percent, so write it as text with the sign %."
        )
