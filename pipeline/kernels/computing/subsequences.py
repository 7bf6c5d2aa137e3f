"""The dynamic programme of the gap-weighted subsequence kernel, for one string against many at once."""

import numpy as np
from numpy.typing import NDArray

from pipeline.kernels.computing.measures import Measure
from pipeline.objects.strings import code_points
from solvers.cancellation import checkpoint
from solvers.compilation import Floats, Indices, compiled, helper

Characters = NDArray[np.int32]

LANES = 64  # Strings that advance together: each step depends on the last, so only this direction vectorises.
MAX_STATE_VALUES = 1 << 22
PADDING = -1  # It matches no character.
NEGLIGIBLE = 1e-280  # Smaller values would decay into slow subnormal numbers.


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
