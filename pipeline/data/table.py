"""Rows as a reader found them, before anything is decided about their meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pipeline.errors import UserError, suggestion
from pipeline.phrases import listing
from solvers.compilation import Indices

Cells = NDArray[Any]  # Stripped strings in an object array, or numbers with NaN for a missing one.


@dataclass(frozen=True, eq=False)
class Table:
    origin: str
    names: list[str]  # Distinct. A column without a name goes by its position.
    columns: list[Cells]
    lines: Indices  # Where each row is in the file, for messages.
    line_word: str = "line"
    has_header: bool = True
    unnamed: frozenset[str] = frozenset()
    nominal: frozenset[str] = frozenset()  # The columns that the file itself declares to be categories.
    separator: str | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Cells:
        return self.columns[self.names.index(name)]

    def place(self, row: int, column: str) -> str:
        return f"{self.origin}, {self.line_word} {self.lines[row]}, column {column!r}"

    def take(self, rows: Any) -> Self:
        return replace(self, columns=[cells[rows] for cells in self.columns], lines=self.lines[rows])

    def find(self, wanted: object, key: str) -> str:
        """The name of the column that a config key points to, by header or by position."""
        if isinstance(wanted, int) and not isinstance(wanted, bool):
            if -len(self.names) <= wanted < len(self.names):
                return self.names[wanted]
            quoted = f" For the column named {wanted}, write \"{key}='{wanted}'\"." * (str(wanted) in self.names)
            raise UserError(f"{key}={wanted} is beyond the {len(self.names)} columns, which count from 0.{quoted}")
        if (position := NameIndex(self.names).get(str(wanted))) is not None:
            return self.names[position]
        known = f"Its columns are {listing(self.names)}." if self.has_header else "It has no header: give a position."
        raise UserError(f"{key}: {self.origin} has no column {wanted!r}.{suggestion(wanted, self.names)} {known}")

    def check_split(self) -> None:
        if len(self.names) < 2:
            raise UserError(
                f"{self.origin} has only one column. If its cells did not get split, set dataset.separator."
            )

    def without_blank_columns(self) -> Self:
        """Drop the columns that have neither a name nor a value."""
        kept = [i for i, name in enumerate(self.names) if name not in self.unnamed or any(self.columns[i] != "")]
        names, unnamed = distinct_names(["" if self.names[i] in self.unnamed else self.names[i] for i in kept])
        return replace(self, names=names, unnamed=unnamed, columns=[self.columns[i] for i in kept])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = [np.concatenate(pieces) for pieces in zip(*(part.columns for part in parts), strict=True)]
        return replace(parts[0], columns=columns, lines=np.concatenate([part.lines for part in parts]))

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, origin: str, first_row: int = 0) -> Self:
        names, unnamed = distinct_names([str(name) for name in frame.columns])
        series = [column for _, column in frame.items()]
        declared = [name for name, s in zip(names, series, strict=True) if isinstance(s.dtype, pd.CategoricalDtype)]
        lines = first_row + np.arange(len(frame))
        return cls(origin, names, [_cells(s) for s in series], lines, "row", True, unnamed, frozenset(declared))


@dataclass(frozen=True, eq=False)
class SparseTable:
    """Features by number: column j of `matrix` is feature j."""

    origin: str
    matrix: Any
    labels: Cells
    lines: Indices

    def __len__(self) -> int:
        return len(self.lines)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        width = max(part.matrix.shape[1] for part in parts)
        for part in parts:
            part.matrix.resize(len(part), width)
        matrix = sparse.vstack([part.matrix for part in parts], format="csr")
        labels, lines = np.concatenate([p.labels for p in parts]), np.concatenate([p.lines for p in parts])
        return cls(parts[0].origin, matrix, labels, lines)


class NameIndex:
    """Finds a name as it is spelled, or else in another case or spacing if only one name fits."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact = {name: position for position, name in enumerate(names)}
        self._loose: dict[str, int | None] = {}
        for position, name in enumerate(names):
            self._loose[_loosely(name)] = None if _loosely(name) in self._loose else position

    def get(self, name: str) -> int | None:
        return self._exact.get(name, self._loose.get(_loosely(name)))


def _loosely(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def distinct_names(header: Sequence[str]) -> tuple[list[str], frozenset[str]]:
    """Names for all columns, and which of them were made up for a blank header."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = base = " ".join(cell.split()) or str(position)
        copy = 1
        while name in names:
            copy += 1
            name = f"{base} ({copy})"
        names[name] = None
    return list(names), frozenset(name for name, cell in zip(names, header, strict=True) if not cell.strip())


def text_of(value: Any) -> str:
    """A typed cell as a person would have written it."""
    if isinstance(value, float | np.floating):
        number = float(value)
        return (
            "" if number != number else str(int(number)) if number.is_integer() and abs(number) < 1e16 else str(value)
        )
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value).strip()


def _cells(series: pd.Series) -> Cells:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return np.asarray(series)
    return np.array([text_of(value) for value in series.astype(object)], dtype=object)
