"""The page of `explain`: which columns move the model's outputs, and how they do so in single rows."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata

from pipeline.learners.explanation import Explained, Explainer
from pipeline.reporting import style
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.report.blocks import Block, Code, Details, Heading, Paragraph, Table
from pipeline.reporting.report.gallery import FOLDER, Gallery
from pipeline.reporting.report.render import as_html
from pipeline.results.files import write_text
from pipeline.results.wording import describe_target, printable, shorten, shorten_apart
from pipeline.support.arrays import Floats
from pipeline.support.messages import counted, significant

TOP_COLUMNS, PER_ROW, DRAWN_ROWS, LISTED_ROWS, DOTS = 15, 8, 4, 200, 1000
UP, DOWN, ROW_HEIGHT = style.COLOURS[5], style.COLOURS[0], 0.24
NOT_CAUSES = (
    "This describes the model, and not causes. A column can contribute much because it goes with a cause, and changing "
    "it need not change the outcome. Correlated columns share their contribution in a way that depends on the model."
)


def write_explanation(
    folder: Path, explainer: Explainer, found: Explained, names: Sequence[str], data: str, command: str
) -> None:
    """`names` has one for each row."""
    (figures := folder / FOLDER).mkdir(exist_ok=True)
    what, sizes = _quantity(explainer), np.abs(found.values).mean(axis=0)
    order = np.argsort(-sizes, kind="stable")
    gallery = Gallery(figures)
    blocks: list[Block] = [
        Heading(2, "What this shows"),
        Paragraph(
            f"For each of {counted(len(names), 'row')}, {what} is the base plus a contribution from each column."
        ),
        Paragraph(NOT_CAUSES, "caution"),
        Paragraph(" ".join(_method(explainer)), "note"),
        Heading(2, "All rows"),
        gallery.picture("summary", _plot_summary(found, order[:TOP_COLUMNS], what), ""),
        Table([{"Column": found.columns[at], "Mean size": significant(sizes[at])} for at in order[:TOP_COLUMNS]]),
        Heading(2, "Single rows"),
    ]
    for row, name in enumerate(names[:LISTED_ROWS]):
        title, steps = f"{name}: {_heading(found, row, what)}", list(_steps(found, row))
        if row < DRAWN_ROWS:
            blocks += [Heading(3, title), gallery.picture(f"row-{row}", _plot_row(steps, found.base[row], what), name)]
        else:
            lines = [{"Column": label, "Contribution": _signed(value)} for label, value in steps]
            blocks.append(
                Details(title, [Table([{"Column": "base", "Contribution": _signed(found.base[row])}, *lines])])
            )
    if len(names) > LISTED_ROWS:
        blocks.append(Paragraph(f"These are the first {LISTED_ROWS} rows. contributions.csv has all.", "note"))
    blocks += [Heading(2, "Provenance"), Code(command)]
    write_text(folder / "report.html", as_html(f"Explanation of {data}", blocks, figures))


def _heading(found: Explained, row: int, what: str) -> str:
    what = what.replace("the predicted class", f"“{found.classes[row]}”") if found.classes else what
    return f"{what} is {significant(found.output[row]).replace('-', '−')}"


def _quantity(explainer: Explainer) -> str:
    model = explainer.model
    if not len(model.classes):
        return f"the predicted {describe_target(model.layout.target, None)}"
    label = "the predicted class" if explainer.code is None else f"“{printable(str(model.classes[explainer.code]))}”"
    return f"the probability of {label}" if model.calibration else f"the decision value for {label}"


def _method(explainer: Explainer) -> Iterator[str]:
    model, count = explainer.model, len(explainer.background.weights)
    orders = f"estimated from {counted(explainer.orders, 'order')} of the columns and the reverse"
    yield f"The contributions are Shapley values, {'exact' if explainer.is_exact else orders}."
    if explainer.background is not model.background:
        yield f"The base is the mean output for {counted(count, 'row')} of those that were given to compare with."
        return
    yield f"The base is the mean output for {count} made-up rows that summarise the training rows."
    if model.layout.objects:
        yield "It has no texts or molecules: a text is compared with an empty one, and a molecule with common drugs."


def _signed(value: float) -> str:
    return ("+" if value > 0 else "") + significant(value).replace("-", "−")


def _steps(found: Explained, row: int) -> Iterator[tuple[str, float]]:
    """The largest contributions, and the sum of the rest."""
    values = found.values[row]
    order = np.argsort(-np.abs(values), kind="stable")
    shown, rest = np.split(order, [PER_ROW + (len(order) == PER_ROW + 1)])
    for at in shown:
        yield f"{shorten(found.columns[at], 28)} = {_cell(found.cells[at][row])}", values[at]
    if len(rest):
        yield counted(len(rest), "other column"), values[rest].sum()


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return shorten(value, 20) or "(missing)"
    return "(missing)" if np.isnan(value) else f"{value:.4g}"


def _plot_row(steps: Sequence[tuple[str, float]], base: float, what: str) -> Drawing:
    labels, values = zip(*reversed(steps), strict=True)
    ends = base + np.cumsum(values)

    def paint(figure: Figure) -> None:
        axes, colours = figure.add_subplot(), [UP if value > 0 else DOWN for value in values]
        bars = axes.barh(range(len(steps)), values, 0.6, ends - values, color=colours)
        axes.bar_label(bars, list(map(_signed, values)), padding=3, size=style.SMALLEST)
        axes.axvline(base, color=style.GREY, linewidth=0.6, linestyle=":")
        axes.axvline(ends[-1], color=style.INK, linewidth=0.6)
        axes.set_yticks(range(len(steps)), labels, size=style.SMALLEST + 0.5)
        axes.use_sticky_edges = False
        axes.margins(x=0.15)
        axes.set_xlabel(shorten(what, 60))

    about = f"They start from the base of {significant(base)}, at the bottom."
    return Drawing("contributions", [about], style.PAGE_WIDTH, 0.6 + ROW_HEIGHT * len(steps), paint)


def _plot_summary(found: Explained, top: Any, what: str) -> Drawing:
    about = "A dot for each row. Red is a high value of the column, blue a low one, and grey a category or a gap."
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(found.values))[:DOTS]

    def paint(figure: Figure) -> None:
        axes = figure.add_subplot()
        axes.axvline(0, color=style.INK, linewidth=0.6)
        for place, at in enumerate(top):
            shades, x, y = _shades(found.cells[at])[rows], found.values[rows, at], rng.uniform(-0.3, 0.3, len(rows))
            plain = np.isnan(shades)
            axes.scatter(x[plain], place + y[plain], 7, style.GREY, alpha=0.5, linewidths=0, rasterized=True)
            look = {"cmap": "coolwarm", "vmin": 0, "vmax": 1, "linewidths": 0, "rasterized": True}
            axes.scatter(x[~plain], place + y[~plain], 7, shades[~plain], **look)  # type: ignore[arg-type]
        axes.set_yticks(
            range(len(top)), shorten_apart([found.columns[at] for at in top], 30), size=style.SMALLEST + 0.5
        )
        axes.set(ylim=(len(top) - 0.4, -0.6), xlabel=shorten(f"Contribution to {what}", 70))

    return Drawing("what moves the model", [about], style.PAGE_WIDTH, 0.8 + ROW_HEIGHT * len(top), paint)


def _shades(cells: Sequence[Any]) -> Floats:
    if isinstance(cells[0], str):
        return np.full(len(cells), np.nan)
    ranks = rankdata(cells, nan_policy="omit")
    return np.asarray((ranks - 0.5) / max(np.count_nonzero(~np.isnan(ranks)), 1))
