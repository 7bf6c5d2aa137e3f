"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from pipeline.data.readers.grid import Row, tables_from
from pipeline.data.readers.source import Source
from pipeline.data.table import NameIndex, Table, text_of
from pipeline.errors import UserError
from pipeline.phrases import listing


def recognises(source: Source) -> bool:
    return source.first_bytes.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read(source: Source) -> Iterator[Table]:
    try:
        with source.open() as file:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(file.read())), source)
    except CalamineError as error:
        raise UserError(
            f"{source.path} is no readable workbook ({error}). If it is a zip archive, unpack it."
        ) from None
    grid = sheet.to_python(skip_empty_area=False)
    rows = (Row(number, [text_of(cell) for cell in cells]) for number, cells in enumerate(grid, 1))
    yield from tables_from(rows, source, "row")


def _choose_sheet(workbook: CalamineWorkbook, source: Source) -> CalamineSheet:
    names, wanted = workbook.sheet_names, source.options.sheet
    if wanted is None:
        # A cover sheet or a page of notes has a single column.
        tables = [sheet for sheet in map(workbook.get_sheet_by_name, names) if sheet.width > 1 and sheet.height > 1]
        if len(tables) > 1:
            listed = listing([sheet.name for sheet in tables])
            raise UserError(f"{source.path} has several sheets with a table: {listed}. Choose with dataset.sheet.")
        return tables[0] if tables else workbook.get_sheet_by_index(0)
    position = wanted if isinstance(wanted, int) and 0 <= wanted < len(names) else NameIndex(names).get(str(wanted))
    if position is None:
        raise UserError(f"dataset.sheet: {source.path} has no sheet {wanted!r}. Its sheets are {listing(names)}.")
    return workbook.get_sheet_by_index(position)
