"""Each run's score with its interval, and beside it the paired difference that the verdict rests on."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from pipeline.comparison.paired import BETTER, EQUIVALENT, INCONCLUSIVE, WORSE
from pipeline.reporting.report.contests import RECOMMENDED, Contest
from pipeline.reporting.style import COLOURS, INK, figure_at
from pipeline.reporting.wording import shorten
from pipeline.results.record import score_is_unreliable

MAX_ROWS = 60
MAX_FOLD_MARKS = 25
STYLES = {
    RECOMMENDED: (COLOURS[0], "D"),
    BETTER: (COLOURS[3], "^"),
    EQUIVALENT: (COLOURS[2], "s"),
    INCONCLUSIVE: ("#666666", "o"),
    WORSE: (COLOURS[5], "v"),
}


def plot_forest(path: Path, contest: Contest) -> None:
    entries, several = contest.ranked[:MAX_ROWS], len(contest.entries) > 1
    rows = len(entries) + several
    with figure_at(path, 9, 1.15 + min(0.34 * rows, 1.5 + 0.17 * rows)) as figure:
        panels = figure.subplots(1, 1 + several, sharey=True, squeeze=False)[0]
        axes = panels[0]
        for row, entry in enumerate(entries):
            (colour, marker), score = STYLES[entry.verdict], entry.score
            _draw_interval(axes, row, score.mean, score.low, score.high, colour, marker)
            folds = np.empty(0) if entry.record["pooled"] else entry.run.held_out.scores
            if len(folds) <= MAX_FOLD_MARKS:
                axes.plot(folds, np.full(len(folds), row + 0.27), "|", color=colour, markersize=4, alpha=0.7)
        names = [shorten(entry.name, 46) + (" !" if score_is_unreliable(entry.record) else "") for entry in entries]
        if several:
            honest = contest.honest
            _draw_interval(axes, len(entries), honest.mean, honest.low, honest.high, INK, "*", size=9)
            names.append("honest: the choice among them" + (" !" if contest.unreliable else ""))
            _draw_differences(panels[1], contest)
        axes.set_yticks(range(rows), names, size=9 if rows < 20 else 7)
        axes.set(ylim=(rows - 0.4, -0.6), xlabel=f"Nested {contest.metric}")
        marks = "; ticks are folds" if len(folds) in range(1, MAX_FOLD_MARKS + 1) else ""
        axes.set_title(
            f"Scores with 95% intervals{marks}"
            + (f"; the first {len(entries)}" if len(entries) < len(contest.entries) else "")
        )
        for panel in panels:
            panel.grid(axis="x", color="#e4e4e4", linewidth=0.5)
            panel.set_axisbelow(True)
            panel.tick_params(axis="y", length=0)


def _draw_differences(axes: Axes, contest: Contest) -> None:
    axes.axvspan(-contest.margin, contest.margin, color=COLOURS[2], alpha=0.13, linewidth=0)
    axes.axvline(0, color=INK, linewidth=0.6)
    for row, entry in enumerate(contest.ranked[:MAX_ROWS]):
        colour, marker = STYLES[entry.verdict]
        mean, half = (entry.difference.mean, entry.difference.half_width) if entry.difference else (0.0, 0.0)
        _draw_interval(axes, row, mean, mean - half, mean + half, colour, marker)
        size = 8 if len(contest.entries) < 20 else 7
        axes.text(1.02, row, entry.verdict, transform=axes.get_yaxis_transform(), va="center", size=size, color=INK)
    axes.set_xlabel(f"Difference from {contest.recommended.run.tag}")
    axes.set_title(f"Paired differences; the band is ±{contest.margin:g}")


def _draw_interval(
    axes: Axes, row: int, mean: float, low: float, high: float, colour: str, marker: str, size: int = 5
) -> None:
    axes.plot([low, high], [row, row], color=colour, linewidth=1.4)
    axes.plot(mean, row, marker, color=colour, markersize=size)
