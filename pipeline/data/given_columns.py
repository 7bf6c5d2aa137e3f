"""A column as a user's own preprocessing got it in training, and how other cells take that form."""

import datetime
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from pipeline.data.cells import Cells, Notation, as_text
from pipeline.data.table import Table
from pipeline.errors import UserError

CATEGORY = "category"


@dataclass(frozen=True)
class GivenColumn:
    name: str  # As the layout has it.
    label: Any  # As the DataFrame has it.
    dtype: str
    values: list[Any] = field(default_factory=list)  # If it holds categories: as they were written.
    ordered: bool = False
    withheld: bool = False  # Whether a constant stands in its place.

    @classmethod
    def of(cls, name: str, label: Any, series: pd.Series, *, categorical: bool, withheld: bool) -> Self:
        label = label.item() if isinstance(label, np.generic) else label
        if isinstance(series.dtype, pd.CategoricalDtype):
            values = [] if withheld else series.cat.categories.tolist()
            return cls(name, label, CATEGORY, values, bool(series.cat.ordered), withheld)
        values = series.dropna().drop_duplicates().tolist() if categorical else []
        return cls(name, label, str(series.dtype), values, withheld=withheld)

    @property
    def kind(self) -> str:
        """As in NumPy."""
        return str(pd.api.types.pandas_dtype(self.dtype).kind)

    @property
    def holds_numbers(self) -> bool:
        return self.kind in "iuf"

    def constant(self, size: int) -> pd.Series:
        """The text passes for a number too, as it must where the remaining columns are passed through."""
        value = pd.Timestamp(0).isoformat() if self.kind == "M" else "1" if self.kind == "O" else 1
        return self.typed(np.full(size, value))

    def typed(self, values: Any) -> pd.Series:
        """NaN is a missing value. Where the dtype has no room for these values, they get the one that pandas would."""
        series = pd.Series(values)
        if self.dtype == CATEGORY:
            categories = list(dict.fromkeys([*self.values, *series.dropna()]))
            return pd.Series(pd.Categorical(series, categories, self.ordered))
        if self.kind == "M":
            try:  # Any other notation would leave open which is the day.
                return pd.to_datetime(series, format="ISO8601").map(self._in_zone).astype(self.dtype)
            except (ValueError, TypeError):
                raise UserError(f"Column {self.name!r} held dates in training. Write them as in 2020-12-31.") from None
        if self.kind == "m":
            return pd.to_timedelta(pd.to_numeric(series), unit="s").astype(self.dtype)
        if self.kind == "O":
            return series.astype(self.dtype).where(series.notna())
        has_gaps = series.isna().any() and isinstance(pd.api.types.pandas_dtype(self.dtype), np.dtype)
        if self.kind == "b":
            return series if has_gaps or not series.dropna().isin([True, False]).all() else series.astype(self.dtype)
        series = series.astype(np.float64)
        if self.kind == "f":
            return series.astype(self.dtype)
        limits = np.iinfo(self.dtype.lower().removesuffix("[pyarrow]"))
        fits = (series.dropna() % 1 == 0).all() and series.dropna().between(limits.min, limits.max).all()
        return series.astype(self.dtype) if fits and not has_gaps else series

    def _in_zone(self, moment: Any) -> Any:
        zone = getattr(pd.api.types.pandas_dtype(self.dtype), "tz", None)
        return moment.tz_localize(zone) if zone is not None and moment.tzinfo is None else moment


def columns_except(table: Table, names: Collection[object]) -> Table:
    """Copies, since a view would keep all of the table in memory."""
    rest = [name for name in table.names if name not in names]
    return Table(table.origin, rest, [table[name].copy() for name in rest], table.lines, table.line_word)


def texts_of(cells: Cells, notation: Notation) -> Cells:
    """With NaN for a missing one. A date stays a date."""
    dated = np.array([isinstance(cell, datetime.date) for cell in cells], dtype=bool)
    return np.where(notation.keys(cells) == "", np.nan, np.where(dated, cells, as_text(cells)))


def series_of(cells: Cells, notation: Notation) -> pd.Series:
    """A file's column, with the dtype that pandas would give it."""
    values, words = notation.numbers(cells)
    if not words.any():
        return whole_if_possible(values)
    texts = pd.Series(texts_of(cells, notation).tolist())
    truths = texts.astype(object).map(lambda text: {"true": True, "false": False}.get(str(text).lower(), text))
    return truths if pd.api.types.infer_dtype(truths) == "boolean" else texts


def whole_if_possible(values: Any) -> pd.Series:
    return pd.Series(values.astype(np.int64) if ((values % 1 == 0) & (np.abs(values) < 2**53)).all() else values)
