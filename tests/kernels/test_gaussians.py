import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from fastaeg.kernels import gaussians
from fastaeg.reference import gaussians as twin

SIZES = [(1, 1), (5, 3), (33, 8), (200, 37)]
CLOSE = {np.float32: {"rtol": 2e-4, "atol": 2e-4}, np.float64: {"rtol": 1e-11, "atol": 1e-11}}


def random_gaussians(rng, count, dtype):
    sds, correlation = rng.uniform(0.2, 0.6, (2, count)), rng.uniform(-0.8, 0.8, count)
    return np.array(
        [*rng.uniform(-1, 1, (2, count)), sds[0] ** 2, correlation * sds.prod(0), sds[1] ** 2], dtype
    )


def problem(rng, n, count, dtype):
    points, theta = rng.uniform(-1, 1, (n, 2)), rng.dirichlet(np.ones(count), 7)
    return (
        points.astype(dtype),
        rng.integers(0, 7, n),
        theta.astype(dtype),
        random_gaussians(rng, count, dtype),
    )


@pytest.mark.parametrize(("n", "count"), SIZES)
def test_mixture_kernels_equal_their_twins(rng, n, count, dtype):
    points, index, theta, components = problem(rng, n, count, dtype)
    weights, out = rng.random(n).astype(dtype), np.empty((n, count), dtype)
    gaussians.log_densities(points, components, out)
    assert_allclose(out, twin.log_densities(points, components), **CLOSE[dtype])
    mixture = index, theta, components
    assert_allclose(gaussians.scores(points, *mixture), twin.scores(points, *mixture), **CLOSE[dtype])
    found, expected = (
        gaussians.statistics(points, weights, *mixture),
        twin.statistics(points, weights, *mixture),
    )
    assert_allclose(found[0], expected[0], **CLOSE[dtype])
    assert_allclose(found[1], expected[1], **CLOSE[dtype])


@pytest.mark.parametrize(("n", "count"), SIZES)
def test_paired_kernels_equal_their_twins(rng, n, count, dtype):
    points, index, _, components = problem(rng, n, count, dtype)
    a, b, clips = (random_gaussians(rng, size, dtype) for size in (n, n, 7))
    theta, out = rng.dirichlet(np.ones(count), n).astype(dtype), np.empty((5, n), dtype)
    gaussians.collapse(theta, components, out)
    assert_allclose(out, twin.collapse(theta, components), **CLOSE[dtype])
    assert_allclose(gaussians.kl(a, b), twin.kl(a, b), **CLOSE[dtype])
    assert_allclose(gaussians.kl(a, a), 0, atol=CLOSE[dtype]["atol"])
    assert_allclose(
        gaussians.paired_log_densities(points, a), twin.paired_log_densities(points, a), **CLOSE[dtype]
    )
    prior = points, rng.random(n), index, clips
    assert_allclose(gaussians.annotation_prior(*prior), twin.annotation_prior(*prior), **CLOSE[dtype])


def test_the_twin_equals_scipy(rng):
    points, _, _, components = problem(rng, 9, 1, np.float64)
    x, y, xx, xy, yy = components[:, 0]
    expected = multivariate_normal([x, y], [[xx, xy], [xy, yy]]).logpdf(points)
    assert_allclose(twin.log_densities(points, components)[:, 0], expected)


def test_a_near_component_that_theta_excludes_does_not_hide_a_far_one():
    components = np.array([[0, 1], [0, 1], [1e-4, 1e-4], [0, 0], [1e-4, 1e-4]])
    found = gaussians.scores(np.zeros((1, 2)), np.zeros(1, int), np.array([[0.0, 1.0]]), components)
    assert_allclose(found, -1e4 - np.log(2 * np.pi * 1e-4))
