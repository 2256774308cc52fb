"""Twins of `kernels.adaptation`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def normalise(theta: Array, ratings: Array) -> bool:
    sums = theta.sum(axis=1, keepdims=True)
    valid = bool((theta >= 0).all() and (abs(sums - 1) < 1e-2).all() and (abs(ratings) <= 1).all())
    if valid:
        theta /= sums
    return valid


def _matrices(components: Array) -> tuple[Array, Array]:
    return components[:2].T, components[[2, 3, 3, 4]].T.reshape(-1, 2, 2)


def map_means(theta: Array, ratings: Array, components: Array, relevance: float) -> Array:
    means, (x, y, xx, xy, yy) = components[:2].T, components
    determinant, dx, dy = xx * yy - xy**2, ratings[:, :1] - x, ratings[:, 1:] - y
    logs = -(yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / (2 * determinant) - np.log(determinant) / 2
    terms = theta * np.exp(logs - logs.max(axis=1, keepdims=True))
    posterior = terms / terms.sum(axis=1, keepdims=True)
    return np.asarray(
        (posterior.T @ ratings + relevance * means) / (posterior.sum(axis=0) + relevance)[:, None]
    )


def regress(
    theta: Array,
    ratings: Array,
    count: int,
    components: Array,
    basis: Array,
    hypotheses: Array,
    consistency: float,
    confidence: float,
    floor: float,
) -> tuple[Array, float]:
    means, covariances = _matrices(components)
    usage = theta.sum(axis=1) @ theta / count

    def between(means: Array) -> Array:
        predicted = theta @ means
        return np.asarray((usage * means.T) @ means - predicted.T @ predicted / count)

    within, residuals = (usage @ covariances.reshape(-1, 4)).reshape(2, 2), ratings - theta @ means
    prior = consistency * confidence * (within + between(means))
    crosses = np.array([*(theta @ part.T @ part for part in (basis[:1], basis[1:3], basis[3:19])), theta])
    regions, each, chances = (basis[19:] @ theta.T)[:, :, None] * basis[19:, None], [], []
    for shared, (odd, chance) in zip(
        np.tensordot(hypotheses[:, :4], crosses, 1), hypotheses[:, 4:], strict=True
    ):
        each.append(shared + odd * regions if odd else shared[None])
        chances.append(np.full(len(each[-1]), chance) / len(each[-1]))
    cross = np.concatenate(each)
    systems = cross @ theta.T + np.eye(len(theta))
    inverses = np.linalg.inv(systems)
    duals = inverses @ residuals
    scatters = prior + residuals.T @ duals
    evidences = np.log(np.concatenate(chances)) - np.linalg.slogdet(systems)[1]
    evidences -= (confidence + 3 + count) / 2 * np.linalg.slogdet(scatters)[1]
    evidence = np.logaddexp.reduce(evidences)
    weights = np.exp(evidences - evidence)
    means = means + np.tensordot(weights, cross.transpose(0, 2, 1) @ duals, 1)

    left_out = count / (np.trace(inverses, axis1=1, axis2=2) + count - len(theta))
    wanted, spread = np.tensordot(weights * left_out / (confidence + count), scatters, 1), between(means)
    share = 0.9 / max(np.linalg.eigvals(np.linalg.solve(wanted, spread)).real.max(), 0.9)
    stretch = np.linalg.cholesky(wanted - share * spread) @ np.linalg.inv(np.linalg.cholesky(within))
    covariances = stretch @ covariances @ stretch.T + floor * np.eye(2)
    adapted = np.vstack([means.T, covariances.reshape(-1, 4).T[[0, 1, 3]]])
    return adapted, float(evidence + (confidence + 3) / 2 * np.linalg.slogdet(prior)[1])
