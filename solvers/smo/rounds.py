"""A path of fits, as rounds: choose a working set, improve it, update the gradient of every row, check them all."""

from typing import NamedTuple, Self

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.compilation import by_address, compiled, helper
from solvers.loops.active_set import FreeSet, pivot
from solvers.loops.block import Block, Point, copy_in
from solvers.loops.ordering import larger, smaller
from solvers.loops.rows import Rows, subtract_rows
from solvers.smo.pairs import Walk, update_pairs
from solvers.smo.residents import Residents, admit
from solvers.smo.tube import choose_sides, widen
from solvers.smo.warm_start import warm_start
from solvers.smo.working_set import Keys, choose, survey

FINISHED, PAUSED = 0, -1
# The entries of `Scratch.counters`. The last two describe a round that is planned and waits for kernel rows.
POSITION, PAIR_WORK, IDLE_ROUNDS, PLANNED_SIZE, PLANNED_PIVOTS = range(5)

# Found by measurement. Halving or doubling any of these five changes a search's time by only a few percent.
NEWCOMERS, ROWS_PER_NEWCOMER = 48, 64  # How many rows join the free ones in a working set.
ROUND_REDUCTION = 0.07  # A round ends when it has cut its block's violation to this share,
STEPS_PER_ROW = 12  # or after this many pair updates per row.
NEARLY_DONE = 8  # A round that would end within so many tolerances goes all the way.

WHOLE_SHARE = 0.35  # A working set with more of the rows takes them all: in order, they are far cheaper to copy.
MAX_PIVOT_BLOCK = 1280
MAX_IDLE_ROUNDS = 8
WORK_BETWEEN_PAUSES = 200_000_000  # Matrix entries touched: about a tenth of a second.


class Path(NamedTuple):
    """The problem's vectors, with the bounds for C = 1. One row of `coefs` and one entry of `iterations` per C."""

    linear: Floats
    lower: Floats
    upper: Floats
    Cs: Floats
    epsilons: Floats  # For regression, one per C, and the three vectors then change as it runs. Otherwise empty.
    coefs: Floats
    iterations: Indices


class Scratch(NamedTuple):
    """What lets a path go on after a pause, and the scratch space of its rounds."""

    counters: Indices
    chosen: Indices
    keys: Keys
    changes: Floats
    walk: Walk
    block: Block
    residents: Residents
    free: FreeSet

    @classmethod
    def with_room(cls, rows: Rows, size: int) -> Self:
        return cls(
            np.zeros(5, np.int64),
            np.empty(size + 1, np.int64),
            np.empty((2, len(rows.members)), np.int32),
            np.empty((1, size)),
            Walk.with_room(size),
            Block.with_room(rows, size),
            Residents.with_room(size, len(rows.members)),
            FreeSet.with_room(min(size, MAX_PIVOT_BLOCK)),
        )


def examples() -> tuple[Rows, Path, Point, Scratch]:
    """They give the types of the arguments for calls by address."""
    floats, indices, matrix = np.empty(1), np.empty(1, np.int64), np.empty((1, 1))
    rows = Rows(matrix, indices, floats, indices, indices)
    path = Path(floats, floats, floats, floats, floats, matrix, indices)
    return rows, path, Point(floats, floats, floats, floats), Scratch.with_room(rows, 1)


_, _path, _point, _space = examples()
address_of_pivot, call_pivot = by_address(pivot, _space.block, 0, _space.free, 0.0, 0)
address_of_sides, _call_sides = by_address(choose_sides, _point, _path.linear, _path.lower, _path.upper, 0.0)


