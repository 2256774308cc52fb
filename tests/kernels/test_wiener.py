import numpy as np
from numpy.testing import assert_allclose

from fastaeg.kernels import wiener


def test_covariances_and_filter_match_the_matrix_formulas(rng):
    spectra = rng.standard_normal((2, 20, 12), np.float32).view(np.complex64)
    share, band = rng.random((20, 3), np.float32), np.array([0, 1, 1, 2, 2, 2], np.uint32)
    masks, images = np.stack([share, 1 - share])[:, :, band], np.zeros((2, 4, 6), np.float32)
    covariances = np.einsum("stf,atf,btf->sfab", masks**2, spectra, spectra.conj())
    voice, backing = masks[..., None, None] * covariances[:, None]
    expected = voice @ np.linalg.solve(voice + backing, spectra.transpose(1, 2, 0)[..., None])
    wiener.add_covariances(spectra, share, band, images)
    wiener.filter_stereo(spectra, share, band, images)
    assert_allclose(spectra, expected[..., 0].transpose(2, 0, 1), atol=1e-5)
