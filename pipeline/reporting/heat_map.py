"""The inner search on all rows, as a heat map over the grid. Several can share one colour scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from pipeline.kernels.families import title_of
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.vector_kernels import DistanceKernel
from pipeline.reporting import style
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.style import INK
from pipeline.results.formats import Document
from pipeline.results.wording import SYMBOLS, describe_params, number, shorten, shorten_apart
from pipeline.selection.result import NestedResult
from pipeline.selection.search import Line, SearchTable
from pipeline.steps.step import step_kinds
from pipeline.support.messages import series
from pipeline.tasks.task import Metric

WINNER, DROPPED = "#D55E00", "#E8E8E8"
SMOOTH = "The winner was chosen by its smooth loss, so it need not have the best of these scores."
OUTRUN = "A candidate that fell behind on the first folds could not win, even if it caught up later."
FOR_TUNING = "These scores served the tuning, so do not report them."
MAX_ROWS = 36
MAX_TICKS = 30
ROW_HEIGHT, CELL_WIDTH = 0.19, 0.37  # Inches. The width is for five characters.


class SearchView(Document):
    """All that a heat map shows, as plain data."""

    FORMAT = 1
    REMEDY = "Delete it, and the report shows the run's picture instead."

    subject: str
    nested: float
    rows: list[str]
    columns: list[str]
    axis_names: tuple[str, str]
    cells: list[tuple[int, int, float | None]]  # Row, column, and the mean inner score unless it did not converge.
    dropped: list[tuple[int, int, int]] = []  # Row, column, and the folds on which it was fitted.
    estimates: list[tuple[int, int, float]] = []  # For those: the winner's score, less its lead on the same folds.
    winner: tuple[int, int]
    prior: str = ""  # What m is in the rows' names.
    prior_row: float | None = None
    remarks: list[str]

    @property
    def is_a_choice(self) -> bool:
        return len(self.cells) + len(self.dropped) > 1

    def gains(self, metric: Metric) -> list[float]:
        return [metric.sign * score for *_, score in (*self.cells, *self.estimates) if score is not None]


class ColourScale(NamedTuple):
    """In gains: scores with the sign that makes a larger one better."""

    metric: Metric
    bottom: float
    top: float
    clipped: bool

    @classmethod
    def of(cls, views: Sequence[SearchView], metric: Metric) -> Self:
        """Each map's worst candidates would take up the whole scale, and they are not the ones to tell apart."""
        gains = [view.gains(metric) for view in views]
        top = max(metric.sign * score for view in views for *_, score in view.cells if score is not None)
        bottom = min(
            top - 0.01 * (abs(top) or 1 if metric.in_target_units else 1),
            *(float(np.quantile(one, 0.25)) for one in gains),
        )
        return cls(metric, bottom, top, min(map(min, gains)) < bottom)


def view_search(study: NestedResult) -> SearchView:
    table, metric, across = study.search, study.held_out.metric, _across(study.search)
    down = _varied(table).keys() - {across}

    def row_of(line: Line) -> Any:
        candidate = line.candidate
        named = down & step_kinds().keys() if candidate.kernel else down
        return candidate.kernel, describe_params({key: value for key, value in candidate.items() if key in named})

    def column_of(line: Line) -> str:
        value = line.candidate.get(across, "")
        return f"{value:g}" if type(value) in (int, float) else shorten(str(value), 16)

    def rank(line: Line) -> tuple[Any, ...]:
        return line is not table.best, not line.eligible, -len(line.trials), -metric.sign * line.mean_score

    ranked = sorted(table.lines, key=rank)
    every_row, shown = (
        list(dict.fromkeys(map(row_of, table.lines))),
        list(dict.fromkeys(map(row_of, ranked)))[:MAX_ROWS],
    )
    rows, columns = [row for row in every_row if row in shown], list(dict.fromkeys(map(column_of, table.lines)))
    # Where labels coincide, the best candidate comes last and so is the one shown.
    cells = {
        (rows.index(row_of(one)), columns.index(column_of(one))): one for one in ranked[::-1] if row_of(one) in shown
    }
    kernels, words = (list(part) for part in zip(*rows, strict=True))
    labels: dict[str, Any] = {"rows": words, "axis_names": (across, "")}
    if kernels[0] and any(words):  # The prior differs with the steps, so there is no one to mark.
        labels["rows"] = [f"{steps}, {kernel}" for steps, kernel in zip(words, _row_names(kernels), strict=True)]
    elif kernels[0] and (prior := study.learner.prior_quantile) is not None:
        labels |= _kernel_labels(kernels, study.model.facts.get("median_distance"), prior)
    left_out = [f"The best {len(rows)} of {len(every_row)} rows are shown."] if len(rows) < len(every_row) else []
    remarks = [SMOOTH] if table.is_smooth else _describe_tubes(table, metric)
    dropped = {
        place: line for place, line in cells.items() if line.dropped and line.eligible and line is not table.best
    }
    if dropped:
        labels["dropped"] = sorted((*place, len(line.trials)) for place, line in dropped.items())
        labels["estimates"] = sorted((*place, _estimate(line, table.best)) for place, line in dropped.items())
    if not table.is_smooth and any(table.gain(line) > table.gain(table.best) for line in _finished(table)):
        remarks.append(OUTRUN)
    return SearchView(
        subject=_subject(study),
        nested=study.score.mean,
        columns=columns,
        cells=sorted(
            (*place, line.mean_score if line.eligible else None)
            for place, line in cells.items()
            if place not in dropped
        ),
        winner=next(place for place, line in cells.items() if line is table.best),
        remarks=[*left_out, *remarks],
        **labels,
    )


