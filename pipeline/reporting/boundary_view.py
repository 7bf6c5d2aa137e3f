"""All that a boundary's plot shows, as plain data. It is stored, so that a report can draw several side by side."""

from contextlib import suppress
from functools import partial
from typing import Any

import contourpy
import numpy as np

from pipeline.data.limits import MAX_COLUMNS
from pipeline.errors import UserError
from pipeline.learners.model import Model
from pipeline.objects import VECTORS
from pipeline.reporting.plane import FeatureSpace, Plane, choose_plane, class_leads, outputs_at
from pipeline.results.formats import Document
from pipeline.results.wording import describe_params, describe_score
from pipeline.selection.result import NestedResult
from pipeline.support.arrays import Floats, Indices

GRID_WORK = 2e10  # Multiplications to spend on the grid, which is coarser for a large model.
VOTE_WORK = 50  # What each ordered pair of classes costs at a point, in the same unit.
Curve = list[tuple[float, float]]  # Places are shares of the axes' lengths.


class BoundaryView(Document):
    FORMAT = 1
    REMEDY = "Delete it, and the report shows the run's picture instead."

    model: str
    params: str
    nested: str  # The score on held-out rows.
    remarks: list[str]  # On this model.
    projection: list[str]  # On how the rows got their places.
    classes: list[str]
    axis_names: tuple[str, str]
    limits: tuple[tuple[float, float], tuple[float, float]]
    scaled: tuple[bool, bool]  # Whether each axis means anything.
    points: Curve
    codes: list[int]
    support: list[int] | None  # This and the next are positions among the points.
    wrong: list[int]
    regions: list[list[Curve]]  # The rings around each class's area.
    boundaries: list[Curve]
    margins: list[Curve]


def view_boundary(study: NestedResult) -> BoundaryView:
    model, sample = study.model, study.sample
    if sample.layout.kind == VECTORS and len(model.layout.features) <= MAX_COLUMNS:
        # A kernel may be undefined between the rows, as a histogram's is where a share would be negative.
        with suppress(UserError):
            return _in_plane(study, choose_plane(model, sample))
    return _in_feature_space(study, FeatureSpace.of(model, sample))


def wrong_when_held_out(study: NestedResult) -> Indices:
    """The rows that were wrong in at least half of the repeats that tested them."""
    held_out, size = study.held_out, len(study.sample)
    misses = np.bincount(held_out.rows, held_out.prediction.predicted != held_out.prediction.truth.y, size)
    return np.flatnonzero((misses > 0) & (2 * misses >= np.bincount(held_out.rows, minlength=size)))


def nested_score(study: NestedResult) -> str:
    score, sound = study.score, all(fold.diagnostics.converged for fold in study.folds)
    return f"Held out: {describe_score(score, study.held_out.metric)}" + ("" if sound else ", unreliable")


def _in_plane(study: NestedResult, plane: Plane) -> BoundaryView:
    model, limits = study.model, padded(plane.points)
    projection, remarks = [], []
    if plane.distortion is not None:
        projection = [f"A slice through {model.steps.n_features:,} dimensions, with the rows projected onto it."]
        remarks = [f"The slice and the model disagree on {plane.distortion:.0%} of them."]
    shapes = _contours(model, plane, limits)
    scaled = True, bool(plane.axis_names[1])
    return _view(
        study,
        plane.rows,
        plane.points,
        limits,
        projection,
        remarks,
        axis_names=plane.axis_names,
        scaled=scaled,
        **shapes,
    )


def grid_resolution(model: Model, plane: Plane) -> int:
    # Another model may compare a point with every row, as nearest neighbours do.
    compared = len(plane.rows) if (known := model.predictor.known_rows()) is None else known.shape[0]
    work_per_point = (compared + 1) * (model.steps.n_features + len(model.classes) + 60)
    work_per_point += VOTE_WORK * len(model.classes) ** 2
    work_per_point *= model.facts.get("n_members", 1)
    return int(np.clip(np.sqrt(GRID_WORK / work_per_point), 40, 220))


