"""Text with commas, semicolons, tabs, bars or spaces between its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse

from pipeline.data.cells import is_number
from pipeline.data.dates import is_date
from pipeline.data.readers.grid import tables_from
from pipeline.data.readers.header import Row
from pipeline.data.readers.source import Source
from pipeline.data.table import Table
from pipeline.errors import UserError
from pipeline.support.messages import Setting

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
LONGEST_CELL = 2**31 - 1
SAMPLED_CHARACTERS = 200_000
NO_SEPARATOR = "\x1f"
_LOOKS_UNSPLIT = re.compile(r"[\t;|,]|\d +[-+.\d]")


def recognises(_source: Source) -> bool:
    return True


def read(source: Source) -> Iterator[Table]:
    csv.field_size_limit(LONGEST_CELL)
    given = source.options.separator
    separator = _find_separator(source) if given is None else SEPARATORS.get(given, given.replace("\\t", "\t"))
    if len(separator) != 1:
        raise UserError(
            Setting("dataset.separator"), f" must be one character or one of {', '.join(SEPARATORS)}, not {given!r}."
        )
    for count, table in enumerate(tables_from(_rows(source, separator), source, "line")):
        if not count:
            header = separator.join(table.header[:2]) if table.has_header and table.header else ""
            source.check_length(int(table.lines[0]), len(table.names), header)
        yield replace(table, separator=separator, notes=[*source.notes, *table.notes])


def _split(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(source: Source) -> str:
    """The one that gives most lines the same number of cells, and leaves the fewest cells looking unsplit."""
    # Of very long lines, a few are enough.
    count = max(3, SAMPLED_CHARACTERS * len(source.head) // max(1, sum(map(len, source.head))))
    head = source.head[-count:]

    def merit(separator: str) -> float:
        if not any(separator in line or (separator == " " and "\t" in line) for line in head):
            return 0
        try:
            lines = (line.replace('"', "") if line.count('"') % 2 else line for line in head)
            rows = [row for line in lines for row in _split([line], separator)]
        except csv.Error:
            return 0
        widths = Counter(map(len, rows))
        cells = [cell.strip() for row in rows[-20:] for cell in row[:100]]
        if not rows or max(widths, key=lambda width: (widths[width], width)) < 2:
            return 0
        unsplit = sum(bool(_LOOKS_UNSPLIT.search(cell)) and not is_number(cell) and not is_date(cell) for cell in cells)
        return 1 + max(widths.values()) / len(rows) - 0.5 * unsplit / len(cells)

    if (
        not source.options.spaces_split
        and source.head
        and source.head[0].strip().strip('"') in filterfalse(is_number, source.options.expected)
    ):
        return NO_SEPARATOR  # The header is a single name, so the cells below it may hold anything.
    merits = {mark: merit(mark) for mark in SEPARATORS.values() if mark != " " or source.options.spaces_split}
    return max(merits, key=merits.__getitem__) if any(merits.values()) else ","


def _rows(source: Source, separator: str) -> Iterator[Row]:
    pending: list[str] = []
    number, width, plain = 1, 0, None if separator == " " else separator

    def remembered() -> Iterator[str]:
        for line in source.lines(report=True):
            pending.append(line)
            yield line

    try:
        for cells in _split(remembered(), separator):
            if len(pending) > 1 and width > 1 and all(len(line.split(plain)) == width for line in pending):
                # Each line is a whole row, so the quote that joined them is just a character.
                yield from (Row(number + n, _stripped(line.split(plain))) for n, line in enumerate(pending))
            else:
                if len(pending) > 1:
                    list(_split(pending, separator, strict=True))
                yield Row(number, _stripped(cells))
                width = len(cells) or width
            number += len(pending)
            pending.clear()
    except csv.Error:
        raise UserError(
            f'{source.path}, line {number}: a quotation mark (") opens a cell and never closes it.'
        ) from None


def _stripped(cells: list[str]) -> list[str]:
    return list(map(str.strip, cells))
