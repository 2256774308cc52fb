"""Scratch arrays for kernels, which cannot allocate."""

import math

import numpy as np
from numpy.typing import DTypeLike

from fastaeg.arrays import Array
from fastaeg.kernels.target import VECTOR_BYTES

_CACHE_LINE = 64


def lane_count(dtype: DTypeLike) -> int:
    """Return how many values of `dtype` one vector holds."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    raw = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw.data, -raw.__array_interface__["data"][0] % _CACHE_LINE)


def padded(values: Array, shape: tuple[int, ...], dtype: DTypeLike, fill: float = 0.0) -> Array:
    """Return an aligned copy of `values` in the top left corner of an array of `shape`."""
    out = aligned(shape, dtype)
    if fill:
        out.fill(fill)
    out[tuple(map(slice, values.shape))] = values
    return out
