import numpy as np
from numba import njit

from fastaeg.kernels.simd import lanes, load_first, store_first
from fastaeg.kernels.vmath import exp2, log2


@njit
def both(x, powers, logarithms):
    for i in range(0, len(x), lanes(x)):
        values = load_first(x, 0, i, len(x) - i)
        store_first(powers, 0, i, exp2(values), len(x) - i)
        store_first(logarithms, 0, i, log2(values), len(x) - i)


def apply(x):
    powers, logarithms = np.empty_like(x), np.empty_like(x)
    both(x, powers, logarithms)
    return powers, logarithms


def units_in_last_place(found, exact):
    return np.max(np.abs(found - exact) / np.spacing(np.abs(exact).astype(found.dtype)))


def test_exp2_is_accurate(rng, dtype):
    limit = 89 if dtype == np.float32 else 899
    x = np.concatenate([rng.uniform(-limit, limit, 100_003), rng.uniform(-1, 1, 100_000)]).astype(dtype)
    assert units_in_last_place(apply(x)[0], np.exp2(x.astype(np.longdouble))) <= 3


def test_exp2_is_exact_at_integers_and_never_subnormal(dtype):
    x = np.array([0, 1, -3, -1000, -1e30, -np.inf], dtype)
    assert apply(x)[0].tolist() == [1, 2, 0.125, 0, 0, 0]


def test_log2_is_accurate_from_tiny_to_huge_and_near_one(rng, dtype):
    limit = np.finfo(dtype).maxexp - 3
    x = np.exp2(np.concatenate([rng.uniform(-limit, limit, 100_003), rng.normal(0, 0.3, 100_000)])).astype(
        dtype
    )
    assert units_in_last_place(apply(x)[1], np.log2(x.astype(np.longdouble))) <= 4
