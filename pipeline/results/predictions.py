"""Labels the rows of a file of any length, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.data.cells import as_text
from pipeline.data.layout import describe_surprises
from pipeline.data.readers import ReadOptions, read_chunks
from pipeline.data.readers.grid import NO_HEADER
from pipeline.data.table import Cells, SparseTable, Table, listing
from pipeline.errors import UserError
from pipeline.model.calibration import probabilities
from pipeline.model.model import Model
from pipeline.results.files import write_csv


def probability_columns(model: Model) -> list[str]:
    return [f"probability_{label}" for label in model.classes] if model.calibration else []


def predict_file(
    model: Model, data: Path, output: Path, id_columns: list[str], options: ReadOptions, decimal: str | None
) -> tuple[int, list[str]]:
    """Returns the number of rows, and what the user should know. After an error, `output` is as it was."""
    if output.exists() and not output.is_file():
        raise UserError(f"{output} is not a regular file. Give -o a name such as predictions.csv.")
    if output.exists() and data.exists() and output.samefile(data):
        raise UserError(f"Writing to {output} would overwrite the data. Give -o another file.")
    if output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz", ".tsv"):
        raise UserError(f"Predictions are written as CSV, so {output} would be misnamed. End it in .csv.")
    header = [*id_columns, "prediction", *probability_columns(model)]
    if len(set(header)) < len(header):
        raise UserError(f"--id would give the output two columns of one name: {', '.join(header)}.")
    surprises: Counter[str] = Counter()
    remarks: dict[str, None] = {}
    rows = 0

    def lines() -> Iterator[list[Any]]:
        nonlocal rows
        layout, notation = model.layout, replace(model.layout.notation, decimal=decimal) if decimal else None
        for chunk in read_chunks(data, options):
            if isinstance(chunk, Table):
                remarks.update(dict.fromkeys(note for note in chunk.notes if layout.has_header or note != NO_HEADER))
                if chunk.has_header and not layout.has_header:
                    remarks[f"The training file had no header, so {listing(chunk.names)} are matched by position."] = (
                        None
                    )
                # A later chunk with no decimal mark of its own is read like those before it.
                layout = replace(layout, notation=notation or layout.notation_of(chunk))
            codes, decisions = model.decide(layout.encode(chunk, layout.notation, surprises))
            columns = [*_identifiers(model, chunk, id_columns), model.classes[codes].astype(str)]
            columns += list(probabilities(decisions)) if model.calibration else []
            yield from map(list, zip(*(column.tolist() for column in columns), strict=True))
            rows += len(chunk)

    try:
        write_csv(output.resolve(), header, lines())
    except OSError as error:
        raise UserError(f"Cannot write {output}: {error.strerror}.") from None
    return rows, [*remarks, *describe_surprises(surprises, str(data))]


def _identifiers(model: Model, chunk: Table | SparseTable, names: list[str]) -> list[Cells]:
    if isinstance(chunk, SparseTable):
        if names:
            raise UserError(f"--id names a column, but {chunk.origin} is LIBSVM data, which has none.")
        return []
    table = model.layout.named(chunk)
    return [as_text(table[table.find(name, "--id")]) for name in names]
