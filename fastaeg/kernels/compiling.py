"""Compile options, stated once."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from fastaeg.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, counts no references, and loads from the cache at once.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on the first call, and cache. For loops that Python calls."""
    dispatcher = njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """For pieces of kernels. Only compiled code may call them."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def stage(function: Function) -> Function:
    """Like `inline`, for a piece so large that a call costs nothing beside it."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))
