"""NumPy's .npy and .npz, and MATLAB's .mat: a matrix, perhaps with labels beside it. Pickled objects are refused."""

import math
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np
from scipy import sparse

from pipeline.data.cells import Cells, as_text
from pipeline.data.limits import MAX_SPARSE_COLUMNS, check_limit
from pipeline.data.questions import ask
from pipeline.data.readers.source import Source
from pipeline.data.table import NameIndex, SparseTable, Table, distinct_names
from pipeline.data.typed import cell_of
from pipeline.errors import UserError
from pipeline.support.messages import Either, Message, Setting, listing

MATRIX_NAMES = ("x", "data", "features", "fea", "k")
LABEL_NAMES = ("y", "label", "labels", "target", "class", "classes", "gnd")
COLUMN_NAMES = ("feature_names", "columns")
NPY = b"\x93NUMPY"
# Version 4 has no signature. It starts with a type, rows, columns, a flag, the length of a name, and that name.
_MATLAB_4 = re.compile(rb"(?s)([\0-\x34]\0{3}.{8}[\0\1]\0{3}.\0{3}|\0\0[\3\4].{9}\0{3}[\0\1]\0{3}.)[A-Za-z]\w{0,62}\0")


class Opaque(NamedTuple):
    """A variable that only its own program can read, such as MATLAB's categorical."""

    kind: str
    shape: tuple[int, ...] = (1,)
    ndim: int = 0


def recognises(source: Source) -> bool:
    start = source.first_bytes
    if source.members:
        return all(name.endswith(".npy") for name in source.members)
    is_matlab = (start.startswith(b"MATLAB ") and start[126:128] in (b"IM", b"MI")) or _MATLAB_4.match(start)
    return bool(start.startswith(NPY) or is_matlab)


def read(source: Source) -> Iterator[Table | SparseTable]:
    return tables_of(_arrays(source), source)


def tables_of(arrays: dict[str, Any], source: Source) -> Iterator[Table | SparseTable]:
    origin, options = str(source.path), source.options
    if len(arrays) == 1:
        (array,) = arrays.values()
        if array.ndim not in (1, 2) or not _is_plain(array):
            raise UserError(f"{origin} holds {_described(array)}, not a table.")
        if 0 not in array.shape:
            yield _table(array.reshape(array.shape[0], -1), {}, source)
        return
    usable = {name: array for name, array in arrays.items() if _is_plain(array) and 0 not in array.shape}
    matrices = {name: array for name, array in usable.items() if array.ndim == 2 and array.shape[1] > 1}
    vectors = {name: _flat(array) for name, array in usable.items() if max(array.shape, default=0) == _size(array)}
    chosen = [name for name in usable if name.casefold() in MATRIX_NAMES and usable[name].ndim == 2]
    chosen = chosen or [name for name, array in matrices.items() if array.shape[0] > 1]
    wanted = (*LABEL_NAMES, str(options.target).casefold())
    if wide := [name for name in matrices if name.casefold() in wanted and name not in vectors]:
        raise UserError(f"{origin}: {wide[0]} has several columns. Save one label for each row, such as its argmax.")
    if len(chosen) == 1:
        vectors.pop(chosen[0], None)
        others = {name: array for name, array in arrays.items() if name != chosen[0]}
        table = _table(usable[chosen[0]], vectors, source, unused=list(others))
        if options.whole and options.labels is None:
            _ask_for_labels(table.table if isinstance(table, SparseTable) else table, others, source)
        yield table
    elif not chosen and len({len(vector) for vector in vectors.values()}) == 1:
        columns = [_cells(vector) for vector in vectors.values()]
        table = Table(origin, list(vectors), columns, np.arange(len(columns[0])), "row")
        if options.whole and options.labels is None:
            _ask_for_labels(table, {name: array for name, array in arrays.items() if name not in vectors}, source)
        yield table
    else:
        held = listing([f"{name} ({' × '.join(map(str, array.shape))})" for name, array in arrays.items()])
        raise UserError(f"{origin} holds {held or 'no array'}. Save the features as one matrix X, and the labels as y.")


