"""Decision boundaries of final models, alone or as panels, with an SVM's margins and support vectors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from pipeline.reporting import style
from pipeline.reporting.boundary_view import BoundaryView
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.style import GREY, INK, class_styles
from pipeline.results.wording import capitalised, shorten, shorten_apart

MAX_PANELS = 4  # Of one figure, so that it fits on a page.
MAX_NAMED_CLASSES = 30  # With more, styles repeat too often for a key.
MAX_VECTOR_POINTS = 1000  # More would make the SVG slow to show.
TRAINING_ROWS = "The points are training rows, so they look better separated than new rows would."
WRONG = "wrong when held out"


def plot_boundary(view: BoundaryView) -> Drawing:
    handles, labels = _key([view])

    def paint(figure: Figure) -> None:
        _draw(figure.add_subplot(), view, 1)
        style.add_legend(figure, handles, labels)

    about = [
        describe_view(view.model, view.params, view.nested),
        " ".join([TRAINING_ROWS, *view.projection, *view.remarks]),
    ]
    height = 3.4 + style.legend_shape(labels, style.RUN_WIDTH)[1]
    return Drawing("boundary of the final model", about, style.RUN_WIDTH, height, paint)


def describe_view(model: str, params: str, nested: str) -> str:
    return f"{capitalised(model)}{params and f', with {params}'}. {nested}."


def plot_boundaries(names: Sequence[str], views: Sequence[BoundaryView]) -> Drawing:
    """Panels in one plane share their axes."""
    rows, width = math.ceil(len(views) / 2), style.PAGE_WIDTH / 2 - 0.45
    projections = list(dict.fromkeys(line for view in views for line in view.projection))
    headings = [
        style.heading_of(name, [view.nested, shorten(view.params or view.model, 96), *view.remarks], width)
        for name, view in zip(names, views, strict=True)
    ]
    handles, labels = _key(views)
    one_plane = all((view.limits, view.axis_names) == (views[0].limits, views[0].axis_names) for view in views)

    def paint(figure: Figure) -> None:
        for place, (view, own_heading) in enumerate(zip(views, headings, strict=True)):
            axes = figure.add_subplot(rows, 2, place + 1)
            _draw(axes, view, 0.6)
            style.set_heading(axes, own_heading)
            if one_plane and place % 2:
                axes.set(ylabel="", yticklabels=[])
            if one_plane and place + 2 < len(views):
                axes.set(xlabel="", xticklabels=[])
        style.add_legend(figure, handles, labels)

    height = 0.3 + style.legend_shape(labels, style.PAGE_WIDTH)[1] + rows * (2.2 + max(map(style.height_of, headings)))
    about = [" ".join([TRAINING_ROWS, *projections])]
    return Drawing("boundaries of the final models", about, style.PAGE_WIDTH, min(height, style.PAGE_HEIGHT), paint)


def _draw(axes: Axes, view: BoundaryView, size: float) -> None:
    shares: Any = {"transform": axes.transAxes}
    for rings, (colour, _) in zip(view.regions, class_styles(len(view.regions)), strict=True):
        if rings:
            outline = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
            axes.add_artist(PathPatch(outline, facecolor=colour, alpha=0.14, linewidth=0, **shares))
    for curves, width, dashes in ((view.boundaries, 1.2, "solid"), (view.margins, 0.7, "dashed")):
        lines = LineCollection(curves, colors=INK, linewidths=width, linestyles=dashes, zorder=4, **shares)
        axes.add_collection(lines, autolim=False)
    (x, y), codes, support = np.array(view.points).T, np.array(view.codes), view.support or []
    area = size * float(np.clip(5000 / len(codes), 4, 16))
    shares["rasterized"] = len(codes) > MAX_VECTOR_POINTS
    wrong = np.isin(np.arange(len(codes)), view.wrong)
    for code, (colour, marker) in enumerate(class_styles(len(view.classes))):
        for own, depth in (((codes == code) & ~wrong, 2), ((codes == code) & wrong, 6)):  # A cross hides no class.
            axes.scatter(x[own], y[own], s=area, color=colour, marker=marker, linewidths=0, zorder=depth, **shares)
    ring: Any = {"facecolors": "none", "edgecolors": GREY, "linewidths": 0.02 * area + 0.15}
    axes.scatter(x[support], y[support], s=3.4 * area, zorder=3, **ring, **shares)
    cross: Any = {"color": "black", "marker": "x", "linewidths": 0.03 * area + 0.5}
    axes.scatter(x[wrong], y[wrong], s=2.8 * area, zorder=5, **cross, **shares)
    axes.set(xlim=view.limits[0], ylim=view.limits[1])
    for axis, name, scaled in zip((axes.xaxis, axes.yaxis), view.axis_names, view.scaled, strict=True):
        axis.set_label_text(shorten(name, 44 if axis is axes.xaxis else 36))
        if not scaled:
            axis.set_ticks([])


def class_key(classes: Sequence[str]) -> tuple[list[Line2D], list[str]]:
    styles = class_styles(len(classes))
    handles = [Line2D([], [], color=colour, marker=marker, markersize=5, linestyle="none") for colour, marker in styles]
    return handles, shorten_apart(classes, 24)


def wrong_mark() -> Line2D:
    return Line2D([], [], color="black", marker="x", markersize=5, linestyle="none")


def support_mark() -> Line2D:
    return Line2D([], [], color=GREY, marker="o", markersize=7, fillstyle="none", markeredgewidth=0.6, linestyle="none")


def _key(views: Sequence[BoundaryView]) -> tuple[list[Line2D], list[str]]:
    handles, labels = class_key(views[0].classes) if len(views[0].classes) <= MAX_NAMED_CLASSES else ([], [])
    marks = {WRONG: wrong_mark(), "boundary": Line2D([], [], color=INK, linewidth=1.2)}
    if any(view.support is not None for view in views):
        marks["margin"] = Line2D([], [], color=INK, linewidth=0.7, linestyle="dashed")
        marks["support vector"] = support_mark()
    return [*handles, *marks.values()], [*labels, *marks]
