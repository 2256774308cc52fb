"""Twins of `kernels.nmf`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def multiply(left: Array, right: Array) -> Array:
    return np.asarray(left.astype(np.float64) @ right)


def products(
    x: Array, left: Array, right: Array, floor: float, *, gain: Array | float = 1.0, rest: Array | float = 0.0
) -> tuple[Array, Array, float]:
    model = np.maximum(gain * multiply(left, right) + rest, floor)
    ratio = np.maximum(x, floor) / model
    return left.T @ (gain * ratio / model), left.T @ (gain / model), float((ratio - np.log(ratio) - 1).sum())


def update(
    x: Array, left: Array, right: Array, floor: float, exponent: float, l1: float, l2: float, **held: Array
) -> tuple[Array, Array, float]:
    """Return the updated `right`, what multiplied it, and the divergence before."""
    numerator, denominator, divergence = products(x, left, right, floor, **held)
    step = (numerator / (denominator + l1 + l2 * right)) ** exponent
    matters = right * step * left.max(axis=0)[:, None] >= floor / 16
    return right * step * matters, step, divergence
