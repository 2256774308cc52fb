import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastaeg.kernels import kmeans
from fastaeg.reference import kmeans as twin

pytestmark = pytest.mark.parametrize(("n", "features", "count"), [(1, 1, 1), (19, 3, 2), (700, 37, 9)])


def problem(rng, n, features, count, dtype):
    x, centres = ((100 + rng.standard_normal((rows, features))).astype(dtype) for rows in (n, count))
    return x, rng.random(n).astype(dtype), centres, kmeans.pack(centres, x.mean(axis=0))


def test_seeding_equals_the_twin(rng, n, features, count, dtype):
    x, weights, seeds, packed = problem(rng, n, features, count, dtype)
    closest = rng.uniform(features, 3 * features, n).astype(dtype)
    potentials, nearer = kmeans.try_seeds(x, weights, closest, packed)
    assert_allclose(potentials, twin.try_seeds(x, weights, closest, seeds), rtol=1e-5)
    expected = twin.accept_seed(x, seeds, count - 1, closest)
    kmeans.accept_seed(x, seeds, count - 1, nearer, closest)
    assert_allclose(closest, expected, rtol=1e-5)
    targets = rng.uniform(0, 1.1, 20) * (weights @ closest)
    assert_array_equal(kmeans.draw(weights, closest, targets), twin.draw(weights, closest, targets))


def test_bounds_never_keep_a_wrong_label(rng, n, features, count, dtype):
    x, _, centres, _ = problem(rng, n, features, count, dtype)
    labels, margin, drift = np.zeros(n, np.int32), np.zeros(n, dtype), np.zeros(count)
    for _ in range(6):
        kmeans.assign(x, kmeans.pack(centres, x.mean(axis=0)), drift, margin, labels)
        assert_array_equal(labels, twin.assign(x, centres))
        step = rng.normal(0, 0.02, centres.shape)
        centres, shifts = centres + step, np.linalg.norm(step, axis=1)
        drift = shifts + shifts.max()


def test_sums_by_label_equal_the_twin(rng, n, features, count, dtype):
    x, weights, centres, _ = problem(rng, n, features, count, dtype)
    (old, new), pivot = (
        rng.integers(0, count, (2, n), np.int32),
        np.tile(centres[0], (count, 1)).astype(np.float64),
    )
    found = kmeans.label_moments(x, weights, old, pivot)
    for ours, theirs in zip(found, twin.label_moments(x, weights, old, pivot), strict=True):
        assert_allclose(ours, theirs, atol=1e-9)
    assert kmeans.move(x, weights, centres[0], old, new, *found[:2]) == (old != new).sum()
    for ours, theirs in zip(found[:2], twin.label_moments(x, weights, new, pivot), strict=False):
        assert_allclose(ours, theirs, atol=1e-9)
