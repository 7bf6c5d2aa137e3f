"""Finds the table in a grid of cells: past any title and beside any notes, with or without a header."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipeline.data.cells import as_text, is_filled, is_number, text_of
from pipeline.data.questions import ask
from pipeline.data.readers.header import ROW_NAMES, Header, Row, find_header, is_value
from pipeline.data.readers.source import HEAD_LINES, ReadOptions, Source, in_chunks
from pipeline.data.table import Table, distinct_names
from pipeline.errors import UserError
from pipeline.support.messages import Setting

NO_HEADER = "No header, so columns go by their position from 0."
SIDE_NOTES = "notes beside the table"
MAX_DESCRIPTIONS = 10


def tables_from(grid: Iterator[Row], source: Source, line_word: str, *, typed: bool = False) -> Iterator[Table]:
    """Cells are stripped text, or if `typed` also numbers and dates."""
    empty_lines: list[int] = []
    rows = _filled_rows(grid, source.options, empty_lines)
    head = list(itertools.islice(rows, HEAD_LINES))
    if not head:
        return
    as_written = [Row(row.line, list(map(text_of, row.cells))) for row in head] if typed else head
    header = find_header(as_written, source, line_word)
    body, cells = head[header.rows :], header.cells
    titles = [f"{header.tops.get(position, '')} {cell}" for position, cell in enumerate(cells)]
    names, unnamed = distinct_names(titles, source.options.expected)
    least = max((position + 1 for position, cell in enumerate(cells) if cell), default=len(cells))
    notes = header.notes if header.exists else [*header.notes, NO_HEADER]
    empty = Table(
        str(source.path),
        names,
        [],
        np.empty(0, np.int64),
        line_word,
        header.exists,
        unnamed,
        cells,
        nominal=frozenset(names[position] for position in header.nominal),
        asides={names[position]: reason for position, reason in header.asides.items()},
        target=None if header.target is None else names[header.target],
    )
    place = f"{source.path}, {line_word}"
    for chunk in in_chunks(_without_headers(itertools.chain(body, rows), header, place, notes), len(names)):
        block = np.empty((len(chunk), len(names)), dtype=object)
        block[:] = [_fitted(row, len(names), least, place) for row in chunk]
        lines = np.array([row.line for row in chunk])
        gaps = [line for line in empty_lines if body[0].line < line < lines[-1]][:1]
        remarks = notes + [f"Skipped rows with only empty cells, the first at {line_word} {line}." for line in gaps]
        text = ".," if typed else "".join(["".join(row.cells) for row in chunk])
        marks = "".join(mark for mark in ".," if mark in text)
        yield replace(empty, columns=list(block.T), lines=lines, marks=marks, notes=remarks)


def transposed(table: Table, source: Source) -> Iterator[Table]:
    """Its header becomes the first column, and its first column of names the header."""
    first = table.header if table.has_header and table.header else []
    grid = [Row(at + 1, [*first[at : at + 1], *cells.tolist()]) for at, cells in enumerate(table.columns)]
    # Columns that describe the features are now rows of words: the first holds their names.
    wordy = list(itertools.takewhile(lambda row: not any(map(is_number, map(text_of, row.cells[1:]))), grid))
    notes = [*table.notes, "Transposed: each column of the file is one example."]
    if 1 < len(wordy) < len(grid):
        grid = [grid[0], *grid[len(wordy) :]]
        notes.append(f"The features are named by column 1. The next {len(wordy) - 1} hold no numbers, and are skipped.")
    header, described = source.options.header, _count_descriptions(table)
    if header is None and len(first) > 1 and ROW_NAMES.fullmatch(first[0]) and not is_number(first[1]):
        header = True  # Also where the features are numbered, as Entrez genes are.
        grid[0].cells[0] = ""
    options = replace(source.options, header=header, skip_rows=0)
    for chunk in tables_from(iter(grid), Source(source.path, options), "column", typed=True):
        chunk = replace(chunk, column_word="row", separator=table.separator, notes=[*notes, *chunk.notes])
        yield _with_descriptions(chunk, chunk.names[bool(first) :][:described], source.options)


def _count_descriptions(table: Table) -> int:
    """The rows of words between the header and the numbers, such as the examples' classes or batches."""
    for count in range(min(len(table), MAX_DESCRIPTIONS + 1)):
        if any(is_value(text_of(cells[count])) for cells in table.columns[1:]):
            return count
    return 0


