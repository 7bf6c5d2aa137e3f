"""Whether two runs on the same folds differ, and how methods rank over several data sets."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from pipeline.selection.held_out import HeldOut
from pipeline.support.arrays import Floats

ALPHA = 0.05
BETTER, WORSE, EQUIVALENT, INCONCLUSIVE = "better", "worse", "equivalent", "inconclusive"
SHUFFLES = 20_000


@dataclass(frozen=True)
class Difference:
    """One run's score less another's, with Student's t as its distribution."""

    mean: float
    error: float  # 0 only where the predictions are the same.
    degrees: float
    adjusted_p: float = 1.0
    larger_is_better: bool = True
    adjustment: float = 1.0  # The factor by which its p was adjusted.

    @classmethod
    def between(cls, run: HeldOut, other: HeldOut) -> Self:
        error, degrees, _ = run.spread_against(other)
        return cls(
            run.mean - other.mean if error else 0.0, error, degrees, larger_is_better=run.metric.larger_is_better
        )

    @property
    def t(self) -> float:
        return self.mean / self.error if self.error else 0.0

    @property
    def p(self) -> float:
        """Two-sided."""
        return float(2 * special.stdtr(self.degrees, -abs(self.t)))

    def level(self, margin: float) -> float:
        """The confidence at which its interval agrees with its verdict.

        If it is equivalent, the usual 90% interval lies within the margin. Otherwise, the interval is adjusted as its p
        is, and so leaves out 0 exactly if the adjusted p is below ALPHA.
        """
        return 1 - 2 * ALPHA if self.verdict(margin) == EQUIVALENT else 1 - ALPHA / self.adjustment

    def interval(self, level: float) -> tuple[float, float]:
        half = float(special.stdtrit(self.degrees, (1 + level) / 2) * self.error)
        return self.mean - half, self.mean + half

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
            return BETTER if (self.mean > 0) == self.larger_is_better else WORSE
        return INCONCLUSIVE


def holm(p_values: ArrayLike) -> Floats:
    """Not clipped at 1, so that each one's factor can be read off."""
    values = np.asarray(p_values, dtype=float)
    order, adjusted = np.argsort(values, kind="stable"), np.empty(len(values))
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return adjusted


def all_pairs(runs: Sequence[HeldOut]) -> dict[tuple[int, int], Difference]:
    """Adjusted over every pair, because the winner is picked after the scores are seen. Both orders are keys."""
    runs = [run if run.seed == runs[0].seed else replace(run, seed=runs[0].seed) for run in runs]  # To resample alike.
    pairs = list(itertools.combinations(range(len(runs)), 2))
    found = [Difference.between(runs[a], runs[b]) for a, b in pairs]
    differences = {}
    for (a, b), difference, p in zip(pairs, found, holm([one.p for one in found]).tolist(), strict=True):
        adjustment = p / difference.p if difference.p else len(pairs)
        differences[a, b] = replace(difference, adjusted_p=min(p, 1.0), adjustment=adjustment)
        differences[b, a] = replace(differences[a, b], mean=0.0 - difference.mean)
    return differences


@dataclass(frozen=True, eq=False)
class Ranking:
    mean_ranks: Floats  # 1 is the best.
    statistic: float  # Friedman's χ², corrected for ties.
    p: float  # From shuffling each data set's ranks: with few data sets, the χ² distribution overstates the evidence.
    critical_difference: float  # Nemenyi's.

    @classmethod
    def of(cls, scores: Floats) -> Self:
        """`scores` is [data set, method], and larger is better. Only equal ones tie.

        SciPy's own test refuses two methods, and gives NaN if all tie.
        """
        sets, methods = scores.shape
        centred = stats.rankdata(-scores, axis=1) - (methods + 1) / 2
        spread = (centred**2).sum()
        statistic = float((methods - 1) * (centred.sum(axis=0) ** 2).sum() / spread) if spread else 0.0
        quantile = stats.studentized_range.ppf(1 - ALPHA, methods, np.inf) / np.sqrt(2)
        critical = float(quantile * np.sqrt(methods * (methods + 1) / (6 * sets)))
        rng = np.random.default_rng(0)
        shuffled = sum(rng.permuted(np.tile(ranks, (SHUFFLES, 1)), axis=1) for ranks in centred)
        as_large = np.count_nonzero(np.square(shuffled).sum(axis=1) >= (centred.sum(axis=0) ** 2).sum())
        return cls(centred.mean(axis=0) + (methods + 1) / 2, statistic, (1 + int(as_large)) / (1 + SHUFFLES), critical)

    def cliques(self) -> list[tuple[float, float]]:
        """The widest stretches of mean ranks within which no two methods can be told apart."""
        ranks = np.sort(self.mean_ranks)
        reach = self.critical_difference if self.p < ALPHA else np.inf
        ends = np.searchsorted(ranks, ranks + reach) - 1
        starts = [start for start, end in enumerate(ends) if end > start and (start == 0 or end > ends[start - 1])]
        return [(float(ranks[start]), float(ranks[ends[start]])) for start in starts]
