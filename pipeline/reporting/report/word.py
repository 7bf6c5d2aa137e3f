"""A report's blocks as a Word file, whose text and tables can be edited and pasted into a paper."""

import io
import itertools
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.shared import Inches, Mm, Pt, RGBColor

from pipeline.reporting.report.blocks import Block, Bullets, Code, Details, Heading, Paragraph, Picture, Table, Tiles
from pipeline.reporting.style import HALF_WIDTH, PAGE_WIDTH
from pipeline.results.files import replacing
from pipeline.results.wording import printable

UNEDITED = b"As kernelsweep wrote it."  # The archive's comment, which no word processor keeps.
# Font, points, bold and colour.
STYLES = {
    "Normal": ("Calibri", 10, False, "000000"),
    "Title": ("Calibri", 18, True, "000000"),
    "Heading 1": ("Calibri", 13, True, "000000"),
    "Heading 2": ("Calibri", 11, True, "000000"),
    "Heading 3": ("Calibri", 10, True, "000000"),
    "Caption": ("Calibri", 9, False, "000000"),
    "Cell": ("Calibri", 8.5, False, "000000"),
    "Note": ("Calibri", 8.5, False, "555555"),
    "Caution": ("Calibri", 10, False, "9C4400"),
    "Alarm": ("Calibri", 10, True, "B2182B"),
    "Code": ("Consolas", 8, False, "000000"),
}


def write_word(path: Path, title: str, blocks: Sequence[Block], figures: Path) -> None:
    document = _blank(printable(title))
    for is_half, run in itertools.groupby(blocks, lambda one: isinstance(one, Picture) and one.width <= HALF_WIDTH):
        together: list[Any] = list(run)
        if is_half:  # Side by side, in a table without lines.
            for cell, picture in zip(document.add_table(-(-len(together) // 2), 2)._cells, together, strict=False):
                _add_picture(cell.paragraphs[0], cell, picture, figures, 0.97)
        else:
            for block in together:
                _add(document, block, figures)
    document.save(content := io.BytesIO())
    with zipfile.ZipFile(content, "a") as archive:
        archive.comment = UNEDITED
    with replacing(path) as file:
        file.write(content.getvalue())


def set_aside_if_edited(path: Path) -> list[str]:
    """Several commands write a sweep's report again, and this form of it is meant to be edited. Returns what to say."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if archive.comment == UNEDITED:
            return []
    if not path.exists():
        return []
    names = (path.with_stem(f"{path.stem}-edited-{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    return [f"{path.name} had been edited, so it is kept as {kept.name}."]


def _blank(title: str) -> Any:
    document: Any = docx.Document()
    page, properties = document.sections[0], document.core_properties
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(16)
    properties.title, properties.author, properties.comments = title[:255], "", ""
    for name, (font, points, bold, colour) in STYLES.items():
        styles = document.styles
        style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.font.name, style.font.size, style.font.bold = font, Pt(points), bold
        style.font.color.rgb, spacing = RGBColor.from_string(colour), style.paragraph_format
        spacing.line_spacing, spacing.space_after = 1, Pt(1 if name == "Cell" else 5)
        spacing.space_before = Pt(10 if name.startswith("Heading") else 1 if name == "Cell" else 3)
    document.add_paragraph(title, "Title")
    return document


def _add(document: Any, block: Block, figures: Path) -> None:
    match block:
        case Heading(level, text):
            document.add_heading(printable(text), level - 1)
        case Tiles(tiles):
            _add(document, Bullets([(f"{one.label}: {one.value}", f"({one.detail})") for one in tiles]), figures)
        case Paragraph(_, tone):
            style = tone.capitalize() if tone.capitalize() in STYLES else "Normal"
            document.add_paragraph(printable("".join(block.pieces)), style)
        case Bullets(items):
            for opening, rest in items:
                _add_opened(document.add_paragraph(style="List Bullet"), opening, rest)
        case Table():
            _add_table(document, block)
        case Picture():
            _add_picture(document.add_paragraph(), document, block, figures, 1)
        case Code(text):
            document.add_paragraph("\n".join(map(printable, text.splitlines())), "Code")
        case Details(_, blocks):
            for inner in blocks:
                _add(document, inner, figures)


def _add_opened(paragraph: Any, opening: str, rest: str) -> Any:
    paragraph.add_run(printable(opening)).bold = True
    paragraph.add_run(f" {printable(rest)}")
    return paragraph


def _add_picture(paragraph: Any, container: Any, picture: Picture, figures: Path, scale: float) -> None:
    shape = paragraph.add_run().add_picture(str(figures / f"{picture.name}.png"), Inches(scale * picture.width))
    shape._inline.docPr.set("descr", printable(picture.title))
    paragraph.paragraph_format.keep_with_next = True
    _add_opened(container.add_paragraph(style="Caption"), picture.label, picture.caption)


def _add_table(document: Any, block: Table) -> None:
    if block.caption:
        caption = _add_opened(document.add_paragraph(style="Caption"), block.label, block.caption)
        caption.paragraph_format.keep_with_next = True
    columns, numeric, style = block.columns, block.numeric_columns, document.styles["Cell"].style_id
    lines = [columns, *([row.get(column, "") for column in columns] for row in block.rows)]
    table, widths = document.add_table(len(lines), len(columns), "Table Grid"), _widths(lines)
    table.autofit = False
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    for number, (row, line) in enumerate(zip(table.rows, lines, strict=True)):
        row._tr.get_or_add_trPr().extend(map(OxmlElement, ["w:cantSplit", *([] if number else ["w:tblHeader"])]))
        for cell, column, text, width in zip(row.cells, columns, line, widths, strict=True):
            cell.width, paragraph = width, cell.paragraphs[0]
            paragraph._p.style = style  # By its id: a name is looked up among all styles, for each cell.
            paragraph.add_run(printable(text)).bold = not number or number - 1 == block.highlighted or None
            paragraph.paragraph_format.keep_with_next = (block.is_short and number < len(block.rows)) or None
            if column in numeric:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT


def _widths(lines: Sequence[Sequence[str]]) -> list[Inches]:
    """Each column has room for its longest word, and for as much of its longest cell as the page allows."""
    columns = list(zip(*lines, strict=True))
    least = [0.2 + 0.082 * min(max(len(word) for cell in cells for word in cell.split(" ")), 24) for cells in columns]
    wanted = [
        max(0.2 + 0.07 * max(*map(len, cells[1:]), len(cells[0]) / 2), low)
        for cells, low in zip(columns, least, strict=True)
    ]
    share = min(max(PAGE_WIDTH - sum(least), 0) / (sum(wanted) - sum(least) or 1), 1)
    return [
        Inches((low + share * (high - low)) * min(PAGE_WIDTH / sum(least), 1))
        for low, high in zip(least, wanted, strict=True)
    ]
