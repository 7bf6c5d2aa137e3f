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
from pipeline.data.table import NameIndex, Table
from pipeline.errors import UserError
from pipeline.learners.model import Model, probability_columns
from pipeline.results.files import write_csv
from pipeline.tasks.task import HIGH, LOW, SET, UNUSUAL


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
    header = [*id_columns, "prediction", *(probability_columns(model.classes) if model.calibration else [])]
    header += [*[LOW, HIGH] * bool(model.band), *[SET] * bool(model.label_sets), *[UNUSUAL] * bool(model.familiarity)]
    if len(set(header)) < len(header):
        raise UserError(f"--id would give the output two columns of one name: {', '.join(header)}.")
    watch, rows = model.watch(), 0
    remarks = Remarks(layout.decimals(decimal), surprises=watch.surprises)

    options = replace(options, shared=tuple(id_columns), target=layout.target or "")

    def lines() -> Iterator[list[Any]]:
        nonlocal rows
        for batch in KINDS[layout.kind].read_new(layout, data, options, remarks):
            found = model.columns(*model.assess(batch.X, watch))
            watch.see_foreign(model.count_foreign(batch.X))
            found["prediction"] = found["prediction"].astype(model.target.cell_type)
            columns = [*_identifiers(batch.table, id_columns), *found.values()]
            yield from map(list, zip(*(column.tolist() for column in columns), strict=True))
            rows += len(columns[-1])
        if not anyway:  # Only now: in a sorted file, one chunk is no sample of the rest.
            watch.check(data, "add --anyway", list(remarks.notes))

    try:
        write_csv(output.resolve(), header, lines())
    except OSError as error:
        raise UserError(f"Cannot write {output}: {error.strerror}.") from None
    return rows, watch.unusual, [*remarks.notes, *watch.warnings(data)]


def read_encoded(
    model: Model, data: Path, id_columns: list[str], options: ReadOptions, decimal: str | None, *, anyway: bool
) -> tuple[list[tuple[Any, pd.DataFrame]], list[str]]:
    """A whole table in chunks, each with its ids, and what the user should know."""
    layout, watch, chunks = model.layout, model.watch(), []
    remarks = Remarks(layout.decimals(decimal), surprises=watch.surprises)
    options = replace(options, shared=tuple(id_columns), target=layout.target or "")
    for batch in KINDS[layout.kind].read_new(layout, data, options, remarks):
        ids = dict(zip(id_columns, _identifiers(batch.table, id_columns), strict=True))
        chunks.append((model.encoded(batch.X, watch), pd.DataFrame(ids, range(batch.X.shape[0]))))
    if not anyway:
        watch.check(data, "add --anyway", list(remarks.notes))
    return chunks, [*remarks.notes, *watch.warnings(data)]


def _identifiers(table: Table, names: list[str]) -> list[Cells]:
    return [as_text(table[table.find(name, "--id")]) for name in names]
