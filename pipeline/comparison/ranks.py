"""Methods compared over several data sets, from one score for each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from pipeline.comparison.paired import ALPHA
from solvers.compilation import Floats

SHUFFLES = 20_000


@dataclass(frozen=True, eq=False)
class Ranking:
    mean_ranks: Floats  # 1 is the best.
    statistic: float  # Friedman's χ², corrected for ties.
    p: float  # From shuffling each data set's ranks: with few data sets, the χ² distribution overstates the evidence.
    critical_difference: float  # Nemenyi's.

    @classmethod
    def of(cls, scores: Floats) -> Self:
        """`scores` is [data set, method]. SciPy's own test refuses two methods, and gives NaN if all tie."""
        sets, methods = scores.shape
        centred = stats.rankdata(-scores.round(12), axis=1) - (methods + 1) / 2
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
