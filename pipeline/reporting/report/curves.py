"""ROC and precision-recall curves. Decision values differ in scale between folds, so each fold has its own."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.reporting.report.contests import Contest, Entry
from pipeline.reporting.style import COLOURS, INK, figure_at
from pipeline.reporting.wording import shorten
from pipeline.selection.metrics import Outcome, precision_area, roc_area
from solvers.compilation import Floats

GRID = np.linspace(0, 1, 401)
MAX_NAMED, MAX_THIN = 6, 25
DASHES = ("solid", "dashed", "dashdot", "dotted", (0, (6, 1.5)), (0, (3, 1, 1, 1, 1, 1)))


class Curves(NamedTuple):
    name: str
    heights: Floats  # [ROC or precision, fold, point of the grid]
    areas: Floats  # The means of ROC AUC and average precision.


def heights_of(outcome: Outcome, code: int) -> Floats:
    hits, misses = outcome.hits_and_misses(code)
    recall = hits / hits[-1]
    roc = np.interp(GRID, np.append(0, misses) / misses[-1], np.append(0, recall))
    first_reaching = np.searchsorted(recall, np.maximum(GRID, 1e-9) - 1e-12)
    return np.array([roc, (hits / (hits + misses))[first_reaching]])


def plot_curves(path: Path, contest: Contest) -> None:
    best = contest.recommended
    outcome = best.run.held_out.outcome
    names = outcome.truth.names
    if len(names) == 2:
        named = [_curves(entry.name, entry, outcome.positive) for entry in contest.ranked[:MAX_NAMED]]
        thin = named[0].heights[:, :MAX_THIN]
        about = (
            f"The positive class is {shorten(names[outcome.positive], 24)}. Thin lines are the folds of {best.run.tag}."
        )
    else:
        every = sorted((_curves(name, best, code) for code, name in enumerate(names)), key=lambda one: one.areas[1])
        named, rest = every[:MAX_NAMED], every[MAX_NAMED:]
        thin = np.array([one.heights.mean(axis=1) for one in rest]).reshape(-1, 2, len(GRID)).swapaxes(0, 1)
        about = f"Each class against the rest, under {best.run.tag}." + (" The hardest are named." if rest else "")
    with figure_at(path, 9, 4.1) as figure:
        roc, precision = panels = figure.subplots(1, 2)
        for at, axes in enumerate(panels):
            for heights in thin[at]:
                axes.plot(*_from_corner(heights, at), color="#bbbbbb", linewidth=0.5)
            for one, colour, dashes in zip(named, COLOURS, DASHES, strict=False):
                label = f"{shorten(one.name, 34)} ({one.areas[at]:.3f})"
                axes.plot(
                    *_from_corner(one.heights[at].mean(axis=0), at), color=colour, linestyle=dashes, linewidth=1.4
                )
                axes.lines[-1].set_label(f" {label}")  # A leading underscore would hide it.
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        roc.plot([0, 1], [0, 1], color=INK, linewidth=0.5, linestyle="dotted")
        roc.set(xlabel="False positive rate", ylabel="True positive rate", title="ROC, with the area")
        precision.set(xlabel="Recall", ylabel="Precision", title="Precision and recall, with the average precision")
        for axes, corner in ((roc, "lower right"), (precision, "lower left")):
            axes.legend(loc=corner, frameon=True, framealpha=0.85, edgecolor="none")
        figure.suptitle(f"Held-out rows, averaged over the outer folds. {about}", x=0.01, ha="left", size=9)


def _from_corner(heights: Floats, panel: int) -> tuple[Floats, Floats]:
    """A ROC curve starts at the origin."""
    return np.append(0, GRID), np.append(heights[0] if panel else 0, heights)


def _curves(name: str, entry: Entry, code: int) -> Curves:
    folds = entry.run.held_out.by_fold
    areas = [[area(*fold.hits_and_misses(code)) for area in (roc_area, precision_area)] for fold in folds]
    return Curves(name, np.stack([heights_of(fold, code) for fold in folds], axis=1), np.mean(areas, axis=0))
