import numpy as np
from numpy.testing import assert_allclose

from fastaeg.kernels import sparse_nmf
from fastaeg.reference import sparse_nmf as twin


def test_matches_the_twin_and_keeps_zeros(rng):
    x, gain, rest = rng.random((3, 9, 128), np.float32) + 0.01
    rows, gains = rng.random((5, 128), np.float32), rng.random((9, 5), np.float32)
    rows[0, 40:] = rows[1, :70] = gains[::2, 3] = 0
    expected, out = twin.fit(x, gains, rows, gain, rest, 4), np.empty_like(x)
    sparse_nmf.fit(x, gains, sparse_nmf.basis(rows), gain, rest, 4, out)
    assert_allclose(gains, expected, rtol=1e-4)
    assert_allclose(out, expected @ rows, rtol=1e-4)
