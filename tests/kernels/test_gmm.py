import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastaeg.kernels import gmm
from fastaeg.kernels.gmm_statistics import statistics
from fastaeg.reference import gmm as twin

SIZES = [(1, 1, 1), (3, 2, 5), (17, 7, 3), (64, 16, 16), (301, 70, 33), (777, 39, 130), (40, 130, 2)]
TOLERANCE = {np.float32: 2e-4, np.float64: 1e-11}


def problem(rng, rows, features, count, dtype):
    x = rng.standard_normal((rows, features)).astype(dtype)
    means = (rng.standard_normal((count, features)) / 2).astype(dtype)
    parameters = rng.dirichlet(np.ones(count)), means, rng.uniform(0.7, 1.4, means.shape).astype(dtype)
    return x, parameters, gmm.pack(*parameters, dtype)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", ["log_densities", "posteriors", "scores", "labels"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_row_results_equal_the_twin_and_stay_inside_their_array(rng, size, dtype, name, order):
    x, parameters, mixture = problem(rng, *size, dtype)
    expected = getattr(twin, name)(x, parameters)
    guarded = np.full((len(x) + 2, *expected.shape[1:]), 7, np.intp if name == "labels" else dtype)
    getattr(gmm, name)(np.asarray(x, order=order), mixture, guarded[1:-1])
    assert_allclose(guarded[1:-1], expected, atol=TOLERANCE[dtype])
    assert (guarded[[0, -1]] == 7).all()


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("compact", [False, True])
def test_sums_equal_the_twin(rng, size, dtype, compact):
    x, parameters, mixture = problem(rng, *size, dtype)
    weights, close = (
        rng.integers(0, 3, len(x)).astype(dtype),
        {"atol": TOLERANCE[dtype], "rtol": TOLERANCE[dtype]},
    )
    assert_allclose(
        gmm.posterior_sum(x, mixture, weights), twin.posterior_sum(x, parameters, weights), **close
    )
    found = statistics(x, mixture, weights, parameters[1], 0.0, compact=compact)
    expected = twin.statistics(x, parameters, weights, parameters[1])
    for ours, theirs in zip(
        (found.log_likelihood, found.mass, found.first, found.second), expected, strict=True
    ):
        assert_allclose(ours, theirs, **close)
    assert_allclose(found.kept, found.mass)


def test_skipped_posteriors_are_accounted_for(rng):
    x, parameters, mixture = problem(rng, 600, 20, 9, np.float64)
    found = statistics(x, mixture, None, parameters[1], 1e-2)
    posteriors = twin.posteriors(x, parameters)
    assert_allclose(found.mass - found.kept, np.where(posteriors <= 1e-2, posteriors, 0).sum(axis=0))


def test_posteriors_sum_to_one_far_from_every_component(rng, dtype):
    x, _, mixture = problem(rng, 50, 10, 6, dtype)
    assert_allclose(gmm.posterior_sum(x * dtype(1e6), mixture).sum(), 50, rtol=1e-6)


def test_a_component_of_zero_weight_gets_no_posterior(rng, dtype):
    x, (_, means, inverse_sds), _ = problem(rng, 20, 3, 2, dtype)
    mixture = gmm.pack(np.array([0.0, 1.0]), means, inverse_sds, dtype)
    assert_allclose(gmm.posterior_sum(x, mixture), [0, 20])
