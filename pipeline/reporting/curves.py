"""ROC and precision-recall curves. Decision values differ in scale between folds, so each fold has its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from pipeline.reporting import style
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.held_out_plots import which_rows
from pipeline.reporting.style import INK, PAGE_WIDTH, RUN_COLOURS
from pipeline.results.wording import shorten, shorten_apart
from pipeline.selection.held_out import HeldOut
from pipeline.support.arrays import Floats
from pipeline.support.messages import counted
from pipeline.tasks.class_metrics import METRICS, hits_and_misses, precision_area, ranked_classes, roc_area
from pipeline.tasks.task import Prediction

GRID = np.linspace(0, 1, 401)
MAX_NAMED, MAX_THIN = 6, 25
DASHES = ("solid", "dashed", "dashdot", "dotted", (0, (6, 1.5)), (0, (3, 1, 1, 1, 1, 1)))


class Curves(NamedTuple):
    name: str
    colour: str
    heights: Floats  # [ROC or precision, fold, point of the grid]
    areas: Floats  # The means of ROC AUC and average precision.


def heights_of(prediction: Prediction, code: int) -> Floats:
    hits, misses = hits_and_misses(prediction, code)
    recall = hits / hits[-1]
    roc = np.interp(GRID, np.append(0, misses) / misses[-1], np.append(0, recall))
    first_reaching = np.searchsorted(recall, np.maximum(GRID, 1e-9) - 1e-12)
    return np.array([roc, (hits / (hits + misses))[first_reaching]])


def has_curves(held_out: HeldOut) -> bool:
    """Not if most folds lack a class, unless the score itself is taken from the others."""
    count = len(with_every_class(held_out))
    return count > 0 and (held_out.metric.ranks or _pools(held_out) or 2 * count >= len(held_out.by_fold))


def plot_roc(runs: Mapping[str, HeldOut]) -> Drawing:
    """Of the same rows. With more than two classes, only the first run is drawn, with a curve for each class."""
    name, first = next(iter(runs.items()))
    prediction, count = first.prediction, len(with_every_class(first))
    names, about, whose = prediction.truth.names, [which_rows(first)], f" of {name}" if len(runs) > 1 else ""
    if len(names) == 2:
        coloured = zip(runs.items(), RUN_COLOURS, strict=False)
        named = [_curves(name, colour, rows, prediction.positive) for (name, rows), colour in coloured]
        thin = named[0].heights[:, : MAX_THIN if count > 1 else 0]
        about.append(f"The positive class is {shorten(names[prediction.positive], 24)}.")
        about += [f"Thick lines are means over the folds, and thin ones single folds{whose}."] if count > 1 else []
    else:
        colours = [colour for colour, _ in style.class_styles(len(names))]
        every = [_curves(names[code], colours[code], first, code) for code in ranked_classes(prediction)]
        every.sort(key=lambda one: one.areas[1])
        named, rest = every[:MAX_NAMED], every[MAX_NAMED:]
        thin = np.array([one.heights.mean(axis=1) for one in rest]).reshape(-1, 2, len(GRID)).swapaxes(0, 1)
        about.append(f"Each curve{whose} is one class against the rest." + (" The hardest are named." if rest else ""))
    if not _pools(first) and (lacking := len(first.by_fold) - count):
        about.append(f"They leave out {counted(lacking, 'fold')} in which a class is absent.")
    return _drawing(about, named, thin)


def _pools(held_out: HeldOut) -> bool:
    return held_out.external or replace(held_out, metric=METRICS["roc_auc"]).pools_folds


def with_every_class(held_out: HeldOut) -> list[Prediction]:
    """The folds that have a curve. Tiny ones have one together."""
    folds = [held_out.prediction] if _pools(held_out) else held_out.by_fold
    return [fold for fold in folds if fold.decisions is not None and fold.truth.class_counts().all()]


def _drawing(about: list[str], named: list[Curves], thin: Floats) -> Drawing:
    labels = [
        f"{name}: ROC AUC {one.areas[0]:.3f}, average precision {one.areas[1]:.3f}"
        for name, one in zip(shorten_apart([one.name for one in named], 60), named, strict=True)
    ]

    def paint(figure: Figure) -> None:
        roc, precision = panels = figure.subplots(1, 2)
        for at, axes in enumerate(panels):
            for heights in thin[at]:
                axes.plot(*_from_corner(heights, at), color="#bbbbbb", linewidth=0.5)
            for one, dashes in zip(named, DASHES, strict=False):
                curve = _from_corner(one.heights[at].mean(axis=0), at)
                axes.plot(*curve, color=one.colour, linestyle=dashes, linewidth=1.4)
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        style.add_legend(figure, roc.lines[-len(named) :], labels)
        roc.plot([0, 1], [0, 1], color=INK, linewidth=0.5, linestyle="dotted")
        roc.set(xlabel="1 − specificity", ylabel="Sensitivity")
        precision.set(xlabel="Sensitivity (recall)", ylabel="PPV (precision)")

    height = 2.4 + style.legend_shape(labels, PAGE_WIDTH)[1]
    return Drawing("ROC and precision-recall curves", [" ".join(about)], PAGE_WIDTH, height, paint)


def _from_corner(heights: Floats, panel: int) -> tuple[Floats, Floats]:
    """A ROC curve starts at the origin."""
    return np.append(0, GRID), np.append(heights[0] if panel else 0, heights)


def _curves(name: str, colour: str, held_out: HeldOut, code: int) -> Curves:
    parts = [(fold, code) for fold in with_every_class(held_out)]
    areas = [[area(*hits_and_misses(*part)) for area in (roc_area, precision_area)] for part in parts]
    return Curves(name, colour, np.stack([heights_of(*part) for part in parts], axis=1), np.mean(areas, axis=0))
