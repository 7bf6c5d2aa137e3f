"""The final models of regressions, alone or as panels, with an SVR's tube and support vectors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pipeline.reporting import style
from pipeline.reporting.boundary import MAX_VECTOR_POINTS, describe_view, support_mark
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.fit_view import FitView
from pipeline.reporting.style import COLOURS, GREY, INK
from pipeline.results.wording import shorten

TRAINING_ROWS = "The points are training rows, so they lie closer to the fit than new rows would."
COLOURED = "The background is the prediction, and a point's colour its observed value."
TUBE: Any = {"color": COLOURS[1], "alpha": 0.3, "linewidth": 0}
MOST_RINGS = 150  # More would hide the colours.


def plot_fit(view: FitView) -> Drawing:
    def paint(figure: Figure) -> None:
        _draw(figure.add_subplot(), view, 1)
        _add_key(figure, [view])

    about = [describe_view(view.model, view.params, view.nested), " ".join([*_about([view]), *view.remarks])]
    return Drawing("fit of the final model", about, style.RUN_WIDTH, 3.6, paint)


def plot_fits(names: Sequence[str], views: Sequence[FitView]) -> Drawing:
    """The panels share their colour scale, and their axes if they are in one plane."""
    rows, width = math.ceil(len(views) / 2), style.PAGE_WIDTH / 2 - 0.75
    headings = [
        style.heading_of(name, [view.nested, shorten(view.params or view.model, 96), *view.remarks], width)
        for name, view in zip(names, views, strict=True)
    ]
    height = min(0.5 + rows * (2.2 + max(map(style.height_of, headings))), style.PAGE_HEIGHT)
    one_plane = all((view.limits[0], view.axis_names) == (views[0].limits[0], views[0].axis_names) for view in views)
    heights = [height for view in views for height in view.limits[1]]

    def paint(figure: Figure) -> None:
        for place, (view, own_heading) in enumerate(zip(views, headings, strict=True)):
            axes = figure.add_subplot(rows, 2, place + 1)
            _draw(axes, view, 0.6)
            style.set_heading(axes, own_heading)
            if one_plane:
                axes.set_ylim(min(heights), max(heights))
                axes.tick_params(labelleft=place % 2 == 0, labelbottom=place + 2 >= len(views))
                axes.yaxis.label.set_visible(place % 2 == 0)
                axes.xaxis.label.set_visible(place + 2 >= len(views))
        _add_key(figure, views)

    return Drawing("fits of the final models", [" ".join(_about(views))], style.PAGE_WIDTH, height, paint)


def _about(views: Sequence[FitView]) -> list[str]:
    coloured = [COLOURED] if any(view.surface for view in views) else []
    return [TRAINING_ROWS, *coloured, *dict.fromkeys(line for view in views for line in view.projection)]


def _colours(view: FitView) -> dict[str, Any]:
    """From the observed values alone, so all models of these rows have the same."""
    return {"cmap": "viridis", "norm": Normalize(min(view.observed), max(view.observed))}


def _rings(view: FitView) -> list[int]:
    return [] if view.support is None or (view.surface and len(view.support) > MOST_RINGS) else view.support


def _draw(axes: Axes, view: FitView, size: float) -> None:
    x, y = np.array(view.points).T
    area, many = size * float(np.clip(5000 / len(x), 5, 16)), len(x) > MAX_VECTOR_POINTS
    if view.surface:
        colours = _colours(view)
        across, up = (np.linspace(*ends, len(view.surface)) for ends in view.limits)
        axes.pcolormesh(across, up, view.surface, shading="gouraud", rasterized=True, **colours)
        if np.ptp(view.surface):
            levels = np.linspace(colours["norm"].vmin, colours["norm"].vmax, 9)
            axes.contour(across, up, view.surface, levels, colors="white", linewidths=0.4, linestyles="solid")
        rim: Any = {"edgecolors": "white", "linewidths": 0.02 * area + 0.1}
        axes.scatter(x, y, s=1.3 * area, c=view.observed, zorder=3, rasterized=many, **rim, **colours)
    elif view.curve:
        grid, curve = np.linspace(*view.limits[0], len(view.curve)), np.array(view.curve)
        if view.tube:
            axes.fill_between(grid, curve - view.tube, curve + view.tube, **TUBE)
        axes.plot(grid, curve, color=INK, linewidth=1.2, zorder=5)
        axes.scatter(x, y, s=area, color=COLOURS[0], linewidths=0, zorder=3, rasterized=many)
    ring: Any = {"facecolors": "none", "edgecolors": INK if view.surface else GREY, "linewidths": 0.02 * area + 0.15}
    axes.scatter(x[_rings(view)], y[_rings(view)], s=3.4 * area, zorder=4, rasterized=many, **ring)
    names = shorten(view.axis_names[0], 44), shorten(view.axis_names[1], 36)
    axes.set(xlim=view.limits[0], ylim=view.limits[1], xlabel=names[0], ylabel=names[1])


def _add_key(figure: Figure, views: Sequence[FitView]) -> None:
    key: dict[str, Any] = {}
    if coloured := [view for view in views if view.surface]:
        scale = ScalarMappable(**_colours(coloured[0]))
        figure.colorbar(scale, ax=figure.axes, label=shorten(coloured[0].target, 36), pad=0.02, aspect=35)
    if curves := [view for view in views if view.curve]:
        key["fit"] = Line2D([], [], color=INK, linewidth=1.2)
        key |= {"ε-tube": Patch(**TUBE)} if any(view.tube for view in curves) else {}
    if any(map(_rings, views)):
        key["support vector"] = support_mark()
    if key:
        style.add_legend(figure, list(key.values()), list(key))
