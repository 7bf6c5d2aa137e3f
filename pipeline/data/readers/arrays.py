"""NumPy's .npy and .npz, and MATLAB's .mat: a matrix, perhaps with labels beside it. Pickled objects are refused."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.data.cells import Cells, as_text
from pipeline.data.limits import MAX_SPARSE_COLUMNS, check_limit
from pipeline.data.readers.source import Source
from pipeline.data.table import NameIndex, SparseTable, Table, distinct_names
from pipeline.data.typed import cell_of
from pipeline.errors import UserError
from pipeline.messages import Either, Message, Setting, listing

MATRIX_NAMES = ("x", "data", "features", "fea", "k")
LABEL_NAMES = ("y", "label", "labels", "target", "class", "classes", "gnd")
COLUMN_NAMES = ("feature_names", "columns")


def recognises(source: Source) -> bool:
    start = source.first_bytes
    if source.members:
        return all(name.endswith(".npy") for name in source.members)
    return start.startswith(b"\x93NUMPY") or (start.startswith(b"MATLAB ") and start[126:128] in (b"IM", b"MI"))


def read(source: Source) -> Iterator[Table | SparseTable]:
    arrays, origin = _arrays(source), str(source.path)
    if len(arrays) == 1:
        (array,) = arrays.values()
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufSUO":
            raise UserError(f"{origin} holds {array.dtype} in {array.ndim} dimensions, not a table.")
        if 0 not in array.shape:
            yield _table(array.reshape(array.shape[0], -1), {}, source)
        return
    usable = {name: array for name, array in arrays.items() if array.dtype.kind in "biufSUO" and 0 not in array.shape}
    matrices = {name: array for name, array in usable.items() if array.ndim == 2 and array.shape[1] > 1}
    vectors = {name: array.ravel() for name, array in usable.items() if _is_vector(array)}
    chosen = [name for name in usable if name.casefold() in MATRIX_NAMES and usable[name].ndim == 2]
    chosen = chosen or [name for name, array in matrices.items() if array.shape[0] > 1]
    wanted = (*LABEL_NAMES, str(source.options.target).casefold())
    if wide := [name for name in matrices if name.casefold() in wanted and name not in vectors]:
        raise UserError(f"{origin}: {wide[0]} has several columns. Save one label for each row, such as its argmax.")
    if len(chosen) == 1:
        vectors.pop(chosen[0], None)
        yield _table(usable[chosen[0]], vectors, source, unused=[name for name in arrays if name != chosen[0]])
    elif not chosen and len({len(vector) for vector in vectors.values()}) == 1:
        columns = [_cells(vector) for vector in vectors.values()]
        yield Table(origin, list(vectors), columns, np.arange(len(columns[0])), "row")
    else:
        held = listing([f"{name} ({' × '.join(map(str, array.shape))})" for name, array in arrays.items()])
        raise UserError(f"{origin} holds {held or 'no array'}. Save the features as one matrix X, and the labels as y.")


def _arrays(source: Source) -> dict[str, Any]:
    from scipy.io import matlab

    try:
        if source.first_bytes.startswith(b"\x93NUMPY"):
            with source.open() as file:
                return {"X": np.load(file, allow_pickle=False)}
        if not source.members:
            variables = matlab.loadmat(source.content(), spmatrix=False)
            return {name: value for name, value in variables.items() if name[:2] != "__"}
        if {"format.npy", "shape.npy", "data.npy"} <= set(source.members):
            matrix = sparse.load_npz(source.content()).tocsr()
            matrix.check_format()
            return {"X": matrix}
        with np.load(source.content(), allow_pickle=False) as archive:
            return dict(archive)
    except NotImplementedError:
        raise UserError(f"{source.path} has MATLAB's format 7.3. Save it again with save(…, '-v7').") from None
    except (ValueError, TypeError, MemoryError, matlab.MatReadError, zlib.error) as error:
        raise UserError(f"Cannot read {source.path}: {error}. Save plain numbers or strings.") from None


def _is_vector(array: Any) -> bool:
    return not sparse.issparse(array) and (array.ndim == 1 or (array.ndim == 2 and 1 in array.shape))


def _table(
    matrix: Any, vectors: dict[str, Any], source: Source, unused: list[str] | None = None
) -> Table | SparseTable:
    """The matrix's columns go by position. Of the vectors, only the label and those that the user names are read."""
    options, origin = source.options, str(source.path)
    matrix = matrix.T if options.transpose else matrix
    rows, width = matrix.shape
    titles = next((vectors.pop(name) for name in COLUMN_NAMES if len(vectors.get(name, ())) == width), None)
    index = NameIndex(list(vectors))
    named = [list(vectors)[at] for name in (*options.expected, *options.shared) if (at := index.get(name)) is not None]
    target = _label(vectors, options.target, rows)
    extra = {name: vectors[name] for name in [*named, target] if name is not None}
    for name, vector in extra.items():
        if len(vector) != rows:
            problem = f"{origin}: {name} has {len(vector):,} values, but the matrix has {rows:,} rows."
            if len(vector) == width:
                problem += Message(" If each column is one example, add ", Setting("dataset.transpose", True), ".")
            raise UserError(problem)
    others = [name for name in unused or () if name not in extra and name not in COLUMN_NAMES]
    table = Table(
        origin,
        list(extra),
        [_cells(vector) for vector in extra.values()],
        np.arange(rows),
        "row",
        has_header=titles is not None,
        target=target,
        notes=[f"Arrays that are not used: {listing(others)}."] if others else [],
    )
    if sparse.issparse(matrix):
        check_limit(origin, width, MAX_SPARSE_COLUMNS, "features", "Leave some out.")
        return SparseTable(sparse.csr_matrix(matrix, dtype=float).sorted_indices(), table, first_index=0)
    header = [""] * width if titles is None else list(as_text(_cells(titles)))
    # The arrays keep their names, since the keys mean them. A feature that is called y too must not become the target.
    header = [f"{title} (feature)" if title in extra else title for title in header]
    names = distinct_names([*header, *table.names])[0]
    return replace(table, names=names, columns=[*_cells(matrix).T, *table.columns])


def _label(vectors: dict[str, Any], wanted: int | str | None, rows: int) -> str | None:
    if isinstance(wanted, str) and (at := NameIndex(list(vectors)).get(wanted)) is not None:
        return list(vectors)[at]
    if isinstance(wanted, int):
        return None
    usual = [name for known in LABEL_NAMES for name in vectors if name.casefold() == known]
    fitting = usual[:1] or [name for name, vector in vectors.items() if len(vector) == rows]
    if len(fitting) > 1 and wanted is None:
        remedy = Either(Message("Choose with ", Setting("dataset.target")), "Save the file without them")
        raise UserError(f"The labels could be any of the arrays {listing(fitting)}. ", remedy, ".")
    return fitting[0] if len(fitting) == 1 else None


def _cells(array: Any) -> Cells:
    if array.dtype.kind in "iuf":
        return np.asarray(array)
    # In MATLAB's cell arrays, each cell is an array of one value.
    values = [cell.ravel()[0] if isinstance(cell, np.ndarray) and cell.size == 1 else cell for cell in array.ravel()]
    cells = ("" if isinstance(value, np.ndarray) and not value.size else cell_of(value) for value in values)
    return np.fromiter(cells, dtype=object, count=len(values)).reshape(array.shape)
