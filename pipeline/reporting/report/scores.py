"""The one table of every measure. Each of its columns says whose predictions it is about, and on which rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Table
from pipeline.reporting.scored_rows import ScoredRows
from pipeline.results.wording import capitalised
from pipeline.selection import breakdown
from pipeline.selection.breakdown import RATE_TITLES
from pipeline.selection.intervals import Estimate
from pipeline.support.messages import counted
from pipeline.tasks import find_metric
from pipeline.tasks.calibration import probability_losses

LOSSES = {"log_loss": "Log loss", "brier": "Brier score"}
IDEAL = {"slope": 1, "intercept": 0}


class Column(NamedTuple):
    scored: ScoredRows
    where: str  # The rows.
    estimates: Mapping[str, Estimate]


def section(columns: Sequence[Column], *notes: str) -> Iterator[Block]:
    cells = {f"{one.where}: {one.scored.whose}": _cells(one) for one in columns}
    first = columns[0].scored.rows
    own = capitalised(first.metric.title)
    measures = sorted(dict.fromkeys(name for one in cells.values() for name in one), key=own.__ne__)
    has_rates = len(first.prediction.truth.classes) == 2
    yield Heading(2, "Scores, sensitivity and specificity" if has_rates else "Scores")
    yield Table(
        [{"Measure": name} | {title: one.get(name, "–") for title, one in cells.items()} for name in measures],
        0,
        caption="Each measure, with its approximate 95% interval.",
    )
    if text := " ".join([*(_about_rates(columns) if has_rates else ()), *_about_test_set(columns[0].scored), *notes]):
        yield Paragraph(text, "note")


def _cells(column: Column) -> dict[str, str]:
    scored, metrics = column.scored, {find_metric(name): one for name, one in column.estimates.items()}
    cells = {capitalised(metric.title): numbers.estimate(one, metric) for metric, one in metrics.items()}
    cells |= {
        capitalised(RATE_TITLES[name]): numbers.estimate(one) for name, one in breakdown.rates(scored.rows).items()
    }
    if scored.has_risks:
        cells |= {
            f"Calibration {name} (ideal: {ideal})": numbers.estimate(scored.calibration.get(name))
            for name, ideal in IDEAL.items()
        }
    if scored.calibrated:
        cells |= {LOSSES[name]: numbers.score(one) for name, one in probability_losses(scored.rows.prediction).items()}
    return cells


def _about_rates(columns: Sequence[Column]) -> Iterator[str]:
    shares = {}
    for column in columns:
        prediction = column.scored.rows.prediction
        totals, name = prediction.truth.class_totals(), prediction.truth.names[prediction.positive]
        shares["external test set" if column.scored.rows.external else "held-out rows"] = (
            totals[prediction.positive] / totals.sum()
        )
    found = " and ".join(f"{share:.0%} of the {rows}" for rows, share in shares.items())
    yield (
        f"The positive class is “{name}”. Sensitivity is the share of its rows that are found, and specificity that of "
        "the other rows that are left alone. PPV and NPV are the shares of positive and negative predictions that are "
        f"right. They depend on how common the class is, and here it makes up {found}."
    )


def _about_test_set(scored: ScoredRows) -> Iterator[str]:
    if not scored.rows.external:
        return
    truth = scored.rows.prediction.truth
    if truth.groups is not None and (groups := len(set(truth.groups.tolist()))) > 1:
        yield f"The external test set's intervals allow for its {counted(groups, 'group')}."
    else:
        yield "The external test set's intervals take its rows to be independent, and hold for their place and time."
    if absent := [name for name, count in zip(truth.names, truth.class_counts(), strict=True) if not count]:
        yield f"None of its rows is of class {' or '.join(absent[:5])}, so it lacks the metrics that need every class."
