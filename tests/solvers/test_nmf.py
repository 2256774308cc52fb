import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastaeg import parallel
from fastaeg.solvers import nmf


@pytest.mark.parametrize("exponent", [0.5, 1.0])
@pytest.mark.parametrize("order", ["C", "F"])
def test_update_follows_the_general_rule(rng, exponent, order):
    x, rest = (np.asarray(rng.uniform(0.1, 2, (37, 70)), order=order) for _ in range(2))
    left, right = rng.random((37, 5)), rng.random((5, 70))
    model = left @ right + rest
    step = (left.T @ (x / model**2) / (left.T @ (1 / model))) ** exponent
    found = nmf.update(x, left.T, right, nmf.FLOOR, exponent=exponent, rest=rest, divergence=True)
    assert_allclose(found.factor, right * step, 1e-12)
    assert found.divergence == pytest.approx((x / model - np.log(x / model) - 1).sum())


@pytest.mark.parametrize("accelerate", [False, True])
def test_the_thread_count_changes_nothing(rng, accelerate):
    x, w, h = (rng.random(shape, np.float32) for shape in [(600, 2000), (600, 4), (4, 2000)])
    results = []
    try:
        for threads in 1, 3:
            parallel.set_num_threads(threads)
            results.append(nmf.factorise(x, w, h, max_iter=3, accelerate=accelerate))
    finally:
        parallel.set_num_threads(None)
    for one, many in zip(*results, strict=True):
        assert_array_equal(one, many)


@pytest.mark.parametrize("accelerate", [False, True])
def test_dying_entries_become_zero_and_never_subnormal(rng, accelerate):
    x = (rng.random((40, 6)) ** 8 @ rng.random((6, 50)) ** 8 * rng.exponential(size=(40, 50))).astype("f4")
    w, h = rng.random((40, 6), np.float32), rng.random((6, 50), np.float32)
    for factor in nmf.factorise(x, w, h, max_iter=1500, accelerate=accelerate)[:2]:
        assert (factor == 0).any()
        assert factor[factor > 0].min() > 1e-25
