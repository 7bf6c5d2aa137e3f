"""The look that all plots share."""

import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct with colour blindness. Marker shapes repeat the distinction.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#B8AC1C")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
INK = "#222222"

SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.edgecolor": INK,
    "axes.linewidth": 0.6,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "hatch.linewidth": 0.5,
    "text.parse_math": False,  # A label with $ signs is text.
}


def class_styles(n_classes: int) -> list[tuple[str, str]]:
    return list(itertools.islice(zip(itertools.cycle(COLOURS), itertools.cycle(MARKERS)), n_classes))


@contextmanager
def plot(path: Path, width: float, height: float) -> Iterator[Axes]:
    """Axes to draw on, saved on leaving. No window system and no global figure is involved."""
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure.add_subplot()
        figure.savefig(path, dpi=200, pil_kwargs={"compress_level": 3})


def set_heading(axes: Axes, title: str, details: str) -> None:
    axes.set_title(details, color="#444444")
    above = (0, 9 + 10.5 * (details.count("\n") + 1))
    axes.annotate(title, (0, 1), above, xycoords="axes fraction", textcoords="offset points", size=11, weight="bold")
