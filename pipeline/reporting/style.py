"""The look that all plots share, with installed fonts for the characters that matplotlib's own lacks."""

import functools
import itertools
import math
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from matplotlib import font_manager, ft2font
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.results.wording import printable

# Okabe and Ito's palette, which stays distinct with colour blindness. Marker shapes repeat the distinction.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#B8AC1C")
RUN_COLOURS = ("#332288", "#882255", "#117733", "#777777", "#661100", "#000000")  # None is a class's colour.
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
INK, GREY = "#222222", "#555555"
# Figures are drawn at the size at which they print, so a font size is what the reader gets.
PAGE_WIDTH, PAGE_HEIGHT = 7.0, 8.5  # Inches: within the margins of A4 or Letter, with room for a caption.
RUN_WIDTH = 5.4  # Of one run's plots, which MLflow shows side by side.
HALF_WIDTH = 3.4  # Two of these stand side by side on a page.
SMALLEST = 7.5  # Points.
LINE = 0.135  # Inches, for a line of 8-point text.

SETTINGS: Any = {
    "font.size": 8.5,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.edgecolor": INK,
    "axes.linewidth": 0.6,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "hatch.linewidth": 0.5,
    "text.parse_math": False,  # A label with $ signs is text.
    "svg.fonttype": "none",  # Text stays text, so a reader's fonts can show what ours cannot.
    "svg.hashsalt": "kernelsweep",
}
DEFAULT_FONT = "DejaVu Sans"


def class_styles(n_classes: int) -> list[tuple[str, str]]:
    return list(itertools.islice(zip(itertools.cycle(COLOURS), itertools.cycle(MARKERS)), n_classes))


def characters(inches: float, points: float = 8) -> int:
    """About how many fit on a line."""
    return int(inches * 72 / (0.57 * points))


def wrapped(text: str, length: int, lines: int = 3) -> str:
    return textwrap.fill(printable(text), length, max_lines=lines, placeholder=" …", break_on_hyphens=False)


def heading_of(title: str, details: Sequence[str], inches: float, lines: int = 3) -> tuple[str, str]:
    """`lines` is the most that each of the details may take."""
    below = "\n".join(wrapped(line, characters(inches), lines) for line in details)
    return wrapped(title, characters(inches, 11)), below


def height_of(heading: tuple[str, str]) -> float:
    return LINE * (1.2 * len(heading[0].splitlines()) + len(heading[1].splitlines())) + 0.12


def set_heading(axes: Axes, heading: tuple[str, str]) -> None:
    title, details = heading
    axes.set_title(details, color=GREY)
    above = (0, 8 + 9.7 * len(details.splitlines()))
    axes.annotate(title, (0, 1), above, xycoords="axes fraction", textcoords="offset points", size=9.5, weight="bold")


def legend_shape(labels: Sequence[str], inches: float) -> tuple[int, float]:
    """The columns and the height of a legend beneath a figure."""
    lines = [label.splitlines() or [""] for label in labels]
    longest = max(len(line) for label in lines for line in label)
    rows = math.ceil(len(labels) / max(1, characters(inches) // (longest + 7)))
    return math.ceil(len(labels) / rows), rows * (LINE * max(map(len, lines)) + 0.04) + 0.12


def add_legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    columns, _ = legend_shape(labels, figure.get_figwidth())
    spacing = {"columnspacing": 1.2, "handletextpad": 0.5, "labelspacing": 0.35}
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, **spacing)


def in_pages(heights: Sequence[float], room: float) -> list[list[int]]:
    """The places of panels, in groups that each fit into so many inches."""
    pages: list[list[int]] = []
    for place, height in enumerate(heights):
        if not pages or sum(heights[one] for one in pages[-1]) + height > room:
            pages.append([])
        pages[-1].append(place)
    return pages


def fallbacks(text: str) -> tuple[list[str], str]:
    """The font families that this text needs beside the default, and the characters that no font has."""
    found = {character: _family_with(character) for character in text if not character.isascii()}
    families = [family for family in dict.fromkeys(found.values()) if family and family != DEFAULT_FONT]
    return families, "".join(character for character, family in found.items() if family is None)


@functools.cache
def _family_with(character: str) -> str | None:
    if font_manager.get_font(font_manager.findfont(DEFAULT_FONT)).get_char_index(ord(character)):
        return DEFAULT_FONT
    for font in _installed():
        if font.get_char_index(ord(character)):
            _register(font.fname)
            return str(font.family_name)
    return None


@functools.cache
def _installed() -> list[ft2font.FT2Font]:
    """Looked for anew, because matplotlib's list does not notice fonts that were installed after its first run."""
    fonts = []
    for path in sorted(font_manager.findSystemFonts(), key=lambda path: ("Bold" in path, path)):
        with suppress(OSError, RuntimeError):
            fonts.append(ft2font.FT2Font(path))
    return [font for font in fonts if font.scalable and "last" not in font.family_name.lower()]


@functools.cache
def _register(path: str) -> None:
    font_manager.fontManager.addfont(path)
