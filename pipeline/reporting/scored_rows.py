"""Held-out rows or an external test set, with all that is needed to show them. Both get the same plots."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pipeline.reporting.curves import has_curves, plot_roc
from pipeline.reporting.drawing import Drawing
from pipeline.reporting.evidence_plots import plot_decision_curve, plot_subgroups
from pipeline.reporting.held_out_plots import plot_confusion, plot_predicted, plot_reliability, plot_residuals
from pipeline.results.run import Run
from pipeline.results.wording import describe_target, divider_name
from pipeline.selection import breakdown
from pipeline.selection.breakdown import Subgroup
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate

BY = ("by", "by_2")  # `report.by` and the groups.


@dataclass(frozen=True)
class ScoredRows:
    rows: HeldOut
    whose: str  # The run or the model that predicted them.
    roles: Mapping[str, str]
    calibrated: bool
    threshold: float | None
    quantity: str  # The target, with its unit.

    @classmethod
    def of(cls, run: Run, rows: HeldOut, whose: str) -> Self:
        record = run.record
        return cls(rows, whose, record.dataset.roles, bool(record.probability), record.threshold, quantity_of(run))

    @property
    def has_risks(self) -> bool:
        return self.calibrated and len(self.rows.prediction.truth.classes) == 2

    @cached_property
    def calibration(self) -> dict[str, Estimate]:
        return breakdown.calibration(self.rows) if self.calibrated else {}

    @cached_property
    def subgroups(self) -> dict[str, tuple[str, list[Subgroup]]]:
        """By the name of their plot: the tag that divides the rows, and its parts."""
        headers = zip(BY, breakdown.divided_by(self.rows), strict=False)
        return {plot: (header, breakdown.subgroups(self.rows, header)) for plot, header in headers}

    def drawing(self, plot: str) -> Drawing | None:
        """None if these rows do not have what that plot needs."""
        rows = self.rows
        if plot in BY and plot in self.subgroups:
            header, found = self.subgroups[plot]
            return plot_subgroups(rows, found, divider_name(header, self.roles))
        match plot if plot in (*rows.task.plots, *rows.task.report_plots) else None:
            case "confusion":
                return plot_confusion(rows)
            case "roc" if has_curves(rows):
                return plot_roc({self.whose: rows})
            case "reliability" if self.calibrated:
                return plot_reliability(rows)
            case "decision_curve" if self.has_risks:
                return plot_decision_curve(rows, self.threshold)
            case "predicted":
                return plot_predicted(rows, self.quantity)
            case "residuals":
                return plot_residuals(rows, self.quantity)
        return None


def quantity_of(run: Run) -> str:
    data = run.record.dataset
    return describe_target(data.target, data.values.unit if data.values else None)
