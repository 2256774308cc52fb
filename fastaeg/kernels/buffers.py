"""Scratch arrays for kernels, which cannot allocate."""

import ctypes
import math
import threading
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from fastaeg.arrays import Array
from fastaeg.kernels.target import VECTOR_BYTES

Scratch = TypeVar("Scratch")

_CACHE_LINE = 64


def lane_count(dtype: DTypeLike) -> int:
    """Return how many values of `dtype` one vector holds."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: DTypeLike, make: Callable[[int, type], Array] = np.zeros) -> Array:
    """Return zeros, or with `np.empty` anything, that start on a cache line, so that no vector straddles two."""
    raw = make(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(
        shape, dtype, raw.data, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % _CACHE_LINE
    )


def padded(values: Array, shape: tuple[int, ...], dtype: DTypeLike, fill: float = 0.0) -> Array:
    """Return an aligned copy of `values` in the top left corner of an array of `shape`."""
    out = aligned(shape, dtype)
    if fill:
        out.fill(fill)
    out[tuple(map(slice, values.shape))] = values
    return out


def per_thread(make: Callable[..., Scratch]) -> Callable[..., Scratch]:
    """Let each thread keep what `make` last returned: for scratch that costs as much to allocate as to use."""
    local = threading.local()

    def kept(*sizes: object) -> Scratch:
        if getattr(local, "sizes", None) != sizes:
            local.scratch, local.sizes = make(*sizes), sizes
        scratch: Scratch = local.scratch
        return scratch

    return kept
