"""Calls of BLAS and LAPACK. SciPy's own wrappers hold Python's lock, so the folds would run one at a time."""

import ctypes
import functools
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

from solvers.cancellation import checkpoint

Matrix = NDArray[np.floating[Any]]
PREFIXES = {4: "s", 8: "d"}  # Of the routines, by the bytes of a value.
PANEL = 1024  # Columns of a factor that are found together.


def call(library: str, name: str, *arguments: bytes | int | float | np.ndarray) -> None:
    _routine(library, name, len(arguments))(*map(_by_reference, arguments))


def cholesky(matrix: Matrix) -> bool:
    """In place, and whether it is positive definite. Between panels, Ctrl-C can act."""
    size, failed, kind = len(matrix), np.zeros(1, np.intc), PREFIXES[matrix.itemsize]
    one = np.ones(1, matrix.dtype)
    for start in range(0, size, PANEL):
        checkpoint()
        rest, width = matrix.T[start:, start:], min(PANEL, size - start)
        call("lapack", f"{kind}potrf", b"L", width, rest, size, failed)
        if failed[0]:
            return False
        below, height = rest[width:], len(rest) - width
        call("blas", f"{kind}trsm", b"R", b"L", b"T", b"N", height, width, one, rest, size, below, size)
        call("blas", f"{kind}syrk", b"L", b"N", height, width, -one, below, size, one, rest[width:, width:], size)
    return True


def solved(factor: Matrix, sides: Matrix) -> NDArray[Any]:
    """With what `cholesky` has left."""
    result, (size, width) = np.array(sides, factor.dtype, order="F"), sides.shape
    call("lapack", f"{PREFIXES[factor.itemsize]}potrs", b"L", size, width, factor, size, result, size, 0)
    return result


def invert(factor: Matrix) -> None:
    """From what `cholesky` has left to the inverse, in place. Only its upper triangle is written."""
    call("lapack", f"{PREFIXES[factor.itemsize]}potri", b"L", len(factor), factor, len(factor), 0)


@functools.cache
def _routine(library: str, name: str, n_arguments: int) -> Any:
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)
    return signature(get_cython_function_address(f"scipy.linalg.cython_{library}", name))


def _by_reference(value: bytes | int | float | np.ndarray) -> Any:
    if isinstance(value, int | float):
        return ctypes.byref(ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value))
    return value if isinstance(value, bytes) else value.ctypes.data
