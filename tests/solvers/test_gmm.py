from itertools import islice

import numpy as np
import pytest
from numpy.random import RandomState
from numpy.testing import assert_allclose

from fastaeg.reference import gmm as twin
from fastaeg.solvers import gmm
from fastaeg.solvers.rows import Rows


def test_em_never_loses_likelihood(rng):
    rows = Rows(rng.standard_normal((2000, 5)) ** 3)
    start = gmm.maximise(gmm.kmeans_moments(rows, 6, RandomState(0)), 1e-9)
    history = [
        value for value, _ in islice(gmm.iterate(rows, start, lambda found: gmm.maximise(found, 1e-9)), 30)
    ]
    assert np.diff(history).min() > -1e-9
    assert history[-1] > history[0] + 0.1


@pytest.mark.parametrize(
    ("dtype", "distance"), [(np.float32, 0), (np.float32, 9), (np.float64, 0), (np.float64, 11)]
)
def test_skipping_stays_within_its_bound_even_for_a_starved_component(rng, monkeypatch, dtype, distance):
    pivots, statistics = [], gmm.statistics

    def watched(x, mixture, weights, pivot, *rest, **options):
        pivots.append(pivot)
        return statistics(x, mixture, weights, pivot, *rest, **options)

    monkeypatch.setattr(gmm, "statistics", watched)
    x = rng.standard_normal((5000, 8)).astype(dtype)
    means = np.vstack([2 * rng.standard_normal((9, 8)), np.eye(8)[:1] * distance])
    parameters = gmm.Parameters(np.full(10, 0.1), means, np.ones((10, 8)))
    found = gmm.expect(Rows(x), parameters)[1]
    # EMPTY_MASS pulls a nearly empty mean towards the pivot, so the exact sums use the same one.
    pivot = pivots[-1].astype(np.float64)
    exact = gmm.Moments.about(pivot, *twin.statistics(x, parameters, np.ones(len(x)), pivot)[1:])
    for ours, theirs in zip(found, exact, strict=True):
        assert_allclose(
            ours, theirs, rtol=20 * gmm.SKIPPED_SHARE[x.itemsize], atol=20 * gmm.SKIPPED_SHARE[x.itemsize]
        )


def test_a_mean_that_jumps_far_keeps_its_small_variance(rng):
    x = (5000 + rng.standard_normal((500, 2))).astype(np.float32)
    found = gmm.expect(Rows(x), gmm.Parameters(np.ones(1), np.zeros((1, 2)), np.full((1, 2), 1e7)))[1]
    assert_allclose(found.variances[0], x.var(axis=0, dtype=np.float64), rtol=1e-5)


def test_merged_chunks_equal_one_pass(rng):
    x = 100 + rng.standard_normal((1000, 3))
    parameters = gmm.Parameters(np.full(4, 0.25), x[:4], np.ones((4, 3)))
    first, second, whole = (gmm.expect(Rows(part), parameters)[1] for part in (x[:300], x[300:], x))
    for ours, theirs in zip(first.merge(second), whole, strict=True):
        assert_allclose(ours, theirs, rtol=1e-10)
