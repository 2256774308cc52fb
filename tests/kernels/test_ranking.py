import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastaeg.kernels import ranking
from fastaeg.reference import ranking as twin


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 7, 100])
def test_scores_match_the_twin(rng, dtype, size):
    low, high = [-1, -1, 0.05, -0.04, 0.05], [1, 1, 0.3, 0.04, 0.3]
    gaussians, query = (
        rng.uniform(low, high, (size, 5)).T.astype(dtype, "C"),
        rng.uniform(low, high).astype(dtype),
    )
    tolerance = 1e-4 if dtype == np.float32 else 1e-9
    for wanted in (query, query[:2]):
        assert_allclose(
            ranking.closeness(gaussians, wanted), twin.closeness(gaussians, wanted), atol=tolerance
        )
    theta = rng.dirichlet(np.ones(size), 9).astype(dtype)
    assert_allclose(ranking.cosines(theta, theta[0]), twin.cosines(theta, theta[0]), atol=tolerance)


@pytest.mark.parametrize("n", [1, 2, 10, 203, 500])
def test_best_matches_the_twin_with_ties_and_nan(rng, n):
    for scores in (rng.normal(size=203), rng.integers(-9, -5, 203).astype(float), np.arange(203.0)):
        assert sorted(ranking.best(scores, n)) == sorted(twin.best(scores, n))
        scores[-1] = np.nan
        assert ranking.best(scores, n).tolist() == twin.best(scores, n).tolist() == [202]
