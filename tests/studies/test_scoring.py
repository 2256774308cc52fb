import numpy as np
import pytest
from scipy.stats import multivariate_normal, pearsonr
from sklearn.metrics import r2_score

from fastaeg import Ratings
from fastaeg.solvers import planar
from fastaeg.studies.scoring import bootstrap, score


def test_scores_equal_their_definitions(rng):
    values, index = rng.uniform(-1, 1, (300, 2)), np.arange(300) % 30
    ratings = Ratings.from_points(values, index)
    truth, guess = ratings.clip_moments()[0], rng.normal(0, 0.2, (30, 2))
    found = score(ratings, planar.from_matrices(guess, np.tile(0.3 * np.eye(2), (30, 1, 1))))
    assert found["AED"].value == pytest.approx(np.linalg.norm(truth - guess, axis=1).mean())
    assert found["R2 arousal"].value == pytest.approx(r2_score(truth[:, 1], guess[:, 1]))
    assert found["r valence"].value == pytest.approx(pearsonr(truth[:, 0], guess[:, 0])[0])
    assert found["ALLi"].value == pytest.approx(
        multivariate_normal(cov=0.3 * np.eye(2)).logpdf(values - guess[index]).mean()
    )
    assert all(one.low <= one.value <= one.high for one in found.values())
    perfect = score(ratings, planar.from_matrices(*ratings.clip_moments()))
    assert [perfect[name].value for name in ("AKL", "AED", "NDCG", "R2 valence")] == pytest.approx(
        [0, 0, 1, 1]
    )


def test_quadrants_get_only_a_recall():
    ratings = Ratings.from_quadrants(["happy", "happy", "sad", "calm"])
    predicted = np.array([[1, -1, -1, 1], [1, 1, -1, -1], [1] * 4, [0] * 4, [1] * 4], float)
    assert {name: one.value for name, one in score(ratings, predicted).items()} == pytest.approx(
        {"macro recall": 2.5 / 3}
    )


def test_intervals_resample_whole_groups(rng):
    values = rng.standard_normal(100).repeat(9)
    alone, grouped = (bootstrap(lambda i: values[i].mean(), np.arange(900) // size) for size in (1, 9))
    assert (grouped.high - grouped.low, alone.high - alone.low) == pytest.approx((0.39, 0.13), rel=0.2)
