"""What is reused: values under a key, and one thread's memory from fold to fold."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from pipeline.support.arrays import Floats
from solvers.scratch import aligned

Value = TypeVar("Value")
Share = Callable[[Sequence[Callable[[], None]]], None]  # It runs all these, perhaps on several threads.
HEADROOM = 1.02  # Folds differ by a row or two. Untouched pages are free.


def serially(pieces: Sequence[Callable[[], None]]) -> None:
    for piece in pieces:
        piece()


class Memo(dict[Hashable, Any]):
    def __call__(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self:
            self[key] = compute()
        value: Value = self[key]
        return value


class Arena:
    """Memory for one fold's big matrices."""

    def __init__(self, free: Floats) -> None:
        self._free, self._open = free, True

    def take(self, rows: int, columns: int) -> Floats:
        self.check_open()
        if rows * columns > len(self._free):
            return np.empty((rows, columns))
        taken, self._free = self._free[: rows * columns], self._free[rows * columns :]
        return taken.reshape(rows, columns)

    def close(self) -> None:
        self._free, self._open = np.empty(0), False

    def check_open(self) -> None:
        if not self._open:
            raise RuntimeError("This fold's workspace has gone on to another fold.")


class Workspace:
    """It serves one fold at a time, and belongs to one thread."""

    def __init__(self, share: Share = serially) -> None:
        self.share = share
        self._memory: Floats = np.empty(0)
        self._arena = Arena(self._memory)
        self._kept: tuple[Hashable, Any] | None = None
        self._rows: tuple[Hashable, Any] | None = None

    def release(self) -> None:
        """End the last fold, before the next one needs room."""
        self._rows = None
        self._end_set_up()

    def _end_set_up(self) -> None:
        self._kept = None
        self._arena.close()

    def arena(self, n_bytes: int) -> Arena:
        self._end_set_up()
        count = n_bytes // 8
        if len(self._memory) < count:
            self._memory = np.empty(0)  # So that the old and the new are never held together.
            self._memory = aligned(int(HEADROOM * count), np.float64)
        self._arena = Arena(self._memory[:count])
        return self._arena

    def kept(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """A fold's set-up, which is made only if the last one was another's."""
        if self._kept is None or self._kept[0] != key:
            self._end_set_up()
            self._kept = key, make()
        value: Value = self._kept[1]
        return value

    def rows(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The same for a fold's rows and fitted steps, which serve one set-up after another."""
        if self._rows is None or self._rows[0] != key:
            self._rows = None
            self._rows = key, make()
        value: Value = self._rows[1]
        return value
