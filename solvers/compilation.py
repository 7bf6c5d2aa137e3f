"""How every hot loop is compiled: without the GIL, and cached on disk."""

import functools
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, type_callable

Function = TypeVar("Function", bound=Callable[..., Any])


# Without numba's reference counting, a slice costs nothing and compilation is quicker. Compiled code therefore
# cannot allocate: its caller passes scratch arrays.
# Callees are inlined, or a process would use whichever copy it loaded first, and the copies round differently.
# Without rewrites, a tuple of unlike parts must be unpacked, not indexed.
_OPTIONS = {"_nrt": False, "forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}


def compiled(function: Function) -> Function:
    """A loop that Python calls. Its arithmetic is IEEE's, fused multiply-adds aside."""
    # numba checks only a function's own file, so a caller would keep the stale code of a callee from another one.
    package = function.__module__.partition(".")[0]
    root = next(folder for folder in Path(inspect.getfile(function)).parents if folder.name == package)
    # It also writes a cache's index before its code, so another process could load an older numba's code by that name.
    function.__qualname__ += f"_{zlib.crc32(numba.__version__.encode(), _checksum_of_compiled_sources(root)):08x}"
    options = {**_OPTIONS, "nogil": True, "fastmath": {"contract"}, "pipeline_class": _Compiler}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No writable place for the cache.
        return cast(Function, numba.njit(**options)(function))


def helper(function: Function) -> Function:
    """A loop that only compiled code may call. It assumes no NaN and may reorder sums, so that it vectorises.

    `numba.njit` would optimise it and make machine code of it, and then do both again in each caller, and theirs.
    """

    @functools.cache
    def lowered(*kinds: Any) -> Any:
        flags, target = _Flags(), cpu_target.target_context
        fastmath = {"contract", "reassoc", "nsz", "nnan"}
        cpu_target.options.parse_as_flags(flags, {**_OPTIONS, "no_cpython_wrapper": True, "fastmath": fastmath})
        flags.no_compile, flags.enable_pyobject, library = True, False, _Unfinished(target.codegen(), function.__name__)
        return compiler.compile_extra(cpu_target.typing_context, target, function, kinds, None, flags, {}, library)

    @type_callable(function)
    def typer(_context: Any) -> Any:
        return functools.wraps(function)(lambda *kinds: lowered(*map(numba.types.unliteral, kinds)).signature)

    @lower_builtin(function, numba.types.VarArg(numba.types.Any))
    def call(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        found = lowered(*signature.args)
        target.add_linking_libs([found.library])
        return target.call_internal(builder, found.fndesc, signature, arguments)

    return function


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
        assert numba.types.unliteral(found.signature.return_type) == integer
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


class _Flags(compiler.Flags):
    """They are part of a key that is looked up for each operator, and numba's own are slow to compare."""

    def __hash__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and self._values == other._values


class _Library(JITCodeLibrary):
    """It is optimised once. numba's three passes serve its reference counting, and unrolled loops double the code."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # It only unpacks Python's arguments.
                function.attributes.add("noinline")
                function.attributes.add("optnone")
            elif (
                function.blocks
            ):  # LLVM would use only half the width of AVX-512. llvmlite does not know this attribute.
                set.add(function.attributes, '"prefer-vector-width"="512"')
        super().add_ir_module(module)

    def _optimize_functions(self, _module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.loop_interleaving, options.loop_unrolling = True, True, False
        passes = binding.create_pass_builder(self.codegen._tm, options)
        passes.getModulePassManager().run(self._final_module, passes)


class _Unfinished(_Library):
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Compiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.flags, state.library = _Flags(state.flags), _Library(state.targetctx.codegen(), function.__name__)
        state.library.enable_object_caching()
        return super().compile_extra(function)


@functools.cache
def _checksum_of_compiled_sources(root: Path) -> int:
    sources = (path.read_bytes() for path in sorted(root.rglob("*.py")))
    markers = (b"\n@compiled", b"\n@helper", b"\n@intrinsic", b"\n_OPTIONS", b"\nVERDICT")
    return zlib.crc32(b"".join(source for source in sources if any(marker in source for marker in markers)))
