"""Twins of `kernels.ranking`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def closeness(gaussians: Array, query: Array) -> Array:
    x, y, xx, xy, yy = gaussians.astype(np.float64)
    dx, dy, determinant = x - query[0], y - query[1], xx * yy - xy**2
    distance = (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / determinant
    if len(query) == 2:
        return np.asarray(-distance / 2 - np.log(2 * np.pi * np.sqrt(determinant)))
    a, b, c = query[2:]
    cross = yy * a - 2 * xy * b + xx * c
    back = (cross + c * dx**2 - 2 * b * dx * dy + a * dy**2) / (a * c - b * b)
    return np.asarray(1 - (cross / determinant + distance + back) / 4)


def cosines(theta: Array, direction: Array) -> Array:
    rows = theta.astype(np.float64)
    return np.asarray(rows @ direction / np.sqrt(np.einsum("nk,nk->n", rows, rows)))


def best(scores: Array, n: int) -> Array:
    bad = np.flatnonzero(np.isnan(scores))
    return bad[:1] if len(bad) else np.argsort(-scores, kind="stable")[:n]
