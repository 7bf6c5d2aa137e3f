"""What a run records of its confounds, or of the sites that were found, and what follows from that in words."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from pipeline.data.confounds import Confounds
from pipeline.data.dataset import Dataset
from pipeline.data.names import is_site
from pipeline.results.formats import Logged
from pipeline.selection import confounds as measured
from pipeline.selection.confounds import Control, Dependence, Within
from pipeline.selection.design import Design
from pipeline.selection.intervals import Estimate
from pipeline.selection.result import NestedResult
from pipeline.support.messages import Message, Setting, listing, series
from pipeline.tasks import find_metric
from pipeline.tasks.task import Metric

ADDS, NOTHING, UNPROVEN = "adds", "adds nothing that matters", "not shown to add"
LEAST_LEFT_OUT, MOST_LEFT_OUT = 3, 30  # Sites. Tuning needs two others, and with more, folds of several will do.


class ConfoundFacts(Logged):
    columns: list[str]
    named: bool  # If not, they are sites that were found, and have only `alone`.
    alone: Estimate
    added: Estimate | None = None  # Positive if the model's outputs help.
    verdict: str | None = None  # On that.
    within: Within | None = None  # The one of `by` in which the model gains least.
    by: list[Within] = []
    errors: list[Dependence] = []
    control: Control | None = None
    site: str | None = None  # A column of sites that both train and test,
    sites: int = 0  # and their number.

    @classmethod
    def of(cls, dataset: Dataset, design: Design, study: NestedResult, margin: float) -> Self | None:
        named, held_out = bool(design.sample.layout.confounds), study.held_out
        confounds = Confounds.of(design.sample) if named else Confounds.sites_in(dataset)
        site = next((name for name in confounds.levels if is_site(name) and _is_shared(design, confounds, name)), None)
        if not (named or site):
            return None
        alone, found = measured.alone(design, confounds), dict[str, Any]()
        if named:
            both = measured.held_out_of(
                design, [one for fold in study.folds if (one := fold.beside_confounds) is not None]
            )
            by = list(measured.within_levels(held_out, confounds))
            added = measured.added(both, alone, study.baseline)
            verdict = NOTHING if added.high <= margin else ADDS if added.low > 0 else UNPROVEN
            found = {"added": added, "verdict": verdict, "by": by, "control": study.control}
            found["within"] = min(by, key=lambda one: one.gain.mean, default=None)
            found["errors"] = [] if len(design.sample.classes) else list(measured.dependences(held_out, confounds))
        if site:
            found |= {"site": site, "sites": len(confounds.levels[site])}
        return cls(columns=list(confounds.columns), named=named, alone=alone.estimate(), **found)

    def metrics(self) -> dict[str, Any]:
        estimates = {"alone": self.alone, "added": self.added, "within": self.within, "control": self.control}
        values: dict[str, Any] = {
            f"confounds_{name}{suffix}": getattr(one, end)
            for name, one in estimates.items()
            for end, suffix in (("mean", ""), ("low", "_low"), ("high", "_high"))
            if one
        }
        trends = {one.column or "target": one.overall for one in self.errors if one.overall}
        return values | {
            "confounds_within_baseline": self.within and self.within.baseline,
            "gain_within": {one.column: one.gain.mean for one in self.by},
            "error_share": {name: one.share for name, one in trends.items()},
            "error_slope": {name: one.slope and one.slope.mean for name, one in trends.items()},
        }

    def without_levels(self) -> Self:
        """Their names are cells of the data."""
        by = [Within(**{**vars(one), "levels": []}) for one in self.by]
        within = next((one for one in by if self.within and one.column == self.within.column), None)
        return self.model_copy(update={"by": by, "within": within})

    @property
    def subject(self) -> str:
        names = list(map(repr, self.columns))
        return series(names) if len(names) <= 4 else listing(names, 3)

    def headline(self, metric: Metric) -> str | None:
        """Unless the features are shown to add something."""
        if self.verdict in (None, ADDS):
            return None
        how = "that matters in this model." if self.verdict == NOTHING else "that this study can show."
        return (
            f"The features add nothing to {self.subject} {how} {self._scores(metric)} So this model's score is no "
            "evidence that the features tell more than the confounds."
        )

    @property
    def failure(self) -> str | None:
        if self.control is None or not self.control.failed:
            return None
        metric = find_metric(self.control.metric)
        return (
            f"The control failed: with the features shuffled among the rows, the {metric.title} is still "
            f"{self.control.shown(metric)}, where chance is {metric.shown(self.control.chance)}. Removing the "
            "confounds has written them into the features, as it does with binary or skewed columns, and the learner "
            "finds them there. Do not publish this score. Set preprocess.deconfound=none, and report what the features "
            "add to the confounds."
        )

    def _scores(self, metric: Metric) -> str:
        alone = f"The {metric.title} from {'the confounds' if self.named else self.subject} alone is "
        alone += self.alone.shown(metric)
        return alone + (f", and the model's outputs improve it by {self.added.shown(metric)}." if self.added else ".")

    def findings(self, metric: Metric) -> Iterator[str]:
        """Beside the `headline`, which has the scores if there is one."""
        if not self.headline(metric):
            yield (f"The features add to {self.subject}. " if self.named else "") + self._scores(metric)
        if one := self.within:
            yield (
                f"Within the levels of {one.column!r}, the {metric.title} is {one.shown(metric)}, against "
                f"{metric.shown(one.baseline)} for their own baselines. The model beats that in {one.better:,} of "
                f"{one.scored:,}."
            )
        if (control := self.control) and not control.failed:
            own = find_metric(control.metric)
            yield (
                f"The control passed: with the features shuffled, the {own.title} is {control.shown(own)}, where "
                f"chance is {own.shown(control.chance)}."
            )

    def warning(self, metric: Metric, baseline: float) -> str | None:
        """If sites that were found predict the target."""
        if self.named or not self.alone.beats(baseline, metric):
            return None
        return Message(
            f"{self._scores(metric)} The baseline is {metric.shown(baseline)}, so the model may owe its score to where "
            "a row comes from, and do worse at a new site. To see what the features add, set ",
            Setting("dataset.confounds", self.columns),
            ".",
        )

    @property
    def for_new_sites(self) -> list[Setting]:
        """The settings that test on sites which training has not seen."""
        if self.site is None:
            return []
        if self.sites < LEAST_LEFT_OUT:
            return [Setting("dataset.test_where", f"{self.site}=NAME")]
        scheme = [Setting("cv.scheme", "leave_one_group_out")] if self.sites <= MOST_LEFT_OUT else []
        return [Setting("dataset.groups", self.site), *scheme]


def _is_shared(design: Design, confounds: Confounds, name: str) -> bool:
    codes = confounds.codes(name)
    return any(np.isin(codes[split.test], codes[split.train]).any() for split in design.outer)
