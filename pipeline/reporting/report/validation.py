"""A final model on its test rows: its scores beside the nested ones, and how those rows have shifted."""

from collections.abc import Iterator, Mapping

from pipeline.reporting.held_out_plots import plot_confusion, plot_predicted, plot_residuals
from pipeline.reporting.report import numbers, sureness
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Table
from pipeline.reporting.report.evidence import ScoredRows
from pipeline.reporting.report.figures import plot_test_curves
from pipeline.results.breakdown import SeparateTest
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate
from pipeline.support.messages import counted
from pipeline.tasks import find_metric


def blocks(
    evidence: ScoredRows, found: SeparateTest, nested: Mapping[str, Estimate], held_out: HeldOut | None, quantity: str
) -> Iterator[Block]:
    """`nested` and `held_out` are the study's, where they are known."""
    test = evidence.rows
    yield Table([_line(name, estimate, nested.get(name)) for name, estimate in found.estimates.items()])
    yield Paragraph(" ".join(_about(test, found, held_out)), "note")
    yield from _shifts(found)
    if "predictions" in test.task.sections:
        yield Heading(3, "The test rows' predictions")
        yield evidence.draw("predicted", "Predicted against observed values", plot_predicted, quantity)
        yield evidence.draw("residuals", "The residuals", plot_residuals, quantity)
    if "classes" in test.task.sections:
        yield Heading(3, "The test rows' classes")
        if found.rates:
            yield from evidence.rates()
        yield evidence.draw("confusion", "The confusion matrix", plot_confusion)
        if "roc_auc" in found.estimates:
            yield evidence.draw("curves", "ROC and precision-recall curves", plot_test_curves, held_out)
    yield from evidence.risks()
    yield from sureness.section(found, "the test rows", "test rows")
    yield from evidence.subgroups("The test rows")


def _line(name: str, estimate: Estimate, nested: Estimate | None) -> dict[str, str]:
    metric = find_metric(name)
    return {
        "Metric": metric.title,
        "On the test rows": numbers.score(estimate.mean, metric),
        "95% interval": numbers.interval(estimate, metric),
        "Nested estimate": numbers.score(nested.mean, metric) if nested else "",
        "Its interval": numbers.interval(nested, metric) if nested else "",
    }


def _about(test: HeldOut, found: SeparateTest, held_out: HeldOut | None) -> Iterator[str]:
    truth = test.prediction.truth
    yield f"The final model predicted these {found.rows:,} rows once."
    if found.groups and found.groups > 1:
        yield f"The intervals allow for their {counted(found.groups, 'group')}."
    else:
        yield "The intervals take them to be independent, and hold for the place and time that they come from."
    if absent := [name for name, count in zip(truth.names, found.class_counts, strict=True) if not count]:
        yield f"None is of class {' or '.join(absent[:5])}, so the metrics that need every class are left out."
    if held_out is not None and len(truth.classes) == 2:
        code = test.prediction.positive
        here, there = (
            totals[code] / totals.sum() for totals in (one.prediction.truth.class_totals() for one in (test, held_out))
        )
        yield f"Of the test rows, {here:.0%} are “{truth.names[code]}”, against {there:.0%} in the study."


def _shifts(found: SeparateTest) -> Iterator[Block]:
    if found.shifts is None:
        return
    yield Heading(3, "How the test rows differ from the training rows")
    if not found.shifts:
        yield Paragraph("No column has clearly shifted.")
        return
    yield Table(
        [
            {
                "Column": shift.column,
                "What differs most": shift.what,
                "In training": shift.training,
                "In the test rows": shift.new,
                "Standardised difference": f"{shift.size:.2f}",
            }
            for shift in found.shifts
        ]
    )
    yield Paragraph(
        "A standardised difference of 0.2 is small, and one of 0.8 large. A shift need not be the cause of a worse "
        "score.",
        "note",
    )
