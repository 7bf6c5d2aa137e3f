"""Rows that sum up other rows, as a spreadsheet has below or above its table. They are no examples."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pipeline.data.cells import COMMA, POINT, Mask
from pipeline.data.table import Table
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import counted, listing

_TOTAL = (
    r"(grand |sub-? ?)?(totals?|sums?|means?|averages?|avg)|overall|totale|totaal|totalt|gesamt|summe|summa|somme|suma"
    r"|mittelwert|durchschnitt|moyenne|promedio|gemiddelde|итого|всего|合计|总计|合計|總計|平均|합계"
)
_OTHER = r"all|median|min(imum)?|max(imum)?|s\.?d|std|st(andard|d)?\.? ?dev(iation)?|n|count"
TOTAL_WORD = re.compile(rf"(?i)\W*({_TOTAL})\W*(\(.*\))?")
SUMMARY_WORD = re.compile(rf"(?i)\W*({_TOTAL}|{_OTHER})\W*(\(.*\))?|.*\b({_TOTAL})\b.*")
MOST_BELOW, MOST_ABOVE = 8, 2
FEWEST_SUMMED = 5
MOST_COLUMNS, MOST_CELLS = 40, 5_000_000  # That are looked at.
NAME_COLUMNS, MOST_ROWS_WITH_SUBTOTALS = 3, 100_000
SAMPLED_ROWS = 2000
CHANCE = 1e-5  # A row that no word marks must agree with the others' sums or means so unmistakably.

Statistic = Callable[..., Any]
SUMS_AND_MEANS: tuple[Statistic, ...] = (np.nansum, np.nanmean)
# Ordinary rows often equal these, so they count only beside a word.
OTHER_STATISTICS: tuple[Statistic, ...] = (
    np.nanmedian,
    np.nanmin,
    np.nanmax,
    np.nanstd,
    partial(np.nanstd, ddof=1),
    lambda values, axis: np.isfinite(values).sum(axis),
)


def rows_of_totals(table: Table) -> Indices:
    if len(table) <= FEWEST_SUMMED:
        return np.empty(0, dtype=np.int64)
    cells, rows = _Cells.of(table), np.arange(len(table))
    rows = np.delete(rows, cells.subtotals())
    for most, step in ((MOST_BELOW, 1), (MOST_ABOVE, -1)):
        rows = cells.without_last_totals(rows[::step], most)[::step]
    return np.delete(np.arange(len(table)), rows)


def examples_among(table: Table, drop_totals: bool | None) -> tuple[Indices, list[str]]:
    """The other rows, and a noun phrase for the totals if there are any."""
    if not drop_totals or not len(found := rows_of_totals(table)):
        return np.arange(len(table)), []
    places = f"{table.line_word}{'s' * (len(found) > 1)} {listing([str(line) for line in table.lines[found]], 5)}"
    return np.delete(np.arange(len(table)), found), [f"{counted(len(found), 'row')} of totals or means ({places})"]


@dataclass(frozen=True)
class _Cells:
    numbers: Floats  # [row, column]
    steps: Floats  # To which each column is rounded.
    texts: list[Any]  # The columns that could have a word such as Total.

    @classmethod
    def of(cls, table: Table) -> Self:
        half = max(2, min(MOST_COLUMNS, MOST_CELLS // len(table)) // 2)
        width, some = len(table.names), np.linspace(0, len(table) - 1, 22).astype(int)[1:-1]
        columns = [cells for at, cells in enumerate(table.columns) if min(at, width - 1 - at) < half]
        # Whether a row is an example is settled before the decimal mark is.
        notation = min(POINT, COMMA, key=lambda one: sum(one.numbers(cells[some])[1].sum() for cells in columns))
        numeric = [cells for cells in columns if not notation.numbers(cells[some])[1].mean() > 0.2]
        numbers = np.array([notation.numbers(cells)[0] for cells in numeric]).reshape(-1, len(table)).T
        numbers[~(np.abs(numbers) < 1e100)] = np.nan
        steps = np.nan_to_num(np.fmin.reduce(_last_digit(numbers[some]), axis=0, initial=np.nan))
        return cls(numbers, steps, [cells for cells in columns if cells.dtype == object])

    def subtotals(self) -> list[int]:
        """Those that a word marks, and that sum up the rows since the last."""
        if len(self.numbers) > MOST_ROWS_WITH_SUBTOTALS:
            return []
        marked = np.zeros(len(self.numbers), dtype=bool)
        for cells in self.texts[:NAME_COLUMNS]:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
            marked |= np.array([_matches(SUMMARY_WORD, cell) for cell in distinct])[codes]
        rows = np.flatnonzero(marked).tolist()
        if 3 * len(rows) > len(marked):
            return []
        blocks = [(row, np.arange(last + 1, row)) for last, row in zip([-1, *rows], rows, strict=False)]
        chances = {row: self._chance(row, block) for row, block in blocks if len(block) > 1}
        found = [row for row, chance in chances.items() if chance < 1]
        return found if 2 * len(found) > len(chances) and np.prod(list(chances.values())) < CHANCE else []

    def without_last_totals(self, rows: Indices, most: int) -> Indices:
        """A block such as Total, Mean, SD is judged against the rows before all of it."""
        for count in range(min(most, len(rows) - FEWEST_SUMMED), 0, -1):
            body, block = rows[:-count], rows[-count:]
            if all(self._sums_up(row, body) for row in block):
                return body
        return rows

    def _sums_up(self, row: int, body: Indices) -> bool:
        # A word that other rows have too is a category, such as an average rating.
        words = [
            cells[row] for cells in self.texts if _matches(SUMMARY_WORD, cells[row]) and cells[row] not in cells[body]
        ]
        if any(map(TOTAL_WORD.fullmatch, words)):
            return True  # Whatever it holds: the mean may be weighted, or rows may have been deleted since.
        if words:
            return any(_mostly(self._agrees(row, body, one)[0]) for one in (*SUMS_AND_MEANS, *OTHER_STATISTICS))
        return self._chance(row, body) < CHANCE

    def _chance(self, row: int, body: Indices) -> float:
        """Roughly, that an ordinary row would agree so well with the sums or the means. 1 if this one does not."""
        if len(body) > 10 * SAMPLED_ROWS and self._is_ordinary(row, body[:: len(body) // SAMPLED_ROWS]):
            return 1.0
        (sums, of_sums), (means, of_means) = (self._agrees(row, body, one) for one in SUMS_AND_MEANS)
        if not _mostly(sums | means):
            return 1.0
        return float(np.minimum(np.where(sums, of_sums, 1), np.where(means, of_means, 1)).prod())

    def _is_ordinary(self, row: int, some: Indices) -> bool:
        """A quick look: the mean of many rows lies amid a sample of them, and their sum far outside it."""
        sample = pd.DataFrame(self.numbers[some])
        distances = ((self.numbers[row] - sample.mean()).abs() / sample.std()).dropna().to_numpy()
        return _mostly((distances > 0.2) & (distances < 4))

    def _agrees(self, row: int, body: Indices, statistic: Statistic) -> tuple[Mask, Floats]:
        """For each of the row's numbers: whether it is that statistic, and the chance of that in an ordinary row."""
        values = self.numbers[body]
        filled = np.isfinite(self.numbers[row]) & (np.isfinite(values).sum(axis=0) > 1)
        cells, values, steps = self.numbers[row, filled], values[:, filled], self.steps[filled]
        expected = statistic(values, axis=0)
        # The sum may be that of the numbers before they were rounded.
        hidden = (steps < 1) * steps * len(body) ** (0.5 if statistic is np.nansum else -0.5)
        slack = np.minimum(_last_digit(cells), np.maximum(steps, 0.01)) / 2 + hidden + 1e-6 * np.abs(expected)
        agrees = np.abs(cells - expected) <= slack
        if not agrees.any():
            return agrees, np.ones(len(cells))
        spread = np.maximum(np.nanstd(values, axis=0), np.abs(expected - np.nanmean(values, axis=0)))
        as_close = (np.abs(values - expected) <= slack).mean(axis=0)
        chances = np.where(spread > 10 * slack, np.maximum(2 * slack / np.maximum(spread, 1e-300), as_close), 1)
        is_beyond = np.abs(cells) > 2 * np.nanmax(np.abs(values), axis=0)
        return agrees, chances / np.where(is_beyond, len(body), 1)


def _matches(pattern: re.Pattern[str], cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) < 60 and bool(pattern.fullmatch(cell))


def _mostly(agreeing: Mask) -> bool:
    return bool(2 * agreeing.sum() > len(agreeing))


def _last_digit(values: Floats) -> Floats:
    """0.01 for 3.25, and 1 for a whole number. NaN stays NaN."""
    steps = np.where(np.isnan(values), np.nan, 0)
    for digits in range(8, -1, -1):
        steps[np.abs(np.round(values, digits) - values) <= 1e-12 * np.abs(values)] = 10.0**-digits
    return steps
