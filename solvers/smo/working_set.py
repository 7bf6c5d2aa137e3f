"""Shrinking: each round works on the free rows and the worst violators, and leaves the rest where they are."""

import numpy as np

from solvers.compilation import Floats, Indices, compiled


@compiled
def choose(
    coef: Floats, gradient: Floats, lower: Floats, upper: Floats, bias: float, newcomers: int, chosen: Indices
) -> tuple[int, int]:
    """Fill `chosen` in increasing order. Returns how many rows were chosen, and how many rows are free.

    Rows that want to rise and rows that want to fall get equal shares, so the worst pair is always included.
    """
    size = len(coef)
    n_free = 0
    for i in range(size):
        n_free += (lower[i] < coef[i]) & (coef[i] < upper[i])
    keep_free = n_free + newcomers <= len(chosen)
    share = (newcomers if keep_free else len(chosen)) // 2

    pull = np.empty((3, size))
    rising, falling = pull[0], pull[1]
    for i in range(size):
        can_rise, can_fall = coef[i] < upper[i], coef[i] > lower[i]
        competes = not (keep_free & can_rise & can_fall)
        rising[i] = gradient[i] - bias if can_rise & competes else -np.inf
        falling[i] = bias - gradient[i] if can_fall & competes else -np.inf
    rise_cut, rise_ties = _cut(rising, share, pull[2])
    fall_cut, fall_ties = _cut(falling, share, pull[2])

    count = 0
    for i in range(size):
        wanted = (keep_free & (lower[i] < coef[i]) & (coef[i] < upper[i])) | (rising[i] > rise_cut)
        wanted |= falling[i] > fall_cut
        if rising[i] == rise_cut and rise_ties > 0:
            wanted, rise_ties = True, rise_ties - 1
        if falling[i] == fall_cut and fall_ties > 0:
            wanted, fall_ties = True, fall_ties - 1
        if wanted:
            chosen[count] = i
            count += 1
    return count, n_free


@compiled
def _cut(scores: Floats, wanted: int, pool: Floats) -> tuple[float, int]:
    """The `wanted` best finite scores are those above the returned cut, and the returned number of those at it."""
    size = 0
    for score in scores:
        pool[size] = score
        size += score > -np.inf
    if size <= wanted:
        return -np.inf, 0
    while True:  # Quickselect, without branches in its loops.
        a, b, c = pool[0], pool[size // 2], pool[size - 1]
        cut = max(min(a, b), min(max(a, b), c))
        above = equal = 0
        for k in range(size):
            above += pool[k] > cut
            equal += pool[k] == cut
        if above <= wanted <= above + equal:
            return cut, wanted - above
        side = 1.0 if above > wanted else -1.0
        wanted -= 0 if above > wanted else above + equal
        kept = 0
        for k in range(size):
            score = pool[kept] = pool[k]
            kept += side * (score - cut) > 0
        size = kept
