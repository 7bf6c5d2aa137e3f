"""What a cell means: a number, a category, or nothing. Only text is interpreted; a cell with a type keeps it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.support.arrays import Floats, Indices

# Numbers with NaN for a missing one, or objects: stripped text, "" for nothing, and numbers and dates as they came.
Cells = NDArray[Any]
Mask = NDArray[np.bool_]

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})
# Among numbers these mean "no value" too. Among words they may be categories, or labels.
MISSING_AMONG_NUMBERS = MISSING | {"-", "–", "—", ".", "none", "n.a."}
BEYOND_LIMIT = re.compile(r"[<>≤≥]=? ?[+-]?[\d.,]+")  # A measurement outside the range of its method.
_SYNONYMS = {"true": "1", "false": "0", "1": "true", "0": "false"}
BULK_CELLS = 300  # From so many on, Arrow parses plain numbers faster than Python.

_SPACES = " \u00a0\u202f'’"
_NUMBERS = {
    decimal: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{grouping}{_SPACES}]\d{{3}})+|\d+)(\{decimal}\d*)?|\{decimal}\d+)(e[+-]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for decimal, grouping in (".,", ",.")
}
_AS_PYTHON = {decimal: str.maketrans(decimal, ".", grouping + _SPACES) for decimal, grouping in (".,", ",.")}
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_ADDRESS = re.compile(r"((25[0-5]|2[0-4]\d|1?\d?\d)(\.(?!$)|$)){4}")


class Coded(float):
    """A number with a value label, as SPSS and Stata have them. New rows and `Notation.missing` may give either."""

    label: str


class Labelled(Coded):
    """In a column of categories, it is shown as its label."""

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers and missing values."""

    decimal: str = "."
    missing: tuple[str, ...] = ()  # The user's own markers, beside the usual ones. `age=99` is for one column.
    not_missing: tuple[str, ...] = ()  # Usual markers that are categories or labels here.

    @cached_property
    def _markers(self) -> frozenset[str]:
        return frozenset(marker.casefold() for marker in self.missing)

    @cached_property
    def _missing_numbers(self) -> list[float]:
        # A marker with a comma is written as the file writes it. Any other may have been typed with a point.
        as_typed = (None if "," in marker else POINT.number(marker) for marker in self.missing)
        found = (
            self.number(marker) if one is None else one for marker, one in zip(self.missing, as_typed, strict=True)
        )
        return [number for number in found if number is not None]

    @cached_property
    def _with_point(self) -> "Notation":
        return Notation(".", self.missing, self.not_missing)

    def tied_to(self, column: str | None) -> tuple[str, ...]:
        """The markers that hold in this column alone."""
        return tuple(self._tied.get(column or "", ()))

    @cached_property
    def _tied(self) -> dict[str, list[str]]:
        tied: dict[str, list[str]] = {}
        for column, marker in (pair for entry in self.missing for pair in as_column_and_marker(entry)):
            tied.setdefault(column, []).append(marker)
        return tied

    def of(self, column: str | None) -> "Notation":
        """As it holds in one column."""
        return replace(self, missing=(*self.missing, *own)) if (own := self.tied_to(column)) else self

    @property
    def for_labels(self) -> "Notation":
        """A marker such as 0 for a missing measurement must not delete class 0."""
        return Notation(self.decimal, (), self.not_missing)

    def number(self, text: str) -> float | None:
        text = text.replace("−", "-")
        if _NUMBERS[self.decimal].fullmatch(text):
            return float(text.translate(_AS_PYTHON[self.decimal]))
        return np.inf if _INFINITY.fullmatch(text) else None

    def numbers(self, cells: Cells) -> tuple[Floats, Mask]:
        """The values, with NaN where there is none, and which cells hold something else instead."""
        words = np.zeros(len(cells), dtype=bool)
        if cells.dtype != object:
            values = cells.astype(np.float64)
        else:
            values = self._plain_numbers(cells)
            rest = np.flatnonzero(np.isnan(values))
            codes, distinct = pd.factorize(cells[rest], use_na_sentinel=False)
            parsed = [self._value(cell) for cell in distinct]
            values[rest] = np.array(parsed, dtype=float)[codes]
            words[rest] = np.array([value is None for value in parsed], dtype=bool)[codes]
        if self._missing_numbers:
            values[np.isin(values, self._missing_numbers)] = np.nan
        if self.missing and cells.dtype == object:
            values[rest[np.fromiter(map(self._is_missing_code, cells[rest]), bool, len(rest))]] = np.nan
        return values, words

    def _plain_numbers(self, cells: Cells) -> Floats:
        """NaN for each cell that needs a closer look."""
        values = np.full(len(cells), np.nan)
        if len(cells) < BULK_CELLS:
            return values
        try:
            texts = pa.array(cells, pa.large_string())
        except (pa.ArrowException, UnicodeError):  # Some cells have a type.
            return np.fromiter((cell if type(cell) in (float, int) else np.nan for cell in cells), float, len(cells))
        if self.decimal == ".":
            with suppress(pa.ArrowInvalid):
                return np.array(texts.cast(pa.float64()))
        mark = re.escape(self.decimal)
        plain = pc.match_substring_regex(texts, rf"^[+-]?(\d+{mark}?\d*|{mark}\d+)([eE][+-]?\d+)?$")
        texts = texts.filter(plain)
        if self.decimal != ".":
            texts = pc.replace_substring(texts, self.decimal, ".")
        values[plain.to_numpy(zero_copy_only=False)] = texts.cast(pa.float64()).to_numpy()
        return values

    def _value(self, cell: Any) -> float | None:
        if not isinstance(cell, str):
            return float(cell) if isinstance(cell, Real | Decimal) else None
        if self.is_blank(cell):
            return np.nan
        if not cell.isascii():
            cell = re.sub(r"\d", lambda digit: str(int(digit[0])), cell)  # Full-width or Arabic digits.
        return self.number(cell)

    def is_blank(self, text: str) -> bool:
        """Whether it means "no value" among numbers."""
        return text.casefold() in MISSING_AMONG_NUMBERS or text.casefold() in self._markers

    def key(self, cell: Any) -> str:
        """Equal for the spellings of one category (1, 1.0 and +1; TRUE and true), and empty for a missing one."""
        if not isinstance(cell, str):
            return "" if self._is_missing_code(cell) else self._with_point.key(text_of(cell))
        folded = cell.casefold()
        if (folded in MISSING and cell not in self.not_missing) or folded in self._markers:
            return ""
        number = self.number(cell)
        if number is not None and abs(number) < 2**53:  # Longer codes would collide as floats.
            return text_of(number)
        return folded if folded in ("true", "false") else unicodedata.normalize("NFC", cell)

    def keys(self, cells: Cells, *, declared: bool = False) -> Cells:
        """If the file has `declared` them as categories, none is merged with another or taken to be missing."""
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        if not declared:
            return np.array([self.key(cell) for cell in distinct], dtype=object)[codes]
        texts = ["" if self._is_missing_code(cell) else text_of(cell) for cell in distinct]
        keys = {text: self._with_point.key(text) for text in texts}
        spellings = Counter(keys.values())
        for text, key in keys.items():
            if (not key or spellings[key] > 1) and text.casefold() not in self._markers:
                keys[text] = text
        return np.array([keys[text] for text in texts], dtype=object)[codes]

    def codes(self, cells: Cells, known: Mapping[str, int]) -> Indices:
        """What `known` has for each cell as it is spelled, or else for its key, or else -1."""
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        return np.array([self._code(cell, known) for cell in distinct], dtype=np.int64)[codes]

    def _code(self, cell: Any, known: Mapping[str, int]) -> int:
        key = self.key(cell)
        is_binary = known.keys() <= {"", "0", "1"} or known.keys() <= {"", "true", "false"}
        spellings = [text_of(cell), key, _SYNONYMS.get(key, key) if is_binary else key]
        if isinstance(cell, Coded):  # One file may label all its codes, and another only some.
            spellings += [cell.label, text_of(float(cell))]
        return next((known[spelling] for spelling in spellings if spelling in known), -1)

    def _is_missing_code(self, cell: Any) -> bool:
        return isinstance(cell, Coded) and (cell in self._missing_numbers or cell.label.casefold() in self._markers)


