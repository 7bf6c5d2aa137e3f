"""Values that are computed when first asked for, under a key."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Memo(dict[Hashable, Any]):
    def __call__(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self:
            self[key] = compute()
        value: Value = self[key]
        return value
