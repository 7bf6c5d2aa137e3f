"""The warning for a winner on the edge of its grid, where the score is still rising."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.support.arrays import Floats
from pipeline.support.messages import Either, Message, Setting

Neighbours = tuple[Callable[[float], float], Callable[[float], float]]  # To the next value below, and above.
CLEAR = 2  # Standard errors.


@dataclass(frozen=True, eq=False)
class Winner:
    """The candidate that a selection chose, among those that it could have."""

    candidate: Any
    gains: Mapping[Any, Floats]  # Each one's scores in the inner folds, with the sign that makes a larger one better.
    least_lead: float  # A smaller one is not worth a wider grid.

    def rises_in(self, name: str) -> bool:
        """Whether it clearly beats the best candidate of its family that has another value of this parameter."""
        own = self.candidate
        rivals = [gains for one, gains in self.gains.items() if one.family == own.family and one.get(name) != own[name]]
        if not rivals:
            return False
        # One that lost a race has only the first folds.
        leads = min((self.gains[own][: len(rival)] - rival for rival in rivals), key=np.mean)
        error = leads.std(ddof=1) / np.sqrt(len(leads)) if len(leads) > 1 else 0
        return bool(leads.mean() > CLEAR * error + self.least_lead)


def warn_of_edge(
    key: Setting | None, winner: Winner, grid: Sequence[float], steps: Neighbours, name: str = "C"
) -> Iterator[str]:
    """`key` is the setting that holds this grid, if there is one."""
    chosen = winner.candidate[name]
    if len(grid) < 2 or grid[0] < chosen < grid[-1] or not winner.rises_in(name):
        return
    side, beyond = ("smallest", steps[0](chosen)) if chosen == grid[0] else ("largest", steps[1](chosen))
    if beyond <= 0 or beyond == chosen:
        return
    wider = sorted([*grid, float(f"{beyond:.12g}")])
    remedy = f"Try [{','.join(f'{value:g}' for value in wider)}] as the grid of {name}."
    yield Message(
        f"The winner is on the edge of the grid: {chosen:g} is the {side} ",
        name if key is None else Either(Message(key), name),
        " tried and the score is still rising there, so a better value may lie beyond. ",
        remedy if key is None else Either(Message("Try ", Setting(key.key, wider), "."), remedy),
    )
