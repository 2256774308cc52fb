import numpy as np
import pytest

from fastaeg.audio.features import FEATURE_NAMES, FrameAnalysis
from fastaeg.reference import frame_features as twin


def chords(rng, n):
    time = np.arange(n) / 22050
    tones = sum(
        rng.random() * np.sin(2 * np.pi * hz * time) * (1.1 + np.sin(hz * time / 50))
        for hz in rng.uniform(80, 4000, 25)
    )
    return (0.02 * tones + 0.003 * rng.standard_normal(n)).astype(np.float32)


@pytest.mark.parametrize("n", [5519, 9000, 60_000])
@pytest.mark.parametrize("noisy", [False, True])
def test_features_equal_the_twin(rng, n, noisy):
    signal = rng.standard_normal(n, np.float32) / 4 if noisy else chords(rng, n)
    found, expected = FrameAnalysis().push(signal).rows, twin.frame_features(signal)
    assert found.shape == expected.shape == ((n - 1103) // 552 - 7, 70)
    # Rounding can move a threshold by a bin or a peak, so a rare frame may differ.
    close = np.isclose(found, expected, rtol=1e-3, atol=2e-4).mean(axis=0)
    assert [name for name, share in zip(FEATURE_NAMES, close, strict=True) if share < 0.98] == []


def test_digital_silence_gives_zeros():
    assert np.abs(FrameAnalysis().push(np.zeros(9000, np.float32)).rows).max() < 1e-4
