"""What a report is made of. All text in it is plain: each format escapes it in its own way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

_NUMERIC = re.compile(r"([-+−–<>\d.,%!() ]|(?<=\d)e(?=[-+])| to | of | s\b|not finite)*")


class Link(str):
    """Words that lead to the heading whose `key` is the `target`."""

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
    description: str  # For those who cannot see it.
    caption: str = ""


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Details:
    summary: str
    blocks: Sequence["Block"]


Block = Heading | Tiles | Paragraph | Bullets | Table | Picture | Code | Details
