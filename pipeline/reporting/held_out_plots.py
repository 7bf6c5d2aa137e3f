"""Scored rows' predictions: their confusion matrix and reliability or, for regression, their errors."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.reporting import style
from pipeline.reporting.boundary import MAX_VECTOR_POINTS
from pipeline.reporting.boundary_view import padded
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.style import COLOURS, GREY, INK, class_styles
from pipeline.results.wording import capitalised, describe_score, shorten, shorten_apart
from pipeline.selection.held_out import HeldOut
from pipeline.support.arrays import Floats
from pipeline.support.messages import significant
from pipeline.tasks.calibration import probabilities
from pipeline.tasks.classification import effective_size, wilson
from pipeline.tasks.regression import residuals

MAX_ANNOTATED_CLASSES = 26
MAX_TICKS = 44
MAX_CLASSES_WITH_SHARES = 6
BINS, ROWS_PER_BIN = 10, 25


def plot_confusion(held_out: HeldOut) -> Drawing:
    prediction = held_out.prediction
    names = shorten_apart(prediction.truth.names, 18)
    size = len(names)
    counts = counts_of(held_out)
    shares = counts / np.where(totals := counts.sum(axis=1, keepdims=True), totals, 1)
    width = float(np.clip(3.0 + 0.28 * size, 3.8, style.PAGE_WIDTH))

    def paint(figure: Figure) -> None:
        axes = figure.add_subplot()
        image = axes.imshow(shares, cmap="Greys", vmin=0, vmax=1.15, aspect="auto")  # Colours stand for classes.
        figure.colorbar(image, ax=axes, label="share of the true class", pad=0.02, aspect=30).ax.set_ylim(0, 1)
        if size <= MAX_ANNOTATED_CLASSES:
            roomy = size <= MAX_CLASSES_WITH_SHARES
            for (row, column), count in np.ndenumerate(counts):
                number = f"{count:,.1f}".removesuffix(".0") if roomy or count < 10 else f"{count:.0f}"
                text = f"{number}\n{shares[row, column]:.1%}" if roomy else number if count else ""
                shade = "white" if shares[row, column] > 0.6 else INK
                axes.text(column, row, text, ha="center", va="center", color=shade, size=9 if roomy else style.SMALLEST)
        crowded, step = size * max(map(len, names)) > 7 * width, 1 + size // MAX_TICKS
        slant: Any = {"rotation": 45 if size < 20 else 90, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axes.set_xticks(range(0, size, step), names[::step], **slant)
        axes.set_yticks(range(0, size, step), names[::step])
        axes.set(xlabel="Predicted", ylabel="True")

    return Drawing("confusion matrix", [which_rows(held_out)], width, width - (1.0 if size < 7 else 0.8), paint)


def plot_reliability(held_out: HeldOut) -> Drawing:
    prediction, colour = held_out.prediction, INK
    assert prediction.decisions is not None
    chances, truth = probabilities(prediction.decisions), prediction.truth
    if len(chances) == 2:
        name, colour = shorten(truth.names[prediction.positive], 18), class_styles(2)[prediction.positive][0]
        claimed, came_true = chances[prediction.positive], truth.y == prediction.positive
        labels = f"Predicted probability of {name}", f"Share that is {name}"
    else:
        claimed, came_true = chances.max(axis=0), truth.y == prediction.predicted
        labels = "Probability of the predicted class", "Share predicted correctly"
    weights = truth.row_weights
    bins, repeats = np.minimum(claimed * BINS, BINS - 1).astype(int), held_out.repeats

    def paint(figure: Figure) -> None:
        axes = figure.add_subplot()
        axes.plot([0, 1], [0, 1], color="grey", linewidth=0.8, linestyle="dashed")
        for index in np.unique(bins[weights > 0]):
            rows = bins == index
            x, y = (float(np.average(values[rows], weights=weights[rows])) for values in (claimed, came_true))
            axes.vlines(x, *wilson(y, effective_size(weights[rows]) / repeats), color=colour, linewidth=1)
            axes.plot(x, y, "o", color=colour, markersize=5)
            count = f"{rows.sum() / repeats:,.0f}"
            axes.text((index + 0.5) / BINS, 1.04, count, ha="center", size=style.SMALLEST, color=GREY)
        axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.12), xlabel=labels[0], ylabel=labels[1])

    about = "Bars are Wilson's 95% intervals. The numbers above count each bin's rows."
    return Drawing("calibration", [which_rows(held_out), about], style.HALF_WIDTH, 2.7, paint)


def plot_predicted(held_out: HeldOut, quantity: str) -> Drawing:
    """Observed values are on the vertical axis, where an unbiased model's scatter around the diagonal."""
    observed, predicted = held_out.prediction.truth.y, held_out.prediction.predicted
    estimates = held_out.estimates()
    scored = "" if held_out.external or held_out.scores_rows_together else "means over the folds: "
    scores = [describe_score(estimate, held_out.task.metrics[name]) for name, estimate in estimates.items()]

    def paint(figure: Figure) -> None:
        axes = figure.add_subplot()
        ends = tuple(padded(np.concatenate([observed, predicted])))
        axes.plot(ends, ends, color=INK, linewidth=0.8, linestyle="dashed", zorder=3)
        _scatter(axes, predicted, observed)
        name = shorten(quantity, 30)
        axes.set(xlim=ends, ylim=ends, xlabel=f"Predicted {name}", ylabel=f"Observed {name}")

    about = [which_rows(held_out), capitalised(f"{scored}{'; '.join(scores)}.")]
    return Drawing("predicted against observed", about, style.HALF_WIDTH, 3.0, paint)


