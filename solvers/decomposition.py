"""A large problem as a row of small ones (Osuna's decomposition): solve for some variables, and hold the others."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Floats, Indices
from solvers.cancellation import checkpoint
from solvers.certificate import Solution, certify
from solvers.compilation import compiled
from solvers.gram import RowCache
from solvers.loops.block import FEW_BOUNDED, Point, extremes
from solvers.loops.rows import Rows
from solvers.problem import BoxQP

MAX_IDLE_ROUNDS = 3
ROOM_PER_SEED = 3
ROUND_REDUCTION = 0.1  # While free variables are left out, a round only cuts its violation to this share.
Fit = tuple[BoxQP, float]  # With its C.


class Method(NamedTuple):
    solve: Callable[[BoxQP, float, int], Solution | None]  # A part at C = 1, to a tolerance, after so many iterations.
    sizes: Callable[[int, int], tuple[int, int]]  # From the round and how many have just joined: newcomers, and room.
    finish: Callable[[BoxQP, Point], None] = lambda _problem, _point: None


def in_turn(fits: Sequence[Fit], method: Method, tol: float, start: Floats | None = None) -> Iterator[Solution]:
    """For problems that differ in their linear terms alone. Each starts from the last, and the first from `start`."""
    last, last_C = fits[0]
    coef = np.zeros(last.size) if start is None else start.copy()
    point = Point(coef, last.gradients(coef[None], [last_C])[0], last_C * last.lower, last_C * last.upper)
    coefs, iterations = [], []
    for problem, C in fits:
        point = _moved(point, last, problem, C / last_C, C)
        iterations.append(_improve(problem, point, method, tol))
        coefs.append(point.coef.copy())
        last, last_C = problem, C
    for box in dict.fromkeys(problem for problem, _ in fits):  # One reading of the kernel for each.
        own = [at for at, (problem, _) in enumerate(fits) if problem is box]
        yield from certify(
            box, [fits[at][1] for at in own], np.array([coefs[at] for at in own]), [iterations[at] for at in own], tol
        )


def _moved(point: Point, last: BoxQP, problem: BoxQP, ratio: float, C: float) -> Point:
    """As SMO's `warm_start`, but the linear term may change too."""
    lower, upper = C * problem.lower, C * problem.upper
    bounded = (point.coef != 0) & ~point.is_free
    if ratio >= 1 and bounded.sum() <= FEW_BOUNDED * (np.count_nonzero(point.coef) - bounded.sum()):
        ratio, bounded = 1.0, np.zeros_like(bounded)
    coef = np.where(bounded, np.where(point.coef > 0, upper, lower), np.clip(ratio * point.coef, lower, upper))
    return Point(coef, problem.linear + ratio * (point.gradient - last.linear), lower, upper)


def _improve(problem: BoxQP, point: Point, method: Method, tol: float) -> int:
    """In place. Returns the iterations."""
    spent = idle = number = joined = 0
    while idle < MAX_IDLE_ROUNDS:
        checkpoint()
        if (violation := point.violation) <= tol:
            method.finish(problem, point)
        if not tol < violation < 1e30:
            break
        was_free, chosen = point.is_free, working_set(problem, point, *method.sizes(number, joined))
        part = part_of(problem, point, chosen)
        has_all_free = np.count_nonzero(was_free[chosen]) == np.count_nonzero(was_free)
        goal = 0.9 * tol if has_all_free else max(0.9 * tol, ROUND_REDUCTION * violation)
        if (found := method.solve(part, goal, spent)) is None:
            break
        spent, number = spent + found.iterations, number + 1
        joined = int(np.count_nonzero(found.coef[~was_free[chosen]]))
        if found.objective < 0:
            take_step(problem, point, chosen, part, found.coef)
        idle = 0 if found.objective < 0 and found.converged else idle + 1
    return spent


def working_set(problem: BoxQP, point: Point, newcomers: int, room: int) -> Indices:
    """The free variables and the worst violators. If those do not fit, violators with their nearest free neighbours."""
    free, order = point.is_free, point.gradient.argsort(kind="stable")
    if (n_free := int(np.count_nonzero(free))) + min(newcomers, room // 16) > room:
        seeds = _with_worst(point, order, np.zeros_like(free), room // ROOM_PER_SEED)
        # A variable can move far only against a similar one. Without them, sets would zigzag a hundred times as long.
        distances = np.where(free, problem.distances_to(seeds), np.inf)
        distances[seeds] = -np.inf
        return np.sort(np.argsort(distances, kind="stable")[:room])
    if n_free > 1:  # They fix the bias, and so who is on the wrong side of it.
        newcomers += min(n_free, _on_wrong_side(point.coef, point.gradient, point.upper, free))
    return _with_worst(point, order, free, min(newcomers, room - n_free))


@compiled
def _on_wrong_side(coef: Floats, gradient: Floats, upper: Floats, free: NDArray[np.bool_]) -> int:
    total, n_free, count = 0.0, 0, 0
    for i in range(len(coef)):
        total, n_free = total + (gradient[i] if free[i] else 0.0), n_free + free[i]
    for i in range(len(coef)):
        pull = gradient[i] - total / n_free
        count += not free[i] and (pull > 0 if coef[i] < upper[i] else pull < 0)
    return count


def _with_worst(point: Point, order: Indices, chosen: NDArray[np.bool_], count: int) -> Indices:
    """Adds those that most want to rise, and as many that most want to fall. One kind may use what the other leaves."""
    rising, falling = (point.coef < point.upper) & ~chosen, (point.coef > point.lower) & ~chosen
    half, backwards = max(count // 2, 1), order[::-1]
    chosen[backwards[rising[backwards]][: max(half, count - np.count_nonzero(falling))]] = True
    chosen[order[falling[order]][: max(half, count - np.count_nonzero(rising))]] = True
    return chosen.nonzero()[0]


class _Part(BoxQP):
    """It is valid as it is made, so it is spared the checks, which hold Python's lock."""

    def __init__(self, cache: RowCache, linear: Floats, lower: Floats, upper: Floats) -> None:
        self.cache, self.size, self.linear, self.lower, self.upper = cache, cache.size, linear, lower, upper
        self.members = self._kernel_rows = np.arange(cache.size)
        self.rows = Rows(cache.values, cache.slots, cache.diagonal, self.members, np.array([0, cache.size]))


def part_of(problem: BoxQP, point: Point, chosen: Indices) -> BoxQP:
    """The best step in these variables solves a box QP too. Its linear term is the gradient, less any constant."""
    coef, gradient, lower, upper = own = [vector[chosen] for vector in point]
    cache = problem.cache.among(problem.members[chosen])
    return _Part(cache, gradient - sum(extremes(*own)) / 2, lower - coef, upper - coef)


def take_step(problem: BoxQP, point: Point, chosen: Indices, part: BoxQP, step: Floats) -> None:
    change = step.copy()
    _move(point.coef, point.lower, point.upper, chosen, part.lower, part.upper, change)
    moved = change.nonzero()[0]
    problem.subtract(chosen[moved], change[None, moved], point.gradient[None])


@compiled
def _move(coef: Floats, lower: Floats, upper: Floats, chosen: Indices, down: Floats, up: Floats, step: Floats) -> None:
    """A step of all the way `down` or `up` ends exactly on the bound. It is replaced by the change that it made."""
    for a in range(len(chosen)):
        i = chosen[a]
        new = coef[i] + step[a]
        if step[a] == up[a] or new > upper[i]:
            new = upper[i]
        elif step[a] == down[a] or new < lower[i]:
            new = lower[i]
        coef[i], step[a] = new, new - coef[i]