def _finished(table: SearchTable) -> list[Line]:
    """Those that lost the race, and have a score on every fold all the same."""
    return [line for line in table.lines if line.in_race.dropped and line.eligible and not line.dropped]


def _estimate(line: Line, best: Line) -> float:
    """Folds differ in how hard they are, so the mean of a few says less than the gap to the winner on them."""
    return best.mean_score + line.mean_score - float(np.mean(best.scores[: len(line.trials)]))


def _describe_tubes(table: SearchTable, metric: Metric) -> list[str]:
    """An SVR's grid has a third axis."""
    best = table.best.candidate
    if not best.kernel or "epsilon" not in _varied(table).keys() - best.kernel.params().keys():
        return []
    alike = [
        line
        for line in table.lines
        if line.candidate.kernel == best.kernel and {**line.candidate, "epsilon": best["epsilon"]} == dict(best)
    ]
    shown = {line: metric.shown(line.mean_score) for line in alike if line.eligible and not line.dropped}
    scores = [f"{shown.get(line, 'no result')} at {line.candidate['epsilon']:g}" for line in alike[::-1]]
    return [f"Each cell shows its best ε. The winner's has {series(scores)} SD."]


def plot_search(view: SearchView, scale: ColourScale) -> Drawing:
    about = FOR_TUNING if view.is_a_choice else "There was nothing to choose."
    about += f" Held out, the model scores {scale.metric.shown(view.nested)}."
    labelled = max(map(len, view.rows)) / style.characters(1) + 0.6
    width = float(
        np.clip(labelled + _cell_width(view, scale.metric) * len(view.columns), style.RUN_WIDTH, style.PAGE_WIDTH)
    )
    return _plot_maps(view.subject, [about, *view.remarks], width, [("", "")], [view], scale)


def plot_searches(names: Sequence[str], views: Sequence[SearchView], scale: ColourScale) -> Drawing:
    about = [FOR_TUNING]
    headings = [style.heading_of(name, view.remarks, 4.2) for name, view in zip(names, views, strict=True)]
    return _plot_maps("the searches, on one colour scale", about, style.PAGE_WIDTH, headings, views, scale)


def _cell_width(view: SearchView, metric: Metric) -> float:
    """In a narrower cell, the longest score has no room."""
    return CELL_WIDTH * max([5, *(len(metric.shown(score)) for *_, score in view.cells if score is not None)]) / 5


def panel_height(view: SearchView) -> float:
    return ROW_HEIGHT * max(len(view.rows), 1.5) + 0.75


def _plot_maps(
    title: str,
    about: Sequence[str],
    width: float,
    headings: Sequence[tuple[str, str]],
    views: Sequence[SearchView],
    scale: ColourScale,
) -> Drawing:
    height = sum(map(panel_height, views)) + 0.8
    length = style.characters(width / 2.2, style.SMALLEST)
    names = [shorten_apart(view.rows, length) for view in views]
    room = width - 0.5 - max(len(name) for rows in names for name in rows) / style.characters(1, style.SMALLEST)

    def paint(figure: Figure) -> None:
        ratios = [max(len(view.rows), 1.5) for view in views]
        panels = figure.subplots(len(views), squeeze=False, height_ratios=ratios)[:, 0]
        key: dict[str, Any] = {}
        for axes, view, rows, own_heading in zip(panels, views, names, headings, strict=True):
            key |= _draw_map(axes, view, scale, room / len(view.columns))
            axes.set_yticks(range(len(rows)), rows, size=style.SMALLEST)
            if own_heading[0]:
                style.set_heading(axes, own_heading)
        worst_end = "min" if scale.metric.larger_is_better else "max"
        figure.colorbar(
            panels[0].images[0],
            ax=panels,
            location="bottom",
            label=f"Mean {scale.metric.title} in the inner folds",
            extend=worst_end if scale.clipped else "neither",
            fraction=0.2 / height,
            aspect=36,
            ticks=MaxNLocator(4),
            pad=0.06 / height,
        )
        style.add_legend(figure, list(key.values()), list(key))

    return Drawing(title, about, width, min(height, style.PAGE_HEIGHT), paint)