def _ask_for_labels(table: Table, others: dict[str, Any], source: Source) -> None:
    """The last feature is no stand-in for labels that cannot be read, or that are a few too many or too few."""
    target = source.options.target
    if table.target is not None or isinstance(target, int) or NameIndex(table.names).get(str(target)) is not None:
        return
    for name, array in others.items():
        named = name.casefold() in (LABEL_NAMES if target is None else [target.casefold()])
        per_row = any(abs(length - len(table)) <= len(table) / 10 for length in array.shape)
        if named or (target is None and name not in COLUMN_NAMES and (per_row or isinstance(array, Opaque))):
            how = f", as with cellstr({name})" if isinstance(array, Opaque) else ""
            ask(
                f"{table.origin}: {name} is {_described(array)}, which cannot be read as {len(table):,} labels.",
                ("it holds the labels", f"save it as a plain vector of that many numbers or strings{how}"),
                *([("the last column of the features does", Setting("dataset.target", -1))] if target is None else []),
            )
            return


def _is_plain(array: Any) -> bool:
    return not isinstance(array, Opaque) and array.dtype.kind in "biufSUO"


def _described(array: Any) -> str:
    if isinstance(array, Opaque):
        return array.kind
    return f"{'a struct' if array.dtype.names else array.dtype} of shape {' × '.join(map(str, array.shape)) or 1}"


def _size(array: Any) -> int:
    return math.prod(array.shape)


def _flat(array: Any) -> Any:
    return (array.toarray() if sparse.issparse(array) else array).ravel()


def _arrays(source: Source) -> dict[str, Any]:
    from scipy.io import matlab

    try:
        if source.first_bytes.startswith(NPY):
            with source.open() as file:
                _check_shapes({"X": _shape(file)}, source)
                file.seek(0)
                return {"X": np.load(file, allow_pickle=False)}
        if not source.members:
            return _matlab_arrays(source)
        if {"format.npy", "shape.npy", "data.npy"} <= set(source.members):
            matrix = sparse.load_npz(source.content()).tocsr()
            matrix.check_format()
            return {"X": matrix}
        with source.open() as file, np.load(file, allow_pickle=False) as archive:
            _check_shapes({name: _shape(archive.zip.open(f"{name}.npy")) for name in archive}, source)
            return dict(archive)
    except NotImplementedError:
        raise UserError(f"{source.path} has MATLAB's format 7.3. Save it again with save(…, '-v7').") from None
    except (ValueError, TypeError, MemoryError, matlab.MatReadError, zlib.error) as error:
        if isinstance(error, UserError):
            raise
        raise UserError(f"Cannot read {source.path}: {error}. Save plain numbers or strings.") from None


def _matlab_arrays(source: Source) -> dict[str, Any]:
    from scipy.io import matlab

    with source.open() as file, suppress(TypeError):  # SciPy cannot list a file that holds objects.
        _check_shapes({name: shape for name, shape, kind in matlab.whosmat(file) if kind != "sparse"}, source)
    with warnings.catch_warnings(action="ignore"):  # All objects share the name None.
        variables = matlab.loadmat(source.content(), spmatrix=False)
    arrays = {}
    for name, value in variables.items():
        if isinstance(value, matlab.MatlabOpaque):
            words = [word for word in map(cell_of, value.item()) if isinstance(word, str) and word.isidentifier()]
            arrays[words[0] if name == "None" else name] = Opaque(f"a MATLAB {words[-1]} object")
        elif name[:2] != "__":
            arrays[name] = value
    return arrays


def _shape(file: IO[bytes]) -> tuple[int, ...]:
    version = np.lib.format.read_magic(file)
    return (np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0)(file)[0]


def _check_shapes(shapes: dict[str, tuple[int, ...]], source: Source) -> None:
    named = [shape for name, shape in shapes.items() if name.casefold() in MATRIX_NAMES]
    for shape in named or shapes.values():
        if len(shape) == 2 and min(shape) > 1:
            source.check_size(*(shape[::-1] if source.options.transpose else shape))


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
        return np.asarray(array, dtype=array.dtype.newbyteorder("="))  # pandas needs the machine's own.
    # In MATLAB's cell arrays, each cell is an array of one value.
    values = [cell.ravel()[0] if isinstance(cell, np.ndarray) and cell.size == 1 else cell for cell in array.ravel()]
    cells = ("" if isinstance(value, np.ndarray) and not value.size else cell_of(value) for value in values)
    return np.fromiter(cells, dtype=object, count=len(values)).reshape(array.shape)
