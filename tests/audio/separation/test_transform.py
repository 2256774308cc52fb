import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastaeg.audio.separation.transform import Transform


@pytest.mark.parametrize("rate", [1000, 8000, 11025, 16000, 44100, 48000, 192000])
def test_frames_last_64_ms_and_invert_exactly(rng, rate):
    transform, samples = Transform(rate), rng.standard_normal((rate // 2 + 1, 2), np.float32)
    assert 2 * transform.hop / rate == pytest.approx(0.064, rel=0.01)
    assert_allclose(transform.inverse(transform.forward(samples), len(samples)), samples, atol=1e-5)
