import numpy as np
import pytest
from numpy.random import RandomState
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans, kmeans_plusplus

from fastaeg.solvers import kmeans
from fastaeg.solvers.rows import Rows


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_same_draws_give_scikit_learns_seeds_and_clusters(rng, seed, order):
    x, weights = np.asarray(rng.standard_normal((3000, 11)), order=order), rng.random(3000)
    seeds = kmeans_plusplus(x, 12, sample_weight=weights, random_state=seed)[1]
    assert_array_equal(kmeans.seed_indices(Rows(x, weights), 12, RandomState(seed)), seeds)
    peer = KMeans(12, n_init=1, random_state=seed).fit(x, sample_weight=weights)
    centres, labels = kmeans.cluster(Rows(x, weights), 12, RandomState(seed))
    assert_array_equal(labels, peer.labels_)
    assert_allclose(centres, peer.cluster_centers_, atol=1e-10)


def test_more_clusters_than_distinct_rows():
    x = np.repeat(np.float32([[1e4, 0], [0, 1e4]]), 25, axis=0)
    centres, labels = kmeans.cluster(Rows(x), 4, RandomState(0))
    assert_array_equal(centres[labels], x)
