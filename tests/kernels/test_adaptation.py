import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastaeg.kernels import adaptation
from fastaeg.reference import adaptation as twin

SIZES = [(1, 1), (1, 5), (3, 2), (20, 32), (37, 131)]


def problem(rng, n, k):
    components = np.vstack([rng.uniform(-1, 1, (2, k)), rng.uniform(0.05, 0.2, (3, k))])
    components[3] -= 0.16
    components[3] /= 4
    return rng.dirichlet(np.full(k, 0.3), n), rng.uniform(-1, 1, (n, 2)), components


@pytest.mark.parametrize(("n", "k"), SIZES)
def test_map_means_match_the_twin(rng, n, k):
    arguments = *problem(rng, n, k), 0.1
    assert_allclose(adaptation.map_means(*arguments), twin.map_means(*arguments), atol=1e-9)


@pytest.mark.parametrize(("n", "k"), SIZES)
def test_regression_matches_the_twin(rng, n, k):
    theta, ratings, components = problem(rng, n, k)
    basis, hypotheses = np.vstack([np.ones(k), rng.normal(size=(23, k))]), rng.uniform(0.01, 1, (3, 6))
    hypotheses[1, 4] = 0
    arguments = theta, ratings, n, components, basis, hypotheses, 0.7, 8.0, 0.01
    for ours, expected in zip(adaptation.regress(*arguments), twin.regress(*arguments), strict=True):
        assert_allclose(ours, expected, atol=1e-9)


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("value", [None, np.nan, np.inf, -1.5, 2.0])
def test_normalise_matches_the_twin(rng, which, value):
    theta, ratings, _ = problem(rng, 4, 7)
    theta *= 1.005
    if value is not None:
        (theta, ratings)[which][-1, -1] = value
    expected = theta.copy()
    assert adaptation.normalise(theta, ratings) == twin.normalise(expected, ratings) == (value is None)
    if value is None:
        assert_allclose(theta, expected)
