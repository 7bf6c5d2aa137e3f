"""The outer folds' predictions: their confusion matrix and reliability or, for regression, their errors."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.reporting import style
from pipeline.reporting.boundary import MAX_VECTOR_POINTS
from pipeline.reporting.boundary_view import padded
from pipeline.reporting.style import COLOURS, GREY, INK, Target, class_styles
from pipeline.results.wording import describe_score, shorten, shorten_apart
from pipeline.selection.held_out import HeldOut
from pipeline.support.arrays import Floats
from pipeline.support.messages import significant
from pipeline.tasks.calibration import probabilities, probability_losses
from pipeline.tasks.classification import effective_size, wilson
from pipeline.tasks.regression import residuals

MAX_ANNOTATED_CLASSES = 26
MAX_TICKS = 44
MAX_CLASSES_WITH_SHARES = 6
BINS, ROWS_PER_BIN = 10, 25


def plot_confusion(target: Target, dataset_name: str, held_out: HeldOut) -> None:
    prediction = held_out.prediction
    names = shorten_apart(prediction.truth.names, 18)
    size = len(names)
    counts = np.zeros((size, size))
    np.add.at(counts, (prediction.truth.y, prediction.predicted), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    width = float(np.clip(3.4 + 0.28 * size, 4.6, style.PAGE_WIDTH))
    about = "Rows, each predicted while held out"
    if (repeats := round(held_out.repeats)) > 1:
        counts, about = counts / held_out.repeats, f"{about}; the mean of {repeats} repeats"
    about = "Test rows, predicted by the final model" if held_out.external else about
    heading = style.heading_of(f"{shorten(dataset_name, 22)}: confusion matrix", [about], width)

    with style.plot(target, width, width - (1.4 if size < 4 else 0.5)) as axes:
        figure: Any = axes.figure
        style.set_figure_heading(figure, heading)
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


def plot_reliability(target: Target, dataset_name: str, held_out: HeldOut) -> None:
    prediction, colour = held_out.prediction, INK
    assert prediction.decisions is not None
    chances, truth = probabilities(prediction.decisions), prediction.truth
    if len(chances) == 2:
        name, colour = shorten(truth.names[prediction.positive], 20), class_styles(2)[prediction.positive][0]
        claimed, came_true = chances[prediction.positive], truth.y == prediction.positive
        labels = f"Predicted probability of {name}", f"Share that is {name}"
    else:
        claimed, came_true = chances.max(axis=0), truth.y == prediction.predicted
        labels = "Probability of the predicted class", "Share predicted correctly"
    weights = truth.row_weights
    bins, repeats = np.minimum(claimed * BINS, BINS - 1).astype(int), held_out.repeats
    losses = probability_losses(prediction)
    about = [
        f"{whose_rows(held_out)}: log loss {losses['log_loss']:.3f}, Brier score {losses['brier']:.3f}.",
        "Bars are 95% intervals. The numbers above count each bin's rows.",
    ]

    with style.plot(target, 4.6, 4.6) as axes:
        figure: Any = axes.figure
        style.set_figure_heading(figure, style.heading_of(f"{shorten(dataset_name, 24)}: reliability", about, 4.6))
        axes.plot([0, 1], [0, 1], color="grey", linewidth=0.8, linestyle="dashed")
        for index in np.unique(bins[weights > 0]):
            rows = bins == index
            x, y = (float(np.average(values[rows], weights=weights[rows])) for values in (claimed, came_true))
            axes.vlines(x, *wilson(y, effective_size(weights[rows]) / repeats), color=colour, linewidth=1)
            axes.plot(x, y, "o", color=colour, markersize=5)
            count = f"{rows.sum() / repeats:,.0f}"
            axes.text((index + 0.5) / BINS, 1.04, count, ha="center", size=style.SMALLEST, color=GREY)
        axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.1), xlabel=labels[0], ylabel=labels[1])


def plot_predicted(target: Target, dataset_name: str, held_out: HeldOut, quantity: str) -> None:
    """Observed values are on the vertical axis, where an unbiased model's scatter around the diagonal."""
    observed, predicted = held_out.prediction.truth.y, held_out.prediction.predicted
    estimates = held_out.estimates()
    scores = [describe_score(estimate, held_out.task.metrics[name]) for name, estimate in estimates.items()]
    about = [_held_out_rows(held_out), "; ".join(scores[:2]), *scores[2:]]
    heading = style.heading_of(f"{shorten(dataset_name, 24)}: predicted against observed", about, 4.6)
    with style.plot(target, 4.6, 4.2 + style.height_of(heading)) as axes:
        figure: Any = axes.figure
        style.set_figure_heading(figure, heading)
        ends = tuple(padded(np.concatenate([observed, predicted])))
        axes.plot(ends, ends, color=INK, linewidth=0.8, linestyle="dashed", zorder=3)
        _scatter(axes, predicted, observed)
        name = shorten(quantity, 36)
        axes.set(xlim=ends, ylim=ends, xlabel=f"Predicted {name}", ylabel=f"Observed {name}")


def plot_residuals(target: Target, dataset_name: str, held_out: HeldOut, quantity: str) -> None:
    predicted, errors = held_out.prediction.predicted, residuals(held_out.prediction)
    weights = held_out.prediction.truth.row_weights
    low, high = np.quantile(errors, [0.025, 0.975], weights=weights, method="inverted_cdf")
    about = [
        f"{_held_out_rows(held_out)} The line joins the means of rows with similar predictions. The residuals' mean is "
        f"{significant(np.average(errors, weights=weights))}, and 95% lie between {significant(low)} and "
        f"{significant(high)}."
    ]
    heading = style.heading_of(f"{shorten(dataset_name, 28)}: residuals", about, style.RUN_WIDTH)
    with style.figure_at(target, style.RUN_WIDTH, 3.2 + style.height_of(heading)) as figure:
        style.set_figure_heading(figure, heading)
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
        axes.set(xlabel=f"Predicted {shorten(quantity, 36)}", ylabel="Observed − predicted")


def whose_rows(held_out: HeldOut) -> str:
    return "Test rows" if held_out.external else "Held-out rows"


def _held_out_rows(held_out: HeldOut) -> str:
    if held_out.external:
        return "The test rows, predicted by the final model."
    repeats = round(held_out.repeats)
    return "Each row was predicted while held out" + (f", once in each of {repeats} repeats." if repeats > 1 else ".")


def _scatter(axes: Axes, x: Floats, y: Floats) -> None:
    area, opacity = float(np.clip(5000 / len(x), 3, 16)), float(np.clip(30 / np.sqrt(len(x)), 0.15, 0.75))
    axes.scatter(x, y, s=area, color=COLOURS[0], alpha=opacity, linewidths=0, rasterized=len(x) > MAX_VECTOR_POINTS)
