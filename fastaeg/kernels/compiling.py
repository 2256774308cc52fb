"""How kernels and their pieces are compiled, stated once.

Left to itself, Numba optimises every helper twice and generates its machine code, once for each set of constant
arguments, and again inside each caller. Here pieces stay as plain IR, and only whole kernels are optimised.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from fastaeg.kernels.cache import KernelCache
from fastaeg.kernels.tile import variadic

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, counts no references, and loads from the cache at once.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    vectorise = False

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = {"opt": 2, "loop_vectorize": self.vectorise, "slp_vectorize": False}
        passes, builder = self._codegen._module_pass_manager(**options)
        passes.run(self._final_module, builder)


class _PieceLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.vectorise = getattr(func, "vectorise", False)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


def kernel(function: Function) -> Function:
    """Compile on the first call, and cache. For loops that Python calls."""
    dispatcher = njit(nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def scalar_kernel(function: Function) -> Function:
    """A `kernel` without tiles, whose loops LLVM should vectorise. For the others that only takes time."""
    function.__dict__["vectorise"] = True
    return kernel(function)


def _piece(function: Function, **options: bool) -> Function:
    @cache
    @global_compiler_lock  # type: ignore[untyped-decorator]
    def compiled(*kinds: Any) -> Any:
        flags = cpu_target.options.parse_as_flags(compiler.Flags(), _OPTIONS | options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = True
        context = cpu_target.target_context
        library = _PieceLibrary(context.codegen(), function.__qualname__)
        return compiler.compile_extra(
            cpu_target.typing_context, context, function, kinds, None, flags, {}, library
        )

    def typed(*kinds: Any) -> Any:
        result = compiled(*map(types.unliteral, kinds))

        def call(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
            context.add_linking_libs([result.library])
            # Pieces never raise, so their status is not checked.
            callee = context.declare_function(builder.module, result.fndesc)
            return context.call_conv.call_function(
                builder, callee, signature.return_type, signature.args, args
            )[1]

        return result.signature, call

    return cast(Function, variadic(typed, function.__name__, len(inspect.signature(function).parameters)))


def inline(function: Function) -> Function:
    """For pieces of kernels. Only compiled code can call them, and only with positional arguments."""
    return _piece(function, forceinline=True)


def stage(function: Function) -> Function:
    """Like `inline`, for a piece so large that a call costs nothing beside it."""
    return _piece(function)
