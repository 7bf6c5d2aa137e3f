"""A kernel's parameters: a tree of parts with numbers or grids, seen as one flat mapping."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from pipeline.errors import UserError, checked_grid, errors_worded, suggestion
from pipeline.support.messages import Either, Message, Setting, as_keywords

Grid = float | Sequence[float]
MAX_CANDIDATES = 2000


@functools.cache  # Each fold makes every kernel anew, with its own width.
def _subject(name: str) -> Message:
    return Message(Either(Message(Setting(f"kernel.{name}")), name))


@dataclass(frozen=True)
class Parameterised:
    """Every field is a parameter, except those in `structure`."""

    structure: ClassVar[tuple[str, ...]] = ()
    smoother_when_larger: ClassVar[tuple[str, ...]] = ()

    @property
    def parts(self) -> tuple[Any, ...]:
        """The kernels that this one is made of."""
        return ()

    def with_parts(self, parts: Sequence[Any]) -> Self:
        return self

    def walk(self) -> Iterator[Any]:
        """This kernel and all kernels in it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def own_settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name not in self.structure}

    def settings(self) -> dict[str, Any]:
        """All parameters, with None for those that are not set. A part's name comes first: `rbf.sigma`."""
        parts = zip(self._prefixes(), self.parts, strict=True)
        inner = {prefix + name: value for prefix, part in parts for name, value in part.settings().items()}
        return self.own_settings() | inner

    def params(self) -> dict[str, Any]:
        """The parameters that are set."""
        return {name: value for name, value in self.settings().items() if value is not None}

    def grid(self) -> dict[str, tuple[Any, ...]]:
        """The parameters that have several values."""
        return {name: values for name, values in self.params().items() if isinstance(values, tuple)}

    def with_params(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other values for some of `settings`."""
        known, own = self.settings(), self.own_settings()
        if unknown := changes.keys() - known.keys():
            name = min(unknown)
            hint = suggestion(name, known) or (f" It has {', '.join(known)}." if known else "")
            raise UserError(f"{self} has no parameter {name!r}.{hint}")
        parts = [
            part.with_params({name: changes[prefix + name] for name in part.settings() if prefix + name in changes})
            for prefix, part in zip(self._prefixes(), self.parts, strict=True)
        ]
        return self.with_parts(parts)._with_own({name: value for name, value in changes.items() if name in own})

    def candidates(self) -> list[Self]:
        """Every combination of the grid's values, the smoothest first."""
        if (count := math.prod(map(len, self.grid().values()))) > MAX_CANDIDATES:
            raise UserError(
                f"The grids of {', '.join(self.grid())} make {count:,} combinations, and the limit is "
                f"{MAX_CANDIDATES:,}. Give some of them fewer values."
            )
        grid = {name: values for name, values in self.own_settings().items() if isinstance(values, tuple)}
        axes = [values[::-1] if name in self.smoother_when_larger else values for name, values in grid.items()]
        return [
            self.with_parts(parts)._with_own(dict(zip(grid, values, strict=True)))
            for parts in itertools.product(*(part.candidates() for part in self.parts))
            for values in itertools.product(*axes)
        ]

    def _prefixes(self) -> list[str]:
        return [""] * len(self.parts)

    def _with_own(self, changes: dict[str, Any]) -> Self:
        return replace(self, **changes)

    # A kernel's constructor is a Python interface of its own. Any other words the error again.
    @errors_worded(as_keywords({}))
    def _check(self, name: str, *, allow_zero: bool = False, whole: bool = False, most: float = math.inf) -> None:
        """Check a parameter, and store it as one number or a sorted tuple."""
        given, subject = getattr(self, name), _subject(name)
        values: tuple[float, ...] = checked_grid(subject, given, allow_zero=allow_zero)
        if whole and any(value % 1 for value in values):
            reason = ": a fractional power of an inner product is not a valid kernel" if name == "degree" else ""
            raise UserError(subject, f" must be a whole number, not {given!r}{reason}.")
        if values[-1] > most:
            raise UserError(subject, f" must be at most {most:g}, not {given!r}.")
        values = tuple(map(int, values)) if whole else values
        object.__setattr__(self, name, values[0] if len(values) == 1 else values)

    def _own(self, name: str) -> Any:
        return getattr(self, name)

    def _single(self, name: str, default: float | None = None) -> Any:
        """A parameter's value, for computing with."""
        value = self._own(name)
        if isinstance(value, tuple):
            raise UserError(f"{self} has several values of {name}. Give one, or search them with KernelSearchCV.")
        if value is None and default is None:
            raise UserError(f"{self} takes {name} from the training rows when fitted. To call it now, give {name}.")
        return default if value is None else value

    def _arguments(self) -> list[str]:
        own = {name: value for name, value in self.own_settings().items() if value is not None}
        return [f"{name}={list(value) if isinstance(value, tuple) else value!r}" for name, value in own.items()]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join([*map(repr, self.parts), *self._arguments()])})"
