"""With three features and a linear model, the boundary itself: a plane in space."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pipeline.objects import VECTORS
from pipeline.objects.collection import dense
from pipeline.reporting import style
from pipeline.reporting.boundary import MAX_VECTOR_POINTS, TRAINING_ROWS, WRONG, class_key, wrong_mark
from pipeline.reporting.boundary_view import nested_score, wrong_when_held_out
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.style import GREY, class_styles
from pipeline.results.formats import Document
from pipeline.results.wording import shorten
from pipeline.selection.result import NestedResult
from pipeline.support.arrays import Floats

EXACT = 1e-6  # Of the values' range.
MIN_ROWS = 12  # With fewer, any function fits a plane or a bowl.


class SpaceView(Document):
    FORMAT = 1
    REMEDY = "Delete it, and the run's picture is shown instead."

    nested: str  # The score on held-out rows.
    classes: list[str]
    axis_names: list[str]  # Of x, y and z. The plane is most nearly level with this z.
    points: list[tuple[float, float, float]]
    codes: list[int]
    wrong: list[int]  # Positions among the points.
    heights: tuple[float, float, float]  # On the plane, z = heights · (x, y, 1).


def view_space(study: NestedResult) -> SpaceView | None:
    """None unless there are two classes, three numeric features, and decision values that are linear in them."""
    sample, layout = study.sample, study.sample.layout
    if (
        layout.kind != VECTORS
        or layout.categories
        or layout.objects
        or (len(layout.features), len(sample.classes)) != (3, 2)
    ):
        return None
    rows = np.sort(np.random.default_rng(0).permutation(len(sample))[:MAX_VECTOR_POINTS])
    rows = rows[np.isfinite(dense(sample.X[rows])).all(axis=1)]
    if len(rows) < MIN_ROWS or (decisions := study.model.decide(sample.X[rows])[1]) is None:
        return None
    X = dense(sample.X[rows])
    weights = _exact_fit(
        np.column_stack([X, np.ones(len(X))]), decisions[1] - decisions[0] - 2 * study.model.boundary_log_odds
    )
    if weights is None:
        return None
    upward = int(np.abs(weights[:3] * np.ptp(X, axis=0)).argmax())
    order = [*(feature for feature in range(3) if feature != upward), upward]
    return SpaceView(
        nested=nested_score(study),
        classes=sample.names,
        axis_names=[layout.features[feature] for feature in order],
        points=X[:, order].tolist(),
        codes=sample.y[rows].tolist(),
        wrong=np.flatnonzero(np.isin(rows, wrong_when_held_out(study))).tolist(),
        heights=(-weights[[*order[:2], 3]] / weights[upward]).tolist(),
    )


def plot_boundary_3d(view: SpaceView) -> Drawing:
    points, codes = np.array(view.points), np.array(view.codes)
    (x, y, z), (handles, labels) = points.T, class_key(view.classes)
    handles, labels = [*handles, wrong_mark(), Patch(color=GREY, alpha=0.3)], [*labels, WRONG, "boundary"]  # type: ignore[list-item]

    def paint(figure: Figure) -> None:
        axes: Any = figure.add_subplot(projection="3d", computed_zorder=False, elev=14, azim=-58)
        _draw_bowl(axes, x, y, z)
        xs, ys = np.meshgrid(np.linspace(x.min(), x.max(), 40), np.linspace(y.min(), y.max(), 40))
        level = view.heights[0] * xs + view.heights[1] * ys + view.heights[2]
        level[(level < z.min()) | (level > z.max())] = np.nan
        axes.plot_surface(xs, ys, level, color=GREY, alpha=0.3, shade=False, linewidth=0, zorder=3, rasterized=True)
        above = z > np.column_stack([x, y, np.ones(len(x))]) @ view.heights
        for side, depth in ((~above, 2), (above, 4)):  # Seen from above, the plane veils only the rows below it.
            for code, (colour, marker) in enumerate(class_styles(2)):
                shown = points[side & (codes == code)].T
                axes.scatter(*shown, s=12, color=colour, marker=marker, linewidths=0, depthshade=False, zorder=depth)
        wrong = points[view.wrong].T
        axes.scatter(*wrong, s=20, color="black", marker="x", linewidths=0.9, depthshade=False, zorder=5)
        names = [shorten(name, 24) for name in view.axis_names]
        axes.set(xlabel=names[0], ylabel=names[1], zlabel=names[2], zlim=(z.min(), z.max()))
        axes.locator_params(nbins=4)
        axes.set_box_aspect((1, 1, 0.95), zoom=0.98)
        style.add_legend(figure, handles, labels)

    about = [f"{view.nested}.", TRAINING_ROWS]
    return Drawing("the final model's plane in three dimensions", about, style.RUN_WIDTH, 4.7, paint)


def _draw_bowl(axes: Any, x: Floats, y: Floats, z: Floats) -> None:
    """If the rows lie on a paraboloid about the origin, as they do when the third feature lifts the other two."""
    squares = x**2 + y**2
    if (weights := _exact_fit(np.column_stack([squares, np.ones(len(x))]), z)) is not None:
        radius, angle = np.meshgrid(np.linspace(0, np.sqrt(squares.max()), 25), np.linspace(0, 2 * np.pi, 73))
        surface = radius * np.cos(angle), radius * np.sin(angle), weights[0] * radius**2 + weights[1]
        axes.plot_wireframe(*surface, rstride=4, cstride=3, color="#999999", linewidth=0.35, zorder=1)


def _exact_fit(terms: Floats, values: Floats) -> Floats | None:
    weights = np.asarray(np.linalg.lstsq(terms, values)[0], float)
    return weights if np.abs(terms @ weights - values).max() < EXACT * np.ptp(values) else None
