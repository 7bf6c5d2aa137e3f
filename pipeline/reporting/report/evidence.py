"""The blocks that held-out rows and test rows both get: rates, calibration, and scores by site or subgroup."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.data.tags import GROUP
from pipeline.reporting.evidence_plots import MAX_SUBGROUPS, largest, plot_decision_curve, plot_subgroups
from pipeline.reporting.held_out_plots import plot_reliability
from pipeline.reporting.report import numbers
from pipeline.reporting.report.blocks import Block, Heading, Paragraph, Picture, Table
from pipeline.results.wording import divider_name
from pipeline.selection import breakdown
from pipeline.selection.breakdown import Subgroup
from pipeline.selection.held_out import HeldOut
from pipeline.support.messages import counted, listing, series

FEW_ROWS = 10  # The scores of many groups that are all smaller, such as patients, are only noise.
MEANINGS = {
    "sensitivity": ("Sensitivity", "the rows of {positive} that are predicted correctly"),
    "specificity": ("Specificity", "the rows of {negative} that are predicted correctly"),
    "ppv": ("PPV", "the predictions of {positive} that are right"),
    "npv": ("NPV", "the predictions of {negative} that are right"),
}
CALIBRATION = {
    "slope": ("1", "Below 1, the probabilities are too extreme. Below 0, they point the wrong way."),
    "intercept": ("0", "Above 0, they are too low on average."),
}


@dataclass(frozen=True)
class ScoredRows:
    """Scored rows, and what is needed to show them."""

    rows: HeldOut
    data: str  # Its name.
    roles: Mapping[str, str]
    calibrated: bool
    threshold: float | None
    paint: Callable[..., Picture]  # As `Gallery.draw`.

    def draw(self, name: str, description: str, painter: Callable[..., None], *arguments: Any) -> Picture:
        prefix, where = ("test_", "the test rows") if self.rows.external else ("", "the held-out rows")
        return self.paint(prefix + name, f"{description} on {where}", painter, self.data, self.rows, *arguments)

    def rates(self) -> Iterator[Block]:
        """For two classes."""
        prediction = self.rows.prediction
        names = {"positive": prediction.truth.names[prediction.positive]}
        names["negative"] = prediction.truth.names[1 - prediction.positive]
        yield Table(
            [
                {
                    "Measure": MEANINGS[name][0],
                    "Value": numbers.score(rate.mean if rate else None),
                    "95% interval": numbers.interval(rate) if rate else "–",
                    "It is the share of": MEANINGS[name][1].format(**{key: f"“{text}”" for key, text in names.items()}),
                }
                for name, rate in breakdown.rates(self.rows).items()
            ]
        )
        totals = prediction.truth.class_totals()
        yield Paragraph(
            f"PPV and NPV hold only where {totals[prediction.positive] / totals.sum():.0%} of the rows are "
            f"“{names['positive']}”, as here.",
            "note",
        )

    def risks(self) -> Iterator[Block]:
        if not self.calibrated:
            return
        yield self.draw("reliability", "How reliable the probabilities are", plot_reliability)
        if len(self.rows.prediction.truth.classes) != 2:
            return
        if line := breakdown.calibration(self.rows):
            yield Table(
                [
                    {
                        "Calibration": name,
                        "Value": numbers.score(line[name].mean) if name in line else "–",
                        "95% interval": numbers.interval(line[name]) if name in line else "–",
                        "Ideal": ideal,
                        "Reading": reading if name in line else "It has no value where the classes do not overlap.",
                    }
                    for name, (ideal, reading) in CALIBRATION.items()
                ]
            )
        yield self.draw("decision_curve", "The decision curve", plot_decision_curve, self.threshold)
        yield Paragraph("The model is of use at the thresholds where its curve lies above both others.", "note")

    def subgroups(self, whose: str) -> Iterator[Block]:
        for place, header in enumerate(breakdown.divided_by(self.rows)):
            found, by = breakdown.subgroups(self.rows, header), divider_name(header, self.roles)
            are_subjects = header == GROUP and len(found) > MAX_SUBGROUPS and max(one.rows for one in found) < FEW_ROWS
            if len(found) < 2 or are_subjects:
                continue
            yield Heading(3, f"{whose} by {by}")
            yield Table([self._line(one, by) for one in largest(found)])
            yield Paragraph(" ".join(self._notes(found)), "note")
            yield self.draw("by" + ("_2" if place else ""), f"The scores by {by}", plot_subgroups, found, by)

    def _line(self, one: Subgroup, by: str) -> dict[str, str]:
        metric, has_interval = self.rows.metric, one.low is not None and one.high is not None
        line = {
            f"{by} ": one.name,  # The space keeps a column called Rows apart from the next.
            "Rows": f"{one.rows:,}",
            metric.title: numbers.score(one.score, metric),
            "95% interval": f"{numbers.score(one.low, metric)} to {numbers.score(one.high, metric)}"
            if has_interval
            else "–",
        }
        for other in self.rows.task.metrics.values():
            if other.name in ("accuracy", "roc_auc", "rmse", "mae") and other != metric:
                line[other.title] = numbers.score(one.scores[other.name], other) if other.name in one.scores else ""
        return line | {"Absent class": listing(one.lacks, 3)}

    def _notes(self, found: list[Subgroup]) -> Iterator[str]:
        if (shown := len(largest(found))) < len(found):
            yield f"These are the largest {shown} of {len(found):,}."
        if lacking := [one.name for one in found if one.lacks]:
            names = series(lacking) if len(lacking) < 5 else counted(len(lacking), "group")
            yield f"A class is absent from {names}, so metrics that need it, such as the AUC, are not defined there."
        yield "The intervals are not adjusted for their number, so one may stand out by chance."
