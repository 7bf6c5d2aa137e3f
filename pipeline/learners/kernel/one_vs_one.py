"""One binary machine per pair of classes, and how their decision values become labels."""

import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pipeline.learners.kernel.expansion import Machines
from pipeline.steps.chain import Stored
from pipeline.support.arrays import Floats, Indices
from solvers.class_pairs import class_pairs


@functools.cache
def pairs_of_classes(n_classes: int) -> Indices:
    """Row c lists the pairs that class c is in, in the order of its opponents."""
    earlier, later = class_pairs(n_classes)
    return np.array([((earlier == code) | (later == code)).nonzero()[0] for code in range(n_classes)])


@functools.cache
def _signs(n_classes: int) -> Floats:
    """[class, pair]: +1 for the pair's later class, −1 for its earlier one."""
    earlier, later = class_pairs(n_classes)
    return np.eye(n_classes)[:, later] - np.eye(n_classes)[:, earlier]


def votes(pair_decisions: Floats, n_classes: int) -> Floats:
    """[class, ...]: how many of its pairs each class wins."""
    later_wins, signs = (pair_decisions > 0).reshape(len(pair_decisions), -1), _signs(n_classes)
    tally = signs.astype(np.float32) @ later_wins.astype(np.float32) + (signs < 0).sum(axis=1, keepdims=True)
    return np.asarray(tally).reshape(n_classes, *pair_decisions.shape[1:])


def lead(pair_decisions: Floats, code: int, n_classes: int) -> Floats:
    """A class's decision value against its closest opponent: 0 on its boundary and 1 on its margin."""
    own = pairs_of_classes(n_classes)[code]
    return np.asarray(np.concatenate([pair_decisions[own[:code]], -pair_decisions[own[code:]]]).min(axis=0))


def leads(pair_decisions: Floats, n_classes: int) -> Floats:
    """[class, ...]"""
    return np.array([lead(pair_decisions, code, n_classes) for code in range(n_classes)])


@dataclass(frozen=True, eq=False)
class OneVsOne(Machines):
    """Its outputs are the pairs of classes. The rows are sorted by class, and each has a coefficient per opponent."""

    class_starts: Indices  # The first row of each class, then the number of rows.

    @classmethod
    def from_stored(cls, stored: Stored, rows: int, n_classes: int) -> Self:
        coef, bias = stored.array("coef", rows, n_classes - 1, 1), stored.array("bias", math.comb(n_classes, 2), 1)
        return cls(coef, bias, stored.array("class_starts", n_classes + 1, kind="i"))

    @property
    def n_classes(self) -> int:
        return len(self.class_starts) - 1

    @property
    def sign(self) -> int:
        """With several classes, `SVC` counts the earlier class of a pair as positive."""
        return 1 if self.n_classes == 2 else -1

    def parts(self, rows: Indices) -> Iterable[tuple[Indices, Indices]]:
        ends = itertools.pairwise(rows.searchsorted(self.class_starts).tolist())
        by_class = (rows[start:end] for start, end in ends)
        return zip(pairs_of_classes(self.n_classes), by_class, strict=True)

    def keeping(self, rows: Indices) -> Self:
        return replace(super().keeping(rows), class_starts=np.searchsorted(rows, self.class_starts))

    def predictions(self, outputs: Floats) -> Indices:
        """The class with the most votes; the earliest of those that tie, as in LIBSVM."""
        if self.n_classes == 2:
            return (outputs[0] > 0).astype(np.int64)
        return np.asarray(votes(outputs, self.n_classes).argmax(axis=0))

    def class_decisions(self, outputs: Floats) -> Floats:
        """With two classes, −f and f. With more, the votes plus a confidence within ±⅓, as in SVC."""
        if self.n_classes == 2:
            return np.concatenate([-outputs, outputs])
        confidence = np.tensordot(_signs(self.n_classes), outputs, axes=1)
        return np.asarray(votes(outputs, self.n_classes) + confidence / (3 * (np.abs(confidence) + 1)))

    def pair_decisions(self, outputs: Floats) -> Floats:
        return outputs

    def leads(self, outputs: Floats) -> Floats | None:
        return leads(outputs, self.n_classes) if self.n_classes > 2 else None
