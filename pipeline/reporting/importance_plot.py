"""The columns that matter most, with their intervals and how often they were selected."""

from pipeline.reporting import style
from pipeline.reporting.style import COLOURS, GREY, INK, Target
from pipeline.results.record import ImportanceFacts
from pipeline.results.wording import shorten, shorten_apart
from pipeline.tasks.task import Metric

ROW_HEIGHT = 0.19  # Inches.


def describe_loss(metric: Metric) -> str:
    return f"{'Fall' if metric.larger_is_better else 'Rise'} in {metric.title}"


def plot_importance(target: Target, dataset_name: str, found: ImportanceFacts, metric: Metric) -> None:
    top, selects = found.top, found.top[0].selected_share is not None
    which = f"The first {len(top)} of {found.columns:,} columns. " if len(top) < found.columns else ""
    about = f"{which}Lines are 95% intervals, blue if above 0. Correlated columns share their importance."
    heading = style.heading_of(f"{shorten(dataset_name, 28)}: what matters on held-out rows", [about], style.RUN_WIDTH)
    height = style.height_of(heading) + 0.7 + ROW_HEIGHT * max(len(top), 3)
    with style.figure_at(target, style.RUN_WIDTH, height) as figure:
        style.set_figure_heading(figure, heading)
        panels = figure.subplots(1, 1 + selects, sharey=True, squeeze=False, width_ratios=[3, 1][: 1 + selects])[0]
        axes = panels[0]
        axes.axvline(0, color=INK, linewidth=0.6)
        for row, one in enumerate(top):
            colour = COLOURS[0] if one.low > 0 else GREY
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
