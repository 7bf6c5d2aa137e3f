"""Rows as a reader found them, before anything is decided about their meaning."""

import fnmatch
import glob
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from pipeline.data.cells import Cells, Mask, Notation, as_column_and_marker, is_filled, text_of
from pipeline.data.questions import ask
from pipeline.errors import UserError, suggestion
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Message, Setting, counted, listing

SLAB_CELLS = 12_000  # So many strings stay in the processor's cache while they are parsed.
MAX_READINGS = 6


@dataclass(frozen=True, eq=False)
class Table:
    origin: str
    names: list[str]  # Distinct. A column without a name goes by its position.
    columns: list[Cells]
    lines: Indices  # Where each row is in the file, for messages.
    line_word: str = "line"
    has_header: bool = True
    unnamed: frozenset[str] = frozenset()
    header: list[str] | None = None  # As the file has it, where names may repeat.
    column_word: str = "column"
    separator: str | None = None
    marks: str = ".,"  # Which of these two may occur in a cell, if the reader has looked.
    # What the file itself declares.
    nominal: frozenset[str] = frozenset()  # The columns of categories.
    asides: dict[str, str] = field(default_factory=dict)  # The columns that are no features, each with the reason.
    value_labels: dict[str, dict[float, str]] = field(default_factory=dict)  # In the columns of numbers.
    target: str | None = None
    weights: Floats | None = None
    # What reading has found.
    blocks: dict[str, list[str]] = field(default_factory=dict)  # If it is several files: each one's columns.
    flaws: dict[str, Cells] = field(default_factory=dict)  # Why rows cannot be used: a name for each such, else "".
    # What the user should hear about how it was read.
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Cells:
        return self.columns[self.positions[name]]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def place(self, row: int, column: str) -> str:
        return f"{self.origin}, {self.cell_name(row, column)}"

    def cell_name(self, row: int, column: str) -> str:
        return f"{self.line_word} {self.lines[row]}, {self.column_word} {column!r}"

    def keys(self, name: str, notation: Notation) -> Cells:
        """Equal for the cells of one category, and empty for a missing one."""
        return notation.of(name).keys(self[name], declared=name in self.nominal)

    def numbers(self, names: Sequence[str], notation: Notation) -> tuple[Floats, Mask]:
        """As `Notation.numbers`, as [column, row]. Many short columns are parsed together."""
        values, words = np.empty((len(names), len(self))), np.zeros((len(names), len(self)), dtype=bool)
        for places, cells in self.slabs(names):
            found, wordy = notation.numbers(cells)
            values[places], words[places] = found.reshape(len(places), -1), wordy.reshape(len(places), -1)
        for place, name in enumerate(names if notation.missing else ()):
            if notation.tied_to(name):
                values[place], words[place] = notation.of(name).numbers(self[name])
        return values, words

    def slabs(self, names: Sequence[str]) -> Iterator[tuple[list[int], Cells]]:
        """The cells of a few columns at a time, joined end to end, with those columns' places in `names`."""
        columns, step = [self[name] for name in names], max(1, SLAB_CELLS // max(len(self), 1))
        for typed in (True, False):
            places = [place for place, cells in enumerate(columns) if (cells.dtype != object) == typed]
            for start in range(0, len(places), step):
                some = places[start : start + step]
                yield some, np.concatenate([columns[place] for place in some])

    def take(self, rows: Indices) -> Self:
        if np.array_equal(rows, np.arange(len(self))):
            return self
        weights = None if self.weights is None else self.weights[rows]
        columns, flaws = [cells[rows] for cells in self.columns], {why: one[rows] for why, one in self.flaws.items()}
        return replace(self, columns=columns, lines=self.lines[rows], weights=weights, flaws=flaws)

    def sound(self, rows: Indices) -> tuple[Indices, list[str]]:
        """Those of these rows that have no flaw, and noun phrases for the others."""
        phrases = []
        for why, names in self.flaws.items():
            if flawed := list(filter(None, names[rows])):
                phrases.append(f"{counted(len(flawed), 'row')} {why} ({listing(flawed, 12)})")
                rows = rows[names[rows] == ""]
        return rows, phrases

    def find_all(self, wanted: object, key: str | Setting) -> list[str]:
        """As `find`, where a `*` stands for any characters."""
        return matching(wanted, self.names) or [self.find(wanted, key)]

    def find(self, wanted: object, key: str | Setting) -> str:
        """The name of the column that a config key points to, by header or by position."""
        if isinstance(wanted, int) and not isinstance(wanted, bool):
            if -len(self.names) <= wanted < len(self.names):
                return self.names[wanted]
            if str(wanted) not in self.positions:
                given = replace(key, value=wanted) if isinstance(key, Setting) else f"{key}={wanted}"
                raise UserError(given, f" is beyond the {len(self.names)} columns, which count from 0.")
        if namesakes := self._namesakes(str(wanted)):
            self._ask_which(str(wanted), namesakes, key)
            return self.names[namesakes[0]]
        if (position := NameIndex(self.names).get(str(wanted))) is not None:
            return self.names[position]
        known = f"Its columns are {listing(self.names)}." if self.has_header else "It has no header: give a position."
        raise UserError(key, f": {self.origin} has no column {wanted!r}.{suggestion(wanted, self.names)} {known}")

    def markers(self, entries: Sequence[str]) -> tuple[str, ...]:
        """The entries of `dataset.missing`, with the column of each `age=99` spelled as it is here."""
        return tuple(map(self._marker, entries))

    def _marker(self, entry: str) -> str:
        readings = [(column.strip(), marker.strip()) for column, marker in as_column_and_marker(entry)]
        if not readings or not any(map(str.isalnum, readings[-1][0])):  # Such as <=5.
            return entry
        index = NameIndex(self.names)
        for column, marker in readings:
            if (position := index.get(column)) is not None:
                return f"{self.names[position]}={marker}"
        if any(cells.dtype == object and entry in cells for cells in self.columns):
            return entry
        column, marker = readings[0]
        return f"{self.find(int(column) if column.isdecimal() else column, Setting('dataset.missing'))}={marker}"

    def reference(self, name: str) -> int | str:
        """How a key names this column and no other."""
        return name if self.has_header and not self._namesakes(name) else self.positions[name]

    def _namesakes(self, wanted: str) -> list[int]:
        """The columns, if the file has several under this name."""
        header = [" ".join(cell.split()) for cell in self.header or ()]
        if len(distinct := list(set(header) - {""})) == len(header) or (at := NameIndex(distinct).get(wanted)) is None:
            return []
        return [position for position, cell in enumerate(header) if cell == distinct[at] and header.count(cell) > 1]

    def _ask_which(self, wanted: str, positions: list[int], key: str | Setting) -> None:
        readings = []
        for at in positions[:MAX_READINGS]:
            name = self.reference(self.names[at])
            answer = replace(key, value=name) if isinstance(key, Setting) else f"{key} {name}"
            readings.append((f"you mean column {at}, counting from 0", Message("write ", answer)))
        ask(Message(key, f": {self.origin} has {len(positions)} columns called {wanted!r}."), *readings)

    def check_split(self) -> None:
        if len(self.names) < 2:
            raise UserError(
                f"{self.origin} has only one column. If its cells did not get split, set ",
                Setting("dataset.separator"),
                ".",
            )

    def without_blank_columns(self) -> Self:
        """Drop the columns that have neither a name nor a value."""
        kept = [i for i, name in enumerate(self.names) if name not in self.unnamed or is_filled(self.columns[i]).any()]
        if len(kept) == len(self.names):
            return self
        names, unnamed = distinct_names(["" if self.names[i] in self.unnamed else self.names[i] for i in kept])
        renamed = {self.names[i]: name for i, name in zip(kept, names, strict=True)}
        return replace(
            self,
            names=names,
            unnamed=unnamed,
            columns=[self.columns[i] for i in kept],
            header=self.header and [self.header[i] for i in kept],
            asides={renamed[name]: reason for name, reason in self.asides.items() if name in renamed},
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = [np.concatenate(pieces) for pieces in zip(*(part.columns for part in parts), strict=True)]
        weights = None
        if any(part.weights is not None for part in parts):
            weights = np.concatenate([np.ones(len(part)) if part.weights is None else part.weights for part in parts])
        lines = np.concatenate([part.lines for part in parts])
        marks = "".join(mark for mark in ".," if any(mark in part.marks for part in parts))
        return replace(parts[-1], columns=columns, lines=lines, weights=weights, marks=marks)  # It has all the notes.


@dataclass(frozen=True, eq=False)
class SparseTable:
    """Features by number: column j of `matrix` is feature j. `table` has the label, and whatever else a row has."""

    matrix: Any
    table: Table
    first_index: int | None = None  # None where the features may count from 0 or from 1.

    @property
    def origin(self) -> str:
        return self.table.origin

    def __len__(self) -> int:
        return len(self.table)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        width = max(part.matrix.shape[1] for part in parts)
        for part in parts:
            part.matrix.resize(len(part), width)
        matrix = sparse.vstack([part.matrix for part in parts], format="csr")
        return cls(matrix, Table.join([part.table for part in parts]), parts[0].first_index)


def matching(pattern: object, names: Sequence[str]) -> list[str]:
    """Empty unless it has a `*`, and is not itself one of the names."""
    if not isinstance(pattern, str) or "*" not in pattern or pattern in names:
        return []
    return fnmatch.filter(names, "*".join(map(glob.escape, pattern.split("*"))))


class NameIndex:
    """Finds a name as it is spelled, or else in another case or spacing if only one name fits."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._exact = names, {name: position for position, name in enumerate(names)}

    def get(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._loose.get(_loosely(name))

    @cached_property
    def _loose(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for position, name in enumerate(map(_loosely, self._names)):
            found[name] = None if name in found else position
        return found


def _loosely(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("_", " ").casefold().split())


def distinct_names(header: Sequence[str], expected: Collection[str] = ()) -> tuple[list[str], frozenset[str]]:
    """Names for all columns, and which of them were made up for a blank header.

    A made-up name gives way to the file's own, unless a model or a config has `expected` that one as a second copy.
    """
    own = {cell.strip() for cell in header}
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    for position, cell in enumerate(header):
        gives_way = str(position) in own and f"{position} (2)" not in expected
        name = base = " ".join(cell.split()) or (f"{position} (unnamed)" if gives_way else str(position))
        while name in names:
            copies[base] = copies.get(base, 1) + 1
            name = f"{base} ({copies[base]})"
        names[name] = None
    return list(names), frozenset(name for name, cell in zip(names, header, strict=True) if not cell.strip())


def check_numbers(table: Table, name: str, values: Floats, words: Mask, unit: str | None = None) -> None:
    if (wrong := words | np.isinf(values)).any():
        row, wanted = int(wrong.argmax()), f"a finite number in {unit}, as in training" if unit else "a finite number"
        raise UserError(
            f"{table.place(row, name)}: {text_of(table[name][row])!r} is not {wanted}. Correct or empty it."
        )
