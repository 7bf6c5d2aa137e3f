"""Parquet files, by Arrow's types and pandas' metadata."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow
import pyarrow.parquet

from pipeline.data.readers.source import Source, chunk_rows
from pipeline.data.table import Table
from pipeline.data.typed import check_same_columns, table_of
from pipeline.errors import UserError


def recognises(source: Source) -> bool:
    return source.first_bytes.startswith(b"PAR1") and 0 in source.first_bytes  # PAR1 is also the name of a gene.


def read(source: Source) -> Iterator[Table]:
    try:
        with source.open() as stream:
            file = pyarrow.parquet.ParquetFile(stream)
            batches = file.iter_batches(chunk_rows(len(file.schema_arrow)))
            yield from arrow_tables(file.schema_arrow, batches, file.metadata.num_rows, source)
    except pyarrow.ArrowException as error:
        raise UserError(f"{source.path} is a damaged or incomplete Parquet file ({error}).") from None


def arrow_tables(schema: pyarrow.Schema, batches: Iterable[Any], rows: int, source: Source) -> Iterator[Table]:
    source.check_size(rows, len(schema))
    metadata = schema.pandas_metadata or {}
    # pandas stores its index as further columns. They go first, so that the last is still the default target.
    index = [name for name in metadata.get("index_columns", []) if isinstance(name, str)]
    order = list(dict.fromkeys([*index, *schema.names]))
    # Parquet itself has only categories of text.
    categorical = [one["field_name"] for one in metadata.get("columns", []) if one["pandas_type"] == "categorical"]
    first, row = None, 1
    for batch in batches:
        frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)[order]
        for name in set(categorical) & set(order):
            frame[name] = frame[name].astype("category")
        table = table_of(frame, str(source.path), row)
        first, row = first or table, row + batch.num_rows
        check_same_columns(first, table)
        if source.options.progress:
            source.options.progress(source.path, (row - 1) / rows)
        yield table
