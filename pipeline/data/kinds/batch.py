"""New examples as a model takes them, and what their owner should hear about how they were read."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pipeline.data.cells import Notation
from pipeline.data.layout import Layout
from pipeline.data.readers.grid import NO_HEADER
from pipeline.data.table import SparseTable, Table
from pipeline.phrases import listing
from solvers.compilation import Indices


class Batch(NamedTuple):
    X: Any
    table: Table | SparseTable  # One row per example, with whatever else the file says of it.
    notation: Notation
    rows: Indices | None = None  # Their positions among the data rows, if an example spans several.


@dataclass
class Remarks:
    decimal: str | None = None  # The mark that the user has named.
    notes: dict[str, None] = field(default_factory=dict)
    surprises: Counter[str] = field(default_factory=Counter)  # How many rows have what the model has never seen.

    def note_header(self, layout: Layout, table: Table) -> None:
        self.notes.update(dict.fromkeys(note for note in table.notes if layout.has_header or note != NO_HEADER))
        if table.has_header and not layout.has_header:
            self.notes[f"The training file had no header, so {listing(table.names)} are matched by position."] = None

    def notation(self, layout: Layout, table: Table) -> Notation:
        return replace(layout.notation, decimal=self.decimal) if self.decimal else layout.notation_of(table)

    def warnings(self, origin: object) -> list[str]:
        return [f"{count:,} rows of {origin} {what}." for what, count in self.surprises.items() if count]
