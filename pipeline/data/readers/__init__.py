"""Files as people save them. The format is told from the content, since names and endings mislead."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from pipeline.data.limits import check_matrix, check_shape
from pipeline.data.readers import (
    arff,
    arrays,
    delimited,
    excel,
    fasta,
    feather,
    grid,
    libsvm,
    parquet,
    r_files,
    records,
    stats_files,
)
from pipeline.data.readers.long_tables import LongTable
from pipeline.data.readers.source import ReadOptions, Source
from pipeline.data.table import SparseTable, Table
from pipeline.errors import UserError, suggestion
from pipeline.support.messages import Setting

__all__ = ["ReadOptions", "is_sparse", "only_tables", "read_chunks", "read_whole"]

# Each has `recognises(source)` and `read(source)`. The first that recognises a file reads it.
READERS = (arrays, excel, parquet, feather, stats_files, r_files, arff, fasta, records, libsvm, delimited)


def read_chunks(path: Path, options: ReadOptions) -> Iterator[Table | SparseTable]:
    """The file's rows, a few thousand at a time. There is at least one."""
    if not path.is_file():
        neighbours = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        problem = "is a folder, not a file." if path.is_dir() else f"does not exist.{suggestion(path.name, neighbours)}"
        raise UserError(f"{path} {problem}")
    source, rows = Source(path, options), 0
    with _explained(source):
        reader = next(reader for reader in READERS if reader.recognises(source))
        for chunk in _transposed(source) if options.transpose and reader is not arrays else reader.read(source):
            rows += len(chunk)
            yield chunk
    if not rows:
        raise UserError(f"{path} has no data rows.")


def read_whole(path: Path, options: ReadOptions) -> Table | SparseTable:
    table = _joined(path, replace(options, whole=True))
    return table if isinstance(table, SparseTable) else grid.with_side_notes(table).without_blank_columns()


def is_sparse(path: Path, options: ReadOptions) -> bool:
    options = replace(options, check_size=partial(check_matrix, str(path)))
    return path.is_file() and isinstance(next(read_chunks(path, options)), SparseTable)


def only_tables(table: Table | SparseTable) -> Table:
    if isinstance(table, SparseTable):
        raise UserError(f"{table.origin} is sparse data, such as LIBSVM's, where a table is needed.")
    return table


def _joined(path: Path, options: ReadOptions) -> Table | SparseTable:
    def check_size(rows: int, columns: int) -> None:
        examples, variables = (columns, rows) if options.turned else (rows, columns)
        check_shape(str(path), examples, variables - 1)  # One is the label.

    tables = LongTable([*options.expected, *options.shared, str(options.target)])
    sparse_tables: list[SparseTable] = []
    rows = 0
    for chunk in read_chunks(path, replace(options, check_size=check_size)):
        rows += len(chunk)
        if isinstance(chunk, SparseTable):
            check_size(rows, 1)
            sparse_tables.append(chunk)
            continue
        check_size(rows, len(chunk.names))
        tables.add(chunk)
    return tables.joined() if tables.chunks else SparseTable.join(sparse_tables)


def _transposed(source: Source) -> Iterator[Table]:
    options = replace(source.options, transpose=False, turned=True, header=True, expected=(), target=None)
    table = only_tables(_joined(source.path, options))
    return grid.transposed(table.without_blank_columns(), source)


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        raise UserError(f"{source.path} is a damaged or incomplete archive or workbook ({error}).") from None
    except UnicodeError:
        raise UserError(
            f"{source.path} is not {source.encoding} text. Name its encoding with ", Setting("dataset.encoding"), "."
        ) from None
    except OSError as error:
        raise UserError(f"Cannot read {source.path}: {error.strerror or error}.") from None