def _draw_map(axes: Axes, view: SearchView, scale: ColourScale, cell_width: float) -> dict[str, Any]:
    """Returns its entries for the legend."""
    has_room = cell_width >= _cell_width(view, scale.metric)
    scores, sign = np.full((len(view.rows), len(view.columns)), np.nan), scale.metric.sign
    row, column = view.winner
    frame = Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, ec=WINNER, lw=2, zorder=5, clip_on=False)
    key: dict[str, Any] = {"winner": axes.add_patch(frame)}
    low, high = sorted([sign * scale.bottom, sign * scale.top])
    colours = ScalarMappable(Normalize(low, high), "viridis" if sign > 0 else "viridis_r")

    def write(row: int, column: int, text: str, score: float | None) -> None:
        shade = INK if score is None or sign * score > (scale.bottom + scale.top) / 2 else "white"
        if has_room:
            axes.text(column, row, text, ha="center", va="center_baseline", color=shade, size=style.SMALLEST)

    estimates = {(row, column): score for row, column, score in view.estimates}
    for row, column, folds in view.dropped:
        grey = Rectangle((column - 0.5, row - 0.5), 1, 1, fc=DROPPED, ec="white", lw=0.5)
        label = "dropped after so many folds" if has_room else "dropped in the race"
        key[label + (", its colour estimated" if estimates else "")] = axes.add_patch(grey)
        if (estimate := estimates.get((row, column))) is not None:
            axes.add_patch(Rectangle((column - 0.25, row - 0.36), 0.5, 0.72, fc=colours.to_rgba(np.array(estimate))))
        write(row, column, str(folds), estimate)
    for row, column, score in view.cells:
        if score is None:
            hatched = Rectangle((column - 0.5, row - 0.5), 1, 1, fc="white", ec="grey", hatch="////")
            key["did not converge"] = axes.add_patch(hatched)
            continue
        scores[row, column] = score
        write(row, column, scale.metric.shown(score), score)
    axes.imshow(scores, cmap=colours.cmap, vmin=low, vmax=high, aspect="auto")
    step, crowded = 1 + len(view.columns) // MAX_TICKS, max(map(len, view.columns)) > 15 * cell_width
    axes.set_xticks(range(0, len(view.columns), step), view.columns[::step], rotation=90 if crowded else 0)
    axes.set(xlabel=view.axis_names[0], ylabel=view.axis_names[1])
    if view.prior_row is not None:
        at_edge: Any = {"clip_on": False, "transform": axes.get_yaxis_transform()}
        key[view.prior] = axes.plot(0, view.prior_row, ">", color=WINNER, mec="white", ms=9, **at_edge)[0]
    elif view.prior:
        key[f"{view.prior} (outside the grid)"] = Line2D([], [], linestyle="none")
    return key


def _varied(table: SearchTable) -> dict[str, int]:
    """The parameters that have several values, with how many."""
    counts = {name: len({repr(line.candidate.get(name)) for line in table.lines}) for name in table.best.candidate}
    return {name: count for name, count in counts.items() if count > 1}


def _across(table: SearchTable) -> str:
    """The parameter of the columns."""
    varied = _varied(table)
    return "C" if table.best.candidate.kernel else max(reversed(varied), key=varied.__getitem__, default="")


def _subject(study: NestedResult) -> str:
    families = [title_of(family) for family in study.family_wins] or [study.learner.title]
    return "search over families" if len(families) > 1 else f"{shorten(families[0], 30)} search"


def _row_names(kernels: list[Kernel]) -> list[str]:
    """Only what tells the rows apart."""
    if len({kernel.family for kernel in kernels}) > 1:
        names = [f"{title_of(kernel.family)}, {describe_params(kernel.params())}".strip(", ") for kernel in kernels]
    else:
        first = kernels[0].params()
        varied = [name for name in first if any(kernel.params().get(name) != first[name] for kernel in kernels)]
        names = [describe_params({name: kernel.params().get(name) for name in varied or first}) for kernel in kernels]
    return [name or title_of(kernels[0].family) for name in names]


def _kernel_labels(kernels: list[Kernel], prior: float | None, quantile: float) -> dict[str, Any]:
    """The rows' names, and where the prior lies among them."""
    widths = [kernel for kernel in kernels if isinstance(kernel, DistanceKernel)]
    if len(widths) < len(kernels) or len({kernel.family for kernel in kernels}) > 1 or prior is None or widths[0].parts:
        return {"rows": _row_names(kernels)}
    name, power = widths[0].width, widths[0].width_power
    scales = np.array([k.params().get("scale") or k.params()[name] ** (1 / power) / prior for k in widths])
    distance = widths[0].distances.title
    prior_name = f"median {distance}" if quantile == 0.5 else f"{quantile:g} quantile of the {distance}s,"
    exponent, inside = "²" if power == 2 else "", scales.min() <= 1 <= scales.max()
    return {
        "rows": [f"{number((scale * prior) ** power)} = ({number(scale)} × m){exponent}" for scale in scales],
        "axis_names": ("C", SYMBOLS.get(name, name)),
        "prior": f"{prior_name} m = {number(prior)}",
        "prior_row": float(np.interp(0, -np.log(scales), range(len(scales)))) if inside else None,
    }
