"""Parquet files."""

from collections.abc import Iterator

from pipeline.data.readers.source import CHUNK_CELLS, HEAD_LINES, Source
from pipeline.data.table import Table
from pipeline.errors import UserError


def recognises(source: Source) -> bool:
    return source.first_bytes.startswith(b"PAR1") and 0 in source.first_bytes  # PAR1 is also the name of a gene.


def read(source: Source) -> Iterator[Table]:
    import pyarrow
    import pyarrow.parquet

    try:
        with source.open() as stream:
            file, row = pyarrow.parquet.ParquetFile(stream), 1
            # pandas stores its index as further columns. They go first, so that the last is still the default target.
            index = [
                name
                for name in (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
                if isinstance(name, str)
            ]
            order = list(dict.fromkeys([*index, *file.schema_arrow.names]))
            for batch in file.iter_batches(max(HEAD_LINES, CHUNK_CELLS // max(len(order), 1))):
                yield Table.of_frame(batch.to_pandas(ignore_metadata=True)[order], str(source.path), row)
                row += batch.num_rows
    except pyarrow.ArrowException as error:
        raise UserError(f"{source.path} is a damaged or incomplete Parquet file ({error}).") from None
