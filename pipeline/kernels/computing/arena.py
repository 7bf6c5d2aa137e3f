"""Memory for a fold's big matrices that the next fold on the same thread uses again."""

import numpy as np

from solvers.compilation import Floats
from solvers.scratch import reusable


class Arena:
    """Making one ends the life of all matrices from this thread's last one."""

    def __init__(self, n_bytes: int) -> None:
        self._free = reusable("arena", n_bytes // 8)

    def take(self, rows: int, columns: int) -> Floats:
        if rows * columns > len(self._free):
            return np.empty((rows, columns))
        taken, self._free = np.split(self._free, [rows * columns])
        return taken.reshape(rows, columns)
