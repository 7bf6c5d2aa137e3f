"""The methods over several data sets: mean ranks, Friedman's test and the critical-difference diagram."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pipeline.comparison.runs import Comparison, one_score_each
from pipeline.comparison.statistics import ALPHA, Ranking
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Table
from pipeline.reporting.report.gallery import Gallery
from pipeline.reporting.style import INK, PAGE_HEIGHT, PAGE_WIDTH, wrapped
from pipeline.results.wording import shorten_apart
from pipeline.support.messages import listing

LEAST_TESTED, FEW_DATA_SETS = 3, 6  # On two data sets, Friedman's test could hardly find anything.
MAX_COLUMNS = 6


def section(comparisons: Sequence[Comparison], folder: Path) -> Iterator[Block]:
    for number, alike in enumerate(_ranked_together(comparisons)):
        scores, metric = one_score_each(alike), alike[0].metric
        titles = " or ".join(dict.fromkeys(comparison.metric.title for comparison in alike))
        every = list(dict.fromkeys(entry.procedure for comparison in alike for entry in comparison.entries))
        methods = [method for method in every if all(method in found for found in scores.values())]
        if len(scores) < 2 or len(methods) < 2:
            continue
        table = np.array([[found[method] for method in methods] for found in scores.values()])
        ranking = Ranking.of(metric.sign * np.vectorize(metric.rounded)(table))
        yield Heading(2, f"Across the data sets, by {titles}")
        yield Paragraph(_finding(ranking, methods, len(scores)))
        columns = list(enumerate(scores)) if len(scores) <= MAX_COLUMNS else []
        yield Table(
            [
                {"Method": methods[at], "Mean rank": f"{ranking.mean_ranks[at]:.2f}"}
                | {
                    f"On {name}": numbers.score(table[row, at], metric, numbers.digits_apart(table[row], metric))
                    for row, name in columns
                }
                for at in np.argsort(ranking.mean_ranks, kind="stable")
            ],
            caption=f"Each method's {titles} on the held-out rows, and its mean rank.",
        )
        if len(scores) >= LEAST_TESTED:
            yield Gallery(folder, f"-{number + 1}" if number else "").picture(
                "ranks", _plot_ranks(ranking, methods), ""
            )
        left_out = [method for method in every if method not in methods]
        yield Paragraph(
            "Each data set gives each method one score: its nested score, averaged over any solvers, seeds and other "
            "settings of that data. Methods whose predictions score the same over all rows tie, and share the mean of "
            "their nested scores. " + (f"Left out, for lack of some score: {listing(left_out)}." if left_out else ""),
            "note",
        )


def _ranked_together(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    """Those of one metric. Ranks are taken within a data set, so each may also have its own metric for classes."""
    by_metric = defaultdict(list)
    for comparison in comparisons:
        by_metric[comparison.metric.name].append(comparison)
    of_classes = [one for one in comparisons if one.recommended.record.dataset.classes]
    names = dict.fromkeys(one.metric.name for one in of_classes)
    if len(one_score_each(of_classes)) < sum(len(one_score_each(by_metric[name])) for name in names):
        return list(by_metric.values())
    return list(filter(None, [of_classes, *(alike for name, alike in by_metric.items() if name not in names)]))


def _finding(ranking: Ranking, methods: list[str], sets: int) -> str:
    leaders = [
        method for method, rank in zip(methods, ranking.mean_ranks, strict=True) if rank == ranking.mean_ranks.min()
    ]
    test = f"χ² = {ranking.statistic:.2f}; {numbers.p_equals(ranking.p)} by permutation of the ranks"
    text = f"The best mean rank over {sets} data sets goes to {listing(leaders, 4)}. "
    if len(leaders) == len(methods):
        text = f"All methods have the same mean rank over {sets} data sets. "
    if sets < LEAST_TESTED:
        return text.strip()
    if ranking.p < ALPHA:
        text += f"Friedman's test finds that the methods differ ({test}). "
        text += f"Two differ by Nemenyi's test if their mean ranks are {ranking.critical_difference:.2f} apart."
    else:
        text += f"Friedman's test does not show that the methods differ ({test})."
    return text + (" With so few data sets, the test has little power." if sets < FEW_DATA_SETS else "")


def _plot_ranks(ranking: Ranking, methods: list[str]) -> Drawing:
    order, count, cliques = np.argsort(ranking.mean_ranks, kind="stable"), len(methods), ranking.cliques()
    half, top = -(-count // 2), 0.6 + 0.4 * len(cliques)
    labels = [wrapped(name, 24, 2) for name in shorten_apart(methods, 40)]
    step = 0.3 if any("\n" in label for label in labels) else 0.2

    def paint(figure: Figure) -> None:
        axes = figure.add_subplot()
        for place, at in enumerate(order):
            rank, on_left = ranking.mean_ranks[at], place < half
            depth, edge = top + (place if on_left else count - 1 - place), 1 if on_left else count
            axes.plot([rank, rank, edge], [0, depth, depth], color=INK, linewidth=0.7, clip_on=False)
            side, label = -1 if on_left else 1, f"{labels[at]} ({rank:.2f})"
            anchor = {"ha": "right" if on_left else "left", "va": "center", "textcoords": "offset points"}
            axes.annotate(label, (edge, depth), (5 * side, 0), annotation_clip=False, **anchor)  # type: ignore[arg-type]
        for level, ends in enumerate(cliques, 1):
            axes.plot(ends, [0.4 * level] * 2, color=INK, linewidth=3.5, solid_capstyle="round", clip_on=False)
        axes.set(xlim=(1, count), ylim=(top + half - 0.5, 0), yticks=[], xticks=range(1, count + 1, 1 + count // 16))
        axes.xaxis.tick_top()
        axes.spines[["left", "right", "bottom"]].set_visible(False)

    about = (
        "1 is the best. Bars join methods that cannot be told apart: the critical difference is "
        f"{ranking.critical_difference:.2f}."
    )
    return Drawing(
        "the methods' mean ranks on the held-out rows",
        [about],
        PAGE_WIDTH,
        min(0.6 + step * (top + half), PAGE_HEIGHT),
        paint,
    )