def _leads_and_sides(model: Model, outputs: Floats) -> Floats:
    """[2, class, point]. A side is positive where the class wins. Its size only makes the outline smooth."""
    distances = leads = class_leads(model, outputs)
    if model.calibration and (by_class := model.class_decisions(outputs)) is not None:
        second, best = np.partition(by_class, -2, axis=0)[-2:]
        distances = by_class - np.where(by_class == best, second, best)
        if model.cutoff:
            distances = by_class[1] - model.boundary_log_odds
    wins = model.predictions(outputs) == np.arange(len(model.classes))[:, None]
    return np.array([leads, np.where(wins, 1, -1) * (np.abs(distances) + 1e-12)])


def _contours(model: Model, plane: Plane, limits: Floats) -> dict[str, Any]:
    n_classes, resolution = len(model.classes), grid_resolution(model, plane)
    grid = np.stack(np.meshgrid(*np.linspace(limits[0], limits[1], resolution).T), axis=-1).reshape(-1, 2)
    shares = np.linspace(0, 1, resolution)
    leads, sides = outputs_at(model, grid, plane.lift, partial(_leads_and_sides, model))

    def traced(values: Floats) -> Any:
        heights = values.reshape(resolution, resolution)
        return contourpy.contour_generator(shares, shares, heights, line_type="Separate", fill_type="OuterOffset")

    regions, boundaries, margins = [], list[Curve](), list[Curve]()
    for code in range(n_classes):
        region = traced(sides[code])
        polygons = zip(*region.filled(0, np.inf), strict=True)
        regions.append([_curve(ring) for places, starts in polygons for ring in np.split(places, starts[1:-1])])
        if code or n_classes > 2:  # Two classes have the same outline.
            boundaries += map(_curve, region.lines(0))
        if model.predictor.support is not None:
            margins += map(_curve, traced(leads[code]).lines(1))
    return {"regions": regions, "boundaries": boundaries, "margins": margins}


def _in_feature_space(study: NestedResult, space: FeatureSpace) -> BoundaryView:
    binary, has_kernel = len(space.names) == 2, space.variance_share is not None
    levels = [-1, 1] if binary else [1]
    limits = padded(np.vstack([space.points, [[space.points[0, 0], level] for level in (space.boundary, *levels)]]))

    def level_at(height: float) -> Curve:
        share = float((height - limits[0, 1]) / (limits[1, 1] - limits[0, 1]))
        return [(0, share), (1, share)]

    boundary = level_at(space.boundary)
    regions = [[[*boundary, (1, side), (0, side), boundary[0]]] for side in (0, 1)] if binary else []
    return _view(
        study,
        space.rows,
        space.points,
        limits,
        [space.caption],
        [],
        axis_names=space.axis_names,
        scaled=(has_kernel, True),
        regions=regions,
        boundaries=[boundary],
        margins=[level_at(level) for level in levels if space.has_margins],
    )


def _view(
    study: NestedResult,
    rows: Indices,
    points: Floats,
    limits: Floats,
    projection: list[str],
    remarks: list[str],
    **shapes: Any,
) -> BoundaryView:
    model, total = study.model, len(study.sample)
    title, own_remarks = model.predictor.caption(study.learner.title, total)
    return BoundaryView(
        model=title,
        params=describe_params(model.params),
        nested=nested_score(study),
        remarks=own_remarks + remarks + ([] if model.diagnostics.converged else ["This fit did not converge."]),
        projection=projection + ([f"A random {len(rows):,} rows are drawn."] if len(rows) < total else []),
        classes=study.sample.names,
        limits=limits.T.tolist(),
        points=_curve((points - limits[0]) / (limits[1] - limits[0])),
        codes=study.sample.y[rows].tolist(),
        support=support_among(model, rows),
        wrong=np.flatnonzero(np.isin(rows, wrong_when_held_out(study))).tolist(),
        **shapes,
    )


def padded(points: Floats) -> Floats:
    """[low or high, axis]"""
    low, high = points.min(axis=0), points.max(axis=0)
    padding = 0.06 * np.where(high > low, high - low, 1)
    return np.array([low - padding, high + padding])


def _curve(places: Floats) -> Curve:
    return [(x, y) for x, y in places.round(4).tolist()]


def support_among(model: Model, rows: Indices) -> list[int] | None:
    support = model.predictor.support
    return None if support is None else np.flatnonzero(np.isin(rows, support)).tolist()
