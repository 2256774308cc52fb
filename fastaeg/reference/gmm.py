"""Twins of `kernels.gmm` and `kernels.gmm_statistics`. A mixture is the tuple (weights, means, inverse_sds)."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Mixture: TypeAlias = tuple[Array, Array, Array]


def log_densities(x: Array, mixture: Mixture) -> Array:
    weights, means, inverse_sds = (np.asarray(part, np.float64) for part in mixture)
    precisions = np.broadcast_to(inverse_sds, means.shape) ** 2
    centre = means.mean(axis=0)
    x, means = x - centre, means - centre
    distances = x**2 @ precisions.T - 2 * x @ (means * precisions).T + (means**2 * precisions).sum(axis=1)
    return np.asarray(np.log(weights) + (np.log(precisions / (2 * np.pi)).sum(axis=1) - distances) / 2)


def _normalised(x: Array, mixture: Mixture) -> tuple[Array, Array]:
    joint = log_densities(x, mixture)
    top = joint.max(axis=1, keepdims=True)
    powers = np.exp(joint - top)
    sums = powers.sum(axis=1, keepdims=True)
    return powers / sums, (top + np.log(sums))[:, 0]


def posteriors(x: Array, mixture: Mixture) -> Array:
    return _normalised(x, mixture)[0]


def scores(x: Array, mixture: Mixture) -> Array:
    return _normalised(x, mixture)[1]


def labels(x: Array, mixture: Mixture) -> Array:
    return np.asarray(log_densities(x, mixture).argmax(axis=1))


def posterior_sum(x: Array, mixture: Mixture, weights: Array | None = None) -> Array:
    return np.asarray((np.ones(len(x)) if weights is None else weights) @ posteriors(x, mixture))


def statistics(x: Array, mixture: Mixture, weights: Array, pivot: Array) -> tuple[float, Array, Array, Array]:
    """Return the log-likelihood, and each component's mass and first and second moments about `pivot`."""
    x, pivot = x.astype(np.float64), pivot.astype(np.float64)
    responsibility, log_likelihoods = _normalised(x, mixture)
    responsibility *= weights[:, None]
    mass, sums = responsibility.sum(axis=0), responsibility.T @ x
    first = sums - mass[:, None] * pivot
    second = responsibility.T @ x**2 - pivot * (sums + first)
    return float(weights @ log_likelihoods), mass, first, second
