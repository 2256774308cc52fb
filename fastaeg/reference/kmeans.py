"""Twins of `kernels.kmeans`, with plain centres and no bounds."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def _squared_distances(x: Array, centres: Array) -> Array:
    return np.asarray(((x[:, None].astype(np.float64) - centres) ** 2).sum(axis=2))


def try_seeds(x: Array, weights: Array, closest: Array, seeds: Array) -> Array:
    return np.asarray(weights @ np.minimum(_squared_distances(x, seeds), closest[:, None]))


def accept_seed(x: Array, seeds: Array, k: int, closest: Array) -> Array:
    return np.asarray(np.minimum(closest, _squared_distances(x, seeds)[:, k]))


def draw(weights: Array, closest: Array, targets: Array) -> Array:
    return np.asarray(
        np.searchsorted(np.cumsum(weights * closest, dtype=np.float64), targets).clip(max=len(weights) - 1)
    )


def assign(x: Array, centres: Array) -> Array:
    return np.asarray(_squared_distances(x, centres).argmin(axis=1))


def label_moments(x: Array, weights: Array, labels: Array, pivot: Array) -> tuple[Array, Array, Array]:
    members = (labels == np.arange(len(pivot))[:, None]) * weights.astype(np.float64)
    deviations = x - pivot[labels]
    return members.sum(axis=1), members @ deviations, members @ deviations**2
