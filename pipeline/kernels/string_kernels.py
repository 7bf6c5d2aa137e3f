"""Kernels on strings. The subsequence kernel's dynamic programme runs for one string against many at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.kernels.computing.measures import Measure
from pipeline.kernels.parameters import Grid
from pipeline.kernels.pooled import CountKernel, Occurrences, PooledKernel, chained
from pipeline.objects.pool import Pool, Pooled
from pipeline.objects.strings import Strings, code_points
from pipeline.support.arrays import Floats, Indices
from solvers.cancellation import checkpoint
from solvers.compilation import compiled, helper

MAX_LENGTH = 100
Characters = NDArray[np.int32]

LANES = 64  # Strings that advance together: each step depends on the last, so only this direction vectorises.
MAX_STATE_VALUES = 1 << 22
PADDING = -1  # It matches no character.
NEGLIGIBLE = 1e-280  # Smaller values would decay into slow subnormal numbers.


@dataclass(frozen=True, repr=False)
class Spectrum(CountKernel):
    """For strings: the dot product of the counts of all substrings of length k.

    Parameters
    ----------
    k
        The length.

    Examples
    --------
    >>> Spectrum(k=2)(["abab"], ["aba"]).item()
    3.0
    """

    k: Grid = 3

    name = "spectrum"
    default_grid = {"k": (2, 3, 4, 5), "normalise": True}
    takes = (Strings.kind,)

    def __post_init__(self) -> None:
        self._check("k", whole=True, most=MAX_LENGTH)

    def occurrences(self, items: list[Any]) -> Occurrences:
        k, (characters, starts) = self._single("k"), code_points(items)
        owners = np.repeat(np.arange(len(items)), np.diff(starts))
        beginnings = np.flatnonzero(np.arange(len(characters)) + k <= starts[owners + 1])
        patterns = np.zeros(len(beginnings), np.uint64)
        for offset in range(k):
            patterns = chained(patterns, characters[beginnings + offset])
        return Occurrences(owners[beginnings], patterns)


@dataclass(frozen=True, repr=False)
class Subsequence(PooledKernel):
    """For strings: the sum over common subsequences of length k of decay^(span in one + span in the other).

    Parameters
    ----------
    k
        The length, not counting gaps.
    decay
        The weight of each character that a subsequence spans, up to 1.

    Examples
    --------
    >>> Subsequence(k=2, decay=0.5)(["cat"], ["car"]).item()
    0.0625
    """

    k: Grid = 3
    decay: Grid = 0.5

    name = "subsequence"
    default_grid = {"k": (2, 3, 4), "decay": 0.5, "normalise": True}
    takes = (Strings.kind,)

    def __post_init__(self) -> None:
        self._check("k", whole=True, most=MAX_LENGTH)
        self._check("decay", most=1)

    def between(self, left: Pooled, right: Pooled) -> Measure:
        return CommonSubsequences(left.items(), right.items(), self._single("k"), self._single("decay"))

    def squared_lengths(self, pool: Pool) -> Floats:
        out, first = np.empty((len(pool.items), 1, 1)), np.arange(1)
        for text, cell in zip(pool.items, out, strict=True):
            CommonSubsequences([text], [text], self._single("k"), self._single("decay")).fill(first, cell)
        return out.ravel()


class CommonSubsequences(Measure):
    def __init__(self, left: list[str], right: list[str], k: int, decay: float) -> None:
        (self._characters, self._starts), self._k, self._decay = code_points(left), k, decay
        lengths = np.array([len(text) for text in right])
        order = np.argsort(lengths, kind="stable")  # Strings of similar length need little padding.
        lanes = int(np.clip(MAX_STATE_VALUES // (k * (lengths.max() + 1)), 1, LANES))
        self._batches: list[tuple[Indices, Characters]] = []
        for columns in np.split(order, range(lanes, len(order), lanes)):
            padded = np.full((lengths[columns[-1]], len(columns)), PADDING, np.int32)
            for lane, column in enumerate(columns):
                padded[: lengths[column], lane] = code_points([right[column]])[0]
            self._batches.append((columns, padded))

    def fill(self, rows: Indices, out: Floats) -> None:
        for columns, others in self._batches:
            prefixes, carried = np.empty((self._k, len(others) + 1, len(columns))), np.empty(len(columns))
            totals = np.zeros((len(rows), len(columns)))
            for row, total in zip(rows, totals, strict=True):
                checkpoint()
                text = self._characters[self._starts[row] : self._starts[row + 1]]
                prefixes[0], prefixes[1:] = 1, 0
                _compare(text, others, self._decay, prefixes, carried, total)
            out[:, columns] = totals


@compiled
def _compare(
    text: Characters, others: Characters, decay: float, prefixes: Floats, carried: Floats, totals: Floats
) -> None:
    """`prefixes[n, j]` sums the common subsequences of length n in the text so far and each other's first j
    characters, weighted as if they reached to the ends of both."""
    square, longest = decay * decay, len(prefixes) - 1
    for character in text:
        for j in range(len(others)):
            shorter, letters = prefixes[longest, j], others[j]
            for lane in range(len(totals)):
                totals[lane] += square * shorter[lane] * (letters[lane] == character)
        for n in range(longest, 0, -1):  # Downwards, since each length needs the one below as it was.
            _extend(character, others, decay, prefixes[n - 1], prefixes[n], carried)


@helper
def _extend(
    character: np.int32, others: Characters, decay: float, shorter: Floats, prefixes: Floats, carried: Floats
) -> None:
    """Take in one more character. `carried` sums the subsequences that end in it."""
    for lane in range(len(carried)):
        carried[lane] = 0.0
    for j in range(len(others)):
        letters, before, target = others[j], shorter[j], prefixes[j + 1]
        for lane in range(len(carried)):
            ending = decay * (carried[lane] + decay * before[lane] * (letters[lane] == character))
            carried[lane] = ending if ending > NEGLIGIBLE else 0.0
            total = decay * target[lane] + ending
            target[lane] = total if total > NEGLIGIBLE else 0.0
