"""All that the plot of a regression's final model shows, as plain data, so that a report can draw several."""

from contextlib import suppress
from typing import Any

import numpy as np

from pipeline.data.limits import MAX_COLUMNS
from pipeline.errors import UserError
from pipeline.objects import VECTORS
from pipeline.reporting.boundary_view import grid_resolution, nested_score, padded, support_among
from pipeline.reporting.plane import MAX_POINTS, Plane, choose_plane, outputs_at
from pipeline.results.formats import Document
from pipeline.results.wording import describe_params
from pipeline.selection.result import NestedResult
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import significant

CURVE_POINTS, SURFACE_POINTS = 400, 70


class FitView(Document):
    """Either a `curve` with the target on the second axis, or a `surface` on which the target is a colour."""

    FORMAT = 1
    REMEDY = "Delete it, and the report shows the run's picture instead."

    model: str
    params: str
    nested: str  # The score on held-out rows.
    remarks: list[str]  # On this model.
    projection: list[str]  # On how the rows got their places.
    target: str
    axis_names: tuple[str, str]
    limits: tuple[tuple[float, float], tuple[float, float]]
    points: list[tuple[float, float]]
    observed: list[float]
    support: list[int] | None  # Positions among the points.
    tube: float | None  # In the target's units.
    # Both are predictions at even steps between the limits.
    curve: list[float] | None = None
    surface: list[list[float]] | None = None


def view_fit(study: NestedResult, target: str) -> FitView:
    sample = study.sample
    if sample.layout.kind == VECTORS and len(sample.layout.features) <= MAX_COLUMNS:
        # A kernel may be undefined between the rows, as a histogram's is where a share would be negative.
        with suppress(UserError):
            plane = choose_plane(study.model, sample)
            return _surface(study, target, plane) if plane.axis_names[1] else _curve(study, target, plane)
    return _along_the_fit(study, target)


def _curve(study: NestedResult, target: str, plane: Plane) -> FitView:
    x, y = plane.points[:, 0], study.sample.y[plane.rows]
    points = np.column_stack([x, y])
    grid = np.linspace(padded(x)[0], padded(x)[1], CURVE_POINTS)
    curve, tube = _predicted(study, grid[:, None], plane), study.model.params.get("tube", 0)
    inside = np.column_stack([grid, curve])[(grid >= x.min()) & (grid <= x.max())]
    limits = padded(np.vstack([points, inside + np.array([0, tube]), inside - np.array([0, tube])]))
    return _view(study, target, plane.rows, points, limits, (plane.axis_names[0], target), curve=curve.tolist())


def _surface(study: NestedResult, target: str, plane: Plane) -> FitView:
    model, limits = study.model, padded(plane.points)
    resolution = min(grid_resolution(model, plane), SURFACE_POINTS)
    grid = np.stack(np.meshgrid(*np.linspace(limits[0], limits[1], resolution).T), axis=-1).reshape(-1, 2)
    surface, projection, remarks = _predicted(study, grid, plane).reshape(resolution, resolution), [], []
    if plane.distortion is not None:
        projection = [f"A slice through {model.steps.n_features:,} dimensions, with the rows projected onto it."]
        remarks = [f"Projecting moves their predictions by {significant(plane.distortion)} on average."]
    shapes = {"surface": surface.tolist(), "projection": projection, "remarks": remarks}
    return _view(study, target, plane.rows, plane.points, limits, plane.axis_names, **shapes)


def _along_the_fit(study: NestedResult, target: str) -> FitView:
    """Where rows have no coordinates, the model's own value is one: along it, the fit is a straight line."""
    sample = study.sample
    rows = np.sort(np.random.default_rng(0).permutation(len(sample))[:MAX_POINTS])
    points = np.column_stack([study.model.decide(sample.X[rows])[0], sample.y[rows]])
    limits = padded(np.repeat(points.reshape(-1, 1), 2, axis=1))
    return _view(study, target, rows, points, limits, ("The model's value", target), curve=limits[:, 0].tolist())


def _predicted(study: NestedResult, points: Floats, plane: Plane) -> Floats:
    return np.asarray(outputs_at(study.model, points, plane.lift, study.model.predictions))


def _view(
    study: NestedResult,
    target: str,
    rows: Indices,
    points: Floats,
    limits: Floats,
    axis_names: tuple[str, str],
    **shapes: Any,
) -> FitView:
    model, total = study.model, len(study.sample)
    title, remarks = model.predictor.caption(study.learner.title, total)
    remarks, support = remarks + shapes.pop("remarks", []), support_among(model, rows)
    drawn = [f"A random {len(rows):,} rows are drawn."] if len(rows) < total else []
    return FitView(
        model=title,
        params=describe_params(model.params),
        nested=nested_score(study),
        remarks=remarks + ([] if model.diagnostics.converged else ["This fit did not converge."]),
        projection=shapes.pop("projection", []) + drawn,
        target=target,
        axis_names=axis_names,
        limits=limits.T.tolist(),
        points=points.tolist(),
        observed=study.sample.y[rows].tolist(),
        support=support,
        tube=None if support is None else model.params.get("tube", model.params["epsilon"]),
        **shapes,
    )
