"""Racing: after each inner fold, the candidates that are clearly behind the leader are dropped."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np

from pipeline.support.arrays import Floats, Indices
from pipeline.tasks.task import TIE, Metric

CLEAR = 1.0  # A normal deviate, beyond which lie 16%. One that is dropped wrongly was seldom much better.
BEYOND_DOUBT = 3.0
Entrant = TypeVar("Entrant", bound=Hashable)


def by_unit(parts: Floats, groups: Indices | None) -> Floats:
    """The rows of a group err together, so they count as one."""
    return np.asarray(parts if groups is None else np.bincount(np.unique(groups, return_inverse=True)[1], parts))


def deviate_for(metric: Metric) -> float:
    """Except for accuracy, a few rows can outweigh all others, and the first folds may have none of them."""
    return CLEAR if metric.name == "accuracy" else BEYOND_DOUBT


class Race(Generic[Entrant]):
    """A candidate's result on a fold is a list of parts, one per row or group, that add up to its gain there.

    The standard error of the leader's lead is the root of their squared differences: for accuracy, of the number of
    rows on which only one of the two errs. After k of K folds, a candidate that is z of those behind has a chance of
    about Φ(−z / √(1 − k/K)) to end up ahead. It is dropped if that is under Φ(−deviate).
    """

    def __init__(self, entrants: Sequence[Entrant], folds: int, deviate: float = CLEAR) -> None:
        self._folds, self._left, self._deviate = folds, folds, deviate
        self._parts: dict[Entrant, Floats] = {one: np.empty(0) for one in entrants}

    @property
    def running(self) -> list[Entrant]:
        return list(self._parts)

    def record(self, fold: Mapping[Entrant, Floats | None], *, drop: bool = True) -> None:
        """None is for a candidate that can no longer win. If none can, all go on, and the search says why it fails."""
        self._left -= 1
        parts = {
            one: np.concatenate((past, new)) for one, past in self._parts.items() if (new := fold[one]) is not None
        }
        if not parts or not self._left:
            return
        if not drop:
            self._parts = parts
            return
        leader, errors = max(parts.values(), key=np.add.reduce), self._deviate * math.sqrt(self._left / self._folds)
        tie, lags = TIE * np.abs(leader).sum(), ((one, leader - own) for one, own in parts.items())
        self._parts = {one: parts[one] for one, lag in lags if lag.sum() <= errors * math.sqrt(lag @ lag) + tie}
