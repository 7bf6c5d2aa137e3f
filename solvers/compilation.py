"""How every hot loop is compiled: without the GIL, and cached on disk."""

import functools
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


# Without numba's reference counting, a slice costs nothing and compilation is quicker. Compiled code therefore
# cannot allocate: its caller passes scratch arrays.
# Callees are inlined, or a process would use whichever copy it loaded first, and the copies round differently.
_OPTIONS = {"_nrt": False, "forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """A loop that Python calls. Its arithmetic is IEEE's, fused multiply-adds aside."""
    # numba checks only a function's own file, so a caller would keep the stale code of a callee from another one.
    package = function.__module__.partition(".")[0]
    root = next(folder for folder in Path(inspect.getfile(function)).parents if folder.name == package)
    # It also writes a cache's index before its code, so another process could load an older numba's code by that name.
    function.__qualname__ += f"_{zlib.crc32(numba.__version__.encode(), _checksum_of_compiled_sources(root)):08x}"
    options = {**_OPTIONS, "nogil": True, "fastmath": {"contract"}}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No writable place for the cache.
        return cast(Function, numba.njit(**options)(function))


def helper(function: Function) -> Function:
    """A loop that only compiled code may call. It assumes no NaN and may reorder sums, so that it vectorises."""
    fastmath = {"contract", "reassoc", "nsz", "nnan"}
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, fastmath=fastmath)(function))


def by_address(function: Any, *examples: Any) -> tuple[Callable[[], int], Any]:
    """For a `compiled` function that returns an integer, and is too large to be compiled again inside its callers.

    Python gets its address from the first result, and compiled code calls the second as `call(address, arguments)`.
    The arguments must have the types of the examples.
    """
    kinds, integer = tuple(map(numba.typeof, examples)), numba.int64

    @functools.cache
    def address() -> int:
        function.compile(kinds)
        found = function.overloads[kinds]
        assert found.signature.return_type == integer
        return int(found.library.get_pointer_to_function(found.fndesc.llvm_func_name))

    def generate(target: Any, builder: Any, _signature: Any, given: Any) -> Any:
        convention, arguments = target.call_conv, cgutils.unpack_tuple(builder, given[1])
        callee = builder.inttoptr(given[0], convention.get_function_type(integer, kinds).as_pointer())
        status, result = convention.call_function(builder, callee, integer, kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    @intrinsic
    def call(context: Any, _address: Any, arguments: Any) -> Any:
        expected = numba.types.Tuple(kinds)
        return (integer(integer, expected), generate) if context.can_convert(arguments, expected) else None

    return address, call


@functools.cache
def _checksum_of_compiled_sources(root: Path) -> int:
    sources = (path.read_bytes() for path in sorted(root.rglob("*.py")))
    markers = (b"\n@compiled", b"\n@helper", b"\n@intrinsic", b"\n_OPTIONS", b"\nVERDICT")
    return zlib.crc32(b"".join(source for source in sources if any(marker in source for marker in markers)))
