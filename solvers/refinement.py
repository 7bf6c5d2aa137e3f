"""From a feasible point near the optimum to the optimum itself, by a few Newton steps on the whole problem."""

import numpy as np

from solvers.arrays import Floats
from solvers.certificate import Solution, certify
from solvers.loops.active_set import FreeSet, pivot
from solvers.loops.block import Block
from solvers.problem import BoxQP

EXACT = 1e-9
SMALL_PROBLEM = 1100  # Up to this size, asking for kernel rows bit by bit costs more than it saves.
FEW_FREE, FINAL_PIVOTS = 200, 40  # For a lone small fit.


def refine(problem: BoxQP, C: float, coef: Floats, max_pivots: int, iterations: int, tol: float) -> Solution:
    coefs = coef[None].copy()
    if problem.capacity == problem.size:
        problem.load()
        rows, gradient = problem.rows, problem.gradients(coefs, [C])[0]
        slots, columns = rows.slots[rows.members], rows.members.astype(np.uint32)
        bounds = C * problem.lower, C * problem.upper
        block = Block(rows.values, slots, columns, problem.diagonal, coefs[0], gradient, *bounds)
        pivot(block, problem.size, FreeSet.with_room(problem.size), min(EXACT, tol / 2), max_pivots)
    return certify(problem, [C], coefs, [iterations], tol)[0]
