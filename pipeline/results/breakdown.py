"""What result.json and evaluation.json say about held-out rows and test rows, beyond the score."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from pipeline.data.dataset import fingerprint
from pipeline.learners.model import Model
from pipeline.learners.profile import Shift
from pipeline.results.formats import Part
from pipeline.selection import breakdown
from pipeline.selection.breakdown import Subgroup
from pipeline.selection.coverage import SUBGROUP, Coverage
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate
from pipeline.support.messages import listing
from pipeline.tasks import find_metric
from pipeline.tasks.calibration import probability_losses
from pipeline.tasks.task import UNUSUAL

MAX_SHIFTS = 10
# If the study's own metric shows no fall, these may: accuracy can stay level while the ranking collapses.
ALSO_CHECKED = ("roc_auc",)


class Rates(Part):
    """Each is None if no row is of its kind, as the PPV is if none is predicted positive."""

    sensitivity: Estimate | None
    specificity: Estimate | None
    ppv: Estimate | None
    npv: Estimate | None

    @staticmethod
    def of(held_out: HeldOut) -> "Rates | None":
        """None unless there are two classes."""
        return Rates(**found) if (found := breakdown.rates(held_out)) else None


class AtThreshold(Rates):
    threshold: float  # The final model's.


class Breakdown(Part):
    rates: Rates | None = None
    operating_point: AtThreshold | None = None
    calibration: dict[str, Estimate] | None = None
    by: list[Subgroup] | None = None
    coverage: Coverage | None = None
    unusual: float | None = None  # The share of the rows that are marked so.

    def shortfall(self, rows: str) -> str | None:
        """If the intervals or sets clearly hold fewer of these rows than they should."""
        if (found := self.coverage) is None or not found.falls_short(found):
            return None
        return (
            f"On the {rows}, the {found.level * 100:g}% {found.noun} hold the truth in only {found.mean:.1%} "
            f"({found.low:.1%} to {found.high:.1%}). So they are too narrow for rows like these."
        )

    def without_names(self) -> dict[str, Any]:
        """The changes that leave out the coverage of named subgroups."""
        if self.coverage is None:
            return {}
        return {"coverage": replace(self.coverage, parts=[one for one in self.coverage.parts if one.kind != SUBGROUP])}


def breakdown_of(held_out: HeldOut, calibrated: bool, threshold: float | None, level: float | None) -> dict[str, Any]:
    """Those of the fields of `Breakdown` that have a meaning here."""
    found: dict[str, Any] = {}
    if rates := Rates.of(held_out):
        found["rates"] = rates
        if threshold is not None:
            found["operating_point"] = AtThreshold(threshold=threshold, **dict(rates))
        if calibrated:
            found["calibration"] = breakdown.calibration(held_out)
    if headers := breakdown.divided_by(held_out):
        found["by"] = breakdown.subgroups(held_out, headers[0])
    if level:
        found["coverage"] = Coverage.measured(held_out, level)
    if UNUSUAL in (marks := held_out.prediction.marks):
        found["unusual"] = float(marks[UNUSUAL][held_out.prediction.truth.row_weights > 0].mean())
    return found


class ColumnShift(Part):
    column: str
    size: float
    what: str
    training: str
    new: str

    def __str__(self) -> str:
        return f"{self.column} ({self.what} {self.new}, against {self.training} in training)"


class SeparateTest(Breakdown):
    """The final model on rows that had no part in the study. Format 1 has only the first four fields."""

    score: float | None
    scores: dict[str, float]
    rows: int
    fingerprint: str
    low: float | None = None
    high: float | None = None
    estimates: dict[str, Estimate] = {}
    groups: int | None = None
    class_counts: list[int] = []
    failed: str | None = None  # The metric by which it is clearly worse than the nested estimate.
    shifts: list[ColumnShift] | None = None  # None if the training columns are not known.

    @classmethod
    def of(
        cls,
        test: HeldOut,
        nested: Mapping[str, Estimate],
        *,
        calibrated: bool,
        threshold: float | None = None,
        level: float | None = None,
        shifts: Sequence[Shift] | None = None,
    ) -> Self:
        truth, estimates = test.prediction.truth, test.estimates()
        score, scores = estimates.get(test.metric.name), {name: one.mean for name, one in estimates.items()}
        return cls(
            score=score.mean if score else None,
            low=score.low if score else None,
            high=score.high if score else None,
            scores=scores | (probability_losses(test.prediction) if calibrated else {}),
            estimates=estimates,
            rows=len(truth),
            fingerprint=fingerprint(replace(truth, groups=None)),
            groups=None if truth.groups is None else len(set(truth.groups.tolist())),
            class_counts=truth.class_counts().tolist(),
            failed=failed_metric(test, estimates, nested),
            shifts=None if shifts is None else [ColumnShift(**one._asdict()) for one in shifts[:MAX_SHIFTS]],
            **breakdown_of(test, calibrated, threshold, level),
        )

    @classmethod
    def of_model(cls, model: Model, test: HeldOut, nested: Mapping[str, Estimate]) -> Self:
        shifts = model.profile.shifts(test.prediction.truth) if model.profile else None
        calibrated = bool(model.calibration)
        return cls.of(
            test, nested, calibrated=calibrated, threshold=model.threshold, level=model.coverage, shifts=shifts
        )

    @property
    def validation(self) -> str:
        return "failed" if self.failed else "not clearly worse"

    def failure(self, nested: Mapping[str, Estimate]) -> str | None:
        """The headline of a failed validation."""
        if self.failed is None:
            return None
        metric = find_metric(self.failed)
        here, expected = (
            f"{metric.shown(one.mean)} ({metric.shown(one.low)} to {metric.shown(one.high)})"
            for one in (self.estimates[self.failed], nested[self.failed])
        )
        return (
            f"The external validation failed. On the {self.rows:,} test rows the {metric.title} is {here}, clearly "
            f"worse than the nested estimate of {expected}. Do not report the nested estimate as the score on rows "
            f"like these.{self.shifted()}"
        )

    def doubt(self, metric_name: str, nested: Mapping[str, Estimate]) -> str | None:
        """Where it has not failed, but is worse than the whole nested interval."""
        here, expected, metric = self.estimates.get(metric_name), nested.get(metric_name), find_metric(metric_name)
        if self.failed or here is None or expected is None or not expected.beats(here.mean, metric):
            return None
        return (
            f"The test rows' {metric.title} of {metric.shown(here.mean)} is outside the nested estimate's interval "
            f"({metric.shown(expected.low)} to {metric.shown(expected.high)}), on its worse side. The "
            "difference could still be chance, so the validation has neither failed nor confirmed the estimate."
        )

    def shifted(self) -> str:
        if self.shifts is None:
            return ""
        if not self.shifts:
            return " No single column has clearly shifted, so check how the outcome was defined and recorded."
        return f" The columns that shifted most are {listing([str(one) for one in self.shifts[:3]])}."


def failed_metric(test: HeldOut, estimates: Mapping[str, Estimate], nested: Mapping[str, Estimate]) -> str | None:
    own = test.metric.name if test.metric.name in estimates else test.task.default_metric
    for name in (own, *ALSO_CHECKED):
        if name in estimates and name in nested:
            metric = find_metric(name)
            if estimates[name].falls_short_of(
                nested[name], metric, test.task.default_margin(test.prediction.truth, metric)
            ):
                return name
    return None
