"""Regression with one variable per row in place of two.

Of a row's two variables in the box QP, at most one is other than 0. So SMO holds only that one, and a row whose β is 0
takes whichever side its residual is on. The side shows in its bounds: [0, C·w] or [−C·w, 0].
"""

from solvers.arrays import Floats
from solvers.compilation import compiled, helper
from solvers.loops.block import Point
from solvers.loops.ordering import FAR, key_value, larger, order_key, smaller


@compiled
def choose_sides(point: Point, linear: Floats, unit_lower: Floats, unit_upper: Floats, epsilon: float) -> int:
    """Afterwards, the worst violators of the whole box QP are among the variables that are held."""
    coefs, gradients, lower, upper = point
    highest, lowest = order_key(-FAR), order_key(FAR)
    for i in range(len(coefs)):
        idle = (coefs[i] == 0) & (lower[i] < upper[i])
        rising = gradients[i] - 2 * epsilon if idle & (upper[i] == 0) else gradients[i]
        falling = gradients[i] + 2 * epsilon if idle & (lower[i] == 0) else gradients[i]
        highest = larger(highest, order_key(rising if idle | (coefs[i] < upper[i]) else -FAR))
        lowest = smaller(lowest, order_key(falling if idle | (coefs[i] > lower[i]) else FAR))
    bias = (key_value(highest) + key_value(lowest)) / 2
    for i in range(len(coefs)):
        side = 1.0 if upper[i] > 0 else -1.0
        if (coefs[i] == 0) & (side * (gradients[i] - bias) < -epsilon) & (lower[i] < upper[i]):
            gradients[i] += 2 * side * epsilon
            linear[i] += 2 * side * epsilon
            lower[i], upper[i] = -upper[i], -lower[i]
            unit_lower[i], unit_upper[i] = -unit_upper[i], -unit_lower[i]
    return 0  # A call by address needs a result.


@helper
def widen(point: Point, linear: Floats, change: float) -> None:
    """Add `change` to ε. β stays feasible, so it is the start for the new tube."""
    for i in range(len(linear)):
        shift = -change if point.upper[i] > 0 else change
        point.gradient[i] += shift
        linear[i] += shift
