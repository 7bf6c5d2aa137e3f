"""A plot as a value. A run's own copy has a heading that names the run, and a report gives the same words as text."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.text import Text
from numpy.typing import NDArray

from pipeline.reporting import style
from pipeline.results.files import replacing

FORMATS = ("png", "svg")
SCREEN_DPI, PRINT_DPI = 200, 300
SVG: dict[str, Any] = {"dpi": 150, "metadata": dict.fromkeys(["Creator", "Date", "Format", "Type"])}
LEAST_HEADED_WIDTH = 4.6  # Inches.


class ShownFigure(Figure):
    """A notebook shows it even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=110)
        return buffer.getvalue()


@dataclass(frozen=True)
class Drawing:
    title: str  # What it shows, as in "confusion matrix".
    details: Sequence[str]  # Sentences on how to read it.
    width: float  # Inches.
    height: float
    paint: Callable[[Figure], None]

    def figure(self, whose: str) -> Figure:
        with self._painted(whose) as figure:
            _lay_out(figure)
            figure.draw_without_rendering()  # Ticks are made late, and must get our settings too.
        return figure

    def save(self, path: Path, whose: str | None) -> None:
        """In every format. Without `whose`, it is for a paper: it has no heading, and more pixels."""
        with self._painted(whose) as figure:
            _save(figure, path)

    @contextmanager
    def _painted(self, whose: str | None) -> Iterator[Figure]:
        """No window system and no global figure is involved."""
        logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # A fallback font may have no bold.
        with matplotlib.rc_context(style.SETTINGS), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            # Laid out at another resolution, small text would come out wider than its room.
            figure = ShownFigure((self.width, self.height), SCREEN_DPI if whose else PRINT_DPI, layout="constrained")
            FigureCanvasAgg(figure)
            if whose:
                self._add_heading(figure, whose)
            self.paint(figure)
            yield figure

    def _add_heading(self, figure: Figure, whose: str) -> None:
        """From the figure's left edge, where long tick labels would push the axes' own heading off it."""
        width = max(self.width, LEAST_HEADED_WIDTH)
        title, details = heading = style.heading_of(f"{whose}: {self.title}", self.details, width, 7)
        height = self.height * width / self.width + style.height_of(heading)
        figure.set_size_inches(width, height)
        figure.text(0.01, 1 - 0.05 / height, title, va="top", size=9.5, weight="bold")
        below = 0.08 + 1.2 * style.LINE * len(title.splitlines())
        figure.text(0.01, 1 - below / height, details, va="top", size=8, color=style.GREY)
        figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - style.height_of(heading) / height))


def _lay_out(figure: Figure) -> None:
    for text in figure.findobj(Text):
        if families := style.fallbacks(text.get_text())[0]:
            text.set_fontfamily([style.DEFAULT_FONT, *families, "sans-serif"])
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # Otherwise each format would be drawn twice.


def _save(figure: Figure, path: Path) -> None:
    _lay_out(figure)
    figure.savefig(io.BytesIO(), format="rgba", dpi=figure.dpi)
    pixels = np.array(cast(FigureCanvasAgg, figure.canvas).buffer_rgba())
    with ThreadPoolExecutor(1) as thread:  # Compression is the one part of drawing that lets go of Python's lock.
        compressed = thread.submit(_write_png, pixels, figure.dpi, path.with_suffix(".png"))
        with replacing(path.with_suffix(".svg")) as file:
            figure.savefig(file, format="svg", **SVG)
        compressed.result()


def _write_png(pixels: NDArray[np.uint8], dpi: float, path: Path) -> None:
    with replacing(path) as file:
        imsave(cast(BinaryIO, file), pixels, format="png", origin="upper", dpi=dpi, pil_kwargs={"compress_level": 3})