def _with_descriptions(table: Table, names: list[str], options: ReadOptions) -> Table:
    """They are no features, but one of them may well be the target."""
    last = table.names[-1]
    unsettled = names and options.whole and options.target is None and options.labels is None
    if unsettled and all(map(is_number, as_text(table[last][is_filled(table[last])]))):
        readings = [(f"it is {name!r}", Setting("dataset.target", name)) for name in (*names, last)]
        ask(f"The target of {table.origin} could be a row of words at its top, or its last row.", *readings)
        table = replace(table, target=names[0])
    return replace(table, asides=table.asides | dict.fromkeys(names, "words above the numbers"))


def with_side_notes(table: Table) -> Table:
    """Marks a legend or a few sums: short columns beyond an empty one, or unnamed ones at the table's edge."""
    blank = {name for name in table.unnamed if not is_filled(table[name]).any()}
    if not table.unnamed or not (blank or table.has_header):
        return table
    asides: dict[str, str] = {}
    for names in (table.names[::-1], table.names):
        outer = list(itertools.takewhile(lambda name: name in blank or _is_short(table, name), names))
        if len(outer) == len(names):
            continue
        while outer and outer[-1] not in blank and not (table.has_header and outer[-1] in table.unnamed):
            outer.pop()  # A column of the table itself, with few values.
        asides |= {name: SIDE_NOTES for name in outer if name not in blank}
    return replace(table, asides=table.asides | asides)


def _is_short(table: Table, name: str) -> bool:
    filled = np.flatnonzero(is_filled(table[name]))
    if table.has_header and name not in table.unnamed and not len(filled):
        return True
    if not len(filled) or 2 * len(filled) >= len(table):
        return False
    words = sum(not is_number(text) for text in as_text(table[name][filled]))
    return bool(2 * (np.ptp(filled) + 1) < len(table) and (words or filled[0] < 5 or name in table.unnamed))


def _filled_rows(grid: Iterator[Row], options: ReadOptions, empty_lines: list[int]) -> Iterator[Row]:
    """Notes the first rows of empty cells. Unlike a blank line, such a row might have been meant as data."""
    skip, width = options.skip_rows or 0, 0
    for row in grid:
        has_cells = any(cell != "" for cell in row.cells)
        if (has_cells or (options.keep_empty and len(row.cells) == width == 1)) and row.line > skip:
            width = len(row.cells)
            yield row
        elif len(row.cells) > 1 and row.line > skip and len(empty_lines) < HEAD_LINES:
            empty_lines.append(row.line)


def _without_headers(rows: Iterator[Row], header: Header, place: str, notes: list[str]) -> Iterator[Row]:
    """Where tables were pasted below each other, the header comes again, perhaps under a title."""
    names = [cell for cell in header.cells if cell]
    if len(names) < 2 or all(map(is_number, names)):
        yield from rows
        return
    known, titles, told = set(names), list[Row](), False
    for row in rows:
        first = next(cell for cell in row.cells if cell != "")
        if isinstance(first, str) and first in known and {cell for cell in row.cells if cell != ""} == known:
            if [cell for cell in row.cells if cell] != names:
                raise UserError(f"{place} {row.line} repeats the header in another order. Give all rows one order.")
            if not told:
                notes.append(
                    f"{place} {row.line} repeats the header. It is skipped with any title above it, and the blocks "
                    "are read as one table. If they are groups, add a column that says so."
                )
            titles, told = [], True
        elif isinstance(first, str) and row.cells[-1] in ("", first) and row.filled == 1 and not is_number(first):
            titles.append(row)
        else:
            yield from titles
            yield row
            titles = []
    yield from titles


def _fitted(row: Row, width: int, least: int, place: str) -> list[str]:
    cells = row.cells
    if len(cells) == width:
        return cells
    # A lone cell is a note below the table. It has no label, so it is counted and left out later.
    if any(cells[width:]) or (len(cells) < least and (len(cells) > 1 or is_number(cells[0]))):
        raise UserError(
            f"{place} {row.line} has {len(cells)} cells where the table has {width}. Put quotes around cells that "
            "contain the separator. If the table was misjudged, set ",
            Setting("dataset.separator"),
            " or ",
            Setting("dataset.skip_rows"),
            ".",
        )
    return cells[:width] + [""] * (width - len(cells))
