"""Shrinking: each round works on the free rows and the worst violators, and leaves the rest where they are."""

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Indices
from solvers.compilation import helper
from solvers.loops.block import Point
from solvers.loops.ordering import FAR, key_value, larger, order_key, smaller

Keys = NDArray[np.int32]
NEVER, ALWAYS = np.int32(-(2**31)), np.int32(2**31 - 1)


@helper
def survey(point: Point) -> tuple[float, float, int]:
    """The largest gradient among rows that can rise, the smallest among those that can fall, and the free count."""
    coefs, gradients, lower, upper = point
    highest, lowest, n_free = order_key(-FAR), order_key(FAR), 0
    for i in range(len(coefs)):
        can_rise, can_fall = coefs[i] < upper[i], coefs[i] > lower[i]
        gradient = gradients[i]
        highest = larger(highest, order_key(gradient if can_rise else -FAR))
        lowest = smaller(lowest, order_key(gradient if can_fall else FAR))
        n_free += can_rise & can_fall
    return key_value(highest), key_value(lowest), n_free


@helper
def choose(point: Point, bias: float, n_kept: int, share: int, keys: Keys, chosen: Indices) -> int:
    """List in `chosen`, in order, up to `share` rows that most want to rise, and as many that most want to fall.

    The free rows come on top of these if `n_kept` is their number, and compete with them if it is 0.
    """
    coefs, gradients, lower, upper = point
    rising, falling = keys[0], keys[1]
    for i in range(len(coefs)):
        can_rise, can_fall, key = coefs[i] < upper[i], coefs[i] > lower[i], order_key(np.float32(gradients[i] - bias))
        kept = (n_kept > 0) & can_rise & can_fall
        rising[i] = ALWAYS if kept else key if can_rise else NEVER
        falling[i] = np.int32(~key) if can_fall & (not kept) else NEVER
    rise_cut, fall_cut = _cut(rising, n_kept + share, share // 8), _cut(falling, share, share // 8)
    count = 0
    for i in range(len(coefs)):
        chosen[np.uint64(count)] = i  # Written either way, to spare a branch: `chosen` has a spare place.
        count += (rising[i] > rise_cut) | (falling[i] > fall_cut)
    return count


@helper
def _cut(keys: Keys, most: int, leeway: int) -> int:
    """A key that `most` others exceed, or up to `leeway` fewer. Bisection wins here because counting vectorises."""
    low, high, above_high = int(NEVER) - 1, int(ALWAYS), 0
    while high - low > 1:
        middle = (low + high) // 2
        cut, above = np.int32(middle), np.int32(0)
        for i in range(len(keys)):
            above = np.int32(above + (keys[i] > cut))
        if above > most:
            low = middle
        elif above < most - leeway:
            high, above_high = middle, int(above)
        else:
            return middle
    for i in range(len(keys)):  # Too many tie at the cut, so the first of them are lifted above it.
        if keys[i] == high != NEVER and above_high < most:
            keys[i], above_high = ALWAYS, above_high + 1
    return high
