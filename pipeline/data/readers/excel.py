"""Excel and OpenDocument workbooks."""

import io
import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from contextvars import Context
from dataclasses import replace
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pipeline.data.cells import text_of
from pipeline.data.readers.grid import tables_from
from pipeline.data.readers.header import Row
from pipeline.data.readers.sheet_facts import FarCell, Reference, facts_of, name_of
from pipeline.data.readers.source import HEAD_LINES, ReadOptions, Source
from pipeline.data.table import NameIndex, Table
from pipeline.data.typed import cell_of
from pipeline.errors import UserError
from pipeline.support.messages import Setting, counted, listing

MAX_SUMMARY_ROWS = 3


class Sheet(NamedTuple):
    grid: list[list[Any]]
    uncomputed: list[Reference]


def recognises(source: Source) -> bool:
    return bool(source.members) or source.first_bytes.startswith(b"\xd0\xcf\x11\xe0")


def read(source: Source) -> Iterator[Table]:
    content = source.content().getvalue()
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name, sheet = _choose_sheet(workbook, content, source)
    except CalamineError as error:
        raise UserError(f"{source.path} is not a readable workbook ({error}).") from None
    notes = [f"Read sheet {name!r}."] if len(workbook.sheet_names) > 1 and source.options.sheet is None else []
    tables = _tables(sheet.grid, source)
    first = list(itertools.islice(tables, 1))
    _check_formulas(sheet, first[0] if first else None, source)
    for table in itertools.chain(first, tables):
        yield replace(table, notes=[*notes, *table.notes])


def _check_formulas(sheet: Sheet, table: Table | None, source: Source) -> None:
    cells = _in_use(sheet, table, source.options) if sheet.uncomputed and table else sheet.uncomputed
    if cells:
        raise UserError(
            f"{source.path} has {counted(len(cells), 'formula')} without a stored value, the first in cell "
            f"{name_of(cells[0])}. Open it in a spreadsheet program and save it again, which computes them."
        )


def _in_use(sheet: Sheet, table: Table, options: ReadOptions) -> list[Reference]:
    """Not the formulas above or beside the table, the sums below it, or those in a column that is not wanted."""
    formulas = set(sheet.uncomputed)
    numbers = ((row, at) for row, cells in enumerate(sheet.grid) for at, one in enumerate(cells) if type(one) is float)
    last = max((row for row, at in numbers if (row, at) not in formulas), default=-1)
    has_sums = last >= 0 and len({row for row, _ in formulas if row > last}) <= MAX_SUMMARY_ROWS
    cells = [(row, at) for row, at in sheet.uncomputed if row >= table.lines[0] - 1 and not (has_sums and row > last)]
    named = {at for at, name in enumerate(table.names) if not table.has_header or name not in table.unnamed}
    wanted = {at for at, count in Counter(at for _, at in cells).items() if at in named or 2 * count >= len(table)}
    if not options.turned:
        index = NameIndex(table.names)
        wanted -= set(map(index.get, options.dropped))
        if not options.whole and options.expected and table.has_header:  # New rows for a model.
            wanted &= set(map(index.get, options.expected))
    return [cell for cell in cells if cell[1] in wanted]


def _tables(grid: list[list[Any]], source: Source) -> Iterator[Table]:
    rows = (
        Row(number, [cell if type(cell) is float else _cell(cell) for cell in cells])
        for number, cells in enumerate(grid, 1)
    )
    return tables_from(rows, source, "row", typed=True)


def _cell(value: Any) -> Any:
    """A duration is shown as a time of day is, and so is no number."""
    return text_of(value) if hasattr(value, "total_seconds") else cell_of(value)


def _choose_sheet(workbook: CalamineWorkbook, content: bytes, source: Source) -> tuple[str, Sheet]:
    names, wanted = workbook.sheet_names, source.options.sheet
    if wanted is not None:
        position = wanted if isinstance(wanted, int) and 0 <= wanted < len(names) else NameIndex(names).get(str(wanted))
        if position is None:
            raise UserError(
                Setting("dataset.sheet"), f": {source.path} has no sheet {wanted!r}. Its sheets are {listing(names)}."
            )
        return names[position], _sheet(workbook, content, names[position], source)
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    loaded = {name: _sheet(workbook, content, name, source) for name in visible}
    if not loaded:
        raise UserError(f"{source.path} has no sheet.")
    tables = [name for name, sheet in loaded.items() if _is_table(sheet.grid)]
    if len(tables) > 1:
        tables = [name for name in tables if _has_expected_columns(loaded[name].grid, source)] or tables
    if len(tables) > 1:
        raise UserError(
            f"{source.path} has several sheets with a table: {listing(tables)}. Choose with ",
            Setting("dataset.sheet"),
            ".",
        )
    name = (tables or visible)[0]
    return name, loaded[name]


def _is_table(grid: list[list[Any]]) -> bool:
    """A cover sheet or a page of notes has a single column."""
    filled = (row for row in grid if len(row) - row.count("") > 1)
    return len(list(itertools.islice(filled, 2))) == 2


def _has_expected_columns(grid: list[list[Any]], source: Source) -> bool:
    expected = source.options.expected
    with suppress(UserError):
        # In a context of its own, a question about this sheet is an error here, and does not reach the user.
        for table in Context().run(list, _tables(grid[:HEAD_LINES], source)):
            index = NameIndex(table.names)
            return table.has_header and 2 * sum(index.get(name) is not None for name in expected) > len(expected)
    return False


def _sheet(workbook: CalamineWorkbook, content: bytes, name: str, source: Source) -> Sheet:
    """As it is shown: with its error values, and a merged cell's value in each of its rows."""
    try:
        facts = facts_of(content, name)
    except FarCell as far:
        raise UserError(
            f"{source.path}, sheet {name!r}: cell {far} lies far from all others. Delete it, or choose another sheet "
            "with ",
            Setting("dataset.sheet"),
            ".",
        ) from None
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=facts.merged is None)
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)

    def exists(cell: Reference) -> bool:
        return cell[0] < len(grid) and cell[1] < len(grid[0])

    for (row, column), text in facts.errors.items():
        if exists((row, column)):
            grid[row][column] = text
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if facts.merged is None else facts.merged:
        if exists((top, column)):
            for cells in grid[top + 1 : bottom + 1]:
                cells[column] = grid[top][column]
    return Sheet(grid, facts.uncomputed)
