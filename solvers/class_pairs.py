"""The soft-margin duals of all pairs of classes, on one matrix whose rows are sorted by class."""

import functools
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.certificate import Solution
from solvers.gram import RowCache
from solvers.problem import DualProblem

VERDICT = (
    *("bias", "objective", "squared_norm", "kkt_violation", "duality_gap"),
    *("n_support", "n_bounded", "converged", "iterations"),
)


@functools.cache
def class_pairs(n_classes: int) -> tuple[Indices, Indices]:
    """The earlier and the later class of each pair. A positive decision value favours the later one."""
    earlier, later = np.triu_indices(n_classes, 1)
    return earlier, later


class ClassPairs:
    """`starts` holds the first row of each class, then the number of rows. It follows whatever the cache serves."""

    def __init__(self, cache: RowCache, starts: Indices, weights: Floats) -> None:
        self.cache, self.starts, self.weights = cache, starts, weights
        self.earlier, self.later = class_pairs(len(starts) - 1)
        self._problems: dict[int, DualProblem] = {}

    def __len__(self) -> int:
        return len(self.earlier)

    def problem(self, pair: int) -> DualProblem:
        if pair not in self._problems:
            starts, codes = self.starts, (self.earlier[pair], self.later[pair])
            members = np.concatenate([np.arange(starts[code], starts[code + 1]) for code in codes])
            y = np.where(members < starts[codes[1]], -1.0, 1.0)
            self._problems[pair] = DualProblem(self.cache, y, self.weights[members], members=members)
        return self._problems[pair]


class PairPaths(NamedTuple):
    coef: Floats  # [row, opponent, C]: β of a row in the pair against each other class
    verdicts: Floats  # [pair, C, entry of VERDICT]

    @classmethod
    def empty(cls, pairs: ClassPairs, n_Cs: int) -> Self:
        coef = np.zeros((pairs.starts[-1], len(pairs.starts) - 2, n_Cs))
        return cls(coef, np.zeros((len(pairs), n_Cs, len(VERDICT))))

    def of(self, name: str) -> Floats:
        """[pair, C]"""
        return self.verdicts[:, :, VERDICT.index(name)]

    def put(self, pairs: ClassPairs, pair: int, path: list[Solution]) -> None:
        starts, earlier, later = pairs.starts, pairs.earlier[pair], pairs.later[pair]
        betas, split = np.array([solution.coef for solution in path]).T, starts[earlier + 1] - starts[earlier]
        self.coef[starts[earlier] : starts[earlier + 1], later - 1] = betas[:split]
        self.coef[starts[later] : starts[later + 1], earlier] = betas[split:]
        self.verdicts[pair] = list(map(attrgetter(*VERDICT), path))
