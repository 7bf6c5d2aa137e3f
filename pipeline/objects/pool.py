"""Strings and graphs need no preprocessing, so what a kernel derives from them serves every fold."""

import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from pipeline.objects.collection import Objects
from pipeline.support.arrays import Indices
from pipeline.support.workspace import Memo, Value


class Pool:
    """All objects of a data set. Only functions of one object or of a pair may be remembered, or folds would leak."""

    def __init__(self, items: list[Any], n_matrices: int = 0) -> None:
        self.items, self.n_matrices = items, n_matrices
        self._memo = Memo()
        self._lock = threading.RLock()

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._lock:
            return self._memo(key, compute)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self.items, self.n_matrices)


@dataclass(frozen=True, eq=False)
class Pooled(Objects):
    """Some of a pool's objects."""

    pool: Pool
    rows: Indices

    symbol_name: ClassVar[str]

    @classmethod
    def holding(cls, items: list[Any], n_matrices: int = 0) -> Self:
        return cls(Pool(items, n_matrices), np.arange(len(items)))

    @staticmethod
    def symbols(item: Any) -> Iterable[str]:
        """A string's characters, or a graph's node labels."""
        return item

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Indices | slice) -> Self:
        return type(self)(self.pool, self.rows[rows])

    def items(self) -> list[Any]:
        return [self.pool.items[row] for row in self.rows]

    def count_foreign(self, new: Self) -> dict[str, int]:
        known = set().union(*map(self.symbols, self.items()))
        foreign = (sum(-1 if symbol in known else 1 for symbol in self.symbols(item)) > 0 for item in new.items())
        return {f"consist mostly of {self.symbol_name} that the model does not know": sum(foreign)}

    @property
    def reserved_bytes(self) -> int:
        return 8 * self.pool.n_matrices * len(self.pool.items) ** 2

    def sharing(self, n_matrices: int) -> Self:
        return self.holding(self.items(), n_matrices)

    def detached(self) -> Self:
        return self.sharing(0)
