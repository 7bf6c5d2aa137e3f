"""Which mark is a file's decimal one. 1.731 and 1,731 could each be 1731, so they need evidence."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pipeline.data.cells import COMMA, POINT, Cells, are_addresses, is_number
from pipeline.data.questions import ask
from pipeline.data.table import Table
from pipeline.data.units import is_money, quantity
from pipeline.errors import UserError
from pipeline.support.messages import Either, Message, Part, Setting

MARKS = {".": "point", ",": "comma"}
# How many columns with each mark, and different cells of each, are examined. A conflict beyond shows as a stray cell.
MAX_COLUMNS, MAX_DISTINCT = 100, 1000
ENOUGH = 20  # So many clear cells in a column settle their mark.
CONVERT = "convert the column to numbers"  # The remedy in Python, where no setting names the mark.


class QuotedCell(NamedTuple):
    origin: str
    name: str  # Its line and column.
    text: str

    def __str__(self) -> str:
        return f"{self.origin}, {self.name}: {self.text!r}"


@dataclass
class ColumnMarks:
    """What the text in one column of numbers shows, by mark."""

    filled: int = 0
    clear: Counter[str] = field(default_factory=Counter)  # Cells that are numbers only with this decimal mark.
    marked: Counter[str] = field(default_factory=Counter)  # Those, and cells in which it could be either.
    shows: dict[str, QuotedCell] = field(default_factory=dict)  # The first clear cell.
    unclear: dict[str, QuotedCell] = field(default_factory=dict)
    grouped: bool = False  # Whether a clear cell has a thousands mark.
    large: set[float] = field(default_factory=set)  # Up to two of the other values from 100 on.
    money: bool = False

    @property
    def hundreds(self) -> bool:
        """Whether thousands would fit among its other cells. One value, such as 999, may be a code."""
        return len(self.large) > 1

    def note_value(self, value: float) -> None:
        if value >= 100 and not self.hundreds:
            self.large.add(value)


@dataclass
class Decimals:
    """Gathers the evidence chunk by chunk. Cells that have a type neither give evidence nor need it."""

    given: str | None = None  # By the user.
    trained: str | None = None  # For new rows: the training file's mark,
    thousands: Collection[str] = ()  # and the columns in which that had thousands marks.
    categorical: Sequence[object] = ()  # What the user has listed as such, which a remedy must repeat.
    columns: dict[str, ColumnMarks] = field(default_factory=dict)
    _separator: str | None = None
    _used: str | None = None  # The mark with which earlier chunks were read, if any of their cells depended on it.

    def mark(self, table: Table, names: Sequence[str]) -> str:
        """The decimal mark of these columns, in this chunk and all before it."""
        self._separator = table.separator
        self._examine_marked(table, [name for name in names if table[name].dtype == object])
        if self.given:
            return self.given
        mark, shown = self._shown()
        doubts = (
            (cell, written)
            for name, column in self.columns.items()
            for written, cell in column.unclear.items()
            if not (self._is_decimal(mark, column) if written == mark else self._is_thousands(mark, name))
            or self._used not in (None, mark)
        )
        if doubt := next(doubts, None):  # One answer holds for all columns.
            _ask_for_mark(*doubt, mark, shown)
        if any(column.unclear for column in self.columns.values()):
            self._used = mark
        return mark

    def grouped_columns(self, mark: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.grouped or set(column.unclear) - {mark}]

    def _examine_marked(self, table: Table, names: list[str]) -> None:
        """The columns with a point or a comma in their text, until more of them could add nothing."""
        wanted, counts = [mark for mark in MARKS if mark in table.marks], Counter[str]()
        for places, cells in table.slabs(names):
            if not wanted:
                return
            for name in [names[place] for place in places] if _marks_in(cells, wanted) else []:
                if found := _marks_in(table[name], wanted):
                    self._examine(table, name)
                    counts.update(found if name in self.columns else ())
                    wanted = [m for m in wanted if counts[m] < MAX_COLUMNS and not self._is_consistent(m, ENOUGH)]

    def _examine(self, table: Table, name: str) -> None:
        cells = table[name]
        counts = Counter(cell for cell in cells if cell != "")
        texts = {cell: _bare(cell) for cell in itertools.islice(counts, MAX_DISTINCT) if isinstance(cell, str)}
        words = sum(counts[cell] for cell, text in texts.items() if not is_number(text) and not POINT.is_blank(text))
        if 2 * words >= sum(counts[cell] for cell in itertools.islice(counts, MAX_DISTINCT)):
            return  # Text that happens to hold a number or two.
        if are_addresses(texts):
            return
        if self.given is None and self.trained is None:
            _check_not_answers(table, name, counts, self.categorical)
        column = self.columns.setdefault(name, ColumnMarks())
        column.filled += sum(counts[cell] for cell, text in texts.items() if is_number(text))
        for cell in counts:
            if isinstance(cell, int | float):
                column.note_value(cell)
        column.money |= any(map(is_money, itertools.islice(texts, 5)))
        for cell, text in texts.items():
            point, comma = POINT.number(text), COMMA.number(text)
            if point is not None and comma is not None and point != comma:
                mark, found = text[-4] if text[-4] in MARKS else ".", column.unclear
            else:
                column.note_value(point or comma or 0)
                if (point is None) == (comma is None):
                    continue
                mark, found = "," if point is None else ".", column.shows
                column.clear[mark] += counts[cell]
                column.grouped |= _other(mark) in text
            column.marked[mark] += counts[cell]
            if mark not in found:
                found[mark] = QuotedCell(table.origin, table.cell_name(int(np.argmax(cells == cell)), name), cell)

    def _shown(self) -> tuple[str, QuotedCell | None]:
        """The mark that some cell shows beyond doubt, with that cell; or else the usual one."""
        shown: dict[str, QuotedCell] = {}
        for column in self.columns.values():
            shown = column.shows | shown
        if len(shown) > 1:
            rare, usual = sorted(shown, key=self._clear_cells)
            raise conflict(shown[rare], shown[usual])
        return next(iter(shown.items()), (self.trained or ".", None))

    def _is_consistent(self, mark: str, least: int) -> bool:
        """Whether a column shows it throughout, and not in a stray cell."""
        return any(c.clear[mark] >= least and 3 * c.marked[mark] >= c.filled for c in self.columns.values())

    def _clear_cells(self, mark: str) -> int:
        return sum(column.clear[mark] for column in self.columns.values())

    def _is_decimal(self, mark: str, column: ColumnMarks) -> bool:
        """Whether 1.731 may be read as written, with `mark` in the place of the point."""
        if mark == self.trained:
            return True
        if mark == ",":
            return self._is_consistent(mark, 1 if self._separator == ";" else 2)
        if self.trained:
            return self._is_consistent(mark, 2)
        if column.money and not column.clear[mark]:  # Prices seldom have three decimals.
            return False
        # Semicolons go with decimal commas, and 850 beside 1.200 with thousands.
        doubtful = self._separator == ";" or (column.hundreds and column.marked[mark] > 2)
        if not doubtful or column.clear[mark]:
            return True
        return self._clear_cells(mark) > 1 or self._is_consistent(mark, 1)  # Not one stray 2.5 in another column.

    def _is_thousands(self, mark: str, name: str) -> bool:
        """Whether this column's unclear cells with the other mark may be read as a thousand times as large."""
        column, clear = self.columns[name], self._clear_cells(mark)
        if column.grouped or (mark == self.trained and name in self.thousands):
            return True
        if column.marked[mark] and not column.hundreds:  # One 1,731 among 1.65 and 1.712 is a slip.
            beside = column.shows.get(mark) or column.unclear[mark]
            raise conflict(column.unclear[_other(mark)], beside)
        if mark == self.trained:
            return column.hundreds and clear > 0
        if mark == "." and not self.trained:  # Semicolons go with decimal commas.
            if self._separator != ";":
                return clear > 1 or column.hundreds
            return column.hundreds and clear > 0
        return column.hundreds and self._is_consistent(mark, 3)


