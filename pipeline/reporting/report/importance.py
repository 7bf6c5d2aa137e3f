"""Which columns matter to a run's models, and how sure that is."""

from collections.abc import Iterator

from pipeline.comparison.runs import Comparison
from pipeline.reporting.evidence_plots import describe_loss, plot_importance
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Table
from pipeline.reporting.report.gallery import Gallery
from pipeline.results.record import ColumnFacts, Record
from pipeline.results.wording import describe_importance, describe_stability
from pipeline.support.messages import significant
from pipeline.tasks import find_task
from pipeline.tasks.task import Metric

MAX_RUNS, MAX_LINES = 3, 10
CAUTION = (
    "Correlated columns can stand in for each other, so each of them can look unimportant. Importance says what "
    "these models rely on, not what causes the outcome. The intervals are not adjusted for the number of columns."
)


def section(comparison: Comparison, gallery: Gallery) -> Iterator[Block]:
    entries = [comparison.members(entry)[0] for entry in comparison.ranked]
    measured = [(entry, found) for entry in entries if (found := entry.record.importance)]
    for place, (entry, found) in enumerate(measured[:MAX_RUNS]):
        record, metric = entry.record, comparison.metric
        yield Heading(3, f"What matters to {entry.name}")
        yield Paragraph(
            f"Each column was shuffled {found.shuffles} times among each outer fold's test rows. Its importance is the "
            f"mean {describe_loss(metric)[0].lower()}{describe_loss(metric)[1:]}. {describe_importance(found)}"
        )
        about = f"The importance of the columns to {entry.name}"
        name = "importance" + (f"_{place + 1}" if place else "")
        yield gallery.draw(name, about, plot_importance, record.dataset.name, found, metric)
        yield Table([_line(column, metric) for column in found.top[:MAX_LINES]])
        if found.stability is not None:
            yield Paragraph(describe_stability(found.stability))
        yield Paragraph(" ".join([CAUTION, *_notes(record, found.top)]), "note")
    if len(measured) > MAX_RUNS:
        yield Paragraph("The other runs have their importance.csv in their folders.", "note")


def _line(column: ColumnFacts, metric: Metric) -> dict[str, str]:
    numbers = {"Weight": column.weight, "Norm of weights": column.weight_norm, "Relevance": column.relevance}
    return {
        "Column": column.feature,
        "Importance": metric.shown(column.importance),
        "95% interval": f"{metric.shown(column.low)} to {metric.shown(column.high)}",
        "Selected in": "" if column.selected_share is None else f"{column.selected_share:.0%}",
        **{title: "" if value is None else significant(value) for title, value in numbers.items()},
    }


def _notes(record: Record, top: list[ColumnFacts]) -> Iterator[str]:
    if any(column.weight is not None for column in top):
        sign = find_task(record.task).words.weight.format(positive=record.dataset.positive)
        yield f"Weights are the final model's, on the scaled features. A positive one {sign}."
    if any(column.weight_norm is not None for column in top):
        yield "With categories or several classes a column has several weights, of which the norm is given."
    if any(column.relevance is not None for column in top):
        yield "Relevance is the factor on the column in the final model, where 1 is typical."
    yield "The run's importance.csv has every column."
