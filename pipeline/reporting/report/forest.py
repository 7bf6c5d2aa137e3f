"""The figure that compares runs: their scores, and their differences from the recommended one."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.comparison.runs import RECOMMENDED, Comparison, Entry
from pipeline.comparison.statistics import BETTER, EQUIVALENT, INCONCLUSIVE, WORSE
from pipeline.reporting import style
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.held_out_plots import which_rows
from pipeline.reporting.report.numbers import WHOLE_SWEEP
from pipeline.reporting.style import INK, PAGE_WIDTH, RUN_COLOURS
from pipeline.results.wording import shorten_apart

STYLES = {
    RECOMMENDED: (RUN_COLOURS[0], "D"),
    BETTER: (RUN_COLOURS[4], "^"),
    EQUIVALENT: (RUN_COLOURS[2], "s"),
    INCONCLUSIVE: (RUN_COLOURS[3], "o"),
    WORSE: (RUN_COLOURS[1], "v"),
}


def plot_forest(comparison: Comparison) -> Drawing:
    """Of several runs."""
    names = [style.wrapped(name, 30, 2) for name in shorten_apart([entry.name for entry in comparison.ranked], 52)]
    step = 0.3 if any("\n" in name for name in names) else 0.22 if len(names) < 12 else 0.17
    entries, whole = comparison.ranked[: int((style.PAGE_HEIGHT - 1) / step)], comparison.honest
    names = [name + (" !" if entry.record.unreliable else "") for name, entry in zip(names, entries, strict=False)]

    def paint(figure: Figure) -> None:
        scores, differences = panels = figure.subplots(1, 2, sharey=True)
        for row, entry in enumerate(entries):
            _draw_interval(scores, row, entry.score.mean, entry.score.low, entry.score.high, *STYLES[entry.verdict])
        _draw_interval(scores, -1, whole.mean, whole.low, whole.high, INK, "*", size=9)
        labels = [WHOLE_SWEEP + (" !" if comparison.unreliable else ""), *names]
        scores.set_yticks(range(-1, len(entries)), labels)[0].label1.set_fontweight("bold")
        scores.set(ylim=(len(entries) - 0.4, -1.6), xlabel=f"Held-out {comparison.metric.title}")
        _draw_differences(differences, entries, comparison)
        for panel in panels:
            panel.grid(axis="x", color="#e4e4e4", linewidth=0.5)
            panel.set_axisbelow(True)
            panel.tick_params(axis="y", length=0)
            panel.locator_params(axis="x", nbins=4)

    about = [
        which_rows(comparison.chosen),
        "Left, scores with 95% intervals. Right, paired differences with the intervals of their verdicts; the band is "
        f"±{comparison.margin:g}.",
        *([f"These are the first {len(entries)} runs."] if len(entries) < len(comparison.entries) else []),
    ]
    return Drawing("scores and paired differences", about, PAGE_WIDTH, 0.6 + step * (len(entries) + 1), paint)


def _draw_differences(axes: Axes, entries: list[Entry], comparison: Comparison) -> None:
    axes.axvspan(-comparison.margin, comparison.margin, color=STYLES[EQUIVALENT][0], alpha=0.13, linewidth=0)
    axes.axvline(0, color=INK, linewidth=0.6)
    for row, entry in enumerate(entries):
        found = entry.difference
        places = (found.mean, *found.interval(found.level(comparison.margin))) if found else (0.0, 0.0, 0.0)
        _draw_interval(axes, row, *places, *STYLES[entry.verdict])
        axes.text(
            1.03,
            row,
            entry.verdict if entry.difference else "",
            transform=axes.get_yaxis_transform(),
            va="center",
            size=8,
            color=INK,
        )
    axes.set_xlabel(f"Difference from {comparison.recommended.run.tag}")


def _draw_interval(
    axes: Axes, row: int, mean: float, low: float, high: float, colour: str, marker: str, size: int = 5
) -> None:
    axes.plot([low, high], [row, row], color=colour, linewidth=1.4)
    axes.plot(mean, row, marker, color=colour, markersize=size)
