"""Plots that a reviewer asks for: the decision curve, each site's score, the learning curve and the importance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pipeline.reporting import style
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.held_out_plots import which_rows
from pipeline.reporting.style import COLOURS, GREY, INK, RUN_WIDTH
from pipeline.results.importance import ImportanceFacts
from pipeline.results.wording import shorten, shorten_apart
from pipeline.selection.breakdown import Subgroup
from pipeline.selection.held_out import HeldOut
from pipeline.selection.result import CurvePoint
from pipeline.tasks.risks import net_benefit
from pipeline.tasks.task import Metric

MAX_SUBGROUPS = 30
ROW_HEIGHT = 0.17  # Inches.


def plot_decision_curve(held_out: HeldOut, threshold: float | None) -> Drawing:
    prediction = held_out.prediction
    share = float(np.average(prediction.truth.y == prediction.positive, weights=prediction.truth.weights))
    # Far above the share of cases, hardly anyone is treated and the curve is noise.
    end = float(np.clip(max(4 * share, 1.2 * (threshold or 0)), 0.05, 0.95))
    thresholds = np.linspace(end / 200, end, 200)
    of_model, of_all = net_benefit(prediction, thresholds)

    def paint(figure: Figure) -> None:
        axes, labels = figure.add_subplot(), ["the model", "treat all", "treat none"]
        axes.plot(thresholds, of_model, color=COLOURS[0], linewidth=1.6, zorder=3)
        axes.plot(thresholds, of_all, color=GREY, linewidth=1, linestyle="dashed")
        axes.axhline(0, color=INK, linewidth=0.8)
        if threshold is not None:
            axes.axvline(threshold, color=COLOURS[5], linewidth=1, linestyle="dotted")
            labels.append("its threshold")
        top = max(share, 0.01)
        axes.set(xlim=(0, end), ylim=(-0.25 * top, 1.08 * top), xlabel="Threshold probability", ylabel="Net benefit")
        axes.legend(axes.lines, labels, loc="upper right", frameon=True, edgecolor="none", labelspacing=0.3)

    about = f"Net benefit is for treating {shorten(prediction.truth.names[prediction.positive], 20)}."
    return Drawing("decision curve", [which_rows(held_out), about], style.HALF_WIDTH, 2.7, paint)


def largest(subgroups: Sequence[Subgroup]) -> list[Subgroup]:
    """As many as a page has room for, in their own order."""
    kept = sorted(range(len(subgroups)), key=lambda at: -subgroups[at].rows)[:MAX_SUBGROUPS]
    return [subgroups[at] for at in sorted(kept)]


def plot_subgroups(held_out: HeldOut, subgroups: Sequence[Subgroup], by: str) -> Drawing:
    shown, overall, metric = largest(subgroups), held_out.estimates().get(held_out.metric.name), held_out.metric
    which = f" The largest {len(shown)} of {len(subgroups):,}." if len(shown) < len(subgroups) else ""
    names = shorten_apart([one.name for one in shown], 24)
    labels = [f"{name} ({one.rows:,})" for name, one in zip(names, shown, strict=True)]

    def paint(figure: Figure) -> None:
        axes = figure.add_subplot()
        for row, one in enumerate(shown):
            if one.score is None:
                place: Any = {"transform": axes.get_yaxis_transform(), "va": "center", "size": style.SMALLEST}
                axes.text(0.02, row, "not defined", color=GREY, **place)
                continue
            if one.low is not None and one.high is not None:
                axes.plot([one.low, one.high], [row, row], color=COLOURS[0], linewidth=1.4)
            axes.plot(one.score, row, "s", color=COLOURS[0], markersize=4)
        if overall is not None:
            axes.axvline(overall.mean, color=GREY, linewidth=0.6, linestyle="dashed")
            axes.plot([overall.low, overall.high], [len(shown)] * 2, color=INK, linewidth=1.4)
            axes.plot(overall.mean, len(shown), "D", color=INK, markersize=5)
            labels.append("all")
        axes.set_yticks(range(len(labels)), labels)
        axes.set(ylim=(len(labels) - 0.4, -0.6), xlabel=metric.title)
        axes.tick_params(axis="y", length=0)
        axes.locator_params(axis="x", nbins=5)

    about = [which_rows(held_out), f"Lines are 95% intervals, and the rows are counted in brackets.{which}"]
    return Drawing(f"scores by {shorten(by, 24)}", about, RUN_WIDTH, 0.6 + ROW_HEIGHT * (len(shown) + 1), paint)


def plot_learning_curve(points: Sequence[CurvePoint], metric: Metric) -> Drawing:
    rows = [point.rows for point in points]

    def paint(figure: Figure) -> None:
        axes = figure.add_subplot()
        axes.vlines(rows, [one.low for one in points], [one.high for one in points], color=COLOURS[0], linewidth=1)
        axes.plot(rows, [point.score for point in points], "o-", color=COLOURS[0], linewidth=1.4, markersize=4)
        axes.set(xlim=(0, 1.06 * rows[-1]), xlabel="Training rows", ylabel=f"Held-out {metric.title}")
        axes.grid(axis="y", color="#e4e4e4", linewidth=0.5)

    about = "At each size, the whole search was repeated and scored on the same held-out rows. Bars are 95% intervals."
    return Drawing("learning curve", [about], RUN_WIDTH, 2.4, paint)


def describe_loss(metric: Metric) -> str:
    return f"{'Fall' if metric.larger_is_better else 'Rise'} in {metric.title}"


def plot_importance(found: ImportanceFacts, metric: Metric) -> Drawing:
    top, selects = found.top, found.top[0].selected_share is not None

    def paint(figure: Figure) -> None:
        panels = figure.subplots(1, 1 + selects, sharey=True, squeeze=False, width_ratios=[3, 1][: 1 + selects])[0]
        axes = panels[0]
        axes.axvline(0, color=INK, linewidth=0.6)
        for row, one in enumerate(top):
            colour = COLOURS[0] if one.low > found.least else GREY
            axes.plot([one.low, one.high], [row, row], color=colour, linewidth=1.4)
            axes.plot(one.importance, row, "o", color=colour, markersize=4)
        axes.set_yticks(range(len(top)), shorten_apart([one.feature for one in top], 26), size=style.SMALLEST + 0.5)
        axes.set(ylim=(len(top) - 0.4, -0.6), xlabel=f"{describe_loss(metric)} when shuffled")
        axes.locator_params(axis="x", nbins=4)
        if selects:
            panels[1].barh(range(len(top)), [one.selected_share or 0 for one in top], 0.6, color=COLOURS[1])
            panels[1].set(xlim=(0, 1), xlabel="Selected")
            panels[1].set_xticks([0, 1], ["0", "100%"])
        for panel in panels:
            panel.tick_params(axis="y", length=0)

    used = found.columns - found.unused
    which = f"The first {len(top)} of the final model's {used:,} columns. " if len(top) < used else ""
    about = f"{which}Lines are 95% intervals, blue where a column clearly matters."
    return Drawing("what matters on held-out rows", [about], RUN_WIDTH, 0.6 + ROW_HEIGHT * max(len(top), 3), paint)
