"""Diagonal and spherical Gaussian mixtures: EM and inference."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState
from numpy.typing import DTypeLike

from fastaeg.arrays import Array
from fastaeg.kernels import gmm
from fastaeg.kernels.gmm_statistics import Statistics, statistics
from fastaeg.solvers import kmeans, moments
from fastaeg.solvers.moments import EMPTY_MASS, Moments
from fastaeg.solvers.rows import Rows, add_up

# By bytes per value: posteriors this small are left out of the means and variances...
SKIP_BELOW = {4: 1e-8, 8: 1e-15}
# ...unless together they exceed this share of some component's mass.
SKIPPED_SHARE = {4: 1e-5, 8: 1e-11}
# Moments are summed again if (mean - the point they were summed about)**2 / variance exceeds this.
_CANCELLATION = {4: 100.0, 8: 1e5}


class Parameters(NamedTuple):
    """Weights (K,), means (K, features), and variances (K, features) or, if spherical, (K, 1)."""

    weights: Array
    means: Array
    variances: Array

    def packed(self, dtype: DTypeLike) -> gmm.Mixture:
        return gmm.pack(self.weights, self.means, 1 / np.sqrt(self.variances), dtype)


def expect(rows: Rows, parameters: Parameters, reg_covar: float = 0.0) -> tuple[float, Moments]:
    """The E-step: return the mean log-likelihood, and the moments of the rows under each posterior.

    Rounding errors in the variances need only be small beside `reg_covar`, which the M-step will add.
    """
    mixture, size = parameters.packed(rows.x.dtype), rows.x.itemsize

    def sweep(around: Array, skip_below: float, compact: bool) -> tuple[Statistics, Moments]:
        pivot = around.astype(rows.x.dtype)

        def visit(x: Array, weights: Array, at: slice) -> Statistics:
            return statistics(x, mixture, weights, pivot, skip_below, compact=compact)

        sums = Statistics(*add_up(rows.visit(visit, len(pivot))))
        return sums, Moments.about(pivot, sums.kept, sums.first, sums.second)

    def cancels(found: Parameters | Moments, about: Array) -> bool:
        tolerated = _CANCELLATION[size] * (found.variances + reg_covar) + 1e-12 * parameters.variances
        return bool(((found.means - about) ** 2 > tolerated).any())

    compact = not cancels(parameters, mixture.centre)
    sums, found = sweep(parameters.means, SKIP_BELOW[size], compact)
    starved = (sums.mass - sums.kept > SKIPPED_SHARE[size] * (sums.mass + EMPTY_MASS)).any()
    if (
        starved
        or cancels(found, parameters.means.astype(rows.x.dtype))
        or (compact and cancels(found, mixture.centre))
    ):
        sums, found = sweep(found.means, 0.0 if starved else SKIP_BELOW[size], False)
    return sums.log_likelihood / float(sums.mass.sum()), found._replace(mass=sums.mass)


def maximise(found: Moments, reg_covar: float, *, spherical: bool = False) -> Parameters:
    """The M-step."""
    mass = found.mass + EMPTY_MASS
    variances = found.variances.mean(axis=1, keepdims=True) if spherical else found.variances
    return Parameters(mass / mass.sum(), found.means, variances + reg_covar)


def kmeans_moments(rows: Rows, count: int, random_state: RandomState) -> Moments:
    """Return the moments of k-means clusters, from which EM starts."""
    centres, labels = kmeans.cluster(rows, count, random_state)
    return moments.of_labels(rows, labels, centres)


def iterate(
    rows: Rows, parameters: Parameters, m_step: Callable[[Moments], Parameters], reg_covar: float = 0.0
) -> Iterator[tuple[float, Parameters]]:
    """Run EM without end. Yield the log-likelihood before each step, and the result after."""
    while True:
        log_likelihood, found = expect(rows, parameters, reg_covar)
        parameters = m_step(found)
        yield log_likelihood, parameters


def _cast(block: Array, mixture: gmm.Mixture) -> Array:
    """Inference runs in the mixture's dtype; converting block by block never copies the whole input."""
    return block.astype(mixture.scale.dtype, copy=False)


def _fill(
    kernel: Callable[[Array, gmm.Mixture, Array], None], x: Array, mixture: gmm.Mixture, out: Array
) -> Array:
    Rows(x).map(
        lambda block, at: kernel(_cast(block, mixture), mixture, out[at]),
        mixture.n_components,
        any_order=True,
    )
    return out


def posteriors(x: Array, mixture: gmm.Mixture) -> Array:
    return _fill(gmm.posteriors, x, mixture, np.empty((len(x), mixture.n_components), mixture.scale.dtype))


def scores(x: Array, mixture: gmm.Mixture) -> Array:
    return _fill(gmm.scores, x, mixture, np.empty(len(x), mixture.scale.dtype))


def labels(x: Array, mixture: gmm.Mixture) -> Array:
    return _fill(gmm.labels, x, mixture, np.empty(len(x), np.intp))


def posterior_sum(x: Array, mixture: gmm.Mixture, weights: Array | None = None) -> Array:
    """Return the weighted sum of the rows' posteriors, in float64."""

    def visit(block: Array, at: slice) -> Array:
        return gmm.posterior_sum(_cast(block, mixture), mixture, None if weights is None else weights[at])

    parts = Rows(x).map(visit, mixture.n_components, any_order=True)
    return sum(parts[1:], parts[0])
