"""The figures that compare runs: their scores, and their ROC and precision curves."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from pipeline.comparison.runs import RECOMMENDED, Comparison, Entry
from pipeline.comparison.statistics import BETTER, EQUIVALENT, INCONCLUSIVE, WORSE
from pipeline.reporting import style
from pipeline.reporting.report.numbers import score_title
from pipeline.reporting.style import INK, PAGE_WIDTH
from pipeline.results.wording import shorten, shorten_apart
from pipeline.selection.held_out import HeldOut
from pipeline.support.arrays import Floats
from pipeline.tasks.class_metrics import METRICS, hits_and_misses, precision_area, ranked_classes, roc_area
from pipeline.tasks.task import Prediction

MAX_FOLD_MARKS = 25
# None is a class's colour.
RUN_COLOURS = ("#332288", "#882255", "#117733", "#777777", "#661100", "#000000")
STYLES = {
    RECOMMENDED: (RUN_COLOURS[0], "D"),
    BETTER: (RUN_COLOURS[4], "^"),
    EQUIVALENT: (RUN_COLOURS[2], "s"),
    INCONCLUSIVE: (RUN_COLOURS[3], "o"),
    WORSE: (RUN_COLOURS[1], "v"),
}
GRID = np.linspace(0, 1, 401)
MAX_NAMED, MAX_THIN = 6, 25
DASHES = ("solid", "dashed", "dashdot", "dotted", (0, (6, 1.5)), (0, (3, 1, 1, 1, 1, 1)))


def plot_forest(path: Path, comparison: Comparison) -> None:
    """Each run's score with its interval, and beside it the paired difference that the verdict rests on."""
    several = len(comparison.entries) > 1
    names = [style.wrapped(name, 30, 2) for name in shorten_apart([entry.name for entry in comparison.ranked], 52)]
    step = 0.3 if len(names) < 12 or any("\n" in name for name in names) else 0.17
    entries = comparison.ranked[: int((style.PAGE_HEIGHT - 1.3) / step)]
    names = [name + (" !" if entry.record.unreliable else "") for name, entry in zip(names, entries, strict=False)]
    with style.figure_at(path, PAGE_WIDTH, 0.95 + step * (len(entries) + several)) as figure:
        panels = figure.subplots(1, 1 + several, sharey=True, squeeze=False)[0]
        axes = panels[0]
        for row, entry in enumerate(entries):
            (colour, marker), score = STYLES[entry.verdict], entry.score
            _draw_interval(axes, row, score.mean, score.low, score.high, colour, marker)
            folds = np.empty(0) if entry.run.held_out.scores_rows_together else entry.run.held_out.scores
            if len(folds) <= MAX_FOLD_MARKS:
                axes.plot(folds, np.full(len(folds), row + 0.27), "|", color=colour, markersize=4, alpha=0.7)
        axes.set_yticks(range(len(names)), names)
        if several:
            honest = comparison.honest
            _draw_interval(axes, -1, honest.mean, honest.low, honest.high, INK, "*", size=9)
            names.insert(0, score_title(comparison) + (" !" if comparison.unreliable else ""))
            axes.set_yticks(range(-1, len(entries)), names)[0].label1.set_fontweight("bold")
            _draw_differences(panels[1], entries, comparison)
        axes.set(ylim=(len(entries) - 0.4, -0.6 - several), xlabel=f"Nested {comparison.metric.title}")
        marks = "; ticks are folds" if len(folds) in range(1, MAX_FOLD_MARKS + 1) else ""
        which = f"The first {len(entries)} scores" if len(entries) < len(comparison.entries) else "Scores"
        axes.set_title(f"{which}\n95% intervals{marks}")
        for panel in panels:
            panel.grid(axis="x", color="#e4e4e4", linewidth=0.5)
            panel.set_axisbelow(True)
            panel.tick_params(axis="y", length=0)
            panel.locator_params(axis="x", nbins=4)


def _draw_differences(axes: Axes, entries: list[Entry], comparison: Comparison) -> None:
    axes.axvspan(-comparison.margin, comparison.margin, color=STYLES[EQUIVALENT][0], alpha=0.13, linewidth=0)
    axes.axvline(0, color=INK, linewidth=0.6)
    for row, entry in enumerate(entries):
        found = entry.difference
        places = (found.mean, *found.interval(found.level(comparison.margin))) if found else (0.0, 0.0, 0.0)
        _draw_interval(axes, row, *places, *STYLES[entry.verdict])
        axes.text(1.03, row, entry.outcome, transform=axes.get_yaxis_transform(), va="center", size=8, color=INK)
    axes.set_xlabel(f"Difference from {comparison.recommended.run.tag}")
    axes.set_title(f"Paired differences\nAdjusted intervals; the band is ±{comparison.margin:g}")


