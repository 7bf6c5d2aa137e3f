"""The look that all plots share, with installed fonts for the characters that matplotlib's own lacks."""

import functools
import io
import itertools
import logging
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

import matplotlib
import numpy as np
from matplotlib import font_manager, ft2font
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.text import Text
from numpy.typing import NDArray

from pipeline.results.files import replacing
from pipeline.results.wording import printable

# Okabe and Ito's palette, which stays distinct with colour blindness. Marker shapes repeat the distinction.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#B8AC1C")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
INK, GREY = "#222222", "#555555"
# Figures are drawn at the size at which they print, so a font size is what the reader gets.
PAGE_WIDTH, PAGE_HEIGHT = 7.0, 9.0  # Inches, within the report's margins on A4 or Letter.
RUN_WIDTH = 5.4  # Of one run's plots, which MLflow shows side by side.
SMALLEST = 7.5  # Points.
LINE = 0.135  # Inches, for a line of 8-point text.

Target = Path | Callable[[Figure], None]  # Where a figure goes.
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
FORMATS: dict[str, dict[str, Any]] = {
    "png": {"dpi": 200, "pil_kwargs": {"compress_level": 3}},
    "svg": {"dpi": 150, "metadata": dict.fromkeys(["Creator", "Date", "Format", "Type"])},
}
DEFAULT_FONT = "DejaVu Sans"


class ShownFigure(Figure):
    """A notebook shows it even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=110)
        return buffer.getvalue()


def class_styles(n_classes: int) -> list[tuple[str, str]]:
    return list(itertools.islice(zip(itertools.cycle(COLOURS), itertools.cycle(MARKERS)), n_classes))


@contextmanager
def figure_at(path: Target, width: float, height: float) -> Iterator[Figure]:
    """On leaving it is saved in every format, or handed over. No window system and no global figure is involved."""
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # A fallback font may have no bold.
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        # Laid out at another resolution, small text would come out wider than its room.
        figure = ShownFigure(figsize=(width, height), dpi=FORMATS["png"]["dpi"], layout="constrained")
        FigureCanvasAgg(figure)
        yield figure
        if isinstance(path, Path):
            _save(figure, path)
        else:
            _lay_out(figure)
            figure.draw_without_rendering()  # Ticks are made late, and must get these settings too.
            path(figure)


def _lay_out(figure: Figure) -> None:
    for text in figure.findobj(Text):
        if families := fallbacks(text.get_text())[0]:
            text.set_fontfamily([DEFAULT_FONT, *families, "sans-serif"])
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # Otherwise each format would be drawn twice.


def _save(figure: Figure, path: Path) -> None:
    _lay_out(figure)
    figure.savefig(io.BytesIO(), format="rgba", dpi=FORMATS["png"]["dpi"])
    pixels = np.array(cast(FigureCanvasAgg, figure.canvas).buffer_rgba())
    with ThreadPoolExecutor(1) as thread:  # Compression is the one part of drawing that lets go of Python's lock.
        compressed = thread.submit(_write_png, pixels, path.with_suffix(".png"))
        with replacing(path.with_suffix(".svg")) as file:
            figure.savefig(file, format="svg", **FORMATS["svg"])
        compressed.result()


def _write_png(pixels: NDArray[np.uint8], path: Path) -> None:
    with replacing(path) as file:
        imsave(cast(BinaryIO, file), pixels, format="png", origin="upper", **FORMATS["png"])


@contextmanager
def plot(path: Target, width: float, height: float) -> Iterator[Axes]:
    with figure_at(path, width, height) as figure:
        yield figure.add_subplot()


def characters(inches: float, points: float = 8) -> int:
    """About how many fit on a line."""
    return int(inches * 72 / (0.57 * points))


def wrapped(text: str, length: int, lines: int = 3) -> str:
    return textwrap.fill(printable(text), length, max_lines=lines, placeholder=" …", break_on_hyphens=False)


def heading_of(title: str, details: Sequence[str], inches: float) -> tuple[str, str]:
    return wrapped(title, characters(inches, 11)), "\n".join(wrapped(line, characters(inches)) for line in details)


def height_of(heading: tuple[str, str]) -> float:
    return LINE * (1.2 * len(heading[0].splitlines()) + len(heading[1].splitlines())) + 0.12


def set_heading(axes: Axes, heading: tuple[str, str]) -> None:
    title, details = heading
    axes.set_title(details, color=GREY)
    above = (0, 8 + 9.7 * len(details.splitlines()))
    axes.annotate(title, (0, 1), above, xycoords="axes fraction", textcoords="offset points", size=9.5, weight="bold")


def set_figure_heading(figure: Figure, heading: tuple[str, str]) -> None:
    """From the figure's left edge, where long tick labels would push the axes' own heading off it."""
    height, (title, details) = figure.get_figheight(), heading
    figure.text(0.01, 1 - 0.05 / height, title, va="top", size=9.5, weight="bold")
    figure.text(0.01, 1 - (0.08 + 1.2 * LINE * len(title.splitlines())) / height, details, va="top", size=8, color=GREY)
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - height_of(heading) / height))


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
