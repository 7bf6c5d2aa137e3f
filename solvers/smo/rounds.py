"""One fit, as rounds: choose a working set, improve it, update the gradient of every row, and check them all."""

from typing import NamedTuple

import numpy as np

from solvers.active_set import pivot
from solvers.block import Block, gather_block
from solvers.certificate import extremes
from solvers.compilation import Floats, Indices, compiled
from solvers.rows import Rows, subtract_rows
from solvers.smo.pairs import Singles, update_pairs
from solvers.smo.working_set import choose

FINISHED, NEEDS_ROWS, PAUSED = 0, 1, 2
ITERATIONS, PAIR_WORK, IDLE_ROUNDS, CHOSEN = 0, 1, 2, 3  # The entries of `State.counters`.

MAX_FREE_FOR_PIVOTS = 1024
MAX_IDLE_ROUNDS = 8
WORK_BETWEEN_PAUSES = 200_000_000  # Matrix entries touched: about a tenth of a second.


class State(NamedTuple):
    """Everything that lets a fit go on after a pause, and the next C start from this one."""

    coef: Floats
    gradient: Floats
    lower: Floats
    upper: Floats
    counters: Indices
    chosen: Indices
    workspace: Singles
    T: Floats
    S: Floats


@compiled
def run_rounds(rows: Rows, state: State, tol: float, max_iter: int) -> int:
    """Work until the fit is FINISHED (converged or not), NEEDS_ROWS for `state.chosen`, or has PAUSED for Ctrl-C."""
    counters, work, T, S = state.counters, 0, state.T, state.S
    while work < WORK_BETWEEN_PAUSES:
        highest, lowest = extremes(state.coef, state.gradient, state.lower, state.upper)
        budget = max_iter - counters[ITERATIONS]
        if not tol < highest - lowest < 1e30 or budget <= 0 or counters[IDLE_ROUNDS] >= MAX_IDLE_ROUNDS:
            return FINISHED
        newcomers = min(int(T[0] + T[1] * len(state.coef)), len(state.chosen))
        size, n_free = choose(
            state.coef, state.gradient, state.lower, state.upper, (highest + lowest) / 2, newcomers, state.chosen
        )
        counters[CHOSEN] = size
        chosen = state.chosen[:size]
        block = gather_block(rows, chosen, state.lower, state.upper, state.coef, state.gradient)
        for slot in block.slots:
            if slot < 0:
                return NEEDS_ROWS

        pivot_work = (n_free + 16) * (n_free + size)
        use_pivots = n_free < MAX_FREE_FOR_PIVOTS and counters[PAIR_WORK] > T[2] * (n_free + T[3]) * pivot_work
        if use_pivots:
            allowed = min(budget // (n_free + 1), 4 * size, 4 * WORK_BETWEEN_PAUSES // pivot_work) + 1
            pivots = pivot(block, tol * T[7], allowed, MAX_FREE_FOR_PIVOTS)
            counters[ITERATIONS] += min(budget, pivots * (n_free + 1))
            work += (pivots + n_free) * pivot_work
            S[0] += pivots
            S[1] += pivots * pivot_work
            S[2] += 1
            S[8] += n_free**3 / 6
        else:
            steps = update_pairs(
                block, max(tol * T[7], T[4] * (highest - lowest)), min(budget, int(T[5] * size)), state.workspace
            )
            counters[ITERATIONS] += steps
            counters[PAIR_WORK] += steps * (size + 64)
            work += steps * size
            S[3] += steps
            S[4] += steps * size
            S[5] += 1
        gain, moved = _apply(rows, state, chosen, block)
        S[6] += moved * len(state.coef)
        S[7] += moved * size
        work += (moved + 16) * len(state.coef)
        if gain > 0:
            counters[IDLE_ROUNDS] = 0
        else:  # Rounding has beaten this method, so the other one gets a turn.
            counters[IDLE_ROUNDS] += 1
            counters[PAIR_WORK] = 0 if use_pivots else 1 << 60
    return PAUSED


@compiled
def _apply(rows: Rows, state: State, chosen: Indices, block: Block) -> tuple[float, int]:
    """Take over the block's coefficients. Returns how far the objective fell, and how many rows moved."""
    moved, changes, count = np.empty(len(chosen), np.int64), np.empty((1, len(chosen))), 0
    gain, level = 0.0, state.gradient[chosen[0]]
    for a in range(len(chosen)):
        i = chosen[a]
        if block.coef[a] != state.coef[i]:
            moved[count], changes[0, count] = i, block.coef[a] - state.coef[i]
            gain += changes[0, count] * (state.gradient[i] - level) / 2
            state.coef[i] = block.coef[a]
            count += 1
    subtract_rows(rows, moved[:count], changes, state.gradient.reshape(1, -1))
    for k in range(count):
        gain += changes[0, k] * (state.gradient[moved[k]] - level) / 2
    return gain, count


@compiled
def warm_start(state: State, y: Floats, weights: Floats, C: float) -> None:
    """Move the bounds to a new C, and the last solution with them."""
    ratio, bounded, free = 1.0, 0, 0
    for i in range(len(y)):
        if state.coef[i] != 0:
            old = state.upper[i] + state.lower[i]
            ratio = C * weights[i] / abs(old)
            bounded += state.coef[i] == old
            free += state.coef[i] != old
    # Scaling β keeps bounded rows bounded. Where they are few, the old solution itself is the nearer start.
    if ratio > 1 and bounded <= state.T[6] * free:
        ratio = 1.0
    for i in range(len(y)):
        bound = C * (y[i] * weights[i])
        if ratio != 1.0 and state.coef[i] != 0:
            was_bounded = state.coef[i] == state.upper[i] + state.lower[i]
            state.coef[i] = bound if was_bounded else y[i] * min(abs(ratio * state.coef[i]), abs(bound))
        state.gradient[i] = y[i] + ratio * (state.gradient[i] - y[i])
        state.lower[i], state.upper[i] = min(bound, 0.0), max(bound, 0.0)
    state.counters[ITERATIONS] = state.counters[PAIR_WORK] = state.counters[IDLE_ROUNDS] = 0