def plot_residuals(held_out: HeldOut, quantity: str) -> Drawing:
    predicted, errors = held_out.prediction.predicted, residuals(held_out.prediction)
    weights = held_out.prediction.truth.row_weights
    low, high = np.quantile(errors, [0.025, 0.975], weights=weights, method="inverted_cdf")
    about = [
        f"{which_rows(held_out)} The line joins the means of rows with similar predictions. The residuals' mean is "
        f"{significant(np.average(errors, weights=weights))}, and 95% lie between {significant(low)} and "
        f"{significant(high)}."
    ]

    def paint(figure: Figure) -> None:
        axes, side = figure.subplots(1, 2, sharey=True, width_ratios=[5, 1])
        _scatter(axes, predicted, errors)
        order = np.argsort(predicted, kind="stable")
        order = order[weights[order] > 0]
        bins = np.array_split(order, int(np.clip(len(order) / held_out.repeats / ROWS_PER_BIN, 1, BINS)))
        means = [[np.average(values[rows], weights=weights[rows]) for rows in bins] for values in (predicted, errors)]
        axes.plot(*means, "o-", color=COLOURS[5], linewidth=1.2, markersize=3, zorder=4)
        ends = padded(errors)
        side.hist(
            errors, np.linspace(ends[0], ends[1], 41), weights=weights, orientation="horizontal", color=COLOURS[0]
        )
        side.set_xticks([])
        for panel in (axes, side):
            panel.axhline(0, color=INK, linewidth=0.8, linestyle="dashed", zorder=3)
        axes.set(xlabel=f"Predicted {shorten(quantity, 30)}", ylabel="Observed − predicted")

    return Drawing("residuals", about, style.HALF_WIDTH, 3.0, paint)


def counts_of(held_out: HeldOut) -> Floats:
    """[true class, predicted class]: the rows of one repeat, on average. Weights play no part."""
    prediction, size = held_out.prediction, len(held_out.prediction.truth.classes)
    counts = np.bincount(prediction.truth.y * size + prediction.predicted, minlength=size**2)
    return np.asarray(counts.reshape(size, size) / held_out.repeats)


def which_rows(held_out: HeldOut) -> str:
    count, repeats = len(np.unique(held_out.rows)), round(held_out.repeats)
    if held_out.external:
        return f"The {count:,} rows of the external test set, predicted by the final model."
    return f"The {count:,} held-out rows" + (f", over {repeats} repeats." if repeats > 1 else ".")


def _scatter(axes: Axes, x: Floats, y: Floats) -> None:
    area, opacity = float(np.clip(5000 / len(x), 3, 16)), float(np.clip(30 / np.sqrt(len(x)), 0.15, 0.75))
    axes.scatter(x, y, s=area, color=COLOURS[0], alpha=opacity, linewidths=0, rasterized=len(x) > MAX_VECTOR_POINTS)
