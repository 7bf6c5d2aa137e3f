"""LIBSVM's format: a label, then index:value for each feature that is not 0."""

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

from pipeline.data.limits import MAX_SPARSE_COLUMNS, check_limit
from pipeline.data.readers.source import Source, in_chunks
from pipeline.data.table import SparseTable
from pipeline.errors import UserError

_LINE = re.compile(r"([^\s:,;]+\s+)?(qid:\d+\s+)?\d+:[^\s:,;]+(\s+\d+:\S+)*\s*")


def recognises(source: Source) -> bool:
    lines = [content for line in source.head[:50] if len((content := line.partition("#")[0].strip()).split()) > 1]
    return 2 * sum(bool(_LINE.fullmatch(line)) for line in lines) > len(lines) and ":" in lines[0]


def read(source: Source) -> Iterator[SparseTable]:
    contents = ((number, line.partition("#")[0].strip()) for number, line in enumerate(source.lines(), 1))
    for chunk in in_chunks(((number, line) for number, line in contents if line), source.head[-1].count(":")):
        labels = ["" if ":" in (first := line.split(None, 1)[0]) else first for _, line in chunk]
        features = [line[len(label) :] for label, (_, line) in zip(labels, chunk, strict=True)]
        matrix = _parse(features)
        if matrix is None:
            number = next(number for (number, _), text in zip(chunk, features, strict=True) if _parse([text]) is None)
            raise UserError(
                f"{source.path}, line {number}: after the label, LIBSVM data needs index:value pairs with increasing "
                "indices."
            )
        for entry in np.flatnonzero(~np.isfinite(matrix.data))[:1]:
            number = chunk[np.searchsorted(matrix.indptr, entry, "right") - 1][0]
            place = f"{source.path}, line {number}, feature {matrix.indices[entry]}"
            raise UserError(f"{place}: {matrix.data[entry]} is not a finite number.")
        check_limit(str(source.path), matrix.shape[1], MAX_SPARSE_COLUMNS, "features", "Number them without gaps.")
        yield SparseTable(str(source.path), matrix, np.array(labels, dtype=object), np.array([n for n, _ in chunk]))


def _parse(features: list[str]) -> Any:
    """None if a line is malformed. scikit-learn would turn the labels into floats, so it gets none of them."""
    try:
        text = "".join(f"0 {line}\n" for line in features)
        return load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)[0]
    except (ValueError, OverflowError):
        return None
