"""How alike pairs of rows are, in their features and in their target."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from pipeline.data.sample import Sample
from pipeline.support.arrays import Floats, Indices

MOST_PAIRS, SOME_PAIRS, MOST_COLUMNS = 2000, 500, 300
SURE = 4.5  # Standard errors of a contrast.
GLANCE = 100  # So many pairs show whether it is worth measuring all.


class Pairs(NamedTuple):
    first: Indices
    second: Indices

    def where(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(self.first[chosen], self.second[chosen])

    def some(self, most: int = MOST_PAIRS) -> "Pairs":
        return self.where(np.random.default_rng(0).permutation(len(self.first))[:most])


class Contrast(NamedTuple):
    """By how much one kind of pair is closer than another, and how many standard errors that is from chance."""

    size: float = 0.0
    z: float = 0.0

    def exceeds(self, size: float, z: float) -> bool:
        return self.size >= size and self.z >= z


@dataclass(frozen=True, eq=False)
class Likeness:
    sample: Sample

    @cached_property
    def columns(self) -> Indices:
        """Those of the features that are compared. Rows that are not a table have none."""
        width = self.sample.X.shape[1] if isinstance(self.sample.X, np.ndarray) else 0
        width -= len(self.sample.layout.objects)
        return np.unique(np.linspace(0, width - 1, min(width, MOST_COLUMNS)).astype(np.int64))

    @cached_property
    def at_random(self) -> Pairs:
        first, step = np.random.default_rng(0).integers([[0], [1]], max(len(self.sample), 2), (2, MOST_PAIRS))
        return Pairs(first % len(self.sample), (first + step) % len(self.sample))

    def values(self, rows: Indices) -> Floats:
        return self.sample.X[np.ix_(rows, self.columns)] if len(self.columns) else np.empty((len(rows), 0))

    def ranks(self, rows: Indices, *before: Floats) -> Floats:
        """Of the columns `before` and the features, within the classes: a table may be sorted by class."""
        ranks = pd.DataFrame(np.column_stack([*before, self.values(rows)])).rank()
        strata = self.sample.target.strata(self.sample.y[rows])
        ranks -= ranks.mean() if strata is None else ranks.groupby(strata).transform("mean")
        return np.asarray(ranks.fillna(0))

    def _differences(self, pairs: Pairs) -> Floats:
        first, second = map(self.values, pairs)
        with np.errstate(over="ignore"):
            return np.where(np.isnan(first) & np.isnan(second), 0, np.abs(first - second))

    @cached_property
    def _usual(self) -> Floats:
        """Each column's median difference between rows that differ in it."""
        differences = np.ma.masked_equal(np.ma.masked_invalid(self._differences(self.at_random)), 0)
        return np.ma.median(differences, axis=0).filled(1) if len(self.columns) else np.empty(0)

    def distances(self, pairs: Pairs, without: Collection[str] = ()) -> Floats:
        """No column counts for more than twice its usual difference. A category or a lone gap counts once."""
        layout, steps = self.sample.layout, np.minimum(self._differences(pairs) / self._usual, 2)
        coded = np.isin(self.columns, layout.categorical)
        steps[:, coded] = steps[:, coded] > 0
        return np.nan_to_num(steps, nan=1) @ np.array(
            [layout.features[at] not in without for at in self.columns], float
        )

    def equal_in(self, pairs: Pairs) -> set[str]:
        """The features in which hardly any of these pairs differ."""
        share = (self._differences(pairs) == 0).sum(axis=0) / max(len(pairs.first), 1)
        return {self.sample.layout.features[at] for at in self.columns[share > 0.95]}

    def share_equal(self, pairs: Pairs) -> float:
        return float(np.mean(self._differences(pairs) == 0)) if len(pairs.first) else 0.0

    def of_features(self, close: Pairs, others: Pairs, without: Collection[str] = ()) -> Contrast:
        """The size is 0 if a close pair is as often the nearer one as the farther, and 1 if it always is."""
        for count in (GLANCE, SOME_PAIRS):
            near, far = (self.distances(pairs.some(count), without) for pairs in (close, others))
            if min(len(near), len(far)) < 2:
                return Contrast()
            size = (len(near) + len(far) + 1 - 2 * rankdata([*near, *far])[: len(near)].mean()) / len(far)
            if size < 0.2:
                break
        return Contrast(size, size / np.sqrt((len(near) + len(far) + 1) / (3 * len(near) * len(far))))

    @cached_property
    def _target_ranks(self) -> Floats:
        return rankdata(self.sample.y) / len(self.sample)

    def _disagreements(self, pairs: Pairs) -> Floats:
        return self.sample.target.distances(self._target_ranks[pairs.first], self._target_ranks[pairs.second]) ** 2

    def of_target(self, close: Pairs, others: Pairs) -> Contrast:
        """The size is a correlation: 1 if close pairs always have one target."""
        near, far = self._disagreements(close), self._disagreements(others)
        if min(len(near), len(far)) < 2 or not far.any():
            return Contrast()
        error = np.std([*near, *far]) * np.sqrt(1 / len(near) + 1 / len(far))
        return Contrast(1 - near.mean() / far.mean(), (far.mean() - near.mean()) / error) if error else Contrast()


def correlations(first: Floats, second: Floats) -> Floats:
    """Column by column, for centred values."""
    return np.asarray((first * second).sum(axis=0) / np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0) + 1e-9))


def is_sorted(values: Floats, slips: float = 0.02) -> bool:
    """Up or down, but for this share of the steps."""
    steps = np.diff(values)
    return bool(min(np.mean(steps > 0), np.mean(steps < 0)) < slips)


def in_sequence(values: np.ndarray) -> Pairs:
    """Each row with the next in the order of these values. Ties are in no order, and NaN has no place."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(values)))
    rows = rows[np.argsort(values[rows], kind="stable")]
    return Pairs(rows[:-1], rows[1:])
