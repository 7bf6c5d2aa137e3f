"""What the text in a cell means: a number, a date, a category, or nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.table import Cells, Table, text_of
from pipeline.errors import UserError
from solvers.compilation import Floats

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})
# Among numbers these mean "no value" too. Among words they may be categories, or labels.
MISSING_AMONG_NUMBERS = MISSING | {"-", "–", "—", ".", "none", "n.a."}

_SPACES = " \u00a0\u202f'’"
_NUMBERS = {
    decimal: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{grouping}{_SPACES}]\d{{3}})+|\d+)(\{decimal}\d*)?|\{decimal}\d+)(e[+-]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for decimal, grouping in (".,", ",.")
}
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?(?P<mark>[-/.])\d\d?(?P=mark)(\d\d|\d{4})|(19|20)\d\d-(0\d|1[012])"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
DATE = re.compile(rf"({_DAY})([ T,]+\d\d?:\d\d.*)?|\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers and missing values."""

    decimal: str = "."
    missing: tuple[str, ...] = ()  # The user's own markers, beside the usual ones.

    @cached_property
    def _markers(self) -> frozenset[str]:
        return frozenset(marker.casefold() for marker in self.missing)

    def number(self, text: str) -> float | None:
        text = text.replace("−", "-")
        if _NUMBERS[self.decimal].fullmatch(text):
            digits = re.sub(f"[{_SPACES}{',' if self.decimal == '.' else '.'}]", "", text)
            return float(digits.replace(",", "."))
        return np.inf if _INFINITY.fullmatch(text) else None

    def numbers(self, cells: Cells) -> tuple[Floats, NDArray[np.bool_]]:
        """The values, with NaN where there is none, and which cells hold a word instead."""
        values, words = self._plain_numbers(cells), np.zeros(len(cells), dtype=bool)
        if values is None:
            codes, texts = pd.factorize(cells)
            blank = [text.casefold() in MISSING_AMONG_NUMBERS or text.casefold() in self._markers for text in texts]
            parsed = [np.nan if absent else self.number(text) for text, absent in zip(texts, blank, strict=True)]
            values, words = np.array(parsed, dtype=float)[codes], np.array([p is None for p in parsed], bool)[codes]
        values[np.isin(values, [code for code in map(Notation().number, self.missing) if code is not None])] = np.nan
        return values, words

    def _plain_numbers(self, cells: Cells) -> Floats | None:
        if cells.dtype == object and (self.decimal != "." or "_" in "".join(cells)):  # Python reads 1_2 as 12.
            return None
        try:
            return cells.astype(np.float64)
        except ValueError:
            return None

    def key(self, text: str) -> str:
        """Equal for the spellings of one category (1, 1.0 and +1; TRUE and true), and empty for a missing one."""
        folded = text.casefold()
        if folded in MISSING or folded in self._markers:
            return ""
        number = self.number(text)
        if number is not None and abs(number) < 2**53:  # Longer codes would collide as floats.
            return text_of(number)
        return folded if folded in ("true", "false") else unicodedata.normalize("NFC", text)

    def keys(self, cells: Cells) -> Cells:
        codes, texts = pd.factorize(as_text(cells))
        notation = self if cells.dtype == object else Notation(".", self.missing)
        return np.array([notation.key(text) for text in texts], dtype=object)[codes]


def as_text(cells: Cells) -> Cells:
    return cells if cells.dtype == object else np.array([text_of(value) for value in cells], dtype=object)


def is_number(text: str) -> bool:
    """In either notation."""
    return any(Notation(decimal).number(text) is not None for decimal in ".,")


def find_decimal(table: Table, names: Iterable[str], fallback: str | None = None) -> str:
    """The decimal mark of these columns. 1,234 could mean either, so it needs other cells, or a comma as `fallback`."""
    votes: Counter[str] = Counter()
    unclear: dict[str, str] = {}  # For each mark, a cell in which it could be either.
    wanted = set(names)
    for name, cells in zip(table.names, table.columns, strict=True):
        if name not in wanted or cells.dtype != object or votes.total() > 20_000:
            continue
        marked = [text for text in pd.unique(cells) if "," in text or "." in text][:200]
        readings = [[mark for mark in ".," if Notation(mark).number(text) is not None] for text in marked]
        if 2 * sum(map(bool, readings)) < len(marked):  # Text that happens to hold a number or two.
            continue
        for text, marks in zip(marked, readings, strict=True):
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif _EITHER_WAY.fullmatch(text) and text[-4] not in unclear:
                unclear[text[-4]] = f"{table.place(int(np.argmax(cells == text)), name)}: {text!r}"
    if votes:
        return votes.most_common(1)[0][0]
    expected = fallback or ("." if table.separator != ";" or not unclear else "")
    for mark in sorted(unclear.keys() - {expected}):
        raise UserError(
            f"{unclear[mark]} could be a decimal or thousands. Say which mark is the decimal one: "
            "dataset.decimal=point or dataset.decimal=comma."
        )
    return expected


def read_times(table: Table, name: str, notation: Notation) -> Floats:
    """A column of numbers or dates, as numbers that sort alike."""
    values, words = notation.numbers(table[name])
    if words.any():
        readings = _date_readings(table[name])
        values = min(readings, key=lambda reading: int(np.isnan(reading).sum()))
        orders = {np.unique(r, return_inverse=True)[1].tobytes() for r in readings if not np.isnan(r).any()}
        if len(orders) > 1:
            raise UserError(
                f"{table.place(0, name)}: dates such as {table[name][0]!r} could have the day or the month first, "
                "and the order of the rows depends on it. Write them as 2024-12-31."
            )
    for row in np.flatnonzero(~np.isfinite(values))[:1]:
        raise UserError(f"{table.place(row, name)}: dataset.time needs a number or a date, not {table[name][row]!r}.")
    return values


def _date_readings(cells: Cells) -> list[Floats]:
    """Each in one format throughout: guessing cell by cell would mix day-first with month-first."""
    days = [
        f"{a}{mark}{b}{mark}{year}" for a, b in (("%d", "%m"), ("%m", "%d")) for mark in "/.-" for year in ("%Y", "%y")
    ]
    days += ["%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]
    formats = ["ISO8601", *(day + clock for day in days for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p"))]
    fitting = [form for form in formats if pd.notna(pd.to_datetime(cells[0], format=form, errors="coerce"))]
    parsed = (pd.to_datetime(cells, format=form, errors="coerce", utc=True) for form in fitting or formats[:1])
    return [np.asarray((times - pd.Timestamp(0, tz="UTC")).total_seconds(), dtype=float) for times in parsed]
