"""Feather, which is also Arrow's own file format."""

from collections.abc import Iterator

import pyarrow
import pyarrow.feather

from pipeline.data.readers.parquet import arrow_tables
from pipeline.data.readers.source import Source, chunk_rows
from pipeline.data.table import Table
from pipeline.errors import UserError


def recognises(source: Source) -> bool:
    return source.first_bytes.startswith((b"ARROW1\0\0", b"FEA1\0"))


def read(source: Source) -> Iterator[Table]:
    try:
        table = pyarrow.feather.read_table(source.content())
        table.validate(full=True)  # Arrow would trust the file's offsets.
        batches = table.to_batches(chunk_rows(table.num_columns)) if table.num_rows else []
        yield from arrow_tables(table.schema, batches, table.num_rows, source)
    except pyarrow.ArrowException as error:
        raise UserError(f"{source.path} is a damaged or incomplete Feather file ({error}).") from None
