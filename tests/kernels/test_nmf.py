import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastaeg.kernels import nmf
from fastaeg.reference import nmf as twin

SIZES = [(1, 1, 1), (5, 3, 2), (64, 32, 4), (131, 77, 21), (70, 1100, 3)]
RTOL = {np.float32: 2e-5, np.float64: 1e-12}


def positive(rng, shape, dtype, order="C"):
    return np.asarray(rng.uniform(0.1, 2, shape), dtype, order=order)


@pytest.mark.parametrize(("n", "m", "rank"), SIZES)
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("others", ["none", "rest", "row bounds", "column bounds"])
def test_updates_equal_the_twin(rng, n, m, rank, order, others, dtype):
    x = positive(rng, (n, m), dtype, order)
    held, free = positive(rng, (rank, n), dtype), positive(rng, (rank, m), dtype)
    x[::3, ::2] = 0
    others = {
        "none": {},
        "rest": {"rest": positive(rng, (n, m), dtype, order)},
        "row bounds": {"bounds": positive(rng, (n, 1), dtype)},
        "column bounds": {"bounds": positive(rng, (1, m), dtype)},
    }[others]
    for exponent in (1.0, 0.5, 0.125):
        rule, out = (
            nmf.Rule(0.05, 4.0, exponent, 0.1, 0.2, 1e-37),
            (np.empty_like(free), np.empty_like(free)),
        )
        halves = [at for at in (slice(m // 2, m), slice(0, m // 2)) if at.stop]
        cost = sum(nmf.update(x, held, free, rule, at, out, divergence=True, **others) for at in halves)
        expected = twin.update(x, held, free, rule, **others)
        for ours, theirs in zip((*out, cost), expected, strict=True):
            assert_allclose(ours, theirs, rtol=RTOL[dtype])


@pytest.mark.parametrize(("n", "m", "rank"), SIZES)
def test_multiply_equals_the_twin(rng, n, m, rank, dtype):
    left, right, out = (
        positive(rng, (n, rank), dtype),
        positive(rng, (rank, m), dtype),
        np.empty((n, m), dtype),
    )
    nmf.multiply(left, right, out)
    assert_allclose(out, twin.multiply(left, right), rtol=RTOL[dtype])
