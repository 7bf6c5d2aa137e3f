"""Whether two runs on the same folds differ, or are as good as equal."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pipeline.comparison.held_out import HeldOut
from pipeline.selection.intervals import UPPER_TAIL, bootstrap_standard_error, corrected_standard_error
from solvers.compilation import Floats

ALPHA = 0.05
BETTER, WORSE, EQUIVALENT, INCONCLUSIVE = "better", "worse", "equivalent", "inconclusive"


@dataclass(frozen=True)
class Difference:
    """One run's score less another's, with Student's t as its distribution."""

    mean: float
    error: float  # 0 only where the predictions are the same.
    degrees: int
    adjusted_p: float = 1.0

    @classmethod
    def of_scores(cls, differences: ArrayLike, test_to_train: float) -> Self:
        """Nadeau and Bengio's corrected t, from the differences in each fold."""
        values = np.asarray(differences).tolist()
        return cls(float(np.mean(values)), corrected_standard_error(values, test_to_train), len(values) - 1)

    @classmethod
    def between(cls, run: HeldOut, other: HeldOut) -> Self:
        if run.pooled:
            groups = len(run.inner_scores)
            found = cls(run.mean - other.mean, bootstrap_standard_error(run.scores - other.scores, groups), groups - 1)
        else:
            found = cls.of_scores(run.scores - other.scores, run.test_to_train)
        least = run.least_error(other)  # Folds that happen to agree must not pass for certainty.
        return replace(found, error=max(found.error, least)) if least else replace(found, mean=0.0, error=0.0)

    @property
    def t(self) -> float:
        return self.mean / self.error if self.error else 0.0

    @property
    def p(self) -> float:
        """Two-sided."""
        return float(2 * special.stdtr(self.degrees, -abs(self.t)))

    @property
    def half_width(self) -> float:
        """Of the 95% interval, which is not adjusted."""
        return float(special.stdtrit(self.degrees, UPPER_TAIL) * self.error)

    def chance_within(self, margin: float) -> float:
        """The probability of practical equivalence, under a flat prior."""
        if not self.error:
            return 1.0
        below, above = special.stdtr(self.degrees, (np.array([-margin, margin]) - self.mean) / self.error)
        return float(above - below)

    def verdict(self, margin: float) -> str:
        if self.chance_within(margin) >= 1 - ALPHA:
            return EQUIVALENT
        if self.adjusted_p < ALPHA:
            return BETTER if self.mean > 0 else WORSE
        return INCONCLUSIVE


def holm(p_values: ArrayLike) -> Floats:
    values = np.asarray(p_values, dtype=float)
    order, adjusted = np.argsort(values, kind="stable"), np.empty(len(values))
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(adjusted, 1)


def all_pairs(runs: Sequence[HeldOut]) -> dict[tuple[int, int], Difference]:
    """Adjusted over every pair, because the winner is picked after the scores are seen. Both orders are keys."""
    runs = [run if run.seed == runs[0].seed else replace(run, seed=runs[0].seed) for run in runs]  # To resample alike.
    pairs = list(itertools.combinations(range(len(runs)), 2))
    found = [Difference.between(runs[a], runs[b]) for a, b in pairs]
    differences = {}
    for (a, b), difference, p in zip(pairs, found, holm([one.p for one in found]).tolist(), strict=True):
        differences[a, b] = replace(difference, adjusted_p=p)
        differences[b, a] = replace(difference, mean=0.0 - difference.mean, adjusted_p=p)
    return differences
