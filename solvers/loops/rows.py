"""The compiled loops' view of a problem's Gram matrix, and the one product they need from it."""

from typing import NamedTuple

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.compilation import compiled
from solvers.loops.ordering import smaller


class Rows(NamedTuple):
    """A problem's part of a cached Gram matrix: K[i, j] is `values[slots[members[i]], members[j]]`."""

    values: Floats
    slots: Indices
    diagonal: Floats
    members: Indices
    run_starts: Indices  # Positions where a stretch of consecutive members begins, then the number of members.


@compiled
def subtract_rows(rows: Rows, positions: Indices, factors: Floats, targets: Floats) -> None:
    """`targets[t] -= Σₖ factors[t, k] · K[positions[k]]` for every t, reading each row from memory once."""
    count = len(positions)
    for k in range(0, count, 4):
        # Four rows at a time, so that a target is read and written a quarter as often. The last group is padded.
        k1, k2, k3 = smaller(k + 1, count - 1), smaller(k + 2, count - 1), smaller(k + 3, count - 1)
        a = rows.values[rows.slots[rows.members[positions[k]]]]
        b = rows.values[rows.slots[rows.members[positions[k1]]]]
        c = rows.values[rows.slots[rows.members[positions[k2]]]]
        d = rows.values[rows.slots[rows.members[positions[k3]]]]
        for t in range(len(targets)):
            fa = factors[t, k]
            fb = factors[t, k1] if k + 1 < count else 0.0
            fc = factors[t, k2] if k + 2 < count else 0.0
            fd = factors[t, k3] if k + 3 < count else 0.0
            if fa == 0.0 and fb == 0.0 and fc == 0.0 and fd == 0.0:
                continue
            for run in range(len(rows.run_starts) - 1):
                # Unsigned indices spare numba's check for negative ones, which would stop vectorisation.
                start = np.uint64(rows.run_starts[run])
                column = np.uint64(rows.members[start])
                for offset in range(np.uint64(rows.run_starts[run + 1]) - start):
                    j = column + np.uint64(offset)
                    targets[t, start + np.uint64(offset)] -= (fa * a[j] + fb * b[j]) + (fc * c[j] + fd * d[j])
