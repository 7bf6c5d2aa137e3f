"""Which of a grid's first rows are titles, which one names the columns, and which describe them further."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pipeline.data.cells import BEYOND_LIMIT, MISSING_AMONG_NUMBERS, is_number
from pipeline.data.dates import is_date
from pipeline.data.questions import ask
from pipeline.data.readers.source import Source
from pipeline.data.table import NameIndex
from pipeline.data.units import quantity
from pipeline.support.messages import Setting

MAX_VOTING_COLUMNS, MAX_VOTING_ROWS = 100, 40
ROW_NAMES = re.compile(r"(?i)|.*\b(id|genes?|probes?|features?|symbol|name)\b.*|.*_(id|ref|name|symbol)|geneid")
# Orange's second and third lines.
_TYPES = re.compile(r"c|d|s|t|continuous|discrete|numeric|categorical|string|text|time")
_FLAGS = re.compile(r"((c|m|i|w|class|meta|ignore|weight|\w+=(\\ |\S)*)( +|$))*")
_NO_FEATURE = {"m", "meta", "i", "ignore", "w", "weight"}
_SPACE = re.compile(r"(?<!\\) +")  # Between the values that a column is declared to have.


class Row(NamedTuple):
    line: int
    cells: list[Any]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


@dataclass
class Header:
    exists: bool
    cells: list[str]  # One per column; empty where it has no name.
    rows: int  # How many stand above the data.
    notes: list[str]
    tops: dict[int, str] = field(default_factory=dict)  # The heading above each name that needs one.
    # What the file declares, by position.
    nominal: list[int] = field(default_factory=list)
    asides: dict[int, str] = field(default_factory=dict)
    target: int | None = None


def find_header(head: list[Row], source: Source, line_word: str) -> Header:
    """`head` holds the first rows that are not empty, as text."""
    options = source.options
    width = statistics.mode(len(row.cells) for row in reversed(head))
    start = 0 if options.skip_rows is not None else _count_titles(head)
    if width > 1 and options.header is not False and (declared := _orange_header(head[start:])):
        return replace(declared, rows=start + declared.rows, notes=[*_titles(head[:start], line_word), *declared.notes])
    exists = options.header
    if exists is None:
        exists = _is_header(head[start], head[start + 1 :], width, source, line_word)
    if not exists and any(is_number(cell) for row in head[:start] for cell in row.cells):
        start = 0  # With no header below them, they are more likely rows with many gaps.
    end = start + exists
    tops: dict[int, str] = {}
    if exists and not options.turned:
        while end < min(start + 3, len(head) - 1) and _is_further_header(head[end], head[end + 1 :]):
            end += 1
        for lower in range(max(start, 1), end):
            if tops := _tops(head[lower - 1].cells, head[lower].cells, options.expected):
                start = lower
                break
        else:
            start += _row_of_names(head[start:end], source, line_word)
    cells = _aligned(head[start].cells, head[end:], width) if exists else [""] * width
    notes = _titles(head[: start - bool(tops)], line_word)
    notes += [f"The columns are named by {line_word}s {head[start - 1].line} and {head[start].line}."] * bool(tops)
    notes += [f"Skipped as part of the header: {_quoted(row, line_word)}." for row in head[start + 1 : end]]
    return Header(exists, cells, end, notes, tops)


def _tops(upper: list[str], lower: list[str], expected: Collection[str]) -> dict[int, str]:
    """Headings that span columns, as Week 0 and Week 8 do, if they tell the repeated names below them apart.

    The names that a model or a config has `expected` win: with the heading, or as a numbered copy without it.
    """
    upper = (upper + [""] * len(lower))[: len(lower)]
    spread = list(upper)
    for at in range(1, len(spread)):
        spread[at] = spread[at] or spread[at - 1]
    counts, wanted = Counter(filter(None, lower)), set(expected)
    known = [at for at, name in enumerate(lower) if name and f"{spread[at]} {name}" in wanted]
    repeated = [at for at, name in enumerate(lower) if counts[name] > 1]
    pairs = {(spread[at], lower[at]) for at in repeated if spread[at] and f"{lower[at]} (2)" not in wanted}
    spanning = any(spread[max(at - 1, 0) : at + 2].count(spread[at]) > 1 for at in repeated)
    if len(pairs) < len(repeated) or not (spanning or known):
        return {}
    alone = [at for at, name in enumerate(lower) if upper[at] and not name]
    return {at: spread[at] for at in [*known, *repeated, *alone]}


def _titles(rows: list[Row], line_word: str) -> list[str]:
    return [f"Skipped as a title: {_quoted(row, line_word)}." for row in rows]


def _quoted(row: Row, line_word: str) -> str:
    return f"{line_word} {row.line} ({' '.join(row.cells).strip()[:40]})"


def _count_titles(head: list[Row]) -> int:
    """Leading rows with far fewer cells than the rest, or with fewer than a row of words right below them."""
    usual = statistics.median_high(row.filled for row in head[:: 1 + len(head[-1].cells) // 1000])
    for count, (row, below) in enumerate(itertools.pairwise(head[:30])):
        names_below = below.filled > row.filled and not any(map(is_number, below.cells))
        names_below = names_below and any(is_number(c) for later in head[count + 2 : count + 4] for c in later.cells)
        if row.filled >= min(usual, max(2, 0.6 * usual)) and not names_below:
            return count
    return max(0, min(len(head), 30) - 1)


def _aligned(header: list[str], body: list[Row], width: int) -> list[str]:
    """R writes no header cell above its row names, and some UCI files have none above their labels."""
    if len(header) == width - 1 and any(row.cells[-1] for row in body):
        first_cells = [row.cells[0] for row in body]
        measured = any(is_number(cell) and not cell.isdecimal() for cell in first_cells)
        if len(set(first_cells)) == len(first_cells) and not measured:
            return ["", *header]
        # Without a decimal point in sight, the extra cell could come from a decimal comma.
        has_points = any("." in cell and is_number(cell) for row in body for cell in row.cells[:MAX_VOTING_COLUMNS])
        if has_points and not any(map(is_value, first_cells)) and all(is_value(r.cells[-1]) for r in body[:5]):
            return ["", *header]
    return header


def _is_header(first: Row, body: list[Row], width: int, source: Source, line_word: str) -> bool:
    expected, index = source.options.expected, NameIndex(first.cells)
    if any(index.get(name) is not None for name in expected if not is_number(name)):
        return True
    if expected and len({*first.cells}) == len(first.cells) and len({*first.cells} & {*expected}) >= max(2, width / 2):
        return True  # The expected names are all numbers.
    if not body:
        return not any(map(is_number, first.cells))
    cells = (_aligned(first.cells, body, width) + [""] * width)[:width]
    numbers = [float(cell) for cell in cells if cell.replace(".", "", 1).isdecimal()]
    if len(numbers) >= max(3, width - 1) and numbers == list(range(len(numbers))) and cells[0] in ("", "0"):
        return True  # What pandas writes for columns without names.
    votes = _votes(cells, body)
    if not votes["word above numbers"] and votes["new word"] <= votes["known word"]:
        return False
    if votes["word above numbers"] > votes["number"]:
        return True
    if not votes["number"] and votes["new word"] > votes["known word"]:
        return True
    if not votes["known word"] and len(numbers) > 3 and (np.diff(numbers) > 0).all():
        return True  # Wavelengths or years.
    ask(
        f"{source.path}, {line_word} {first.line} could be a header or the first row of data.",
        ("it is a header", Setting("dataset.header", True)),
        ("it is data", Setting("dataset.header", False)),
    )
    return True


def _is_further_header(row: Row, body: list[Row]) -> bool:
    """Words alone above the numbers, such as their units."""
    if any(is_value(cell) or BEYOND_LIMIT.fullmatch(cell) for cell in row.cells):
        return False
    votes = _votes(row.cells, body)
    has_unit = any(cell.startswith(("(", "[")) or quantity(f"1{cell}") for cell in row.cells[:MAX_VOTING_COLUMNS])
    # One word again and again, such as "refused", is an answer.
    words = {cell for cell, below in zip(row.cells, body[-1].cells, strict=False) if cell and is_value(below)}
    return bool(votes["word above numbers"] and (has_unit or len(words) > 1) and not votes["known word"])


def _row_of_names(rows: list[Row], source: Source, line_word: str) -> int:
    """Which of several rows of words names the columns."""
    if len(rows) == 1 or source.options.skip_rows is not None:
        return 0
    indices = [NameIndex(row.cells) for row in rows]
    found = [sum(index.get(name) is not None for name in source.options.expected) for index in indices]
    if max(found):
        return found.index(max(found))
    # Names are all there, differ, and are not in brackets.
    fitting = [
        at
        for at, row in enumerate(rows[1:], 1)
        if len({cell for cell in row.cells if cell and cell[0] not in "(["}) >= rows[0].filled
    ]
    if not fitting:
        return 0
    ask(
        f"{source.path} has more than one header row.",
        *(
            (f"the columns' names are in {_quoted(row, line_word)}", Setting("dataset.skip_rows", row.line - 1))
            for row in (rows[0], rows[fitting[0]])
        ),
    )
    return 0


def _orange_header(head: list[Row]) -> Header | None:
    """Below the names, a line gives each column's type or lists its values. The next gives roles, or is empty."""
    if len(head) < 3:
        return None
    names, types, flags = head[:3]
    roles = [set(_SPACE.split(cell)) for cell in flags.cells] if all(map(_FLAGS.fullmatch, flags.cells)) else []
    certain = any(role & {"class", "meta"} for role in roles) and not any(map(is_number, types.cells))
    certain = certain and (
        flags.filled < len(flags.cells) or any(map(is_value, head[-1].cells))
    )  # Not a table of words.
    if not certain and flags.line > types.line + 1:  # The line of roles is empty, and this one is data.
        roles = []
    body = head[2 + bool(roles) :]
    typed = [at for at, cell in enumerate(types.cells) if _TYPES.fullmatch(cell)]
    lists = {at: cell for at, cell in enumerate(types.cells) if len(_SPACE.split(cell)) > 1}
    plain = typed and len(typed) + len(lists) == len(types.cells) and any(map(is_value, head[-1].cells))
    if not body or not (certain or (plain and all(_lists_values(cell, at, body) for at, cell in lists.items()))):
        return None
    note = "The lines below the header give the columns' types, as Orange writes them."
    return Header(
        True,
        names.cells,
        2 + bool(roles),
        [note],
        nominal=[*lists, *(at for at in typed if types.cells[at] in ("d", "discrete", "categorical"))],
        asides={at: "marked so in the file" for at, role in enumerate(roles) if role & _NO_FEATURE},
        target=next((at for at, role in enumerate(roles) if role & {"c", "class"}), None),
    )


def _lists_values(cell: str, column: int, body: list[Row]) -> bool:
    declared = {value.replace("\\ ", " ") for value in _SPACE.split(cell)}
    below = {row.cells[column] for row in body if column < len(row.cells)} - {"", "?", "~"}
    return bool(below) and below <= declared


def _votes(cells: list[str], body: list[Row]) -> Counter[str]:
    positions = sorted({*range(min(len(cells), MAX_VOTING_COLUMNS)), len(cells) - 1})
    return Counter(_vote(cells[i], [row.cells[i] for row in body if i < len(row.cells)]) for i in positions)


def _vote(cell: str, below: list[str]) -> str:
    values = [value for value in below if value.casefold() not in MISSING_AMONG_NUMBERS]
    if cell.casefold() in MISSING_AMONG_NUMBERS or not values:
        return "none"
    if 2 * sum(map(is_value, values[:MAX_VOTING_ROWS])) > len(values[:MAX_VOTING_ROWS]):
        is_title = not is_value(cell) or (quantity(cell) and not any(map(quantity, values[:5])))  # As in 30 min.
        return "word above numbers" if is_title else "number"
    if cell in values:
        return "known word"
    return "new word" if 2 * len(set(values)) <= len(values) else "none"


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or quantity(cell) is not None
