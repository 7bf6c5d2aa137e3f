"""All pairs of classes in one compiled loop. Python would take longer to set up a small pair than SMO to solve it."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Floats, Indices
from solvers.certificate import judge, snap
from solvers.class_pairs import VERDICT, ClassPairs, PairPaths
from solvers.compilation import by_address, compiled, helper
from solvers.loops.block import Block, Point, copy_in
from solvers.loops.rows import Rows, subtract_rows
from solvers.problem import accumulate, carries_of, differences
from solvers.refinement import EXACT, FEW_FREE, FINAL_PIVOTS, SMALL_PROBLEM
from solvers.smo import rounds
from solvers.smo.residents import Residents
from solvers.smo.rounds import FINISHED, PAUSED, WORK_BETWEEN_PAUSES, Path, Scratch, call_pivot

PAIR, BEGUN = 0, 1
N_SUPPORT, N_BOUNDED, CONVERGED, ITERATIONS = map(VERDICT.index, ("n_support", "n_bounded", "converged", "iterations"))


class Batch(NamedTuple):
    """The pairs, how far the loop has come, and room for the largest pair."""

    starts: Indices
    earlier: Indices
    later: Indices
    weights: Floats
    Cs: Floats
    carries: Floats
    state: Indices
    positions: Indices
    vectors: Floats  # [8, row]
    matrices: Floats  # Room for four of [C, row].
    iterations: Indices
    patterns: NDArray[np.uint16]
    rounds_at: int  # The addresses of compiled functions.
    pivot_at: int
    certify_at: int

    @classmethod
    def of(cls, pairs: ClassPairs, Cs: list[float], size: int) -> Self:
        given = pairs.starts, pairs.earlier, pairs.later, pairs.weights, np.array(Cs), carries_of(Cs)
        room = np.empty(size, np.int64), np.empty((8, size)), np.empty(4 * len(Cs) * size)
        counts = np.empty(len(Cs), np.int64), np.empty(size, np.uint16)
        addresses = _address_of_rounds(), rounds.address_of_pivot(), _address_of_certify()
        return cls(*given, np.zeros(2, np.int64), *room, *counts, *addresses)


@compiled
def run_pairs(room: Rows, batch: Batch, space: Scratch, found: PairPaths, tol: float, max_iter: int) -> int:
    """As `run_rounds`. A request is for rows of the whole matrix, in `batch.positions`. No row may leave the cache."""
    state, starts, vectors, work = batch.state, batch.starts, batch.vectors, 0
    while state[PAIR] < len(batch.earlier):
        if work > WORK_BETWEEN_PAUSES:
            return PAUSED
        earlier, later = batch.earlier[state[PAIR]], batch.later[state[PAIR]]
        split = starts[earlier + 1] - starts[earlier]
        size = split + starts[later + 1] - starts[later]
        rows = Rows(room.values, room.slots, room.diagonal, room.members[:size], room.run_starts)
        point = Point(vectors[0, :size], vectors[1, :size], vectors[2, :size], vectors[3, :size])
        linear, lower, upper = vectors[4, :size], vectors[5, :size], vectors[6, :size]
        coefs = batch.matrices[: len(batch.Cs) * size].reshape(len(batch.Cs), size)
        path = Path(linear, lower, upper, batch.Cs, batch.Cs[:0], coefs, batch.iterations)
        own = _narrowed(space, size)
        if not state[BEGUN]:
            _begin(rows, path, point, own, batch, starts[earlier], starts[later], split)
        status = _call_rounds(batch.rounds_at, (rows, path, point, own, batch.pivot_at, 0, tol, max_iter))
        if status != FINISHED:
            for a in range(status):
                batch.positions[a] = rows.members[space.chosen[a]]
            return status
        _conclude(rows, path, point, own, batch, found.verdicts[state[PAIR]], tol)
        for i in range(size):
            for c in range(len(batch.Cs)):
                found.coef[rows.members[i], later - 1 if i < split else earlier, c] = path.coefs[c, i]
        for c in range(len(batch.Cs)):
            work += (path.iterations[c] + size) * (size + 64)
        state[PAIR], state[BEGUN] = state[PAIR] + 1, 0
    return FINISHED


@helper
def _narrowed(space: Scratch, size: int) -> Scratch:
    """The rounds take the lengths of these arrays for those of the problem and its largest working set."""
    b, r = space.block, space.residents
    block = Block(b.values, b.slots, b.columns, b.diagonal, b.coef[:size], b.gradient, b.lower, b.upper)
    residents = Residents(r.shape, r.rows[:size], r.status, r.curvatures, r.known, r.scratch, r.places)
    keys = space.keys.reshape(space.keys.size)[: 2 * size].reshape(2, size)
    return Scratch(space.counters, space.chosen, keys, space.changes, space.walk, block, residents, space.free)


@helper
def _begin(
    rows: Rows, path: Path, point: Point, space: Scratch, batch: Batch, first: int, second: int, split: int
) -> None:
    rows.run_starts[0], rows.run_starts[1], rows.run_starts[2] = 0, split, len(rows.members)
    for i in range(len(rows.members)):
        row = rows.members[i] = first + i if i < split else second + i - split
        path.linear[i] = point.gradient[i] = -1.0 if i < split else 1.0
        path.lower[i], path.upper[i] = (-batch.weights[row], 0.0) if i < split else (0.0, batch.weights[row])
        point.coef[i], point.lower[i], point.upper[i] = 0.0, path.Cs[0] * path.lower[i], path.Cs[0] * path.upper[i]
        batch.vectors[7, i], space.residents.status[i] = rows.diagonal[row], 0
    for c in range(len(path.Cs)):
        path.iterations[c] = 0
    for k in range(len(space.counters)):
        space.counters[k] = 0
    space.residents.shape[0], space.residents.shape[1], batch.state[BEGUN] = 0, 0, 1


@compiled
def _conclude(rows: Rows, path: Path, point: Point, space: Scratch, batch: Batch, verdicts: Floats, tol: float) -> None:
    """Certify the path. A lone small fit is first taken to its exact optimum, unless rounding spoils that."""
    size, verdict = len(point.coef), verdicts[0]
    converged = _call_certify(batch.certify_at, (rows, path, batch, verdicts, tol))
    few_free = verdict[N_SUPPORT] - verdict[N_BOUNDED] <= FEW_FREE
    if not (len(path.Cs) == 1 and size <= SMALL_PROBLEM and converged and few_free):
        return
    for i in range(size):
        space.chosen[i], point.coef[i], point.gradient[i] = i, path.coefs[0, i], batch.matrices[size + i]
    copy_in(space.block, rows, point, space.chosen[:size])
    call_pivot(batch.pivot_at, (space.block, size, space.free, min(EXACT, tol / 2), FINAL_PIVOTS))
    for coef in (space.block.coef, point.coef):
        for i in range(size):
            path.coefs[0, i] = coef[i]
        if _call_certify(batch.certify_at, (rows, path, batch, verdicts, tol)):
            return


@compiled
def _certify(rows: Rows, path: Path, batch: Batch, verdicts: Floats, tol: float) -> int:
    """As `certify`. It leaves the gradients in the batch's second matrix, and returns 1 if the first fit converged."""
    size, count = len(path.linear), 0
    matrices = batch.matrices[: 4 * len(path.Cs) * size].reshape(4, len(path.Cs), size)
    gradients, steps, factors = matrices[1], matrices[2], matrices[3]
    for c in range(len(path.Cs)):
        snap(path.coefs[c], path.Cs[c], path.lower, path.upper)
    differences(path.coefs, batch.carries, steps, batch.patterns[:size])
    for i in range(size):
        for c in range(len(path.Cs)):
            gradients[c, i], factors[c, count] = 0.0, steps[c, i]
        batch.positions[count] = i
        count += batch.patterns[i] != 0
    subtract_rows(rows, batch.positions[:count], factors, gradients)
    accumulate(gradients, batch.carries, path.linear)
    for c in range(len(path.Cs)):
        diagonal, own = batch.vectors[7, :size], verdicts[c]
        verdict = judge(path.coefs[c], gradients[c], path.Cs[c], path.linear, path.lower, path.upper, diagonal, tol)
        own[0], own[1], own[2], own[3], own[4], own[N_SUPPORT], own[N_BOUNDED], own[CONVERGED] = verdict
        own[ITERATIONS] = path.iterations[c]
    return int(verdicts[0, CONVERGED])


_rows, _path, _point, _space = rounds.examples()
_floats, _indices, _matrix = _path.linear, _path.iterations, _path.coefs
_given = _indices, _indices, _indices, _floats, _floats, _floats
_batch = Batch(*_given, _indices, _indices, _matrix, _floats, _indices, np.empty(1, np.uint16), 0, 0, 0)
_address_of_rounds, _call_rounds = by_address(rounds.run_rounds, _rows, _path, _point, _space, 0, 0, 0.0, 0)
_address_of_certify, _call_certify = by_address(_certify, _rows, _path, _batch, _matrix, 0.0)
