import numpy as np
import pytest
from scipy.stats import multivariate_normal

from fastaeg.solvers.ranking import fold_in, ndcg


def round_gaussians(means):
    return np.vstack([np.transpose(means), np.tile([[0.1], [0], [0.1]], len(means))])


def test_ndcg_by_hand():
    means = [[0, 0], [0.3, 0], [0.6, 0], [0.9, 0]]
    a, b, c, d = multivariate_normal([0, 0], 0.1).pdf(means)
    found = ndcg(round_gaussians(means), round_gaussians(means[::-1]), 3, np.zeros((1, 2)))
    assert found == pytest.approx((d + c + b / np.log2(3)) / (a + b + c / np.log2(3)))


def test_the_truth_scores_one_and_a_constant_ignores_the_order_of_clips(rng):
    truth, constant = round_gaussians(rng.uniform(-1, 1, (50, 2))), round_gaussians(np.zeros((50, 2)))
    assert ndcg(truth, truth) == pytest.approx(1)
    assert ndcg(truth, truth, 100, truth.T) == pytest.approx(1)
    assert ndcg(truth, constant) == pytest.approx(ndcg(truth[:, ::-1], constant))
    assert ndcg(truth, constant) < 0.4


def test_folding_in_equals_three_steps_of_em(rng):
    means, weights = rng.uniform(-1, 1, (6, 2)), np.ones(6)
    for _ in range(3):
        weights *= multivariate_normal([0.2, 0.1], 0.1).pdf(means)
        weights /= weights.sum()
    assert fold_in(round_gaussians(means), np.array([0.2, 0.1])) == pytest.approx(weights)
