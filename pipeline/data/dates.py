"""Dates: which cells are dates, and their order in time."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.cells import Cells, Notation, as_text, text_of
from pipeline.data.table import Table
from pipeline.errors import UserError
from pipeline.support.arrays import Floats
from pipeline.support.messages import Setting

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?(?P<mark>[-/.])\d\d?(?P=mark)(\d\d|\d{4})|(19|20)\d\d-(0\d|1[012])"
    rf"|\d\d?\.?[- ]{MONTH}[- ,]+\d{{2,4}}|{MONTH} \d\d?,? \d{{4}}"
)
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
_DATE = re.compile(rf"({_DAY})([ T,]+\d\d?:\d\d.*)?|{_CLOCK}", re.IGNORECASE)
_QUARTERS = [r"(?P<year>\d{4})[-/ :]?Q(?P<quarter>[1-4])", r"Q(?P<quarter>[1-4])[-/ ]?(?P<year>\d{4})"]
_OTHER_TIME = re.compile(
    rf"\d\d?{MONTH}(\d\d|\d{{4}})([ :]{_CLOCK})?|{MONTH}([- ]?(19|20)\d\d|-\d\d)|(19|20)\d\d[- ]{MONTH}"
    r"|(19|20)\d\d[m/]\d\d?|\d\d?/(19|20)\d\d",
    re.IGNORECASE,
)
_OTHER_FORMATS = [
    *(f"%d%b{year}{clock}" for year in ("%Y", "%y") for clock in ("", ":%H:%M:%S", " %H:%M:%S", ":%H:%M", " %H:%M")),
    *(form for month in ("%b", "%B") for mark in " -" for form in (f"{month}{mark}%Y", f"%Y{mark}{month}")),
    *("%b%Y", "%b-%y", "%YM%m", "%Y/%m", "%m/%Y"),
    *("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M%p", "%I:%M:%S %p"),
]
_YEAR_FIRST = "%Y%m%d"
SMALLEST_PACKED = 1_011_900  # 01011900 without its zero.
LEAST_PACKED = 5  # Fewer different numbers could be dates by chance.


def is_date(cell: Any) -> bool:
    return bool(_DATE.fullmatch(cell)) if isinstance(cell, str) else isinstance(cell, datetime.date)


def tells_time(cell: Any) -> bool:
    """A date, or a form such as 01Jan2020, Jan 2020 or 1960Q1, whose column may still be read as categories."""
    return is_date(cell) or (isinstance(cell, str) and bool(_OTHER_TIME.fullmatch(cell) or _first_month(cell)))


def is_clock_time(cell: Any) -> bool:
    return isinstance(cell, str) and bool(re.fullmatch(_CLOCK, cell, re.IGNORECASE))


def _first_month(quarter: str) -> str | None:
    found = next(filter(None, (re.fullmatch(form, quarter, re.IGNORECASE) for form in _QUARTERS)), None)
    return f"{found['year']}-{3 * int(found['quarter']) - 2:02d}" if found else None


def packed_formats(numbers: Floats) -> list[str]:
    """The formats in which all these numbers are days of 1900 to 2099 without separators, as 20230526 is."""
    distinct = np.unique(numbers)
    if len(distinct) < LEAST_PACKED or (distinct % 1 != 0).any() or not SMALLEST_PACKED <= distinct[0] < 1e8:
        return []
    years = {_YEAR_FIRST: distinct // 10_000, "%d%m%Y": distinct % 10_000, "%m%d%Y": distinct % 10_000}
    plausible = [form for form, year in years.items() if ((year >= 1900) & (year < 2100)).all()]
    return [form for form in plausible if not np.isnan(_seconds(_eight_digits(distinct), form)).any()]


def possible_times(table: Table, name: str, notation: Notation) -> list[Floats]:
    """A column of numbers or dates as numbers that sort alike, in each format that it may have."""
    values, words = notation.of(name).numbers(table[name])
    if words.any():
        return _readings(table[name])
    if not np.isnan(values).any() and (formats := packed_formats(values)) and _YEAR_FIRST not in formats:
        return [_seconds(_eight_digits(values), form) for form in formats]
    return [values]


def read_times(table: Table, name: str, notation: Notation) -> Floats:
    cells, readings = table[name], possible_times(table, name, notation)
    if len({np.unique(r, return_inverse=True)[1].tobytes() for r in readings if not np.isnan(r).any()}) > 1:
        raise UserError(
            f"{table.place(0, name)}: dates such as {text_of(cells[0])!r} could have the day or the month first, "
            "and the order of the rows depends on it. Write them as 2024-12-31."
        )
    values = min(readings, key=lambda reading: int(np.isnan(reading).sum()))
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        raise UserError(
            f"{table.place(row, name)}: ",
            Setting("dataset.time"),
            f" needs a number or a date, not {text_of(cells[row])!r}.",
        )
    return values


def _readings(cells: Cells) -> list[Floats]:
    """The text in one format throughout: guessing cell by cell would mix day-first with month-first."""
    typed = np.array([isinstance(cell, datetime.date) for cell in cells])
    times, texts = np.full(len(cells), np.nan), as_text(cells[~typed])
    times[typed] = _seconds(cells[typed], None)
    if typed.all():
        return [times]
    days = [
        f"{a}{mark}{b}{mark}{year}" for a, b in (("%d", "%m"), ("%m", "%d")) for mark in "/.-" for year in ("%Y", "%y")
    ]
    days += ["%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]
    formats = ["ISO8601", *(day + clock for day in days for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p"))]
    first = next((text for text in texts if tells_time(text)), texts[0])
    if _first_month(first):
        texts = np.array([_first_month(text) or "" for text in texts], dtype=object)
    probe = np.array([_first_month(first) or first], dtype=object)
    readings = []
    for form in _fitting(probe, formats) or _fitting(probe, _OTHER_FORMATS) or formats[:1]:
        times[~typed] = _seconds(texts, form)
        readings.append(times.copy())
    return readings


def _fitting(cells: Cells, formats: list[str]) -> list[str]:
    return [form for form in formats if not np.isnan(_seconds(cells, form)).any()]


def _eight_digits(numbers: Floats) -> Cells:
    return np.array([f"{number:08.0f}" for number in numbers], dtype=object)


def _seconds(cells: Cells, form: str | None) -> Floats:
    times = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
    moments = times.tz_localize(None).to_numpy("datetime64[us]")  # In nanoseconds, only 1677 to 2262 would fit.
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "s"))
