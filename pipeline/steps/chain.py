"""What steps leave when they are fitted: a transform each, and together a chain."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pipeline.data.layout import Columns, Layout
from pipeline.support.arrays import Floats, Indices
from pipeline.support.trust import Trusted

MISMATCH = "model.json and arrays.npz do not belong together"


class Stored(NamedTuple):
    """A fitted thing as plain data. The parts of one model share these name spaces."""

    description: Mapping[str, Any]  # For JSON.
    arrays: Mapping[str, NDArray[Any]]
    files: Mapping[str, bytes] = {}

    def array(self, name: str, *shape: int | None, kind: str = "f", gaps: bool = False) -> NDArray[Any]:
        """Checked to be finite numbers of that NumPy kind and shape. None is any length but 0."""
        array = self.arrays[name]
        wanted = tuple(max(has, 1) if need is None else need for need, has in zip(shape, array.shape, strict=False))
        has_shape = array.ndim == len(shape) and array.shape == wanted
        if not has_shape or array.dtype.kind != kind or not (gaps or np.isfinite(array).all()):
            raise ValueError(f"{MISMATCH}: the array {name!r} has the wrong shape, type or values")
        return array

    def under(self, owner: str) -> dict[str, NDArray[Any]]:
        """The arrays that are named `owner/name`, by those names."""
        return {name.partition("/")[2]: one for name, one in self.arrays.items() if name.startswith(f"{owner}/")}


class Transform(ABC):
    name: ClassVar[str]  # As a saved model calls it.
    by_name: ClassVar[dict[str, type["Transform"]]] = {}
    reads_confounds: ClassVar[bool] = False  # Whether the features that it gives depend on them.

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Transform.by_name[cls.name] = cls

    @abstractmethod
    def transform(self, X: Any) -> Any: ...

    @abstractmethod
    def columns(self, given: Columns) -> Columns:
        """What the columns of its output are, from those of its input."""

    def pulled_back(self, coef: Floats) -> Floats | None:
        """From a linear function's weights on its output to those on its input. None if it is not linear."""
        return None

    @property
    def params(self) -> dict[str, Any]:
        """By config key, what it really has. Its rows may have had less than was asked for."""
        return {}

    @property
    def caught(self) -> Sequence[str]:
        """What the user's own code warned of."""
        return ()

    @abstractmethod
    def stored(self) -> Stored: ...

    @classmethod
    @abstractmethod
    def from_stored(cls, stored: Stored, before: "Chain", trusted: Trusted) -> Self:
        """Raises ValueError if the parts do not belong together, or do not fit the rows that `before` gives."""

    @classmethod
    def needs_trust(cls, description: Mapping[str, Any]) -> list[str]:
        return []


@dataclass(frozen=True, eq=False)
class Subset(Transform):
    kept: Indices
    width: int  # Of its input.

    def transform(self, X: Any) -> Any:
        return X[:, self.kept] if sparse.issparse(X) else np.ascontiguousarray(X[:, self.kept])

    def columns(self, given: Columns) -> Columns:
        return given[self.kept]

    def pulled_back(self, coef: Floats) -> Floats:
        weights = np.zeros((len(coef), self.width))
        weights[:, self.kept] = coef
        return weights


class WithoutConfounds(Subset):
    name = "without_confounds"

    @classmethod
    def of(cls, given: Columns) -> Self:
        return cls(given.features, len(given))

    def stored(self) -> Stored:
        return Stored({}, {})

    @classmethod
    def from_stored(cls, stored: Stored, before: "Chain", trusted: Trusted) -> Self:
        return cls.of(before.columns)


@dataclass(frozen=True, eq=False)
class Chain:
    """From the rows as `layout` encodes them. What their columns become is worked out only when it is asked."""

    layout: Layout
    transforms: Sequence[Transform] = ()

    def then(self, transform: Transform) -> "Chain":
        return Chain(self.layout, [*self.transforms, transform])

    def transform(self, X: Any) -> Any:
        for one in self.transforms:
            X = one.transform(X)
        return X

    @cached_property
    def _columns(self) -> list[Columns]:
        return list(
            itertools.accumulate(self.transforms, lambda given, one: one.columns(given), initial=self.layout.columns)
        )

    @property
    def columns(self) -> Columns:
        """Of its output. Objects other than sets have none."""
        return self._columns[-1]

    @property
    def n_features(self) -> int:
        return len(self.columns)

    @property
    def greatest_width(self) -> int:
        return max(map(len, self._columns))

    @property
    def params(self) -> dict[str, Any]:
        return {key: value for one in self.transforms for key, value in one.params.items()}

    def split(self) -> tuple["Chain", "Chain"]:
        """The transforms that keep the columns apart, and the rest, of which only `transform` can be asked."""
        apart = next((at for at, columns in enumerate(self._columns[1:]) if columns.is_mixed), len(self.transforms))
        return Chain(self.layout, self.transforms[:apart]), Chain(self.layout, self.transforms[apart:])

    @property
    def narrowed_layout(self) -> Layout:
        """For new rows, which need not have the features that were dropped."""
        if not any(isinstance(one, Subset) for one in self.transforms):
            return self.layout
        needed = np.unique(self.split()[0].columns.sources)
        if any(one.reads_confounds for one in self.transforms):
            needed = np.union1d(needed, self.layout.columns.confounds)
        return replace(self.layout, needed=[self.layout.features[at] for at in needed])
