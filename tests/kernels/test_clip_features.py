import numpy as np
import pytest
from scipy.linalg import solve_toeplitz

import fastaeg
from fastaeg.audio.clip_features import tables
from fastaeg.kernels import clip_features as kernel
from fastaeg.reference import clip_features as twin


@pytest.mark.parametrize("mood", ["anger", "calm"])
@pytest.mark.parametrize("samples", [1024, 512 * 17 + 3, 512 * 131])
def test_the_kernels_match_their_twin(examples, mood, samples):
    signal = fastaeg.load_audio(examples / f"{mood}.ogg", sample_rate=16000)[0][16000 : 16000 + samples]
    found, wanted = kernel.measure(signal, tables()), twin.measure(signal)
    assert found.shape == (37, samples // 512)
    assert (np.abs(found - wanted) <= 0.02 * np.abs(wanted).max(axis=1, keepdims=True)).all()
    assert np.isclose(found, wanted, rtol=1e-3, atol=1e-3).mean() > 0.95
    np.testing.assert_allclose(kernel.chroma(signal, tables()), twin.chroma(signal), atol=1e-3)


def test_lpc_holds_the_last_coefficient_of_each_order_of_predictor(rng):
    signal = np.convolve(rng.normal(size=512), [1, 0.8, 0.3], "same").astype(np.float32)
    lags = np.correlate(signal, signal, "full")[511:].astype(float)
    wanted = [-solve_toeplitz(lags[:order], lags[1 : order + 1])[-1] for order in range(1, 11)]
    np.testing.assert_allclose(kernel.measure(signal, tables())[13:23, 0], wanted, atol=2e-3)


@pytest.mark.parametrize("level", [0, 1e-30, 1e-9, 1, 1e4])
@pytest.mark.parametrize("cycles", [0, 0.001, 0.25, 0.5])
def test_degenerate_signals_give_finite_values_and_stable_predictors(level, cycles):
    signal = (level * np.cos(2 * np.pi * cycles * np.arange(4096))).astype(np.float32)
    found = kernel.measure(signal, tables())
    assert np.isfinite(found).all() and np.isfinite(kernel.chroma(signal, tables())).all()
    assert np.abs(found[13:23]).max() < 1
