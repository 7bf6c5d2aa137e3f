"""The planes in which a boundary or a fitted surface is drawn. Each shows the real model, never a stand-in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import KernelCenterer
from sklearn.utils.extmath import randomized_svd

from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.learners.kernel import one_vs_one
from pipeline.learners.kernel.expansion import block_length
from pipeline.learners.model import Model
from pipeline.objects import TableRows
from pipeline.objects.collection import dense
from pipeline.results.wording import shorten
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks import find_task

MAX_POINTS = 2000
MAX_VALUES = 10_000_000
MAX_COMPONENTS = 64
MAX_GRAM_ROWS = 800
NEIGHBOURS = 5
RIDGE = 3e-3  # Of the largest variance.


@dataclass(frozen=True, eq=False)
class Plane:
    rows: Indices  # The training rows that are drawn.
    points: Floats  # Their two coordinates.
    lift: Callable[[Floats], Floats]  # From coordinates to preprocessed features.
    axis_names: tuple[str, str]
    # For a slice: the share of rows whose class is another on it than off it, or how far their numbers move.
    distortion: float | None = None


def choose_plane(model: Model, sample: Sample) -> Plane:
    """It follows from the preprocessed rows and their labels alone, so all models of those are drawn in the same."""
    rows, features, transform = np.arange(len(sample)), sample.layout.features, model.steps.transform
    limit = min(MAX_POINTS, max(50, MAX_VALUES // model.steps.greatest_width))
    if len(rows) > limit:
        rows = np.sort(np.random.default_rng(0).choice(rows, limit, replace=False))
    if sample.layout.objects:
        raise UserError("Between two texts or molecules there are no others, so there is no plane.")
    X = dense(sample.X[rows])
    if sample.layout.categories or sample.layout.unencoded or X.shape[1] > 2:
        after = transform(sample.X[rows] if sample.layout.given else X)
        if isinstance(after, TableRows) or np.isnan(after := dense(after)).any():
            raise UserError("The estimator takes the table itself, in which there is no plane.")
        if model.steps.n_features == 1:
            spread = np.column_stack([after, np.random.default_rng(0).uniform(size=len(X))])
            return Plane(rows, spread, lambda points: points[:, :1].copy(), ("The one feature after the steps", ""))
        return _slice(model, rows, after, sample.labels_only().take(rows))
    X = np.where(np.isnan(X), np.nan_to_num(np.nanmedian(X, axis=0)), X) if np.isnan(X).any() else X
    if X.shape[1] == 2:
        return Plane(rows, X, transform, (features[0], features[1]))
    spread = np.column_stack([X, np.random.default_rng(0).uniform(size=len(X))])
    return Plane(rows, spread, lambda points: transform(points[:, :1]), (features[0], ""))


def outputs_at(
    model: Model, points: Any, lift: Callable[[Any], Any], summary: Callable[[Floats], Any] = np.asarray
) -> Any:
    """[..., point]. A block at a time: with many classes, the outputs of all their pairs would fill the memory."""
    step = min(block_length(len(model.classes), 1), max(16, MAX_VALUES // (model.steps.n_features or 1)))
    blocks = (lift(points[start : start + step]) for start in range(0, points.shape[0], step))
    return np.concatenate([summary(model.predictor.outputs(block)) for block in blocks], axis=-1)


def class_leads(model: Model, outputs: Floats) -> Floats:
    """[class, point]: over its closest opponent, before calibration. If the model gives labels alone, ±1."""
    if model.predictor.class_decisions(outputs) is not None:
        return one_vs_one.leads(model.predictor.pair_decisions(outputs), len(model.classes))
    return np.where(model.predictions(outputs) == np.arange(len(model.classes))[:, None], 1.0, -1.0)


def _slice(model: Model, rows: Indices, features: Floats, truth: Sample) -> Plane:
    centre = features.mean(axis=0)
    centred = features - centre
    names, basis = max(_bases(centred, truth).items(), key=lambda one: _separation(centred @ one[1].T, truth))
    points = centred @ basis.T
    # Of all planes with these coordinates, the nearest to the rows. A model says little about places far from them.
    spans = np.linalg.lstsq(points, centred)[0]

    def lift(points: Floats) -> Floats:
        return np.asarray(centre + points @ spans)

    off_it = outputs_at(model, features, lambda same: same, model.predictions)
    on_it = outputs_at(model, points, lift, model.predictions)
    return Plane(rows, points, lift, names, float(truth.target.distances(on_it, off_it).mean()))


def _bases(centred: Floats, truth: Sample) -> dict[tuple[str, str], Floats]:
    """The principal plane, and that in which a ridge fit to the target changes most, by the names of their axes."""
    scores, lengths, components = randomized_svd(centred, min(MAX_COMPONENTS, *centred.shape), random_state=0)
    bases = {("First principal component", "Second principal component"): components[:2]}
    members, first = truth.target.columns(truth), find_task(truth.task).words.direction
    members = members[:, members.any(axis=0)]
    explained = scores.T @ (members - members.mean(axis=0))
    if lengths[0] == 0 or not explained.any():
        return bases
    mixtures = np.linalg.svd(explained, full_matrices=False)[0][:, :2]
    directions = (mixtures.T * lengths / (lengths**2 + RIDGE * lengths[0] ** 2)) @ components
    second = "Second such direction"
    if members.shape[1] <= 2:
        unit = directions[0] / np.linalg.norm(directions[0])
        leftover = randomized_svd(centred - np.outer(centred @ unit, unit), 1, random_state=0)[2]
        directions, second = np.vstack([unit, leftover]), "Largest remaining variation"
    basis = np.linalg.qr(directions.T)[0].T
    largest = basis[range(2), np.abs(basis).argmax(axis=1)]  # A direction's sign is arbitrary until it is fixed.
    if members.shape[1] == 1:  # A single output is to rise along it.
        largest[0] = basis[0] @ centred.T @ (members[:, 0] - members.mean())
    return bases | {(first, second): basis * np.sign(largest)[:, None]}


def _separation(points: Floats, truth: Sample) -> float:
    """How like its nearest neighbours a point is in its target."""
    nearest = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(points) - 1)).fit(points).kneighbors()[1]
    return -float(truth.target.distances(truth.y[nearest], truth.y[:, None]).mean())


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """Where rows have no coordinates: their decision value against their leading kernel principal component.

    The decision function is linear there, so its level sets are straight lines.
    """

    rows: Indices
    points: Floats
    variance_share: float | None  # None without a kernel, where the rows are only spread out.
    names: list[str]
    boundary: float
    calibrated: bool
    has_threshold: bool
    has_margins: bool

    @classmethod
    def of(cls, model: Model, sample: Sample) -> Self:
        size, n_classes = len(sample), len(model.classes)
        rows = np.sort(np.random.default_rng(0).permutation(size)[:MAX_GRAM_ROWS])
        features = model.steps.transform(sample.X[rows])
        leads = outputs_at(model, features, lambda same: same, partial(class_leads, model))
        heights = leads[1] if n_classes == 2 else leads[sample.y[rows], np.arange(len(rows))]
        calibration, boundary = model.calibration, 0.0
        if calibration and n_classes == 2 and calibration.slopes[0] > 0:
            boundary = float((model.boundary_log_odds - calibration.intercepts[0]) / calibration.slopes[0])
        if model.predictor.kernel is not None:
            across, share = _leading_component(model.kernel.matrix(features, features))
        else:
            across, share = np.random.default_rng(0).uniform(size=len(rows)), None
        points = np.column_stack([across, heights])
        has = bool(calibration), model.cutoff is not None, model.predictor.support is not None
        return cls(rows, points, share, sample.names, boundary, *has)

    @property
    def caption(self) -> str:
        if len(self.names) == 2:
            exact = "Heights, boundary and margins" if self.has_margins else "Heights and boundary"
            level = "the model's threshold" if self.has_threshold else "probability ½"
            return f"{exact} are exact." + (f" The boundary is at {level}." if self.boundary else "")
        return "Above the boundary, a row's own class wins all of its pairs" + (
            ", before calibration." if self.calibrated else "."
        )

    @property
    def axis_names(self) -> tuple[str, str]:
        across = "The rows, spread out at random"
        if self.variance_share is not None:
            across = f"Leading kernel principal component ({self.variance_share:.0%})"
        side = f"for {shorten(self.names[1], 16)}" if len(self.names) == 2 else "for the row's class"
        return across, f"Decision value {side}"


def _leading_component(gram: Floats) -> tuple[Floats, float]:
    """With its share of the variance."""
    centred = KernelCenterer().fit_transform(gram)
    (variance,), vectors = linalg.eigh(centred, subset_by_index=(len(gram) - 1,) * 2)
    component = vectors[:, 0] * np.sqrt(max(variance, 0)) * np.sign(max(vectors[:, 0], key=abs))
    return component, variance / centred.trace() if centred.trace() > 0 else 0.0
