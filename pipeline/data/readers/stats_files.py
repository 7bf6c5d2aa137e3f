"""The files of SPSS, Stata and SAS, with their value labels, dates and missing values."""

import codecs
import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.data.cells import Cells, is_filled
from pipeline.data.readers.source import WINDOWS, WINDOWS_NOTE, Source
from pipeline.data.table import Table
from pipeline.data.typed import table_of
from pipeline.data.value_labels import with_value_labels
from pipeline.errors import UserError
from pipeline.support.messages import DAY, Message, Setting, listing

FEW_LEVELS = 6  # Up to so many values, categories serve as well as numbers would.
DAYS, SECONDS, MILLISECONDS, CLOCK = "days", "seconds", "milliseconds", "clock"
PER_YEAR = {"weeks": 52, "months": 12, "quarters": 4, "half-years": 2}


class Format(NamedTuple):
    start: bytes
    function: str  # pyreadstat's.
    epoch: datetime.datetime
    units: dict[str, str]  # What a date counts, by the pattern of its display format.


_1960 = datetime.datetime(1960, 1, 1)
_SPSS = {SECONDS: r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*", CLOCK: r"TIME[\d.]*"}
_STATA = {DAYS: r"%-?t?d.*", MILLISECONDS: r"%-?t[cC].*"} | {unit: rf"%-?t{unit[0]}.*" for unit in PER_YEAR}
_SAS = {
    SECONDS: r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(E|B|IS)8601D[NTXZ]|NLDATM[A-Z]*)[\d.]*",
    DAYS: r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|JULIAN|YEAR"
    r"|(E|B|IS)8601DA|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX))[\d.]*",
    CLOCK: r"(TIME|TIMEAMPM|TOD|HHMM|(E|B|IS)8601TM)[\d.]*",
}
_TRANSPORT = rb"HEADER RECORD\*{7}"
FORMATS = (
    Format(rb"\$FL[23]", "read_sav", datetime.datetime(1582, 10, 14), _SPSS),
    Format(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "read_dta", _1960, _STATA),
    Format(rb"\0{12}\xc2\xea\x81\x60", "read_sas7bdat", _1960, _SAS),
    Format(_TRANSPORT + rb"LIB", "read_xport", _1960, _SAS),
)


def recognises(source: Source) -> bool:
    return any(re.match(form.start, source.first_bytes) for form in FORMATS)


def read(source: Source) -> Iterator[Table]:
    form = next(form for form in FORMATS if re.match(form.start, source.first_bytes))
    frame, metadata, notes = _contents(source, form)
    table = replace(table_of(frame, str(source.path), first_row=1), notes=notes)
    variables = dict(zip(table.names, metadata.column_names, strict=True))
    labels = {name: metadata.variable_value_labels.get(variable, {}) for name, variable in variables.items()}
    columns = [
        _with_dates(table[name], metadata.original_variable_types.get(variable) or "", form)
        for name, variable in variables.items()
    ]
    # SPSS calls all text nominal, and by itself any small whole numbers too, such as years of schooling.
    called = [name for name, variable in variables.items() if metadata.variable_measure.get(variable) == "nominal"]
    levels = {name: len(set(table[name][is_filled(table[name])])) for name in called if table[name].dtype != object}
    nominal = frozenset(name for name, count in levels.items() if 0 < count <= min(FEW_LEVELS, len(table) / 2))
    table = with_value_labels(replace(table, columns=columns, nominal=nominal), labels)
    if numeric := [name for name, count in levels.items() if count and name not in table.nominal]:
        said = f"SPSS calls {listing(numeric)} nominal, but no labels name the values, so they are numbers unless "
        notes.append(Message(said, Setting("dataset.categorical"), " names them."))
    if len(table):
        yield table


def _contents(source: Source, form: Format) -> tuple[pd.DataFrame, Any, list[str]]:
    import pyreadstat

    content, reader = source.content(), getattr(pyreadstat, form.function)
    if form.function == "read_xport" and len(re.findall(_TRANSPORT + rb"MEMB", content.getvalue())) > 1:
        raise UserError(f"{source.path} holds several data sets. Export the one that you need to a file of its own.")

    def parsed(encoding: str | None, **options: bool) -> tuple[pd.DataFrame, Any]:
        content.seek(0)
        return reader(content, encoding=encoding, disable_datetime_conversion=True, **options)

    # Python knows latin-1 and euc_jp, and iconv their standard names.
    given = source.options.encoding and codecs.lookup(source.encoding).name.removesuffix("-sig").replace("_", "-")
    try:
        metadata = parsed("iso8859-1", metadataonly=True)[1]  # Any bytes pass for this.
        source.check_size(metadata.number_rows or 0, metadata.number_columns)
        with suppress(pyreadstat.ReadstatError, UnicodeError):  # Files often claim UTF-8 wrongly.
            return *parsed(given), []
        return *parsed(given or WINDOWS), [WINDOWS_NOTE]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise UserError(
            f"Cannot read {source.path}: {error}. If its text is the cause, set ", Setting("dataset.encoding"), "."
        ) from None


def _with_dates(cells: Cells, display: str, form: Format) -> Cells:
    """A duration stays its seconds."""
    unit = next((unit for unit, pattern in form.units.items() if re.fullmatch(pattern, display)), None)
    if unit is None or cells.dtype == object or (unit == CLOCK and ((cells < 0) | (cells >= DAY)).any()):
        return cells
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return np.array([_date(count, unit, form.epoch) for count in distinct.tolist()], dtype=object)[codes]


def _date(count: float, unit: str, epoch: datetime.datetime) -> Any:
    """A count beyond the year 9999, such as a code for "never", stays a number."""
    if count != count:
        return ""
    try:
        if unit in PER_YEAR:
            years, part = divmod(int(count), PER_YEAR[unit])
            if unit == "weeks":
                return datetime.date(epoch.year + years, 1, 1) + datetime.timedelta(weeks=part)
            return datetime.date(epoch.year + years, 1 + part * 12 // PER_YEAR[unit], 1)
        moment = epoch + datetime.timedelta(**{SECONDS if unit == CLOCK else unit: count})
    except (OverflowError, ValueError):
        return count
    if unit == CLOCK:
        return str(moment.time())
    return moment.date() if unit == DAYS or moment.time() == datetime.time() else moment
