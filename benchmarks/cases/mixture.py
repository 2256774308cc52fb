"""Gaussian mixtures beside scikit-learn, blocked NumPy, torchgmm and gmmx."""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture as Peer
from threadpoolctl import ThreadpoolController

from benchmarks.case import Run
from benchmarks.inputs import real_frames
from fastaeg.arrays import Array
from fastaeg.mixture import GaussianMixture
from fastaeg.reference import gmm as twin
from fastaeg.solvers import gmm
from fastaeg.solvers.rows import Rows

ROWS = 235_000


def sgemm(size: int) -> dict[str, Any]:
    square = np.random.default_rng(0).random((size, size), np.float32)
    return {"NumPy": lambda: square @ square}


@cache
def problem(data: str, count: int) -> tuple[Array, gmm.Parameters]:
    """Rows, and a mixture a few iterations into its fit. In "overlapping", centres lie 3 SD apart."""
    rng = np.random.default_rng(0)
    if data == "frames":
        x = real_frames(ROWS)
        fitted = GaussianMixture(
            count, covariance_type="diag", max_iter=5, reg_covar=1e-3, random_state=0
        ).fit(x[::5])
        return x, gmm.Parameters(fitted.weights_, fitted.means_, fitted.covariances_)
    means = rng.normal(0, 0.25, (count, 70))
    x = (means[rng.integers(0, count, ROWS)] + rng.standard_normal((ROWS, 70))).astype(np.float32)
    return x, gmm.Parameters(np.full(count, 1 / count), means, np.ones_like(means))


def fitted(kind: type[Peer], parameters: gmm.Parameters, dtype: Any) -> Peer:
    model = kind(len(parameters.weights), covariance_type="diag", reg_covar=1e-3)
    model.weights_, model.means_, model.covariances_ = (part.astype(dtype) for part in parameters)
    model.precisions_cholesky_, model.n_features_in_ = model.covariances_**-0.5, 70
    return model


def mean_posterior(rows: int, count: int) -> dict[str, Any]:
    x, parameters = problem("frames", count)
    x, (ours, peer) = x[:rows], (fitted(kind, parameters, np.float32) for kind in (GaussianMixture, Peer))
    plain = ours.weights_, ours.means_, ours.precisions_cholesky_
    assert_allclose(ours.mean_posterior(x), twin.posterior_sum(x, plain) / rows, atol=1e-5)
    return {
        "fastaeg": lambda: ours.mean_posterior(x),
        "scikit-learn": lambda: peer.predict_proba(x).mean(axis=0),
        "NumPy twin": lambda: twin.posterior_sum(x, plain),
    }


def inference(method: str, count: int) -> dict[str, Any]:
    x, parameters = problem("frames", count)
    ours, peer = (getattr(fitted(kind, parameters, np.float32), method) for kind in (GaussianMixture, Peer))
    assert np.isclose(ours(x[:5000]), peer(x[:5000]), atol=2e-2).mean() > 0.999
    return {"fastaeg": lambda: ours(x), "scikit-learn": lambda: peer(x)}


def blocked_numpy_step(x: Array, parameters: gmm.Parameters) -> Array:
    """One EM iteration as two matrix products for every 2,048 rows. Returns the means and variances."""
    weights, means, variances = (part.astype(x.dtype) for part in parameters)
    linear = np.hstack([means / variances, -0.5 / variances]).T
    offset = np.log(weights) - 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)
    mass, sums = np.zeros(len(weights)), np.zeros(linear.shape)
    for start in range(0, len(x), 2048):
        powers = np.hstack([block := x[start : start + 2048], block * block])
        joint = powers @ linear
        joint += offset
        joint -= joint.max(axis=1, keepdims=True)
        np.exp(np.maximum(joint, -60, out=joint), out=joint)  # subnormal posteriors would slow the product
        joint /= joint.sum(axis=1, keepdims=True)
        mass += joint.sum(axis=0)
        sums += powers.T @ joint
    first, second = np.split(sums / mass, 2)
    return np.array([first.T, (second - first**2).T])


