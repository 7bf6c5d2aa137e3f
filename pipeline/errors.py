"""The error for mistakes that the user can put right, and the checks that raise it."""

import difflib
import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

from pipeline.support.messages import Message, Part, Setting, Spelling, worded


class UserError(ValueError):
    """Bad input or settings. The message names the cause and the remedy.

    Examples
    --------
    >>> try:
    ...     KernelSVC(C=-1).fit([[0], [1]], [0, 1])
    ... except UserError as error:
    ...     print(error)
    C must be a finite number above 0, not -1.
    """

    def __init__(self, *parts: Part) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


@contextmanager
def errors_worded(spelling: Spelling) -> Iterator[None]:
    """At the edge of an interface: errors that leave the block name settings as its caller writes them."""
    try:
        yield
    except UserError as error:
        error.args = (worded(error.message, spelling),)
        raise


def suggestion(word: object, known: Iterable[object]) -> str:
    """A sentence to append if `word` looks like a misspelling, else nothing."""
    spellings = {str(name).lower(): name for name in known}
    close = difflib.get_close_matches(str(word).lower(), spellings, n=1, cutoff=0.66)
    return f" Did you mean {spellings[close[0]]}?" if close else ""


def check_choice(name: str | Setting, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UserError(name, f" must be one of {', '.join(choices)}, not {value!r}.{suggestion(value, choices)}")


def check_whole(name: str | Setting, value: Any, least: int, most: int | None = None) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < least or (most is not None and value > most):
        limits = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise UserError(name, f" must be a whole number {limits}, not {value!r}.")


def checked_number(name: str | Setting, value: Any, *, allow_zero: bool = False) -> float:
    real = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not real or value < 0 or (value == 0 and not allow_zero):
        raise UserError(name, f" must be a finite number {'of 0 or more' if allow_zero else 'above 0'}, not {value!r}.")
    return float(value)


def listed(values: Any) -> list[Any]:
    """A grid's one value or several."""
    if getattr(values, "ndim", None) == 0:
        return [values.item()]
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str | dict) else [values]


def checked_grid(name: str | Setting, values: Any, *, allow_zero: bool = False) -> tuple[float, ...]:
    """One number or several, as distinct values in increasing order."""
    grid = {checked_number(name, value, allow_zero=allow_zero) for value in listed(values)}
    if not grid:
        raise UserError(name, " is an empty list. Give at least one value.")
    return tuple(sorted(grid))


def checked_flag(name: str, value: object) -> bool:
    """None is False."""
    if value not in (None, True, False):
        raise UserError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
