"""The estimators behind `AEG.adapt`, and the record of what a personal model was adapted with."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from fastaeg.archive import State
from fastaeg.arrays import Array
from fastaeg.emotion.ratings import Ratings, number_names
from fastaeg.errors import InputError
from fastaeg.kernels import adaptation
from fastaeg.solvers import listeners, planar
from fastaeg.solvers.listeners import ListenerPrior, Strengths

# Each method's default relevance. MLLR's only settles the directions that the ratings leave open.
_RELEVANCES = {"auto": 1.0, "map": 0.1, "mllr": 1e-4, "maplr": 5.0}
# At the paper's 0.1, one rating would leave a component with a tenth of its variance.
_COVARIANCE_RELEVANCE = 2.0
_FEWEST_LISTENERS, _FEWEST_RATINGS = 10, 5
# Far outside the scale, and reached only when MLLR extrapolates from nearly collinear ratings.
_FARTHEST_MEAN = 3.0


class Method(NamedTuple):
    name: str
    relevance: float
    covariances: bool


def method_of(name: str, relevance: float | None, covariances: bool) -> Method:
    if not isinstance(name, str) or name not in _RELEVANCES:
        raise InputError(f"method must be one of {', '.join(_RELEVANCES)}; got {name!r}")
    if covariances and name != "map":
        raise InputError(f"covariances=True is an option of method 'map', not of {name!r}")
    if relevance is None:
        return Method(name, _COVARIANCE_RELEVANCE if covariances else _RELEVANCES[name], bool(covariances))
    if name not in ("map", "maplr") and relevance != _RELEVANCES[name]:
        raise InputError(f"relevance is an option of methods 'map' and 'maplr', not of {name!r}")
    if not isinstance(relevance, Real) or not 1e-6 <= relevance <= 1e12:
        raise InputError(f"relevance must be a number in 1e-6..1e12, got {relevance!r}")
    return Method(name, float(relevance), bool(covariances))


def estimate(
    method: Method, theta: Array, ratings: Array, components: Array, prior: ListenerPrior, floor: float
) -> tuple[Array, Array | None]:
    """Return the adapted means, (K, 2), and covariances, (K, 2, 2) or None if they stay as they are."""
    if method.name == "auto":
        return planar.to_matrices(prior.regress(theta, ratings, components, floor)[0])
    if method.name == "map" and not method.covariances:
        return adaptation.map_means(theta, ratings, components, method.relevance), None
    sums = planar.statistics(ratings, np.ones(len(theta)), np.arange(len(theta)), theta, components)[1]
    if method.name == "map":
        blended = planar.blend(components, sums, components, method.relevance)
        return planar.to_matrices(planar.floor_eigenvalues(blended, floor))
    return _affine_means(components, sums, method.relevance), None


def _affine_means(components: Array, sums: Array, relevance: float) -> Array:
    """MAPLR with one map for all components. Its prior is the identity, worth about `relevance` ratings."""
    means, covariances = planar.to_matrices(components)
    inputs, precisions = np.column_stack([means, np.ones(len(means))]), np.linalg.inv(covariances)
    system = np.einsum("ki,kj,kab->iajb", sums[0][:, None] * inputs, inputs, precisions).reshape(6, 6)
    pull = np.einsum("ki,kab,bk->ia", inputs, precisions, sums[1:3]).ravel()
    ridge = relevance * np.kron(np.diag([0.5, 0.5, 1]), np.linalg.inv(covariances.mean(axis=0)))
    change = np.linalg.solve(system + ridge, pull).reshape(3, 2)
    return np.asarray((means + inputs @ change).clip(-_FARTHEST_MEAN, _FARTHEST_MEAN))


def fit_prior(theta: Array, ratings: Ratings, components: Array) -> ListenerPrior:
    """Return the prior for this music, with strengths learned from the study's listeners if it has enough."""
    prior = listeners.prior_of(theta, components)
    if ratings.listeners is None:
        return prior
    names, who = number_names(ratings.listeners)
    single = np.flatnonzero(ratings.individual)
    single = single[np.argsort(who[single], kind="stable")]
    each = np.split(single, np.searchsorted(who[single], np.arange(1, len(names))))
    known = [
        (ratings.clip_index[rows], ratings.values[rows])
        for name, rows in zip(names, each, strict=True)
        if name and len(rows) >= _FEWEST_RATINGS
    ]
    return listeners.learn(prior, theta, components, known) if len(known) >= _FEWEST_LISTENERS else prior


def prior_state(prior: ListenerPrior) -> State:
    return State({}, {"basis": prior.basis, "strengths": np.array([prior.overlap, *prior.strengths])})


def prior_from_state(state: State, n_components: int) -> ListenerPrior:
    basis = state.array("basis", None, n_components)
    overlap, *strengths = values = state.array("strengths", 7, positive=True).tolist()
    sized = 3 <= len(basis) <= 1000 and (basis[0] == 1).all() and abs(basis).max() < 1e6
    if not sized or not 1e-6 < min(values) <= max(values) < 1e4:
        raise ValueError("the listener prior is not valid")
    return ListenerPrior(basis, overlap, Strengths(*strengths))