def em_iteration(data: str, count: int, dtype: Any) -> dict[str, Any]:
    x, parameters = problem(data, count)
    x = x.astype(dtype)

    def ours() -> gmm.Parameters:
        return gmm.maximise(gmm.expect(Rows(x), parameters, 1e-3)[1], 1e-3)

    def scikit_learn() -> None:
        peer = fitted(Peer, parameters, dtype)
        peer._m_step(x, peer._e_step(x)[1])

    assert_allclose(ours()[1:], blocked_numpy_step(x, parameters), atol=2e-2, rtol=1e-2)
    return {
        "fastaeg": ours,
        "scikit-learn": scikit_learn,
        "blocked NumPy": lambda: blocked_numpy_step(x, parameters),
        **(
            {"torchgmm": _torchgmm_step(x, parameters), "gmmx": _gmmx_step(x, parameters)}
            if dtype is np.float32
            else {}
        ),
    }


def _torchgmm_step(x: Array, parameters: gmm.Parameters) -> Run:
    """Its own E and M steps, without the overhead of its Lightning trainer."""
    import torch
    from torchgmm.bayes.gmm import GaussianMixtureModel, GaussianMixtureModelConfig
    from torchgmm.bayes.gmm.metrics import CovarianceAggregator, MeanAggregator

    count, data = len(parameters.weights), torch.from_numpy(x)
    model = GaussianMixtureModel(GaussianMixtureModelConfig(count, 70, "diag"))
    model.component_probs.copy_(torch.from_numpy(parameters.weights))
    model.means.copy_(torch.from_numpy(parameters.means))
    model.precisions_cholesky.copy_(torch.from_numpy(parameters.variances**-0.5))

    def step() -> None:
        responsibilities = model.forward(data)[0].exp()
        means = MeanAggregator(count, 70).forward(data, responsibilities)
        CovarianceAggregator(count, 70, "diag", 1e-3).forward(data, responsibilities, means)

    return Run(step)


def _gmmx_step(x: Array, parameters: gmm.Parameters) -> Run:
    import jax
    from gmmx import EMFitter, GaussianMixtureModelJax

    weights, means, variances = (part.astype(np.float32) for part in parameters)
    model = GaussianMixtureModelJax.from_squeezed(means, variances, weights, covariance_type="diag")
    fitter, data = EMFitter(max_iter=1, reg_covar=1e-3), jax.numpy.asarray(x)
    return Run(lambda: jax.block_until_ready(fitter.fit(data, model).gmm))


def whole_fit(count: int) -> dict[str, Any]:
    x, bounds = real_frames(ROWS), {}

    def fit(kind: type[Peer]) -> None:
        bounds[kind] = kind(count, covariance_type="diag", reg_covar=1e-3, random_state=0).fit(x).lower_bound_
        assert np.ptp(list(bounds.values())) < 1

    GaussianMixture(2, covariance_type="diag").fit(x[:1000])
    return {
        who: Run(partial(fit, kind), is_warm=True)
        for who, kind in (("fastaeg", GaussianMixture), ("scikit-learn", Peer))
    }


def small_fit() -> dict[str, Any]:
    """50,000 x 20 in five clusters, where k-means is most of the work."""
    rng = np.random.default_rng(0)
    x = rng.normal(0, 2, (5, 20))[rng.integers(5, size=50_000)] + rng.standard_normal((50_000, 20))
    ours, peer = (kind(5, covariance_type="diag", random_state=0) for kind in (GaussianMixture, Peer))
    assert_allclose(ours.fit(x).means_, peer.fit(x).means_, atol=1e-8)

    def with_one_blas_thread() -> None:
        with limits.limit(limits=1):
            ours.fit(x)

    limits = ThreadpoolController()
    return {
        "fastaeg": lambda: ours.fit(x),
        "scikit-learn": lambda: peer.fit(x),
        "fastaeg, BLAS held to one": with_one_blas_thread,
    }
