"""What an ensemble is made of."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pipeline.comparison.runs import Comparison
from pipeline.kernels.families import title_of
from pipeline.reporting.report.blocks import Block, Paragraph, Table
from pipeline.results.record import Member
from pipeline.results.wording import describe_model, describe_params
from pipeline.support.messages import series

MACHINES = {"hinge": "SVM", "tube": "SVR", "squares": "kernel ridge"}


def section(comparison: Comparison) -> Iterator[Block]:
    """Of the best run that is an ensemble."""
    entry = next((one for one in comparison.ranked if one.record.final.members), None)
    if entry is None:
        return
    record, members = entry.record, entry.record.final.members
    yield Paragraph(
        f"The final model of {entry.name} is {describe_model(record)}{_by_kernel(members)}. It keeps "
        f"{record.final.facts['n_support']:,} of the {record.dataset.rows:,} rows as support vectors."
    )
    yield Table(
        [
            {
                "Weight": f"{one.weight:.1%}",
                "Machine": MACHINES.get(one.loss, one.loss),
                "Kernel": title_of(one.kernel),
                "Fitted on": one.view,
                "Parameters": describe_params(one.params),
            }
            for one in members
        ],
        caption=f"The members of {entry.name}'s final model.",
    )
    note = "Similar members stand in for one another, so another sample would give other weights."
    if any(one.loss == "squares" for one in members):
        note += " Kernel ridge keeps every row that it is fitted on."
    yield Paragraph(note, "note")


def _by_kernel(members: Sequence[Member]) -> str:
    weights = dict[str, float]()
    for one in members:
        weights[one.kernel] = weights.get(one.kernel, 0) + one.weight
    shares = [f"{title_of(kernel)} ({weight:.0%})" for kernel, weight in Counter(weights).most_common()]
    return f", with {series(shares)} kernels" if len(shares) > 1 else ""
