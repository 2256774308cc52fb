"""The four ways in which scikit-learn starts a mixture, from its random draws and in bounded memory."""

import numpy as np
from numpy.random import RandomState

from fastaeg.arrays import Array
from fastaeg.solvers import gmm, kmeans, moments
from fastaeg.solvers.moments import Moments
from fastaeg.solvers.rows import Rows, add_up

_CHUNK_VALUES = 1 << 17


def _of_single_rows(rows: Rows, indices: Array) -> Moments:
    means = rows.take(indices).astype(np.float64)
    return Moments(np.ones(len(means)), means, np.zeros_like(means))


def _seeded(rows: Rows, count: int, random_state: RandomState) -> Moments:
    return _of_single_rows(rows, kmeans.seed_indices(rows, count, random_state))


def _random_rows(rows: Rows, count: int, random_state: RandomState) -> Moments:
    weights = rows.weights.astype(np.float64)
    chances = None if weights.min() == weights.max() else weights / weights.sum()
    too_few = bool(np.count_nonzero(weights) < count)
    return _of_single_rows(rows, random_state.choice(len(rows), count, replace=too_few, p=chances))


def _random_posteriors(rows: Rows, count: int, random_state: RandomState) -> Moments:
    pivot = moments.of_all(rows).means.astype(rows.x.dtype)
    step = max(_CHUNK_VALUES // (count + pivot.size), 256)

    def visit(x: Array, weights: Array, draws: RandomState) -> tuple[Array, Array, Array]:
        mass, (first, second) = np.zeros(count), np.zeros((2, count, pivot.size))
        for start in range(0, len(x), step):
            deviations = x[start : start + step] - pivot
            shares = draws.uniform(size=(len(deviations), count)).astype(x.dtype, copy=False)
            shares *= (weights[start : start + step] / shares.sum(axis=1))[:, None]
            mass += shares.sum(axis=0, dtype=np.float64)
            first += shares.T @ deviations
            second += shares.T @ deviations**2
        return mass, first, second

    return Moments.about(pivot, *add_up(rows.visit_drawing(visit, random_state, count)))


STARTS = {
    "kmeans": gmm.kmeans_moments,
    "k-means++": _seeded,
    "random": _random_posteriors,
    "random_from_data": _random_rows,
}
