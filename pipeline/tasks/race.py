"""Racing: after each inner fold, the candidates that are clearly behind the leader are dropped."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np

from pipeline.tasks.task import TIE
from solvers.compilation import Floats, Indices

CLEAR = 2  # Standard errors.
Entrant = TypeVar("Entrant", bound=Hashable)


def by_unit(parts: Floats, groups: Indices | None) -> Floats:
    """The rows of a group err together, so they count as one."""
    return np.asarray(parts if groups is None else np.bincount(np.unique(groups, return_inverse=True)[1], parts))


class Race(Generic[Entrant]):
    """A candidate's result on a fold is a list of parts, one per row or group, that add up to its gain there.

    It is dropped once the leader is ahead by more than `CLEAR` times the root of their squared differences. For
    accuracy, that is the root of the number of rows on which only one of the two errs.
    """

    def __init__(self, entrants: Sequence[Entrant]) -> None:
        self._parts: dict[Entrant, Floats] = {one: np.empty(0) for one in entrants}

    @property
    def running(self) -> list[Entrant]:
        return list(self._parts)

    def record(self, fold: Mapping[Entrant, Floats | None]) -> None:
        """None is for a candidate that can no longer win. If none can, all go on, and the search says why it fails."""
        parts = {one: np.append(past, new) for one, past in self._parts.items() if (new := fold[one]) is not None}
        if not parts:
            return
        leader = max(parts.values(), key=math.fsum)
        self._parts = {one: own for one, own in parts.items() if not _clearly_positive(leader - own, leader)}


def _clearly_positive(leads: Floats, leader: Floats) -> bool:
    return bool(leads.sum() > CLEAR * np.linalg.norm(leads) + TIE * np.abs(leader).sum())
