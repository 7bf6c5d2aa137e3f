"""From the solution for one C to a feasible start for the next, without touching the kernel."""

from solvers.compilation import Floats, helper
from solvers.loops.block import Point


@helper
def warm_start(point: Point, y: Floats, weights: Floats, old_C: float, C: float) -> None:
    coefs, gradients, lower, upper = point
    bounded = free = 0
    for i in range(len(y)):
        at_bound = coefs[i] == upper[i] + lower[i]
        bounded += (coefs[i] != 0) & at_bound
        free += (coefs[i] != 0) & (not at_bound)
    # Scaling β keeps bounded rows bounded. Where they are few, the old solution itself is the nearer start.
    ratio = 1.0 if old_C < C and bounded <= 0.7 * free else C / old_C
    for i in range(len(y)):
        bound, coef = C * weights[i] * y[i], coefs[i]
        stays_bounded = (ratio != 1.0) & (coef != 0) & (coef == upper[i] + lower[i])
        coefs[i] = bound if stays_bounded | (abs(ratio * coef) > abs(bound)) else ratio * coef
        gradients[i] = y[i] + ratio * (gradients[i] - y[i])
        lower[i], upper[i] = bound if bound < 0 else 0.0, bound if bound > 0 else 0.0
