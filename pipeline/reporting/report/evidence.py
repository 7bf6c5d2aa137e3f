"""What held-out rows and an external test set both get: each class, the probabilities, and each site or subgroup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.data.tags import GROUP
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.evidence_plots import MAX_SUBGROUPS, largest
from pipeline.reporting.held_out_plots import counts_of
from pipeline.reporting.report import numbers, risks, sureness
from pipeline.reporting.report.blocks import Block, Details, Heading, Paragraph, Picture, Table
from pipeline.reporting.report.gallery import Gallery
from pipeline.reporting.scored_rows import ScoredRows
from pipeline.results.breakdown import Breakdown, SeparateTest
from pipeline.results.wording import divider_name
from pipeline.selection.breakdown import Subgroup
from pipeline.support.messages import counted, listing, series
from pipeline.tasks.class_metrics import confusion

FEW_ROWS = 10  # The scores of many groups that are all smaller, such as patients, are only noise.
MAX_IN_A_TABLE = 8  # More subgroups are easier to compare in a figure.


@dataclass(frozen=True)
class Evidence:
    scored: ScoredRows
    where: str  # The rows, as in "the held-out rows".
    gallery: Gallery

    def blocks(self, found: Breakdown, support: Sequence[int] = (), roc: Drawing | None = None) -> Iterator[Block]:
        """`support` counts each class's support vectors, and `roc` may show other runs too."""
        yield from self._classes(support)
        yield from self._pictures("predicted", "residuals")
        yield from [self.gallery.picture("roc", roc, "")] if roc else self._pictures("roc")
        yield from self._pictures("reliability", "decision_curve")
        if self.scored.has_risks:
            yield Paragraph(f"On {self.where}, {risks.calibration(self.scored)} {risks.benefit(self.scored)}")
        yield from sureness.section(
            found, self.scored.whose, f"rows of {self.where}" if self.scored.rows.external else "held-out rows"
        )
        for plot, (header, parts) in self.scored.subgroups.items():
            are_subjects = header == GROUP and len(parts) > MAX_SUBGROUPS and max(one.rows for one in parts) < FEW_ROWS
            if len(parts) > 1 and not are_subjects:
                yield from self._subgroups(plot, parts, divider_name(header, self.scored.roles))

    @property
    def _subject(self) -> str:
        return f"{self.scored.whose} on {self.where}"

    def _pictures(self, *plots: str) -> Iterator[Picture]:
        prefix, whose = ("test_", self._subject) if self.scored.rows.external else ("", self.scored.whose)
        for plot in plots:
            if drawing := self.scored.drawing(plot):
                yield self.gallery.picture(prefix + plot, drawing, whose)

    def _classes(self, support: Sequence[int]) -> Iterator[Block]:
        """For two classes the table holds the confusion matrix too."""
        rows, lines = self.scored.rows, []
        if not (names := rows.prediction.truth.names):
            return
        table, counts = confusion(rows.prediction), counts_of(rows)
        for code, name in enumerate(names):
            right, true, claimed = table[code, code], table[code].sum(), table[:, code].sum()
            mistakes = np.where(np.arange(len(table)) == code, 0, table[code])
            line = {"Class": name, "Rows": _count(counts[code].sum())}
            if len(names) == 2:
                line |= {f"Predicted “{one}”": _count(count) for one, count in zip(names, counts[code], strict=True)}
            line |= {
                "Recall": numbers.score(right / true if true else None),
                "Precision": numbers.score(right / claimed if claimed else None),
                "F1": numbers.score(2 * right / (true + claimed) if true else None),
                "Most often taken for": names[mistakes.argmax()] if mistakes.any() and len(names) > 2 else "",
                "Final model's support vectors": f"{support[code]:,}" if support else "",
            }
            lines.append(line)
        repeats = " The counts are means over the repeats." if rows.repeats > 1 else ""
        weighted = "" if rows.prediction.truth.weights is None else " The shares are weighted, and the counts are not."
        yield Table(lines, caption=f"{self._subject}: each class.{repeats}{weighted}")
        if len(names) > 2:
            yield from self._pictures("confusion")

    def _subgroups(self, plot: str, parts: list[Subgroup], by: str) -> Iterator[Block]:
        title = f"{self._subject}: scores by {by}"
        table = Table([self._line(one, by) for one in largest(parts)], caption=f"{title}, with 95% intervals.")
        yield Heading(3, f"By {by}")
        if len(parts) > MAX_IN_A_TABLE:
            yield from self._pictures(plot)
            yield Details(title, [table], for_paper=True)
        else:
            yield table
        yield Paragraph(" ".join(_notes(parts)), "note")

    def _line(self, one: Subgroup, by: str) -> dict[str, str]:
        metric = self.scored.rows.metric
        ends = f" ({numbers.score(one.low, metric)} to {numbers.score(one.high, metric)})"
        line = {
            f"{by} ": one.name,  # The space keeps a column called Rows apart from the next.
            "Rows": f"{one.rows:,}",
            metric.title: numbers.score(one.score, metric) + ("" if one.low is None or one.high is None else ends),
        }
        for other in self.scored.rows.task.metrics.values():
            if other.name in ("accuracy", "roc_auc", "rmse", "mae") and other != metric:
                line[other.title] = numbers.score(one.scores[other.name], other) if other.name in one.scores else ""
        return line | {"Absent class": listing(one.lacks, 3)}


def _count(rows: float) -> str:
    return f"{rows:,.1f}".removesuffix(".0")


def _notes(parts: list[Subgroup]) -> Iterator[str]:
    if (shown := len(largest(parts))) < len(parts):
        yield f"These are the largest {shown} of {len(parts):,}."
    if lacking := [one.name for one in parts if one.lacks]:
        names = series(lacking) if len(lacking) < 5 else counted(len(lacking), "group")
        yield f"A class is absent from {names}, so metrics that need it, such as the AUC, are not defined there."
    yield "The intervals are not adjusted for their number, so one may stand out by chance."


def shifts(found: SeparateTest, where: str) -> Iterator[Block]:
    if found.shifts is None:
        return
    if not found.shifts:
        yield Paragraph(f"No column has clearly shifted from the training rows to {where}.")
        return
    yield Heading(3, "How these rows differ from the training rows")
    yield Table(
        [
            {
                "Column": shift.column,
                "What differs most": shift.what,
                "Training rows": shift.training,
                "External test set": shift.new,
                "Standardised difference": f"{shift.size:.2f}",
            }
            for shift in found.shifts
        ],
        caption=f"The columns that shifted most in {where}.",
    )
    yield Paragraph(
        "A difference of 0.2 is small, and one of 0.8 large. A shift need not be the cause of a worse score.", "note"
    )
