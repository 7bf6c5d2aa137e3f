"""Tables from sources whose cells have types: DataFrames, Arrow, JSON, SPSS and Stata."""

import datetime
from collections.abc import Iterator, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.cells import Cells, text_of
from pipeline.data.table import Table, distinct_names
from pipeline.errors import UserError

RAGGED = "lists of different lengths"


def table_of(frame: pd.DataFrame, origin: str, first_row: int = 0) -> Table:
    """A mapping in a cell becomes the columns `name.key`, and a list of a fixed length `name[0]`, `name[1]`, …."""
    header: list[str] = []
    columns, categorical, ragged = [], [], []
    for title, series in frame.items():
        for name, values in _spread(str(title), series):
            if isinstance(values.dtype, pd.CategoricalDtype):
                categorical.append(len(header))
            elif values.dtype == object and any(map(_is_list, values)):
                ragged.append(len(header))
            header.append(name)
            columns.append(_cells(values))
    names, unnamed = distinct_names(header)
    nominal, asides = frozenset(names[at] for at in categorical), {names[at]: RAGGED for at in ragged}
    lines = first_row + np.arange(len(frame))
    return Table(origin, names, columns, lines, "row", True, unnamed, header, nominal=nominal, asides=asides)


def check_same_columns(first: Table, later: Table) -> None:
    if first.names != later.names:
        name = min(set(first.names) ^ set(later.names))
        raise UserError(
            f"{later.origin}: from row {later.lines[0]} on, the lists or records in column {name!r} differ in length "
            "from those before. Give all of them one length."
        )


def _spread(name: str, series: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    given = series.dropna() if series.dtype.kind == "O" and not isinstance(series.dtype, pd.CategoricalDtype) else ()
    first: Any = next(iter(given), None)
    if isinstance(first, Mapping) and all(isinstance(cell, Mapping) for cell in given):
        for key in dict.fromkeys(key for cell in given for key in cell):
            parts = [cell.get(key) if isinstance(cell, Mapping) else None for cell in series]
            yield from _spread(f"{name}.{key}", pd.Series(parts, dtype=object))
    elif _is_list(first) and len(first) and all(_is_list(cell) and len(cell) == len(first) for cell in given):
        for place, items in enumerate(zip(*(c if _is_list(c) else [None] * len(first) for c in series), strict=True)):
            yield from _spread(f"{name}[{place}]", pd.Series(items, dtype=object))
    else:
        yield name, series


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def _cells(series: pd.Series) -> Cells:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return np.asarray(series)
    return np.fromiter(map(cell_of, series.astype(object)), dtype=object, count=len(series))


def cell_of(value: Any) -> Any:
    """Numbers and dates stay what they are, a duration is its seconds, and all else is text."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool) or value is pd.NaT:
        return text_of(value)
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, Real | Decimal | datetime.date):
        return value if value == value else ""
    return value.decode(errors="backslashreplace").strip() if isinstance(value, bytes) else text_of(value)
