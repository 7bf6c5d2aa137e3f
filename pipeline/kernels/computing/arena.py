"""Memory for a fold's big matrices that the next fold on the same thread uses again."""

import threading
from collections.abc import Callable, Hashable

import numpy as np

from pipeline.memo import Value
from solvers.compilation import Floats
from solvers.scratch import reusable

_tenant = threading.local()


class Arena:
    """Making one ends the life of all matrices from this thread's last one."""

    def __init__(self, n_bytes: int) -> None:
        vars(_tenant).clear()
        self._free = reusable("arena", n_bytes // 8)

    def take(self, rows: int, columns: int) -> Floats:
        if rows * columns > len(self._free):
            return np.empty((rows, columns))
        taken, self._free = np.split(self._free, [rows * columns])
        return taken.reshape(rows, columns)


def until_next_arena(key: Hashable, make: Callable[[], Value]) -> Value:
    """Keeps one value that lives in an arena, for this thread to ask for again."""
    if vars(_tenant).get("key") != key:
        vars(_tenant).clear()
        vars(_tenant).update(value=make(), key=key)
    value: Value = _tenant.value
    return value
