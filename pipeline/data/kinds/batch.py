"""New examples as a model takes them, and what their owner should hear about how they were read."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pipeline.data.cells import Notation
from pipeline.data.decimals import Decimals
from pipeline.data.encoding import Surprises, with_names
from pipeline.data.layout import Layout
from pipeline.data.readers.grid import NO_HEADER
from pipeline.data.table import Table
from pipeline.support.arrays import Indices
from pipeline.support.messages import listing


class Batch(NamedTuple):
    X: Any
    table: Table  # One row per example, with whatever else the file says of it.
    notation: Notation
    rows: Indices | None = None  # Their positions among the data rows, if an example spans several.


@dataclass
class Remarks:
    decimals: Decimals = field(default_factory=lambda: Decimals(trained="."))
    notes: dict[str, None] = field(default_factory=dict)
    surprises: Surprises = field(default_factory=Surprises)

    @classmethod
    def on(cls, layout: Layout, decimal: str | None) -> Self:
        """`decimal` is the mark that the user has named."""
        return cls(layout.decimals(decimal))

    def note_header(self, layout: Layout, table: Table) -> None:
        self.notes.update(dict.fromkeys(note for note in table.notes if layout.has_header or note != NO_HEADER))
        if table.has_header and not layout.has_header and with_names(layout, table) is not table:
            self.notes[f"The training file had no header, so {listing(table.names)} are matched by position."] = None
