"""One binary SVM per pair of classes, and how their decision values become labels."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.support.arrays import Floats, Indices
from solvers.cancellation import checkpoint
from solvers.class_pairs import class_pairs

KERNEL_BLOCK_VALUES = 1 << 17
DECISION_BLOCK_VALUES = 1 << 20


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


def block_length(n_classes: int, n_models: int) -> int:
    """How many rows to decide at once."""
    return min(4096, max(16, DECISION_BLOCK_VALUES // (n_models * len(class_pairs(n_classes)[0]))))


@dataclass(frozen=True, eq=False)
class Machines:
    """Several one-vs-one models (one per C) on the same rows, which are sorted by class."""

    coef: Floats  # [row, opponent, model]: β of a row in the pair against each other class
    bias: Floats  # [pair, model]
    class_starts: Indices  # The first row of each class, then the number of rows.

    @property
    def n_classes(self) -> int:
        return len(self.class_starts) - 1

    def pair_decisions(self, fill: Callable[[Indices, Floats], None], size: int) -> Floats:
        """[pair, model, row] for so many new rows. `fill` writes their kernel values with some rows of `coef`."""
        decisions = np.repeat(self.bias[:, :, None], size, axis=2)
        coef = self.coef.reshape(len(self.coef), -1)
        support = np.flatnonzero(coef.any(axis=1))
        step = max(64, KERNEL_BLOCK_VALUES // size)
        block = np.empty((step, size))
        by_class = np.split(support, np.searchsorted(support, self.class_starts[1:-1]))
        with np.errstate(over="ignore", invalid="ignore"):  # Callers check that the result is finite.
            for own_pairs, own_rows in zip(pairs_of_classes(self.n_classes), by_class, strict=True):
                total = np.zeros((coef.shape[1], size))
                for start in range(0, len(own_rows), step):
                    checkpoint()
                    rows = own_rows[start : start + step]
                    fill(rows, block[: len(rows)])
                    total += coef[rows].T @ block[: len(rows)]
                decisions[own_pairs] += total.reshape(len(own_pairs), -1, size)
        return decisions


def votes(pair_decisions: Floats, n_classes: int) -> Floats:
    """[class, ...]: how many of its pairs each class wins."""
    later_wins, signs = (pair_decisions > 0).reshape(len(pair_decisions), -1), _signs(n_classes)
    tally = signs.astype(np.float32) @ later_wins.astype(np.float32) + (signs < 0).sum(axis=1, keepdims=True)
    return np.asarray(tally).reshape(n_classes, *pair_decisions.shape[1:])


def winners(pair_decisions: Floats, n_classes: int) -> Indices:
    """The class with the most votes; the earliest of those that tie, as in LIBSVM."""
    if n_classes == 2:
        return (pair_decisions[0] > 0).astype(np.int64)
    return np.asarray(votes(pair_decisions, n_classes).argmax(axis=0))


def class_decisions(pair_decisions: Floats, n_classes: int) -> Floats:
    """[class, ...]. With two classes, −f and f. With more, the votes plus a confidence within ±⅓, as in SVC."""
    if n_classes == 2:
        return np.concatenate([-pair_decisions, pair_decisions])
    confidence = np.tensordot(_signs(n_classes), pair_decisions, axes=1)
    return np.asarray(votes(pair_decisions, n_classes) + confidence / (3 * (np.abs(confidence) + 1)))


def lead(pair_decisions: Floats, code: int, n_classes: int) -> Floats:
    """A class's decision value against its closest opponent: 0 on its boundary and 1 on its margin."""
    own = pairs_of_classes(n_classes)[code]
    return np.asarray(np.concatenate([pair_decisions[own[:code]], -pair_decisions[own[code:]]]).min(axis=0))


def leads(pair_decisions: Floats, n_classes: int) -> Floats:
    """[class, ...]"""
    return np.array([lead(pair_decisions, code, n_classes) for code in range(n_classes)])