def _ask_for_mark(cell: QuotedCell, written: str, mark: str, shown: QuotedCell | None) -> None:
    """`written` is the mark in `cell`, and `mark` the decimal one in `shown`, if any cell shows it."""

    def settled_by(decimal: str) -> Part:
        if shown is not None and decimal != mark:
            return "write all numbers with one decimal mark"
        return Either(Message("add ", Setting("dataset.decimal", MARKS[decimal])), CONVERT)

    beside = "" if shown is None else f", beside {shown.text!r} in {shown.name}"
    ask(
        f"{cell} could be a decimal or thousands{beside}.",
        (f"the {MARKS[written]} is a decimal mark", settled_by(written)),
        ("it marks thousands", settled_by(_other(written))),
    )


def conflict(cell: QuotedCell, other: QuotedCell) -> UserError:
    return UserError(
        f"{cell} has another decimal mark than {other.text!r} in {other.name}. Write all numbers with one mark."
    )


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _bare(text: str) -> str:
    found = quantity(text)
    return found.number if found else text


def _marks_in(cells: Cells, marks: list[str]) -> list[str]:
    if not marks:
        return []
    try:
        text = "".join(cells.tolist())
    except TypeError:  # Some cells have a type.
        text = "".join([cell for cell in cells.tolist() if isinstance(cell, str)])
    return [mark for mark in marks if mark in text]


def _check_not_answers(table: Table, name: str, counts: Counter[object], categorical: Sequence[object]) -> None:
    """A survey writes the choice of options 1 and 3 as 1,3. They rise within a cell, and each occurs in many ways."""
    texts = [str(cell) for cell in counts if not POINT.is_blank(str(cell))]
    if not all(re.fullmatch(r"[1-9]\d?(,[1-9]\d?)*|0", text) for text in texts):
        return
    answers = [[int(option) for option in text.split(",")] for text in texts]
    several = [options for options in answers if len(options) > 1]
    later = {option for options in several for option in options[1:]}
    known = later & {options[0] for options in answers}
    rising = all(options == sorted(set(options)) for options in several)
    if len(several) > 1 and rising and later != {5} and 2 * len(known) >= len(later):
        text = ",".join(map(str, several[0]))
        place = table.place(int(np.argmax(table[name] == text)), name)
        as_decimals = Either(Message("add ", Setting("dataset.decimal", "comma")), CONVERT)
        listed = Message("add ", Setting("dataset.categorical", [*categorical, name]))
        ask(
            f"{place}: {text!r} could be a decimal or several answers.",
            ("it is a decimal", as_decimals),
            ("it is several answers", Either(listed, "give the column the dtype 'category'")),
        )