@compiled
def run_rounds(
    rows: Rows, path: Path, point: Point, space: Scratch, pivot_at: int, sides_at: int, tol: float, max_iter: int
) -> int:
    """Work until every fit is FINISHED (converged or not), or until PAUSED for Ctrl-C.

    A positive result is a request: the first so many of `space.chosen` need their kernel rows.
    `pivot_at` is `address_of_pivot()`. Only a regression needs `address_of_sides()`, and so its compilation.
    """
    counters, work, has_tube = space.counters, 0, len(path.epsilons) > 0
    while work < WORK_BETWEEN_PAUSES:
        position = counters[POSITION]
        if has_tube:
            _call_sides(sides_at, (point, path.linear, path.lower, path.upper, path.epsilons[position]))
        highest, lowest, n_free = survey(point)
        violation = highest - lowest
        budget = max_iter - path.iterations[position]
        if not tol < violation < 1e30 or budget <= 0 or counters[IDLE_ROUNDS] >= MAX_IDLE_ROUNDS:
            for i in range(len(point.coef)):
                path.coefs[position, i] = point.coef[i]
            if position + 1 == len(path.Cs):
                return FINISHED
            warm_start(point, path.linear, path.lower, path.upper, path.Cs[position], path.Cs[position + 1])
            if has_tube:
                widen(point, path.linear, path.epsilons[position + 1] - path.epsilons[position])
            counters[POSITION], counters[PAIR_WORK], counters[IDLE_ROUNDS] = position + 1, 0, 0
            continue

        if not counters[PLANNED_SIZE]:
            _plan_round(point, space, (highest + lowest) / 2, n_free)
        size, use_pivots = counters[PLANNED_SIZE], counters[PLANNED_PIVOTS]
        if not copy_in(space.block, rows, point, space.chosen[:size]):
            return size

        counters[PLANNED_SIZE] = 0

        # Stopping early only pays where variables outside the block may have more to say.
        goal = ROUND_REDUCTION * violation if has_tube or size < len(point.coef) else 0.0
        goal = goal if goal > NEARLY_DONE * tol else 0.95 * tol
        if use_pivots:
            pivot_work = _pivot_work(n_free, size)
            allowed = smaller(smaller(budget // (n_free + 1), 4 * size), 4 * WORK_BETWEEN_PAUSES // pivot_work) + 1
            pivots = call_pivot(pivot_at, (space.block, size, space.free, goal, allowed))
            path.iterations[position] += smaller(budget, pivots * (n_free + 1))
            work += (pivots + n_free) * pivot_work
        else:
            allowed = smaller(smaller(budget, STEPS_PER_ROW * size), 4 * WORK_BETWEEN_PAUSES // size)
            steps = update_pairs(space.block, space.residents, space.walk, highest, goal, allowed)
            path.iterations[position] += steps
            # The first step per row is spent on taking rows to their bounds, which pivots do far more slowly.
            counters[PAIR_WORK] += larger(steps - size, 0) * (size + 64)
            work += steps * size
        gain, moved = _copy_out(rows, point, space, size)
        work += (moved + 16) * len(point.coef)
        if gain > 0:
            counters[IDLE_ROUNDS] = 0
        else:  # Rounding has beaten this method, so the other one gets a turn.
            counters[IDLE_ROUNDS] += 1
            counters[PAIR_WORK] = 0 if use_pivots else 1 << 60
    return PAUSED


@helper
def _plan_round(point: Point, space: Scratch, bias: float, n_free: int) -> None:
    """Choose the working set and the method."""
    n_rows, room = len(point.coef), len(space.block.coef)
    newcomers = smaller(NEWCOMERS + n_rows // ROWS_PER_NEWCOMER, room)
    # Pivots crawl if any free row is left out. In a narrow tube, or a small problem, nearly all are free.
    keeps_free = n_free + newcomers <= room or room == n_rows
    n_kept, share = (n_free, newcomers // 2) if keeps_free else (0, room // 2)
    size = choose(point, bias, n_kept, share, space.keys, space.chosen)
    # Pivots take over once pair updates have cost what pivots are expected to, so neither can lose by much.
    use_pivots = size <= MAX_PIVOT_BLOCK and space.counters[PAIR_WORK] > (20 + n_free // 10) * _pivot_work(n_free, size)
    if not use_pivots:
        if room == n_rows and size > WHOLE_SHARE * n_rows:
            size = n_rows
            for i in range(n_rows):
                space.chosen[i] = i
        size = admit(space.residents, space.chosen, size)
    space.counters[PLANNED_SIZE], space.counters[PLANNED_PIVOTS] = size, use_pivots


@helper
def _pivot_work(n_free: int, size: int) -> int:
    return (n_free + 16) * (n_free + size)


@helper
def _copy_out(rows: Rows, point: Point, space: Scratch, size: int) -> tuple[float, int]:
    """Take over the block's coefficients. Returns how far the objective fell, and how many rows moved."""
    moved, changes, count = space.chosen, space.changes, 0
    gain, level = 0.0, point.gradient[space.chosen[0]]
    for a in range(size):
        i = space.chosen[a]
        if space.block.coef[a] != point.coef[i]:
            moved[count], changes[0, count] = i, space.block.coef[a] - point.coef[i]
            gain += changes[0, count] * (point.gradient[i] - level) / 2
            point.coef[i] = space.block.coef[a]
            count += 1
    subtract_rows(rows, moved[:count], changes, point.gradient.reshape(1, len(point.gradient)))
    for k in range(count):
        gain += changes[0, k] * (point.gradient[moved[k]] - level) / 2
    return gain, count
