"""From the solution for one C to a feasible start for the next, without touching the kernel."""

from solvers.arrays import Floats
from solvers.compilation import helper
from solvers.loops.block import FEW_BOUNDED, Point


@helper
def warm_start(point: Point, linear: Floats, unit_lower: Floats, unit_upper: Floats, old_C: float, C: float) -> None:
    coefs, gradients, lower, upper = point
    bounded = free = 0
    for i in range(len(coefs)):
        at_bound = (coefs[i] == upper[i]) | (coefs[i] == lower[i])
        bounded += (coefs[i] != 0) & at_bound
        free += (coefs[i] != 0) & (not at_bound)
    ratio = 1.0 if old_C < C and bounded <= FEW_BOUNDED * free else C / old_C
    for i in range(len(coefs)):
        coef, floor, ceiling = coefs[i], C * unit_lower[i], C * unit_upper[i]
        bound = ceiling if coef > 0 else floor
        stays_bounded = (ratio != 1.0) & (coef != 0) & ((coef == upper[i]) | (coef == lower[i]))
        coefs[i] = bound if stays_bounded | (abs(ratio * coef) > abs(bound)) else ratio * coef
        gradients[i] = linear[i] + ratio * (gradients[i] - linear[i])
        lower[i], upper[i] = floor, ceiling
