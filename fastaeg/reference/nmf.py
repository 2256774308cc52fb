"""Twins of `kernels.nmf`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def multiply(left: Array, right: Array) -> Array:
    return np.asarray(left.astype(np.float64) @ right)


def products(
    x: Array, held: Array, free: Array, floor: float, bounds: Array | float = 0.0, rest: Array | float = 0.0
) -> tuple[Array, Array, float]:
    model = np.maximum(multiply(held.T, free) + rest, floor)
    ratio = np.maximum(np.where(x > 0, x, np.minimum(model, bounds)), floor) / model
    return held @ (ratio / model), held @ (1 / model), float((ratio - np.log(ratio) - 1).sum())


def update(
    x: Array,
    held: Array,
    free: Array,
    rule: tuple[float, ...],
    bounds: Array | float = 0.0,
    rest: Array | float = 0.0,
) -> tuple[Array, Array, float]:
    """Return the updated `free`, what multiplied it, and the divergence before."""
    floor, unit, exponent, l1, l2, _ = rule
    numerator, denominator, divergence = products(unit * x, held, free, floor, unit * bounds, rest)
    step = (numerator / (denominator + l1 + l2 * free)) ** exponent
    matters = free * step * held.max(axis=1, keepdims=True) >= floor / 16
    return free * step * matters, step, divergence
