"""How every hot loop is compiled: without the GIL, and cached on disk."""

import functools
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with IEEE arithmetic, fused multiply-adds aside."""
    return _compile(function, {"contract"})


def vectorised(function: Function) -> Function:
    """Compile a loop whose sums and maxima may be reordered, and whose inputs are finite."""
    return _compile(function, {"contract", "reassoc", "nsz", "nnan"})


def _compile(function: Function, fastmath: set[str]) -> Function:
    # numba checks only a function's own file, so a caller would keep the stale code of a callee from another one.
    package = function.__module__.partition(".")[0]
    root = next(folder for folder in Path(inspect.getfile(function)).parents if folder.name == package)
    function.__qualname__ += f"_{_checksum_of_compiled_sources(root):08x}"
    options = {"nogil": True, "fastmath": fastmath, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No writable place for the cache.
        return cast(Function, numba.njit(**options)(function))


@functools.cache
def _checksum_of_compiled_sources(root: Path) -> int:
    sources = (path.read_bytes() for path in sorted(root.rglob("*.py")))
    markers = (b"\n@compiled", b"\n@vectorised", b"\n@intrinsic")
    return zlib.crc32(b"".join(source for source in sources if any(marker in source for marker in markers)))
