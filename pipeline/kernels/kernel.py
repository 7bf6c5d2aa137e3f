"""What every kernel can do, and the kernels that its operators make. Each operation keeps a kernel valid."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pipeline.errors import UserError, check_whole, listed
from pipeline.kernels.computing.measures import Measure, SquaredDistances, as_vectors
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.parameters import Grid, Parameterised
from pipeline.kernels.prior import Priors
from pipeline.objects import COLLECTIONS, VECTORS, GramRows, Objects, Sets, kind_of
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import series

Column = int | str
FindColumn = Callable[[Column], Sequence[int]]  # A column's places among the features that a kernel gets.

FAMILIES: dict[str, type["Kernel"]] = {}  # In the order of their definition.
MAX_POWER = 16
# A kernel that overflows is flagged by the solver, and its predictions are checked.
quietly = np.errstate(over="ignore", invalid="ignore")


@dataclass(frozen=True, repr=False)
class Kernel(Parameterised, ABC):
    """What every kernel can do. Kernels are immutable, and a parameter that is given as a list is a grid to search.

    `k(X)` is the Gram matrix of X's rows, and `k(X, Z)` the matrix between X's rows and Z's. `λ * k`, `k1 + k2`,
    `k1 * k2` and `k ** n` are kernels too. For a kernel of your own, use `Custom`: what a subclass must implement is
    internal.

    Examples
    --------
    >>> k = 2 * Linear() + Polynomial(degree=2, offset=0)
    >>> k([[1, 2]], [[3, 1]]).item()
    35.0
    """

    name: ClassVar[str]
    title: ClassVar[str] = ""  # As it reads in a sentence, if not as its name.
    takes: ClassVar[tuple[str, ...]] = (VECTORS,)  # The kinds of data.
    # A class that has one is a family: `kernel=NAME` searches these parameters. It may also say `normalise`.
    default_grid: ClassVar[Mapping[str, Any]]
    automatic: ClassVar[bool] = True  # Whether `kernel=auto` tries it.
    measure: ClassVar[type[Measure]] = SquaredDistances  # The squared distances that its prior is taken from.
    __array_ufunc__ = None  # Leaves `array * kernel` to us.

    def __init_subclass__(cls) -> None:
        if "default_grid" in vars(cls):
            FAMILIES[cls.name] = cls

    def __call__(self, X: Any, Z: Any = None) -> Floats:
        left = self._rows(X)
        if isinstance(X, pd.DataFrame) and isinstance(Z, pd.DataFrame) and set(X.columns) == set(Z.columns):
            Z = Z[X.columns]
        right = left if Z is None else self._rows(Z)
        widths = [(side.points if isinstance(side, Sets) else side).shape[1] for side in (left, right)]
        if type(left) is not type(right) and isinstance(left, Objects):
            raise UserError(f"X holds {kind_of(left)} and Z holds {kind_of(right)}. They must be of one kind.")
        if widths[0] != widths[1]:
            raise UserError(f"X has {widths[0]} columns and Z has {widths[1]}. They must have the same.")
        if isinstance(left, GramRows) and {left.values.shape[1], right.values.shape[1]} != {len(left)}:
            raise UserError("With a precomputed kernel, X is square and Z has a column for each row of X.")
        names = [str(name) for name in X.columns] if isinstance(X, pd.DataFrame) else []
        return self.located(lambda column: [_position(column, names, widths[0])]).matrix(left, right)

    def canonical_map(self, x: Any) -> Callable[[Any], Floats]:
        """φ(x) = k(·, x), as a function of rows. Its inner product with φ(z) is its value at z."""
        return lambda Z: self(Z, [x])[:, 0]

    def normalised(self) -> "Kernel":
        """The cosine k(x, z) / √(k(x, x)·k(z, z)), and 0 where either has length 0."""
        return Normalised(self)

    def on(self, columns: Column | Sequence[Column]) -> "Kernel":
        """This kernel on some columns alone, by name or position. It takes its prior from them too."""
        return self.with_parts([part.on(columns) for part in self.parts]) if self.parts else OnColumns(self, columns)

    def __add__(self, other: Any) -> "Kernel":
        return _sum(self, other)

    def __mul__(self, other: Any) -> "Kernel":
        return Product.of(self, other) if isinstance(other, Kernel) else Scaled(self, other)

    def __pow__(self, exponent: Any) -> "Kernel":
        return Power(self, exponent)

    def __neg__(self) -> "Kernel":
        return -1 * self

    def __sub__(self, other: Any) -> "Kernel":
        return self + -other

    __radd__, __rmul__ = __add__, __mul__

    @abstractmethod
    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        """Write the kernel values between these left rows and all right rows."""

    @abstractmethod
    def diagonal(self, pairs: Pairwise) -> Floats:
        """k(x, x) for every left row."""

    def matrix(self, left: Any, right: Any) -> Floats:
        """For rows that are already checked and encoded."""
        gram = np.empty((left.shape[0], right.shape[0]))
        self.fill(Pairwise(left, right), np.arange(len(gram)), gram)
        return gram

    def resolved(self, priors: Priors) -> Self:
        """This kernel with absolute values for the parameters that depend on the training rows."""
        return self.with_parts([part.resolved(priors) for part in self.parts])

    @property
    def distances(self) -> type[Measure]:
        """The `measure` of its parts, or the Euclidean one if they differ."""
        measures = {part.measure for part in self.walk() if not part.parts}
        return measures.pop() if len(measures) == 1 else SquaredDistances

    def median_distance(self, priors: Priors) -> float | None:
        """Between the training rows, or their points. None where they have no coordinates."""
        priors = priors.of_points if isinstance(priors.X, Sets) else priors
        return None if isinstance(priors.X, Objects) else priors.median_distance_by(self.distances)

    def located(self, find: FindColumn) -> Self:
        """This kernel with the places of the columns that it names."""
        return self.with_parts([part.located(find) for part in self.parts])

    def base_matrices(self) -> set[Hashable]:
        """One key for each matrix that it looks up in a fold, and so shares with other candidates."""
        return set().union(*(part.base_matrices() for part in self.parts))

    def suits(self, kind: str) -> bool:
        return all(part.suits(kind) for part in self.parts) if self.parts else kind in self.takes

    @property
    def family(self) -> str:
        """Its name without parameters: `rbf`, or `rbf + linear`."""
        return self.name

    def _rows(self, X: Any) -> Any:
        kind = GramRows.kind if self.suits(GramRows.kind) else kind_of(X)
        if not self.suits(kind):
            takes = series([other for other in (VECTORS, *COLLECTIONS) if self.suits(other)])
            raise UserError(f"The {self.family} kernel does not suit {kind}. It takes {takes}.")
        rows = as_vectors(X) if kind == VECTORS else X if isinstance(X, Objects) else COLLECTIONS[kind].of(X)
        if isinstance(rows, Sets):
            rows.check_finite(allow_missing=False)
        return rows


def _position(column: Column, names: list[str], width: int) -> int:
    if column in names:
        return names.index(str(column))
    if isinstance(column, str) or not -width <= column < width:
        raise UserError(f"The kernel names column {column!r}, but X has {', '.join(names) or f'{width} unnamed ones'}.")
    return column % width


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
        if any(isinstance(weight, Real) and weight < 0 for weight in listed(self.weight)):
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
        numbers = [f"_{names[: at + 1].count(name)}" if names.count(name) > 1 else "" for at, name in enumerate(names)]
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


@dataclass(frozen=True, repr=False)
class OnColumns(Wrapper):
    """It wraps a single vector kernel: `Kernel.on` passes a restriction down to the parts."""

    columns: Any = ()
    positions: tuple[int, ...] = ()  # Among the preprocessed features, where a category has several.

    name = "columns"
    structure = ("kernel", "columns", "positions")

    def __post_init__(self) -> None:
        if not self.kernel.suits(VECTORS):
            raise UserError(f"The {self.kernel.family} kernel does not take vectors, so it has no columns to choose.")
        object.__setattr__(self, "columns", _checked(self.columns))
        object.__setattr__(self, "positions", tuple(self.positions))

    def on(self, columns: Column | Sequence[Column]) -> Kernel:
        if not set(self.columns) <= set(_checked(columns)):
            raise UserError(f"{self} cannot be restricted to {columns!r}, which lack some of its own columns.")
        return self

    def suits(self, kind: str) -> bool:
        return kind == VECTORS

    def located(self, find: FindColumn) -> Self:
        return replace(self, positions=tuple(sorted({place for column in self.columns for place in find(column)})))

    def resolved(self, priors: Priors) -> Self:
        subject = f"columns {', '.join(map(str, self.columns))}"
        return replace(self, kernel=self.kernel.resolved(priors.derived(self.positions, self._select, subject)))

    def base_matrices(self) -> set[Hashable]:
        return {(self.columns, key) for key in self.kernel.base_matrices()}

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        self.kernel.fill(pairs.mapped(self.positions, self._select), rows, out)

    def diagonal(self, pairs: Pairwise) -> Floats:
        return self.kernel.diagonal(pairs.mapped(self.positions, self._select))

    def _select(self, X: Any) -> Any:
        selected = X[:, list(self.positions)]
        return np.ascontiguousarray(selected) if isinstance(selected, np.ndarray) else selected

    def __repr__(self) -> str:
        return f"{self.kernel}.on({list(self.columns)})"


def _checked(columns: Any) -> tuple[Column, ...]:
    given = listed(columns)
    if not given or not all(isinstance(column, str | Integral) and not isinstance(column, bool) for column in given):
        raise UserError(f"A kernel's columns must be one or more names or positions, not {columns!r}.")
    return tuple(str(column) if isinstance(column, str) else int(column) for column in given)


def _sum(kernel: Kernel, other: Any) -> Kernel:
    if isinstance(other, Kernel):
        return Sum.of(kernel, other)
    if isinstance(other, int) and other == 0:  # The start of sum().
        return kernel
    raise UserError(f"Only a kernel can be added to a kernel, not {other!r}. The SVM's bias already adds a constant.")


def _bracketed(kernel: Kernel) -> str:
    return f"({kernel})" if isinstance(kernel, Combination | Scaled | Power) else repr(kernel)
