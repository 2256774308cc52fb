import numpy as np

import fastaeg
from fastaeg.emotion.svm import invariants


def test_invariants_depend_on_neither_gain_nor_key(examples):
    song, rate = fastaeg.load_audio(examples / "anger.ogg")
    loud, quiet = (fastaeg.clip_features(song[rate : 6 * rate] * gain, sample_rate=rate) for gain in (1, 0.1))
    quiet[:, 72:] = np.roll(quiet[:, 72:], 5, axis=1)
    np.testing.assert_allclose(invariants(quiet), invariants(loud), rtol=1e-3, atol=1e-3)


def test_invariants_of_silence_are_finite():
    assert np.isfinite(invariants(np.zeros((1, 84), np.float32))).all()
