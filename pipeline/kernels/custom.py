"""A user's own kernel: a function from two sets of rows to their matrix."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pipeline.errors import UserError
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.prior import Priors
from pipeline.objects import VECTORS, Graphs, Sets, Strings, rows_of
from pipeline.objects.collection import dense
from pipeline.support.arrays import Floats, Indices
from pipeline.support.trust import import_function, reference_to
from solvers.mercer import NotMercer, made_valid

CHECKED_ROWS = 1000
DIAGONAL_ROWS = 32
# The names that a parameter would share with a column of search.csv, or with a series in MLflow.
RESERVED = re.compile(
    r"C|kernel|selection|repeat|fold|selected|converged|kkt_violation|duality_gap|median_distance"
    r"|(mean_|inner_)?score(_\d+)?|(mean_)?n_support|n_bounded"
)


@dataclass(frozen=True, repr=False, init=False)
class Custom(Kernel):
    """A kernel of your own. Every fit first puts it through the Mercer check, on up to 1,000 training rows.

    Parameters
    ----------
    function
        `function(X, Z, **params)` returns the len(X) × len(Z) matrix. A name such as "my_kernels.laplacian" is
        imported.
    **params
        Its further arguments. A list of values is a grid.

    Examples
    --------
    >>> def shifted(X, Z, by):
    ...     return X @ Z.T + by
    >>> Custom(shifted, by=1)([[1, 2]], [[3, 1]]).item()
    6.0
    """

    function: Callable[..., Any]
    reference: str  # The name under which a saved model asks for it.
    values: tuple[tuple[str, Any], ...]

    name = "custom"
    takes = (VECTORS, Strings.kind, Graphs.kind, Sets.kind)

    def __init__(self, function: Callable[..., Any] | str, /, **params: Any) -> None:
        reference = function if isinstance(function, str) else reference_to(function)
        if isinstance(function, str):
            function = import_function(function, "kernel", "my_kernels.laplacian")
        _check_signature(function, reference, params)
        values = tuple((name, _checked_value(name, value)) for name, value in params.items())
        vars(self).update(function=function, reference=reference, values=values)

    @property
    def family(self) -> str:
        return self.reference.rpartition(".")[2]

    def own_settings(self) -> dict[str, Any]:
        return dict(self.values)

    def resolved(self, priors: Priors) -> Self:
        priors.remember(self, lambda: self._check_mercer(priors.X[priors.subset(CHECKED_ROWS)]))
        return self

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        out[:] = self._evaluate(pairs.left[rows], pairs.right)

    def diagonal(self, pairs: Pairwise) -> Floats:
        blocks = (pairs.left[start : start + DIAGONAL_ROWS] for start in range(0, pairs.left.shape[0], DIAGONAL_ROWS))
        return np.concatenate([self._evaluate(block, block).diagonal() for block in blocks])

    def _check_mercer(self, X: Any) -> None:
        gram, half = self._evaluate(X, X), (X.shape[0] + 1) // 2
        try:
            made_valid(gram)
        except NotMercer as error:
            raise UserError(f"{self} is not a valid kernel on {len(gram):,} of the training rows. {error}") from None
        if not np.allclose(self._evaluate(X[:half], X[half - 1 :]), gram[:half, half - 1 :], 0, 1e-4 * gram.max()):
            raise UserError(
                f"{self} gives a pair of rows another value when other rows come with it. A kernel must not scale "
                "its input, or take a width from it."
            )

    def _evaluate(self, left: Any, right: Any) -> Floats:
        params, shape = {name: self._single(name) for name, _ in self.values}, (left.shape[0], right.shape[0])
        try:
            result = self.function(rows_of(left).for_user(), rows_of(right).for_user(), **params)
            matrix = np.asarray(dense(result), dtype=np.float64)
        except Exception as error:
            raise UserError(f"{self} failed with {type(error).__name__}: {error}") from error
        if matrix.shape != shape:
            raise UserError(f"{self} must return a {shape[0]} × {shape[1]} matrix here, not shape {matrix.shape}.")
        if np.isnan(matrix).any():
            raise UserError(f"{self} returned NaN.")
        return matrix

    def _own(self, name: str) -> Any:
        return self.own_settings()[name]

    def _with_own(self, changes: dict[str, Any]) -> Self:
        changed = type(self)(self.function, **dict(self.values) | changes)
        vars(changed)["reference"] = self.reference
        return changed

    def __hash__(self) -> int:
        return hash((self.reference, self.values))  # A callable object need not be hashable.

    def __repr__(self) -> str:
        return f"Custom({', '.join([self.reference, *self._arguments()])})"


def _check_signature(function: Any, reference: str, params: dict[str, Any]) -> None:
    try:
        inspect.signature(function).bind("X", "Z", **params)
    except TypeError as error:
        call = ", ".join(["X", "Z", *(f"{name}=…" for name in params)])
        raise UserError(f"The kernel {reference} cannot be called as ({call}): {error}.") from None
    except ValueError:  # A compiled function may not tell its signature.
        pass


def _checked_value(name: str, value: Any) -> Any:
    listed = value if np.iterable(value) and not isinstance(value, str | dict) else [value]
    values = [item.item() if isinstance(item, np.generic) else item for item in listed]
    if RESERVED.fullmatch(name):
        raise UserError(f"A custom kernel's parameter cannot be called {name}. Rename it.")
    if not values or not all(
        isinstance(item, str) or (isinstance(item, int | float) and np.isfinite(item)) for item in values
    ):
        raise UserError(f"The kernel's {name} must be a number, a word or a list of these, not {value!r}.")
    distinct = tuple(dict.fromkeys(values))
    return distinct if len(distinct) > 1 else distinct[0]
