"""Twins of `kernels.gaussians`. A set of Gaussians is (5, n): two means, variance, covariance, variance."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def _log_density(x: Array, y: Array, gaussians: Array) -> Array:
    mean_x, mean_y, xx, xy, yy = gaussians.astype(np.float64)
    determinant, dx, dy = xx * yy - xy**2, x - mean_x, y - mean_y
    exponent = dx * (-yy / (2 * determinant) * dx + xy / determinant * dy) - xx / (2 * determinant) * dy**2
    return np.asarray(exponent - np.log(2 * np.pi * np.sqrt(determinant)))


def log_densities(points: Array, components: Array) -> Array:
    return _log_density(points[:, :1], points[:, 1:], components)


def paired_log_densities(points: Array, gaussians: Array) -> Array:
    return _log_density(points[:, 0], points[:, 1], gaussians)


def _mix(points: Array, clip_index: Array, theta: Array, components: Array) -> tuple[Array, Array, Array]:
    densities = log_densities(points, components)
    top = densities.max(axis=1)
    terms = theta[clip_index] * np.exp(densities - top[:, None])
    sums = terms.sum(axis=1)
    return terms, sums, top + np.log(sums)


def scores(points: Array, clip_index: Array, theta: Array, components: Array) -> Array:
    return _mix(points, clip_index, theta, components)[2]


def statistics(
    points: Array, weights: Array, clip_index: Array, theta: Array, components: Array
) -> tuple[float, Array]:
    terms, sums, log_likelihoods = _mix(points, clip_index, theta, components)
    (x, y), (mx, my) = points.T.astype(np.float64), components[:2]
    mass, sx, sy, sxx, sxy, syy = (
        np.array([np.ones_like(x), x, y, x * x, x * y, y * y]) * (weights / sums)
    ) @ terms
    dx, dy = sx - mass * mx, sy - mass * my
    about_means = [mass, dx, dy, sxx - mx * (sx + dx), sxy - mx * sy - my * dx, syy - my * (sy + dy)]
    return float(weights @ log_likelihoods), np.array(about_means)


def collapse(theta: Array, components: Array) -> Array:
    x, y, xx, xy, yy = components.astype(np.float64)
    mx, my, sxx, sxy, syy = np.array([x, y, xx + x * x, xy + x * y, yy + y * y]) @ theta.T
    return np.array([mx, my, sxx - mx * mx, sxy - mx * my, syy - my * my])


def kl(a: Array, b: Array) -> Array:
    first, second = (g[[2, 3, 3, 4]].T.reshape(-1, 2, 2).astype(np.float64) for g in (a, b))
    gap, inverse = (a[:2] - b[:2]).T, np.linalg.inv(second)
    ratio = first @ inverse
    distance = np.einsum("ni,nij,nj->n", gap, inverse, gap)
    return np.asarray((np.trace(ratio, axis1=1, axis2=2) - np.log(np.linalg.det(ratio)) + distance) / 2 - 1)


def annotation_prior(points: Array, weights: Array, clip_index: Array, clips: Array) -> Array:
    prior = weights * np.exp(paired_log_densities(points, clips[:, clip_index]))
    return np.asarray(prior / prior.sum())
