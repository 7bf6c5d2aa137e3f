"""LIBSVM's format: a label, then index:value for each feature that is not 0."""

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

from pipeline.data.limits import MAX_SPARSE_COLUMNS, check_limit
from pipeline.data.readers.source import Source, in_chunks
from pipeline.data.table import SparseTable, Table
from pipeline.errors import UserError
from pipeline.support.arrays import Indices

LABEL, QUERY = "label", "qid"
_LINE = re.compile(r"([^\s:,;]+\s+|\d+(,\d+)+\s+)?(qid:\S+\s+)?\d+:[^\s:,;]+(\s+\d+:\S+)*\s*")
# The test rows of a precomputed kernel may have anything as their feature 0.
_START = re.compile(r"([^\s:]+(?!\S))?\s*(?:qid:(\S+))?\s*(?:0:\?(?!\S))?")


def recognises(source: Source) -> bool:
    contents = (line[:1000].partition("#")[0].strip() for line in source.head[:50])
    lines = [line.rsplit(None, 1)[0] if len(line) > 900 else line for line in contents if len(line.split()) > 1]
    return 2 * sum(bool(_LINE.fullmatch(line)) for line in lines) > len(lines) and ":" in lines[0]


def read(source: Source) -> Iterator[SparseTable]:
    source.check_length(1)
    contents = ((number, line.partition("#")[0].strip()) for number, line in enumerate(source.lines(report=True), 1))
    for chunk in in_chunks(((number, line) for number, line in contents if line), source.head[-1].count(":")):
        lines = np.array([number for number, _ in chunk])
        starts: list[Any] = [_START.match(line) for _, line in chunk]
        features = [start.string[start.end() :] for start in starts]
        columns = [np.array([start[group] or "" for start in starts], dtype=object) for group in (1, 2)]
        if several := [row for row, label in enumerate(columns[0]) if "," in label]:
            raise UserError(
                f"{source.path}, line {lines[several[0]]} has several labels, {columns[0][several[0]]}. A row can have "
                "only one class: make one file for each label, which says whether a row has it."
            )
        matrix = _parse(features)
        if matrix is None:
            number = next(number for number, text in zip(lines, features, strict=True) if _parse([text]) is None)
            raise UserError(
                f"{source.path}, line {number}: after the label, LIBSVM data needs index:value pairs with increasing "
                "indices."
            )
        if not np.isfinite(matrix.data).all():
            entry = np.isfinite(matrix.data).argmin()
            place = f"line {lines[np.searchsorted(matrix.indptr, entry, 'right') - 1]}, feature {matrix.indices[entry]}"
            raise UserError(f"{source.path}, {place}: {matrix.data[entry]} is not a finite number.")
        check_limit(str(source.path), matrix.shape[1] - 1, MAX_SPARSE_COLUMNS, "features", "Number them without gaps.")
        yield SparseTable(matrix, Table(str(source.path), [LABEL, QUERY], columns, lines, target=LABEL))


def serials_of_gram(data: SparseTable) -> Indices | None:
    """For a precomputed kernel, `label 0:serial 1:K(x, x₁) 2:K(x, x₂) …`, each row's serial number. Else None."""
    if data.first_index is not None or data.matrix.shape[1] <= len(data):
        return None
    serials = data.matrix[:, [0]].toarray().ravel()
    if not np.isin(serials, range(1, data.matrix.shape[1])).all() or len(set(serials)) < len(serials):
        return None
    numbers = serials.astype(np.int64)
    corner = data.matrix[:200][:, numbers[:200]].toarray()
    return numbers if np.abs(corner - corner.T).max() <= 1e-3 * np.abs(corner).max() else None


def _parse(features: list[str]) -> Any:
    """None if a line is malformed. scikit-learn would turn the labels into floats, so it gets none of them."""
    try:
        text = "".join(f"0 {line}\n" for line in features)
        return load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)[0]
    except (ValueError, OverflowError):
        return None
