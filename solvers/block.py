"""A working set's own small copy of the problem."""

from typing import NamedTuple

import numpy as np

from solvers.compilation import Floats, Indices, compiled
from solvers.rows import Rows


class Block(NamedTuple):
    """One entry per row of the working set: K[a, b] is `values[slots[a], columns[b]]`."""

    values: Floats
    slots: Indices
    columns: np.ndarray
    diagonal: Floats
    lower: Floats
    upper: Floats
    coef: Floats
    gradient: Floats


@compiled
def gather_block(rows: Rows, chosen: Indices, lower: Floats, upper: Floats, coef: Floats, gradient: Floats) -> Block:
    """Copy out what concerns the `chosen` rows."""
    size = len(chosen)
    slots, columns, copies = np.empty(size, np.int64), np.empty(size, np.uint32), np.empty((5, size))
    for a in range(size):
        i = chosen[a]
        columns[a] = rows.members[i]
        slots[a] = rows.slots[rows.members[i]]
        copies[0, a] = rows.diagonal[rows.members[i]]
        copies[1, a], copies[2, a], copies[3, a], copies[4, a] = lower[i], upper[i], coef[i], gradient[i]
    return Block(rows.values, slots, columns, copies[0], copies[1], copies[2], copies[3], copies[4])
