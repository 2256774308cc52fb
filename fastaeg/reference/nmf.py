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
