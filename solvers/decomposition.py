"""A large problem as a row of small ones (Osuna's decomposition): solve for some variables, and hold the others."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Floats, Indices
from solvers.cancellation import checkpoint
from solvers.certificate import Solution, certify
from solvers.loops.block import FEW_BOUNDED, Point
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
        goal = 0.9 * tol if was_free[chosen].sum() == was_free.sum() else max(0.9 * tol, ROUND_REDUCTION * violation)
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
    free, (coef, gradient, _, upper) = point.is_free, point
    if (n_free := int(free.sum())) + min(newcomers, room // 16) > room:
        seeds = _worst(point, np.ones_like(free), room // ROOM_PER_SEED).nonzero()[0]
        # A variable can move far only against a similar one. Without them, sets would zigzag a hundred times as long.
        distances = np.where(free, problem.distances_to(seeds), np.inf)
        distances[seeds] = -np.inf
        return np.sort(np.argsort(distances, kind="stable")[:room])
    if n_free > 1:  # They fix the bias, and so who is on the wrong side of it.
        pulls = gradient - gradient[free].mean()
        newcomers += min(n_free, int(np.count_nonzero(~free & np.where(coef < upper, pulls > 0, pulls < 0))))
    return (free | _worst(point, ~free, min(newcomers, room - n_free))).nonzero()[0]


def _worst(point: Point, among: NDArray[np.bool_], count: int) -> NDArray[np.bool_]:
    """Those that most want to rise, and as many that most want to fall. One kind may use what the other leaves."""
    (coef, gradient, lower, upper), half = point, max(count // 2, 1)
    rising, falling = np.flatnonzero((coef < upper) & among), np.flatnonzero((coef > lower) & among)
    worst = np.zeros_like(among)
    worst[rising[np.argsort(-gradient[rising], kind="stable")[: max(half, count - len(falling))]]] = True
    worst[falling[np.argsort(gradient[falling], kind="stable")[: max(half, count - len(rising))]]] = True
    return worst


def part_of(problem: BoxQP, point: Point, chosen: Indices) -> BoxQP:
    """The best step in these variables solves a box QP too. Its linear term is the gradient, less any constant."""
    coef, gradient, lower, upper = own = Point(*(vector[chosen] for vector in point))
    cache = problem.cache.among(problem.members[chosen])
    return BoxQP(cache, gradient - sum(own.extremes) / 2, lower - coef, upper - coef)


def take_step(problem: BoxQP, point: Point, chosen: Indices, part: BoxQP, step: Floats) -> None:
    old, lower, upper = point.coef[chosen], point.lower[chosen], point.upper[chosen]
    new = np.where(step == part.upper, upper, np.where(step == part.lower, lower, np.clip(old + step, lower, upper)))
    moved = np.flatnonzero(new != old)
    point.coef[chosen] = new
    problem.subtract(chosen[moved], (new - old)[None, moved], point.gradient[None])
