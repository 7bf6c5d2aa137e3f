"""A step is settings. Fitted on training rows it is a transform, and several of those are a chain."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

from numpy.typing import NDArray

from pipeline.data.layout import Layout
from pipeline.data.sample import Sample
from pipeline.support.arrays import Floats
from pipeline.support.trust import Trusted
from pipeline.support.workspace import Memo

MISMATCH = "model.json and arrays.npz do not belong together"


class Stored(NamedTuple):
    """A fitted thing as plain data. The parts of one model share these name spaces."""

    description: Mapping[str, Any]  # For JSON.
    arrays: Mapping[str, NDArray[Any]]
    files: Mapping[str, bytes] = {}


class Destination(NamedTuple):
    """What a stored transform must fit into."""

    layout: Layout
    width: int  # Of the rows that reach it.
    trusted: Trusted


class Transform(ABC):
    name: ClassVar[str]  # As a saved model calls it.
    by_name: ClassVar[dict[str, type["Transform"]]] = {}
    mixes: ClassVar[bool] = False  # Whether one of its features can depend on several columns.

    def __init_subclass__(cls) -> None:
        Transform.by_name[cls.name] = cls

    @abstractmethod
    def transform(self, X: Any) -> Any: ...

    def places(self, column: int) -> Sequence[int]:
        """The columns that depend on one of its input's."""
        return range(self.n_features)

    def pulled_back(self, coef: Floats) -> Floats | None:
        """From a linear function's weights on its output to those on its input. None if it is not linear."""
        return None

    @property
    def caught(self) -> Sequence[str]:
        """What the user's own code warned of."""
        return ()

    @property
    @abstractmethod
    def n_features(self) -> int:
        """The width of its output; 0 for objects that have no columns."""

    @abstractmethod
    def stored(self) -> Stored: ...

    @classmethod
    @abstractmethod
    def from_stored(cls, stored: Stored, place: Destination) -> Self:
        """Raises ValueError if the parts do not belong together."""

    @classmethod
    def needs_trust(cls, description: Mapping[str, Any]) -> list[str]:
        return []


@dataclass(frozen=True, eq=False)
class Input:
    """The training rows as they reach a step. Steps that get the same rows share what they `remember`."""

    sample: Sample
    seed: int = 0
    remember: Memo = field(default_factory=Memo)


class Step(ABC):
    @abstractmethod
    def fit(self, given: Input) -> Transform: ...

    def fit_transform(self, given: Input) -> tuple[Transform, Any]:
        fitted = self.fit(given)
        return fitted, fitted.transform(given.sample.X)


@dataclass(frozen=True, eq=False)
class Chain:
    transforms: Sequence[Transform]

    def transform(self, X: Any) -> Any:
        for one in self.transforms:
            X = one.transform(X)
        return X

    def places(self, column: int) -> list[int]:
        columns = [column]
        for one in self.transforms:
            columns = list(dict.fromkeys(place for earlier in columns for place in one.places(earlier)))
        return columns

    def split(self) -> tuple["Chain", "Chain"]:
        """The transforms that keep the columns apart, and those from the first that mixes them."""
        apart = list(itertools.takewhile(lambda one: not one.mixes, self.transforms))
        return Chain(apart), Chain(self.transforms[len(apart) :])

    @property
    def n_features(self) -> int:
        return self.transforms[-1].n_features


class ChainFitter:
    """Fits one list of steps after another on the same rows. Steps with which the last list began are not refitted."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self._inputs = [Input(sample, seed)]
        self._fitted: list[tuple[Step, Transform]] = []

    def fit(self, steps: Sequence[Step]) -> tuple[Chain, Sample]:
        """Also returns the rows as they leave the last step."""
        shared = 0
        while shared < min(len(steps), len(self._fitted)) and steps[shared] == self._fitted[shared][0]:
            shared += 1
        del self._fitted[shared:], self._inputs[shared + 1 :]
        for step in steps[shared:]:
            given = self._inputs[-1]
            transform, X = step.fit_transform(given)
            self._fitted.append((step, transform))
            self._inputs.append(Input(replace(given.sample, X=X), given.seed))
        return Chain([transform for _, transform in self._fitted]), self._inputs[-1].sample
