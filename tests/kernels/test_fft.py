import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from fastaeg.kernels import fft


@njit
def transform(work, plan, out):
    fft.powers(work, plan, out)


@pytest.mark.parametrize(
    ("length", "size", "bins"),
    [(8, 8, 5), (512, 512, 256), (1000, 1024, 100), (1103, 2048, 1025), (8192, 8192, 3000)],
)
def test_powers_equal_numpy(rng, length, size, bins):
    work, out = fft.sheets(size, bins)
    work[:] = rng.standard_normal(work.shape)
    expected = np.abs(np.fft.rfft(work[:length].T * np.hamming(length), size)).T[:bins] ** 2
    transform(work, fft.plan(np.hamming(length), size), out)
    assert_allclose(out, expected, atol=2e-6 * expected.max())
