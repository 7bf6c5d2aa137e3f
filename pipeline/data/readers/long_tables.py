"""A long table's columns of plain numbers are kept as numbers. As text they would take eight times the memory."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.cells import Cells
from pipeline.data.table import NameIndex, Table

LONG = 100_000  # Rows.
LEAST_DISTINCT = 100
WHOLE = r"^(0|-?[1-9]\d{0,10})?$"  # These are written back as they were read.
DECIMAL = r"^([+-]?\d+\.?\d*([eE][+-]?\d{1,2})?|NA|NaN|nan|\?)?$"
CLEARLY_DECIMAL = r"\.(\d{1,2}|\d{4,})$"  # In 1.731 the point could mark thousands.


class LongTable:
    """Gathers chunks. The first decides which columns are plain. `as_written` names those that must stay text."""

    def __init__(self, as_written: Collection[str]) -> None:
        self.chunks: list[Table] = []
        self._as_written, self._rows, self._compacted = as_written, 0, 0
        self._patterns: dict[int, str] = {}

    def add(self, chunk: Table) -> None:
        self.chunks.append(chunk)
        self._rows += len(chunk)
        if self._rows <= LONG or chunk.separator is None or chunk.line_word != "line":
            return
        if not self._compacted:
            self._patterns = _plain_columns(self.chunks[0], self._as_written)
        self.chunks[self._compacted :] = map(self._compact, self.chunks[self._compacted :])
        self._compacted = len(self.chunks)

    def _compact(self, chunk: Table) -> Table:
        return replace(chunk, columns=[_numbers(one, self._patterns.get(at)) for at, one in enumerate(chunk.columns)])

    def joined(self) -> Table:
        """A column in which something else turned up has numbers and text side by side, as a spreadsheet's may."""
        for at in self._patterns:
            if any(chunk.columns[at].dtype == object for chunk in self.chunks):
                for chunk in self.chunks:
                    chunk.columns[at] = np.where(
                        chunk.columns[at] == chunk.columns[at], chunk.columns[at].astype(object), ""
                    )
        return Table.join(self.chunks)


def _plain_columns(chunk: Table, as_written: Collection[str]) -> dict[int, str]:
    patterns, named = {}, set(map(NameIndex(chunk.names).get, as_written))
    for at, texts in enumerate(pa.array(cells, pa.large_string()) for cells in chunk.columns):
        if at not in named and _all_match(texts, WHOLE):
            patterns[at] = WHOLE
        elif at not in named and _all_match(texts, DECIMAL):
            clear = texts.filter(pc.match_substring_regex(texts, CLEARLY_DECIMAL))
            patterns |= {at: DECIMAL} if len(clear.unique()) >= LEAST_DISTINCT else {}
    # One stays text, as the evidence of the file's decimal mark.
    patterns.pop(next((at for at, pattern in patterns.items() if pattern == DECIMAL), -1), None)
    return patterns


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())


def _numbers(cells: Cells, pattern: str | None) -> Cells:
    if pattern is None or not _all_match(texts := pa.array(cells, pa.large_string()), pattern):
        return cells.copy()  # A view would keep the whole chunk's text.
    filled = pc.if_else(pc.match_substring_regex(texts, r"\d"), texts, None)
    return np.array(filled.cast(pa.float64()).to_numpy(zero_copy_only=False))
