"""Which columns matter to a run's models, and how sure that is."""

from collections.abc import Iterator

from pipeline.comparison.runs import Comparison
from pipeline.reporting.evidence_plots import describe_loss
from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Details, Heading, Paragraph, Table
from pipeline.reporting.report.gallery import Gallery
from pipeline.results.importance import ColumnFacts, ImportanceFacts
from pipeline.results.record import Record
from pipeline.results.wording import describe_importance, describe_stability
from pipeline.support.messages import counted, significant
from pipeline.tasks import find_task
from pipeline.tasks.task import Metric

MAX_RUNS = 3
CAUTION = (
    "Correlated columns can stand in for each other, so each of them can look unimportant. Importance says what "
    "these models rely on, not what causes the outcome. The intervals are not adjusted for the number of columns."
)


def section(comparison: Comparison, gallery: Gallery) -> Iterator[Block]:
    entries, metric = [comparison.members(entry)[0] for entry in comparison.ranked], comparison.metric
    measured = [(entry, found) for entry in entries if (found := entry.record.importance)]
    for entry, found in measured[:1]:
        loss = describe_loss(metric)
        yield Heading(2, f"What matters to {entry.name}")
        yield Paragraph(
            f"Each column was shuffled {found.shuffles} times among each outer fold's held-out rows. Its importance is "
            f"the mean {loss[0].lower()}{loss[1:]}. {describe_importance(found)}"
        )
        yield from gallery.of_run(entry, "importance", "importance")
        if found.stability is not None:
            yield Paragraph(describe_stability(found.stability))
        yield Paragraph(" ".join([*_left_out(found), CAUTION]), "note")
    for entry, found in measured[:MAX_RUNS]:
        title = f"{entry.name} on the held-out rows: the importance of each column"
        table = Table([_line(column, metric) for column in found.top], caption=f"{title}, with its 95% interval.")
        yield Details(title, [table, Paragraph(" ".join(_notes(entry.record, found)), "note")], for_paper=True)


def _left_out(found: ImportanceFacts) -> Iterator[str]:
    if found.unused:
        yield f"This leaves out the {counted(found.unused, 'column')} that the final model does not use."
    if found.least:
        yield f"A column clearly matters if its whole interval lies above {found.least:.2g}."


def _line(column: ColumnFacts, metric: Metric) -> dict[str, str]:
    norm = column.weight_norm if column.weight is None else None
    factors = {"Weight": column.weight, "Norm of weights": norm, "Relevance": column.relevance}
    low, high = (numbers.apart_from_zero(end, metric) for end in (column.low, column.high))
    return {
        "Column": column.feature,
        "Importance": f"{numbers.score(column.importance, metric)} ({low} to {high})",
        "Selected in": "" if column.selected_share is None else f"{column.selected_share:.0%}",
        **{title: "" if value is None else significant(value).replace("-", "−") for title, value in factors.items()},
    }


def _notes(record: Record, found: ImportanceFacts) -> Iterator[str]:
    if any(column.weight is not None for column in found.top):
        sign = find_task(record.task).words.weight.format(positive=record.dataset.positive)
        yield f"Weights are the final model's, on the scaled features. A positive one {sign}."
    if any(column.weight_norm is not None for column in found.top):
        yield "With categories or several classes a column has several weights, of which the norm is given."
    if any(column.relevance is not None for column in found.top):
        yield "Relevance is the factor on the column in the final model, where 1 is typical."
    yield "Each run's importance.csv has every column."
