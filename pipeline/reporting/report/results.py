"""The tables and figures behind each verdict."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from pipeline.comparison.runs import Comparison, Entry
from pipeline.reporting.evidence_plots import plot_learning_curve
from pipeline.reporting.held_out_plots import plot_confusion, plot_predicted, plot_residuals
from pipeline.reporting.plots import quantity_of
from pipeline.reporting.report import (
    confounds,
    data_blocks,
    data_table,
    importance,
    members,
    numbers,
    significance,
    sureness,
    validation,
)
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Table
from pipeline.reporting.report.evidence import ScoredRows
from pipeline.reporting.report.figures import plot_curves, plot_forest, with_every_class
from pipeline.reporting.report.gallery import Gallery
from pipeline.results.record import shared_fact
from pipeline.results.wording import describe_folds, describe_model
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate
from pipeline.support.messages import counted
from pipeline.tasks import find_metric
from pipeline.tasks.class_metrics import confusion
from pipeline.tasks.operating_point import YOUDEN, OperatingPoint

MAX_DETAILED = 8  # Comparisons. Beyond these, only the tables follow.

CHOICE = " Inner scores order the runs. For the score to publish, each outer fold uses its run with the best one."
STACKED = " An ensemble's is not: each inner fold is scored with members and weights that were chosen without it."
TUBE = " An SVR ignores errors within ε. Its C and ε are for the target in standard deviations (SD)."


def sections(comparisons: Sequence[Comparison], folder: Path) -> Iterator[Block]:
    for number, comparison in enumerate(comparisons):
        gallery = Gallery(folder, comparison, f"-{number + 1}" if len(comparisons) > 1 else "")
        if number < MAX_DETAILED:
            yield from _validation(comparison, gallery, several=len(comparisons) > 1)
        yield Heading(2, f"Results on {comparison.title}", ("results", comparison))
        yield from _leaderboard(comparison)
        if number < MAX_DETAILED:
            yield gallery.draw("forest", "The scores with their intervals", plot_forest, comparison)
        yield from confounds.section(comparison)
        if len(comparison.entries) > 1:
            yield from significance.paired_tests(comparison)
        yield from _seeds(comparison)
        for part in comparison.parts or [comparison]:
            yield from significance.permutations(part, of_one_seed=bool(comparison.parts))
        if number < MAX_DETAILED:
            yield from members.section(comparison)
            entry = comparison.recommended
            for name in entry.run.held_out.task.sections:
                yield from SECTIONS[name](comparison, gallery)
            yield from _evidence(entry, entry.run.held_out, gallery).subgroups(entry.name)
            yield from sureness.section(entry.record, entry.name, "held-out rows")
            yield from _learning_curve(comparison, gallery)
            yield from data_blocks.section(comparison)
            yield from importance.section(comparison, gallery)
            yield from significance.stability(comparison)
            yield from data_table.section(entry.run)


def _evidence(entry: Entry, rows: HeldOut, gallery: Gallery) -> ScoredRows:
    record = entry.record
    return ScoredRows(
        rows, record.dataset.name, record.dataset.roles, bool(record.probability), record.threshold, gallery.draw
    )


def _validation(comparison: Comparison, gallery: Gallery, *, several: bool) -> Iterator[Block]:
    entry = comparison.recommended
    record, test = entry.record, entry.run.test
    if record.test and test:
        yield Heading(2, "External validation" + (f" on {comparison.title}" if several else ""), ("test", comparison))
        if len(comparison.entries) > 1:
            yield Paragraph(f"This is the final model of {entry.name}. The test rows had no part in choosing it.")
        evidence = _evidence(entry, test, gallery)
        yield from validation.blocks(evidence, record.test, record.scores, entry.run.held_out, quantity_of(entry.run))


def _learning_curve(comparison: Comparison, gallery: Gallery) -> Iterator[Block]:
    entry = next((one for one in comparison.ranked if one.record.learning_curve), None)
    if entry is None or not (points := entry.record.learning_curve):
        return
    metric, name = comparison.metric, entry.record.dataset.name
    yield Heading(3, f"The learning curve of {entry.name}")
    yield gallery.draw(
        "learning_curve", f"The learning curve of {entry.name}", plot_learning_curve, name, points, metric
    )
    yield Table(
        [
            {
                "Training rows": f"{point.rows:,}",
                f"Nested {metric.title}": numbers.score(point.score, metric),
                "95% interval": numbers.interval(Estimate(point.score, point.low, point.high), metric),
            }
            for point in points
        ]
    )
    yield Paragraph(
        "If the curve is still improving at its right end, more rows would help, and the final model, which has all "
        "rows, is probably somewhat better than its nested score.",
        "note",
    )


def _operating_point(comparison: Comparison, gallery: Gallery) -> Iterator[Block]:
    entry = comparison.recommended
    record, evidence = entry.record, _evidence(entry, entry.run.held_out, gallery)
    if len(record.dataset.classes) == 2:
        yield Heading(3, f"Sensitivity and specificity of {entry.name}")
        yield Paragraph(_about_threshold(entry))
        yield from evidence.rates()
    if record.probability:
        yield Heading(3, f"The probabilities of {entry.name}")
        yield from evidence.risks()


def _about_threshold(entry: Entry) -> str:
    record, point = entry.record, OperatingPoint.of(entry.run.config.model)
    if record.threshold is None:
        return (
            "These are at the model's own cut-off, on the held-out rows. To move it, set model.threshold, "
            "model.sensitivity or model.specificity."
        )
    text = (
        f"The final model predicts “{record.dataset.positive}” if its probability is at least {record.threshold:.3g}. "
    )
    if point is None:
        return text + "The class weights set that threshold. The figures are from the held-out rows."
    if point.threshold not in (None, YOUDEN):
        return text + "That threshold was fixed beforehand. The figures are from the held-out rows."
    low, high = (extreme(fold.facts["threshold"] for fold in record.folds) for extreme in (min, max))
    return text + (
        f"That threshold was {point.describe()} on inner held-out rows. Each outer fold chose its own in that way "
        f"({low:.3g} to {high:.3g}), and the figures are from test rows that had no part in the choice."
    )


def _predictions(comparison: Comparison, gallery: Gallery) -> Iterator[Block]:
    entry = comparison.recommended
    about = entry.record.dataset.name, entry.run.held_out, quantity_of(entry.run)
    yield Heading(3, f"The held-out predictions of {entry.name}")
    yield _metrics(entry)
    description = f"Predicted against observed values for {entry.name}"
    yield gallery.draw_own(entry, "predicted", description, plot_predicted, *about)
    yield gallery.draw_own(entry, "residuals", f"The residuals of {entry.name}", plot_residuals, *about)


def _metrics(entry: Entry) -> Table:
    estimates = {find_metric(name): estimate for name, estimate in entry.record.scores.items()}
    return Table(
        [
            {
                "Metric": metric.title,
                "Nested score": numbers.score(one.mean, metric),
                "95% interval": numbers.interval(one, metric),
            }
            for metric, one in estimates.items()
        ]
    )


def _leaderboard(comparison: Comparison) -> Iterator[Block]:
    """Its bold row is the score to publish."""
    record, several = comparison.recommended.record, len(comparison.entries) > 1
    rows = [_leaderboard_row(entry, comparison) for entry in comparison.ranked]
    if several:
        nested, interval = numbers.honest(comparison), numbers.interval(comparison.honest, comparison.metric)
        rows.insert(
            0,
            {
                "Run": numbers.score_title(comparison),
                f"Nested {comparison.metric.title}": nested,
                "95% interval": interval,
            },
        )
    yield Table(rows, 0)
    data = record.dataset
    target = f", with a target from {data.values}" if data.values else f" in {len(data.classes)} classes"
    yield Paragraph(
        f"{data.rows:,} rows{target}. A nested score comes from "
        f"{describe_folds(record)}, whose test rows had no part in tuning. An inner score is "
        "that of the candidate that won the tuning on all rows, and so is optimistic."
        + (STACKED if any(one.final.members for one in comparison.records) else "")
        + (CHOICE if several else "")
        + (TUBE if "tube" in record.final.params else ""),
        "note",
    )


def _leaderboard_row(entry: Entry, comparison: Comparison) -> dict[str, str]:
    record, with_support = entry.record, shared_fact(comparison.records, "n_support")
    digits = numbers.digits_apart((one.inner_score for one in comparison.ranked[:2]), comparison.metric)
    return {
        "Run": entry.name,
        f"Nested {comparison.metric.title}": numbers.flagged_score(record),
        "95% interval": numbers.interval(entry.score, comparison.metric),
        "Verdict": entry.outcome if len(comparison.entries) > 1 or record.failure else "",
        "Inner score": numbers.score(entry.inner_score, comparison.metric, digits),
        **dict(zip(("Test", "Its interval"), numbers.on_test_rows(record), strict=True)),
        "Log loss": numbers.score(record.probability["log_loss"]) if record.probability else "",
        "Final model": describe_model(record),
        "Support vectors": f"{record.final.facts['n_support']:,}" if with_support else "",
        "Time": f"{record.seconds['study']:.1f} s",
    }


def _seeds(comparison: Comparison) -> Iterator[Block]:
    if not comparison.parts:
        return
    yield Heading(3, "Each seed")
    yield Table(
        [
            {
                "Seed": "pooled" if part.parts else str(part.seed),
                f"Nested {part.metric.title}": numbers.honest(part),
                "95% interval": numbers.interval(part.honest, part.metric),
                "Winner" if len(part.entries) > 1 else "Run": part.recommended.name,
            }
            for part in [comparison, *comparison.parts]
        ],
        0,
    )
    yield Paragraph(
        "Each seed divides the same rows into different folds, so the seeds' scores differ only by chance.", "note"
    )


def _curves(comparison: Comparison, gallery: Gallery) -> Iterator[Block]:
    folds = comparison.recommended.record.folds
    yield Heading(3, "ROC and precision-recall curves")
    if all(entry.run.held_out.prediction.decisions is None for entry in comparison.entries):
        yield Paragraph("There are none: these estimators give labels alone.")
    elif 2 * (count := _folds_with_curves(comparison)) >= len(folds) or comparison.metric.ranks:
        yield gallery.draw("curves", "ROC and precision-recall curves", plot_curves, comparison)
        if count < len(folds):
            yield Paragraph(f"They leave out {counted(len(folds) - count, 'fold')} in which a class is absent.", "note")
    else:
        yield Paragraph(
            "There are none: most test folds lack a class, and decision values cannot be pooled over folds."
        )


def _folds_with_curves(comparison: Comparison) -> int:
    return max(len(with_every_class(entry.run.held_out)) for entry in comparison.entries)


def _classes(comparison: Comparison, gallery: Gallery) -> Iterator[Block]:
    entry = comparison.recommended
    table, data = confusion(entry.run.held_out.prediction), entry.record.dataset
    rows, support = [], entry.record.final.facts.get("n_support_per_class")
    for code, (name, size) in enumerate(zip(data.classes, data.class_counts, strict=True)):
        right, true, claimed = table[code, code], table[code].sum(), table[:, code].sum()
        mistakes = np.where(np.arange(len(table)) == code, 0, table[code])
        rows.append(
            {
                "Class": name,
                "Rows": f"{size:,}",
                "Recall": numbers.score(right / true if true else None),
                "Precision": numbers.score(right / claimed if claimed else None),
                "F1": numbers.score(2 * right / (true + claimed) if true else None),
                "Support vectors": f"{support[code]:,}" if support else "",
                "Most often taken for": data.classes[mistakes.argmax()] if mistakes.any() and len(table) > 2 else "",
            }
        )
    yield Heading(3, f"Other metrics and each class under {entry.name}")
    yield _metrics(entry)
    yield Table(rows)
    description = f"The confusion matrix of {entry.name}"
    yield gallery.draw_own(entry, "confusion", description, plot_confusion, data.name, entry.run.held_out)


# Those that a task can name.
SECTIONS: dict[str, Callable[[Comparison, Gallery], Iterable[Block]]] = {
    "operating_point": _operating_point,
    "curves": _curves,
    "classes": _classes,
    "predictions": _predictions,
    "boundaries": lambda _, gallery: gallery.boundaries(),
    "fits": lambda _, gallery: gallery.fits(),
    "searches": lambda _, gallery: gallery.searches(),
}
