"""Kernels made of kernels. Each operation here keeps a kernel valid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from pipeline.errors import UserError, check_whole
from pipeline.kernels.base import Kernel
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.parameters import Grid
from pipeline.objects import COLLECTIONS, VECTORS, GramRows
from solvers.compilation import Floats, Indices

MAX_POWER = 16
# A kernel that overflows is flagged by the solver, and its predictions are checked.
quietly = np.errstate(over="ignore", invalid="ignore")


@dataclass(frozen=True, repr=False)
class Wrapper(Kernel):
    """Goes by the name and the parameters of the kernel in it."""

    kernel: Kernel

    structure: ClassVar[tuple[str, ...]] = ("kernel",)

    @property
    def parts(self) -> tuple[Kernel, ...]:
        return (self.kernel,)

    def with_parts(self, parts: Sequence[Kernel]) -> Self:
        return replace(self, kernel=parts[0])

    @property
    def family(self) -> str:
        return self.kernel.family


@dataclass(frozen=True, repr=False)
class Scaled(Wrapper):
    weight: Grid = 1.0

    name = "scaled"

    def __post_init__(self) -> None:
        weights = self.weight if np.iterable(self.weight) else [self.weight]
        if any(isinstance(weight, Real) and weight < 0 for weight in weights):
            raise UserError(
                f"A kernel cannot be subtracted or multiplied by a negative number (here {self.weight!r}): "
                "the result would not be positive semidefinite, so the SVM would have no well-defined optimum."
            )
        self._check("weight", allow_zero=True)

    @quietly
    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        self.kernel.fill(pairs, rows, out)
        out *= self._single("weight")

    @quietly
    def diagonal(self, pairs: Pairwise) -> Floats:
        return np.asarray(self._single("weight") * self.kernel.diagonal(pairs))

    def _prefixes(self) -> list[str]:
        return ["inner." if "weight" in self.kernel.settings() else ""]

    def __repr__(self) -> str:
        return f"{list(self.weight) if isinstance(self.weight, tuple) else self.weight} * {_bracketed(self.kernel)}"


@dataclass(frozen=True, repr=False)
class Normalised(Wrapper):
    name = "normalised"

    def __post_init__(self) -> None:
        if self.kernel.suits(GramRows.kind):
            raise UserError("A precomputed kernel cannot be normalised: new rows do not come with their own k(x, x).")

    @quietly
    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        self.kernel.fill(pairs, rows, out)
        out *= self._inverse_lengths(pairs)[rows, None]
        out *= self._inverse_lengths(pairs.right_side)

    def diagonal(self, pairs: Pairwise) -> Floats:
        return np.asarray(np.sign(self._inverse_lengths(pairs)))

    def normalised(self) -> Kernel:
        return self

    def _inverse_lengths(self, pairs: Pairwise) -> Floats:
        """0 for a length of 0, and NaN for one that overflowed."""

        def compute() -> Floats:
            squares = self.kernel.diagonal(pairs)
            return np.where(np.isfinite(squares), np.where(squares > 0, squares, np.inf) ** -0.5, np.nan)

        return pairs.remember(self, compute)

    def __repr__(self) -> str:
        return f"{_bracketed(self.kernel)}.normalised()"


@dataclass(frozen=True, repr=False)
class Combination(Kernel):
    terms: tuple[Kernel, ...]

    structure = ("terms",)
    sign: ClassVar[str]
    operation: ClassVar[np.ufunc]

    def __post_init__(self) -> None:
        if not any(map(self.suits, [VECTORS, *COLLECTIONS])):
            raise UserError(f"{self.family} combines kernels that take different kinds of data.")

    @classmethod
    def of(cls, *kernels: Kernel) -> Self:
        return cls(tuple(term for kernel in kernels for term in (kernel.parts if type(kernel) is cls else [kernel])))

    @property
    def parts(self) -> tuple[Kernel, ...]:
        return self.terms

    def with_parts(self, parts: Sequence[Kernel]) -> Self:
        return replace(self, terms=tuple(parts))

    @quietly
    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        self.terms[0].fill(pairs, rows, out)
        values = np.empty_like(out)
        for term in self.terms[1:]:
            term.fill(pairs, rows, values)
            self.operation(out, values, out=out)

    @quietly
    def diagonal(self, pairs: Pairwise) -> Floats:
        return np.asarray(self.operation.reduce([term.diagonal(pairs) for term in self.terms]))

    @property
    def family(self) -> str:
        families = (term.family for term in self.terms)
        return f" {self.sign} ".join(f"({name})" if "+" in name and self.sign == "*" else name for name in families)

    def _prefixes(self) -> list[str]:
        names = [term.family if term.family.isidentifier() else "part" for term in self.terms]
        numbers = [f"_{names[: at + 1].count(name)}" * (names.count(name) > 1) for at, name in enumerate(names)]
        return [f"{name}{number}." for name, number in zip(names, numbers, strict=True)]

    def __repr__(self) -> str:
        return f" {self.sign} ".join(map(repr if self.sign == "+" else _bracketed, self.terms))


class Sum(Combination):
    name, sign, operation = "sum", "+", np.add


class Product(Combination):
    name, sign, operation = "product", "*", np.multiply


@dataclass(frozen=True, repr=False)
class Power(Wrapper):
    """Not a product of copies, in which a grid would be searched once per copy."""

    exponent: int = 1

    name = "power"
    structure = ("kernel", "exponent")

    def __post_init__(self) -> None:
        if isinstance(self.exponent, Real) and self.exponent % 1:
            raise UserError(f"A fractional power (here {self.exponent}) of a kernel need not be a valid kernel.")
        check_whole("A kernel's power", self.exponent, 1, MAX_POWER)

    @quietly
    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        self.kernel.fill(pairs, rows, out)
        out **= self.exponent

    @quietly
    def diagonal(self, pairs: Pairwise) -> Floats:
        return self.kernel.diagonal(pairs) ** self.exponent

    @property
    def family(self) -> str:
        inner = self.kernel.family
        return f"{inner if inner.isidentifier() else f'({inner})'} ** {self.exponent}"

    def __repr__(self) -> str:
        return f"{_bracketed(self.kernel)} ** {self.exponent}"


def add(kernel: Kernel, other: Any) -> Kernel:
    if isinstance(other, Kernel):
        return Sum.of(kernel, other)
    if isinstance(other, int) and other == 0:  # The start of sum().
        return kernel
    raise UserError(f"Only a kernel can be added to a kernel, not {other!r}. The SVM's bias already adds a constant.")


def multiply(kernel: Kernel, other: Any) -> Kernel:
    return Product.of(kernel, other) if isinstance(other, Kernel) else Scaled(kernel, other)


def _bracketed(kernel: Kernel) -> str:
    return f"({kernel})" if isinstance(kernel, Combination | Scaled | Power) else repr(kernel)
