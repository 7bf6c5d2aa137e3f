"""What calamine does not tell about a sheet: errors and formulas, which it makes empty, and cells too far out."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from xml.etree import ElementTree

import xlrd

Reference = tuple[int, int]  # Row and column, from 0.

# calamine fills the whole rectangle around the cells, whether or not the memory holds it.
MAX_EMPTY_CELLS = 5_000_000
_FILLED = re.compile(rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
_ERROR = re.compile(
    rb'<(?:\w+:)?c\b(?=[^>]*\bt="e")[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>.*?<(?:\w+:)?v>([^<]*)', re.DOTALL
)
_FORMULA = re.compile(
    rb'<(?:\w+:)?c\b(?P<text>(?=[^>]*\bt="str"))?[^>]*?\br="(?P<column>[A-Z]+)(?P<row>\d+)"[^>]*(?<!/)>\s*'
    rb"<(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v\b[^>]*>(?P<value>[^<]*))?"
)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class FarCell(Exception):
    """Its text is the cell's name."""


@dataclass
class Facts:
    errors: dict[Reference, str] = field(default_factory=dict)
    merged: list[tuple[Reference, Reference]] | None = None  # Only for OpenDocument, where calamine cannot tell.
    uncomputed: list[Reference] = field(default_factory=list)  # Formulas that were saved without their values.


def facts_of(content: bytes, sheet: str) -> Facts:
    """Damage is left for calamine to report."""
    try:
        if not zipfile.is_zipfile(io.BytesIO(content)):
            return _of_xls(content, sheet)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _of_ods(archive, sheet) if "content.xml" in archive.namelist() else _of_xlsx(archive, sheet)
    except (LookupError, StopIteration, ValueError, ElementTree.ParseError, xlrd.XLRDError):
        return Facts()


def _of_xlsx(archive: zipfile.ZipFile, name: str) -> Facts:
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    sheet = next(sheet for sheet in workbook.iterfind(".//{*}sheet") if sheet.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(str(one.get("Target")) for one in links if one.get("Id") == link)
    xml = archive.read(posixpath.join("xl", target).lstrip("/"))
    cells = _FILLED.findall(xml)
    if cells:
        widest = max({letters for letters, _ in cells}, key=_column)
        corners = [cells[-1], next(cell for cell in cells if cell[0] == widest)]
        _check_extent([(int(row) - 1, _column(letters)) for letters, row in corners], len(cells))
    found = _ERROR.findall(xml) if b't="e"' in xml else []
    errors = {(int(row) - 1, _column(letters)): text.decode() for letters, row, text in found}
    return Facts(errors, uncomputed=_uncomputed(xml, workbook))


def _uncomputed(xml: bytes, workbook: ElementTree.Element) -> list[Reference]:
    """Libraries that write formulas store no value, or else 0 for each and a request to compute them on opening."""
    formulas = list(_FORMULA.finditer(xml)) if re.search(rb"[<:]f[ >]", xml) else []
    postponed = any(one.get("fullCalcOnLoad") in ("1", "true") for one in workbook.iterfind("{*}calcPr"))
    if not (postponed and all(cell["value"] == b"0" for cell in formulas)):
        formulas = [cell for cell in formulas if not cell["value"] and (cell["text"] is None or cell["value"] is None)]
    return [(int(cell["row"]) - 1, _column(cell["column"])) for cell in formulas]


def _of_xls(content: bytes, name: str) -> Facts:
    sheet = xlrd.open_workbook(file_contents=content, on_demand=True, logfile=io.StringIO()).sheet_by_name(name)
    return Facts(
        {
            (row, column): xlrd.error_text_from_code[sheet.cell_value(row, column)]
            for row in range(sheet.nrows)
            for column, kind in enumerate(sheet.row_types(row))
            if kind == xlrd.XL_CELL_ERROR
        }
    )


def _of_ods(archive: zipfile.ZipFile, name: str) -> Facts:
    sheets = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_TABLE}table")
    facts, merged, filled, row = Facts(), [], [], 0
    for line in next(sheet for sheet in sheets if sheet.get(f"{_TABLE}name") == name).iter(f"{_TABLE}table-row"):
        rows, column = int(line.get(f"{_TABLE}number-rows-repeated", 1)), 0
        for cell in line:
            columns, span = (
                int(cell.get(f"{_TABLE}number-{what}", 1)) for what in ("columns-repeated", "rows-spanned")
            )
            if len(cell):
                filled.append((row + rows - 1, column + columns - 1))
            if any(key.endswith("}value-type") and value == "error" for key, value in cell.items()):
                places = ((row + down, column + right) for down in range(rows) for right in range(columns))
                facts.errors |= dict.fromkeys(places, "".join(cell.itertext()).strip())
            if cell.get(f"{_TABLE}formula") and not len(cell) and not any("value" in key for key in cell.attrib):
                facts.uncomputed.append((row, column))
            if span > 1:
                merged += [((row, at), (row + span - 1, at)) for at in range(column, column + columns)]
            column += columns
        row += rows
    _check_extent(filled, len(filled))
    return replace(facts, merged=merged)


def _check_extent(cells: Iterable[Reference], count: int) -> None:
    cells = list(cells)
    if cells and (max(cells)[0] + 1) * (max(column for _, column in cells) + 1) > MAX_EMPTY_CELLS + 20 * count:
        row, column = max(cells, key=lambda cell: cell[0] / 2**20 + cell[1] / 2**14)  # By the size of a sheet.
        raise FarCell(name_of((row, column)))


def name_of(cell: Reference) -> str:
    return f"{_letters(cell[1])}{cell[0] + 1}"


def _letters(column: int) -> str:
    return "" if column < 0 else _letters(column // 26 - 1) + chr(ord("A") + column % 26)


def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1
