"""The float32 copy of the working set, which lives on from round to round and from one C to the next.

It holds curvatures Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ, not kernel values: the choice of a pair needs them anyway, and they keep their
precision where the kernel is nearly constant. A row is only filled in once it is used.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Floats, Indices
from solvers.compilation import helper
from solvers.loops.block import Block
from solvers.loops.ordering import smaller
from solvers.scratch import reusable

Singles = NDArray[np.float32]

LANES = 16  # Rows are padded to whole unrolled vectors, so that no scalar tail loop runs.
PADDING = 1.0  # Any positive curvature will do.
FLATTEST = 1e-14  # The least curvature, relative to the two rows' own kernel values.
MAX_SURPLUS = 1.3  # Rows that are no longer wanted stay until they make the copy this much wider.
COUNT, STRIDE = 0, 1
ABSENT, PRESENT, WANTED = 0, 1, 2


class Residents(NamedTuple):
    shape: Indices  # COUNT and STRIDE
    rows: Indices  # Their positions in the problem.
    status: NDArray[np.int8]  # For each row of the problem.
    curvatures: Singles  # Resident a's row starts at a·stride.
    known: Indices  # How many columns of that row are filled in.
    scratch: Floats
    places: NDArray[np.uint32]

    @classmethod
    def with_room(cls, size: int, problem_size: int) -> Self:
        return cls(
            np.zeros(2, np.int64),
            np.empty(size, np.int64),
            np.zeros(problem_size, np.int8),
            reusable("curvatures", size * (size + LANES), np.float32),
            np.empty(size, np.int64),
            np.empty(size),
            np.empty((2, size + 1), np.uint32),
        )


@helper
def admit(residents: Residents, chosen: Indices, size: int) -> int:
    """Make the first `size` of `chosen` resident, then list all residents there instead. Returns their number."""
    shape, rows, status = residents.shape, residents.rows, residents.status
    grown = shape[COUNT]
    for a in range(size):
        grown += status[chosen[a]] == ABSENT
        status[chosen[a]] = WANTED if status[chosen[a]] != ABSENT else ABSENT
    if size > shape[STRIDE]:  # The rows have no room to grow, so all start afresh.
        for a in range(shape[COUNT]):
            status[rows[a]] = ABSENT
        shape[COUNT], shape[STRIDE] = 0, -(-smaller(3 * size // 2, len(rows)) // LANES) * LANES
    elif grown > smaller(shape[STRIDE], len(rows)) or grown > MAX_SURPLUS * size:
        _drop_unwanted(residents)
    for a in range(size):
        if status[chosen[a]] == ABSENT:
            rows[shape[COUNT]], residents.known[shape[COUNT]] = chosen[a], 0
            shape[COUNT] += 1
    for a in range(shape[COUNT]):
        chosen[a], status[rows[a]] = rows[a], PRESENT
    return shape[COUNT]


@helper
def _drop_unwanted(residents: Residents) -> None:
    """Close the gaps in place, which is far cheaper than fetching the remaining rows from the Gram matrix again."""
    old_place, kept_before, stride, kept = residents.places[0], residents.places[1], residents.shape[STRIDE], 0
    for a in range(residents.shape[COUNT]):
        old_place[kept] = a
        kept_before[a] = kept
        wanted = residents.status[residents.rows[a]] == WANTED
        residents.status[residents.rows[a]] = PRESENT if wanted else ABSENT
        kept += wanted
        kept_before[a + 1] = kept
    for a in range(kept):
        old = np.int64(old_place[a])
        source, target = residents.curvatures[old * stride :], residents.curvatures[a * stride :]
        residents.rows[a], residents.known[a] = residents.rows[old], kept_before[residents.known[old]]
        for b in range(residents.known[a]):
            target[b] = source[old_place[b]]
        for b in range(residents.known[a], smaller(residents.known[a] + LANES, stride)):
            target[b] = PADDING  # The row may now be complete, and then nothing else would pad it.
    residents.shape[COUNT] = kept


@helper
def fill_in(residents: Residents, block: Block, a: int, row: Singles) -> None:
    """Complete resident a's padded `row`, from a block that lists the residents."""
    size = residents.shape[COUNT]
    start, residents.known[a] = residents.known[a], size
    source, columns, kernel = block.values[block.slots[a]], block.columns[start:size], residents.scratch
    for b in range(len(columns)):  # On its own, since scattered reads would keep the arithmetic from vectorising.
        kernel[b] = source[columns[b]]
    own, diagonal, fresh, padding = block.diagonal[a], block.diagonal[start:], row[start:], row[size:]
    for b in range(len(columns)):
        curvature, least = own + diagonal[b] - 2 * kernel[b], FLATTEST * (own + diagonal[b]) + 1e-30
        fresh[b] = curvature if curvature > least else least
    for b in range(len(padding)):
        padding[b] = PADDING
