"""R's .rds and .RData: a data frame, or a matrix with its labels. They are parsed as data, and nothing is evaluated."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.data.readers.arrays import COLUMN_NAMES, LABEL_NAMES, tables_of
from pipeline.data.readers.source import Source
from pipeline.data.table import NameIndex, SparseTable, Table
from pipeline.data.typed import table_of
from pipeline.data.value_labels import with_value_labels
from pipeline.errors import UserError
from pipeline.support.messages import DAY, Setting, listing

_START = re.compile(rb"(?P<workspace>RD[XBA][23]\r?\n)|[XB]\n(\0\0\0[\2\3]|[\2\3]\0\0\0)|A\r?\n[23]\r?\n\d{6}\r?\n")
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": DAY, "weeks": 7 * DAY}


class RFrame(NamedTuple):
    columns: Mapping[str, Any]
    row_names: Any
    names: Any = ()  # With any repeats, of which `columns` has only the last.


class WithLabels(NamedTuple):
    """A column of SPSS or Stata, as the package haven keeps it."""

    values: Any
    labels: dict[Any, str]


def recognises(source: Source) -> bool:
    return bool(_START.match(source.first_bytes))


def read(source: Source) -> Iterator[Table | SparseTable]:
    objects = _objects(source)
    name = _chosen(objects, source)
    if name is None and source.options.turned:
        raise UserError(f"{source.path} has its labels apart from its matrix. Turn that in R, with t(), and save both.")
    if name is None:
        yield from tables_of(_arrays(objects, source), source)
        return
    table = _table(objects[name], source)
    if len(table):
        yield replace(table, notes=[f"Read the object {name!r}."] if len(objects) > 1 else [])


def _objects(source: Source) -> dict[str, Any]:
    """The file's objects by name. The parts of a list count as objects."""
    import rdata

    classes: dict[Any, Any] = {
        "data.frame": lambda columns, attributes: RFrame(
            columns, attributes.get("row.names"), attributes.get("names", ())
        ),
        "factor": _factor,
        "Date": lambda days, _: _dates(_numbers(days) * DAY).date,
        "POSIXct": lambda seconds, _: _dates(_numbers(seconds)),
        "POSIXlt": _calendar_dates,
        "difftime": lambda counts, attributes: _numbers(counts) * _SECONDS[attributes["units"][0]],
        "integer64": _long_integers,
        "haven_labelled": _with_labels,
    }
    content = source.content().getvalue()
    objects: dict[str, Any] = {}
    with warnings.catch_warnings(action="ignore"):  # Of each class that is read as its plain values.
        try:
            parsed = rdata.parser.parse_data(content)
        except Exception as error:  # The library has no error of its own.
            raise UserError(
                f"{source.path} is damaged, or holds an R object that cannot be read ({error!r}). Save the data "
                "frame alone, with saveRDS."
            ) from None
        encoding = source.encoding if source.options.encoding else parsed.extra.encoding or "utf-8"
        convert = rdata.conversion.SimpleConverter(classes, default_encoding=encoding).convert
        for tag, stored in _saved(parsed.object):
            with suppress(Exception):  # A workspace also holds functions and fitted models.
                objects["X" if tag is None else str(convert(tag))] = convert(stored)
    while len(objects) == 1 and isinstance(inner := next(iter(objects.values())), dict):
        objects = {str(name): one for name, one in inner.items()}
    return objects


def _saved(node: Any) -> Iterator[tuple[Any, Any]]:
    """A workspace is a linked list of objects with their names. An .rds is one object without."""
    if node.tag is None:
        yield None, node
    while node.tag is not None and node.info.type.name == "LIST":
        yield node.tag, node.value[0]
        node = node.value[1]


