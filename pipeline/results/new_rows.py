"""Labels the rows of a file of any length, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.data.cells import Cells, as_text
from pipeline.data.kinds import KINDS
from pipeline.data.kinds.batch import Remarks
from pipeline.data.readers import ReadOptions
from pipeline.data.table import NameIndex
from pipeline.errors import UserError
from pipeline.learners.core import PREDICTION
from pipeline.learners.model import Model
from pipeline.results.files import write_csv


class NewFile:
    """Its chunks, each with its ids. Whoever takes them shows them to the `watch`."""

    def __init__(
        self, model: Model, data: Path, id_columns: list[str], options: ReadOptions, decimal: str | None, anyway: bool
    ) -> None:
        self.watch, self._layout, self._data, self._anyway = model.watch(), model.layout, data, anyway
        self._remarks = Remarks(model.layout.decimals(decimal), surprises=self.watch.surprises)
        self._options = replace(options, shared=tuple(id_columns), target=model.layout.target or "")

    def __iter__(self) -> Iterator[tuple[Any, list[Cells]]]:
        for X, table, *_ in KINDS[self._layout.kind].read_new(self._layout, self._data, self._options, self._remarks):
            yield X, [as_text(table[table.find(name, "--id")]) for name in self._options.shared]
        if not self._anyway:  # Only now: in a sorted file, one chunk is no sample of the rest.
            self.watch.check(self._data, "add --anyway", list(self._remarks.notes))

    def remarks(self) -> list[str]:
        return [*self._remarks.notes, *self.watch.warnings(self._data)]


def predict_file(
    model: Model,
    data: Path,
    output: Path,
    id_columns: list[str],
    options: ReadOptions,
    decimal: str | None,
    *,
    anyway: bool = False,
) -> tuple[int, int, list[str]]:
    """Returns the numbers of rows and of unusual ones, and what the user should know.

    After an error, `output` is as it was. `anyway` goes on with rows that are unlike the training rows.
    """
    if output.exists() and not output.is_file():
        raise UserError(f"{output} is not a regular file. Give -o a name such as predictions.csv.")
    if output.exists() and data.exists() and output.samefile(data):
        raise UserError(f"Writing to {output} would overwrite the data. Give -o another file.")
    if output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz", ".tsv"):
        raise UserError(f"Predictions are written as CSV, so {output} would be misnamed. End it in .csv.")
    layout = model.layout
    if layout.set_id is not None and NameIndex(id_columns).get(layout.set_id) is None:
        id_columns = [layout.set_id, *id_columns]  # There is one line per set, so nothing else would tell which.
    header = [*id_columns, *model.output_columns]
    if len(set(header)) < len(header):
        raise UserError(f"--id would give the output two columns of one name: {', '.join(header)}.")
    file, rows = NewFile(model, data, id_columns, options, decimal, anyway), 0

    def lines() -> Iterator[list[Any]]:
        nonlocal rows
        for X, ids in file:
            found = model.columns(*model.assess(X, file.watch))
            file.watch.see_foreign(model.count_foreign(X))
            found[PREDICTION] = found[PREDICTION].astype(model.target.cell_type)
            yield from map(list, zip(*(column.tolist() for column in (*ids, *found.values())), strict=True))
            rows += len(found[PREDICTION])

    try:
        write_csv(output.resolve(), header, lines())
    except OSError as error:
        raise UserError(f"Cannot write {output}: {error.strerror}.") from None
    return rows, file.watch.unusual, file.remarks()


def read_encoded(
    model: Model, data: Path, id_columns: list[str], options: ReadOptions, decimal: str | None, *, anyway: bool
) -> tuple[list[tuple[Any, pd.DataFrame]], list[str]]:
    """A whole table in chunks, each with its ids, and what the user should know."""
    file = NewFile(model, data, id_columns, options, decimal, anyway)
    chunks = [
        (model.encoded(X, file.watch), pd.DataFrame(dict(zip(id_columns, ids, strict=True)), range(X.shape[0])))
        for X, ids in file
    ]
    return chunks, file.remarks()
