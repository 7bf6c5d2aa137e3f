"""Memory for a fold's big matrices that the next fold on the same thread uses again.

Fresh memory is zeroed by the system page by page, which costs about as much as computing distances.
"""

import threading
from typing import Self

import numpy as np

from solvers.compilation import Floats

_threads = threading.local()


class Arena:
    def __init__(self, n_bytes: int = 0) -> None:
        self._values, self._used = np.empty(n_bytes // 8), 0

    @classmethod
    def of_this_thread(cls, n_bytes: int) -> Self:
        """Empty again: what was taken from it before must no longer be in use. It is freed when the thread ends."""
        if not hasattr(_threads, "arena") or _threads.arena._values.nbytes < n_bytes:
            _threads.arena = None
            _threads.arena = cls(int(1.02 * n_bytes))  # Folds differ by a row or two. Untouched pages cost nothing.
        arena: Self = _threads.arena
        arena._used = 0
        return arena

    def take(self, rows: int, columns: int) -> Floats:
        start, end = self._used, self._used + rows * columns
        if end > len(self._values):
            return np.empty((rows, columns))
        self._used = end
        return self._values[start:end].reshape(rows, columns)
