"""What a report is made of. All text in it is plain: each format escapes it in its own way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

_NUMERIC = re.compile(r"([-+−–<>\d.,%!() ]|(?<=\d)e(?=[-+])| to | of | s\b|not finite)*")


class Link(str):
    """Words that lead to the heading or the details whose `key` is the `target`."""

    target: object

    def __new__(cls, text: str, target: object) -> Self:
        link = super().__new__(cls, text)
        link.target = target
        return link


@dataclass(frozen=True, eq=False)
class Heading:
    level: int
    text: str
    key: object = None


class Tile(NamedTuple):
    label: str
    value: str
    detail: str


@dataclass(frozen=True)
class Tiles:
    """What a reader should see at a glance."""

    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Paragraph:
    text: str | Sequence[str]  # In pieces if some are links.
    tone: str = "plain"  # Or "lead", "note", "caution", "alarm".

    @property
    def pieces(self) -> Sequence[str]:
        return [self.text] if isinstance(self.text, str) else self.text


@dataclass(frozen=True)
class Bullets:
    items: Sequence[tuple[str, str]]  # A bold opening, and the rest.


@dataclass(frozen=True)
class Table:
    """Each row maps column titles to cells. A column that is empty throughout is left out."""

    rows: Sequence[dict[str, str]]
    highlighted: int | None = None
    stressed: str | None = None  # A column.
    caption: str = ""  # It says whose numbers these are, and on which rows.
    label: str = ""  # As in "Table 2."

    def on(self, data: str) -> Self:
        return replace(self, caption=self.caption and f"{data}. {self.caption}")

    @property
    def is_short(self) -> bool:
        """Whether it is kept on one page."""
        return len(self.rows) <= 16

    @property
    def columns(self) -> list[str]:
        titles = dict.fromkeys(title for row in sorted(self.rows, key=len, reverse=True) for title in row)
        return [title for title in titles if any(row.get(title) for row in self.rows)]

    @property
    def numeric_columns(self) -> list[str]:
        return [title for title in self.columns if all(_NUMERIC.fullmatch(row.get(title, "")) for row in self.rows)]


@dataclass(frozen=True)
class Picture:
    name: str  # In the figures' folder, as .png and .svg.
    title: str  # Whose it is, and what it shows.
    details: str
    width: float  # Inches.
    label: str = ""  # As in "Figure 2."

    def on(self, data: str) -> Self:
        return replace(self, title=f"{data}. {self.title}")

    @property
    def caption(self) -> str:
        return f"{self.title}. {self.details}".strip()


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True, eq=False)
class Details:
    """Folded away. In a report it goes to the appendix, which is not printed."""

    summary: str
    blocks: Sequence["Block"]
    key: object = None
    for_paper: bool = False  # Whether the Word file has it, as a supplement.

    def on(self, data: str) -> Self:
        blocks = [one.on(data) if isinstance(one, Table | Picture) else one for one in self.blocks]
        return replace(self, summary=f"{data}. {self.summary}", blocks=blocks)


Block = Heading | Tiles | Paragraph | Bullets | Table | Picture | Code | Details
