"""Examples that are not vectors. A collection of them is indexed like the rows of a matrix."""

from typing import Any

import numpy as np

from pipeline.objects.collection import VECTORS, Objects, rows_of
from pipeline.objects.gram_rows import GramRows
from pipeline.objects.graphs import Graphs, is_graph
from pipeline.objects.sets import Sets
from pipeline.objects.strings import Strings
from pipeline.objects.table_rows import TableRows

__all__ = [
    "COLLECTIONS",
    "VECTORS",
    "GramRows",
    "Graphs",
    "Objects",
    "Sets",
    "Strings",
    "TableRows",
    "kind_in_words",
    "kind_of",
    "rows_of",
]

COLLECTIONS: dict[str, type[Objects]] = {kind.kind: kind for kind in (Strings, Graphs, Sets, GramRows)}


def kind_of(X: Any) -> str:
    """What a value that is passed in Python holds, judged by its first item. A Gram matrix looks like vectors."""
    if isinstance(X, Objects):
        return X.kind
    is_sequence = isinstance(X, list | tuple) or (hasattr(X, "__iter__") and getattr(X, "ndim", None) in (1, 3))
    first = next(iter(X), None) if is_sequence else None
    if isinstance(first, str):
        return Strings.kind
    if is_graph(first):
        return Graphs.kind
    nested = isinstance(first, list | tuple) and first and isinstance(first[0], list | tuple | np.ndarray)
    return Sets.kind if nested or getattr(first, "ndim", None) == 2 else VECTORS


def kind_in_words(kind: str) -> str:
    """As in "this model takes …"."""
    return "a Gram matrix" if kind == GramRows.kind else kind