POINT, COMMA = Notation("."), Notation(",")


def as_column_and_marker(entry: str) -> list[tuple[str, str]]:
    """Each way to read `age=99`, since a name or a marker may have an equals sign of its own."""
    return [(entry[:at], entry[at + 1 :]) for at in range(1, len(entry) - 1) if entry[at] == "="]


def text_of(value: Any) -> str:
    """A cell as a person would have written it."""
    if isinstance(value, float | np.floating) and not isinstance(value, Labelled):
        number = float(value)
        if number != number:
            return ""
        return str(int(number)) if number.is_integer() and abs(number) < 1e16 else str(value)
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value).strip()


def as_text(cells: Cells) -> Cells:
    return np.array([text_of(value) for value in cells], dtype=object)


def is_number(text: str) -> bool:
    """In either notation."""
    return POINT.number(text) is not None or COMMA.number(text) is not None


def are_addresses(cells: Collection[Any]) -> bool:
    """IP addresses, of which 192.168.100.101 could pass for a number with thousands marks."""
    return 2 * sum(isinstance(cell, str) and bool(_ADDRESS.fullmatch(cell)) for cell in cells) > len(cells)


def is_filled(cells: Cells) -> Mask:
    return np.asarray((cells != "") & (cells == cells) if cells.dtype == object else ~np.isnan(cells))