def _draw_interval(
    axes: Axes, row: int, mean: float, low: float, high: float, colour: str, marker: str, size: int = 5
) -> None:
    axes.plot([low, high], [row, row], color=colour, linewidth=1.4)
    axes.plot(mean, row, marker, color=colour, markersize=size)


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


def plot_curves(path: Path, comparison: Comparison) -> None:
    """Decision values differ in scale between folds, so each fold has its own curve."""
    ranking = [entry for entry in comparison.ranked if entry.run.held_out.prediction.decisions is not None]
    best = ranking[0]
    prediction = best.run.held_out.prediction
    names = prediction.truth.names
    if len(names) == 2:
        coloured = zip(ranking, RUN_COLOURS, strict=False)
        named = [_curves(entry.name, colour, entry.run.held_out, [prediction.positive]) for entry, colour in coloured]
        thin = named[0].heights[:, :MAX_THIN]
        positive = shorten(names[prediction.positive], 24)
        about = f"The positive class is {positive}. Thin lines are the folds of {best.run.tag}."
    else:
        colours = [colour for colour, _ in style.class_styles(len(names))]
        every = [_curves(name, colours[code], best.run.held_out, [code]) for code, name in enumerate(names)]
        every.sort(key=lambda one: one.areas[1])
        named, rest = every[:MAX_NAMED], every[MAX_NAMED:]
        thin = np.array([one.heights.mean(axis=1) for one in rest]).reshape(-1, 2, len(GRID)).swapaxes(0, 1)
        about = f"Each class against the rest, under {best.run.tag}." + (" The hardest are named." if rest else "")
    _draw_curves(path, "Held-out rows, averaged over the outer folds", about, named, thin)


def plot_test_curves(path: Path, dataset_name: str, test: HeldOut, held_out: HeldOut | None) -> None:
    names, codes = test.prediction.truth.names, ranked_classes(test.prediction)
    named = [_curves("test rows", RUN_COLOURS[1], test, codes)]
    if held_out is not None and with_every_class(held_out):
        named.append(_curves("outer folds", RUN_COLOURS[0], held_out, codes))
    about = "The mean over the classes, each against the rest."
    if len(names) == 2:
        about = f"The positive class is {shorten(names[codes[0]], 24)}."
    _draw_curves(path, f"{shorten(dataset_name, 40)}: the final model on the test rows", about, named, np.empty((2, 0)))


def with_every_class(held_out: HeldOut) -> list[Prediction]:
    """The folds that have a curve. Tiny ones have one together."""
    folds = [held_out.prediction] if replace(held_out, metric=METRICS["roc_auc"]).pools_folds else held_out.by_fold
    return [fold for fold in folds if fold.decisions is not None and fold.truth.class_counts().all()]


def _draw_curves(path: Path, title: str, about: str, named: list[Curves], thin: Floats) -> None:
    heading = style.heading_of(title, [about], PAGE_WIDTH)
    labels = [
        f"{name}: area {one.areas[0]:.3f}, average precision {one.areas[1]:.3f}"
        for name, one in zip(shorten_apart([one.name for one in named], 60), named, strict=True)
    ]
    height = 3.2 + style.height_of(heading) + style.legend_shape(labels, PAGE_WIDTH)[1]
    with style.figure_at(path, PAGE_WIDTH, height) as figure:
        style.set_figure_heading(figure, heading)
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
        roc.set(xlabel="False positive rate", ylabel="True positive rate", title="ROC")
        precision.set(xlabel="Recall", ylabel="Precision", title="Precision and recall")


def _from_corner(heights: Floats, panel: int) -> tuple[Floats, Floats]:
    """A ROC curve starts at the origin."""
    return np.append(0, GRID), np.append(heights[0] if panel else 0, heights)


def _curves(name: str, colour: str, held_out: HeldOut, codes: list[int]) -> Curves:
    parts = [(fold, code) for fold in with_every_class(held_out) for code in codes]
    areas = [[area(*hits_and_misses(*part)) for area in (roc_area, precision_area)] for part in parts]
    return Curves(name, colour, np.stack([heights_of(*part) for part in parts], axis=1), np.mean(areas, axis=0))