def _numbers(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def _dates(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.to_datetime(np.where(np.abs(seconds) < 9e9, seconds, np.nan), unit="s")


def _calendar_dates(parts: Mapping[str, Any], _attributes: Mapping[str, Any]) -> pd.DatetimeIndex:
    year, month, day, hour, minute, second = (
        _numbers(parts[key]) for key in ("year", "mon", "mday", "hour", "min", "sec")
    )
    days = pd.to_datetime({"year": year + 1900, "month": month + 1, "day": day}, errors="coerce")
    return pd.DatetimeIndex(days + pd.to_timedelta(hour * 3600 + minute * 60 + second, unit="s"))


def _factor(codes: Any, attributes: Mapping[str, Any]) -> pd.Categorical:
    levels = np.array([None, *attributes["levels"]], dtype=object)
    return pd.Categorical(levels[np.nan_to_num(_numbers(codes)).astype(int)])


def _long_integers(values: np.ndarray, _attributes: Mapping[str, Any]) -> Any:
    """The package bit64 keeps their bits in doubles."""
    integers = np.asarray(values, dtype=np.float64).view(np.int64)
    return np.ma.masked_equal(integers, np.iinfo(np.int64).min)


def _with_labels(values: Any, attributes: Mapping[str, Any]) -> Any:
    if np.asarray(values).dtype.kind not in "iuf":
        return values
    numbers, labels = _numbers(values), attributes.get("labels")
    low, high = attributes.get("na_range", (np.inf, -np.inf))
    numbers[np.isin(numbers, attributes.get("na_values", [])) | ((low <= numbers) & (numbers <= high))] = np.nan
    names = _axis_names(labels, 0)
    return WithLabels(numbers, dict(zip(_numbers(labels).tolist(), names, strict=True)) if names else {})


def _axis_names(array: Any, axis: int) -> list[str] | None:
    """An array with names comes as one of xarray's."""
    if not hasattr(array, "coords") or array.dims[axis] not in array.coords:
        return None
    return list(map(str, array.coords[array.dims[axis]].values))


def _chosen(objects: dict[str, Any], source: Source) -> str | None:
    """The object that is the table. None if the features and the labels are apart."""
    options = source.options
    tables = [name for name, one in objects.items() if isinstance(one, RFrame) or getattr(one, "ndim", 0) == 2]
    if options.sheet is not None:
        known = isinstance(options.sheet, int) and 0 <= options.sheet < len(tables)
        position = int(options.sheet) if known else NameIndex(tables).get(str(options.sheet))
        if position is None:
            raise UserError(
                Setting("dataset.sheet"), f": {source.path} has no table {options.sheet!r}, but {listing(tables)}."
            )
        return tables[position]
    if not tables:
        raise UserError(f"{source.path} holds no data frame or matrix that can be read. Save one, with saveRDS.")
    wanted = (*LABEL_NAMES, str(options.target).casefold())
    has_labels = any(name.casefold() in wanted for name in objects if name not in tables)
    frames = [name for name in tables if isinstance(objects[name], RFrame)]
    if has_labels and not frames:
        return None
    tables = frames or tables
    if len(tables) > 1 and frames:
        indices = {name: NameIndex(list(objects[name].columns)) for name in frames}
        found = {name: sum(index.get(one) is not None for one in options.expected) for name, index in indices.items()}
        tables = [name for name in tables if 2 * found[name] > len(options.expected)] or tables
    if len(tables) > 1:
        raise UserError(
            f"{source.path} has several tables: {listing(tables)}. Choose with ", Setting("dataset.sheet"), "."
        )
    return tables[0]


def _table(frame: Any, source: Source) -> Table:
    if not isinstance(frame, RFrame):
        titles = _axis_names(frame, 1) or [f"V{at + 1}" for at in range(frame.shape[1])]
        frame = RFrame(dict(zip(titles, _values(frame).T, strict=True)), _axis_names(frame, 0))
    if twice := [str(name) for name, count in Counter(frame.names).items() if count > 1]:
        raise UserError(f"{source.path} has several columns called {twice[0]!r}. Rename them, as make.unique does.")
    columns = dict(_columns(frame))
    lengths = set(map(len, columns.values()))
    if len(lengths) != 1:
        raise UserError(f"{source.path} holds a data frame whose columns are not plain vectors of one length.")
    source.check_size(min(lengths), len(columns))
    if frame.row_names is not None and np.asarray(frame.row_names).dtype.kind in "UO":
        columns = {"": frame.row_names} | columns  # Where write.csv puts them.
    table = table_of(pd.DataFrame(columns), str(source.path), first_row=1)
    labelled = {name: one.labels for name, one in frame.columns.items() if isinstance(one, WithLabels)}
    return with_value_labels(table, {name: labels for name, labels in labelled.items() if name in table.positions})


def _columns(frame: RFrame, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, column in frame.columns.items() if isinstance(frame.columns, Mapping) else ():
        if isinstance(column, RFrame):
            yield from _columns(column, f"{prefix}{name}.")
        elif isinstance(column, list):
            yield prefix + name, pd.Series([_item(one) for one in column], dtype=object)
        else:
            values = _values(column)
            yield prefix + name, list(values) if values.ndim > 1 else values  # A spectrum is often one matrix.


def _item(one: Any) -> Any:
    return one.item() if isinstance(one, np.ndarray) and one.size == 1 else one


def _values(column: Any) -> Any:
    if isinstance(column, WithLabels):
        return column.values
    if isinstance(column, pd.Categorical | pd.Index):
        return column
    if np.ma.is_masked(column):
        return np.where(column.mask, None, column.data.astype(object))
    values = np.atleast_1d(np.asarray(column))
    return np.where(np.isnan(values), np.nan, values) if values.dtype.kind == "f" else values  # NA would signal.


def _arrays(objects: dict[str, Any], source: Source) -> dict[str, Any]:
    arrays = {name: np.asarray(_values(one)) for name, one in objects.items() if hasattr(one, "ndim")}
    titles = [names for one in objects.values() if getattr(one, "ndim", 0) == 2 and (names := _axis_names(one, 1))]
    return arrays | ({COLUMN_NAMES[0]: np.array(titles[0])} if len(titles) == 1 else {})
