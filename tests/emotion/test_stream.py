import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastaeg
from fastaeg.errors import AudioError, ShortAudioError, SilentAudioError


@pytest.fixture(scope="module", params=["paper", "default"])
def model(request):
    return fastaeg.load_model(request.param)


def numbers(emotion):
    return [emotion.valence, emotion.arousal, *emotion.covariance.ravel()]


@pytest.mark.parametrize(
    ("rate", "mono", "size"),
    [
        (48000, False, 1200),
        (44100, True, 333),
        (22050, False, 100_000),
        (8000, True, 77),
        (37801, True, 4096),
    ],
)
def test_any_block_size_gives_the_files_answer_at_any_moment(model, examples, rate, mono, size):
    samples = fastaeg.load_audio(examples / "happy.ogg", sample_rate=rate, mono=mono)[0]
    live, done = model.stream(sample_rate=rate), 0
    for end in (int(1.3 * rate), int(5.7 * rate), len(samples)):
        for start in range(done, end, size):
            live.push(samples[start : min(start + size, end)])
        assert_allclose(
            numbers(live.emotion()), numbers(model.predict(samples[:end], sample_rate=rate)), atol=1e-4
        )
        done = end


def test_a_window_forgets(model, examples):
    calm, anger = (
        fastaeg.load_audio(examples / f"{mood}.ogg", sample_rate=22050)[0] for mood in ("calm", "anger")
    )
    live = model.stream(22050, window=12)
    for samples in (calm, anger, anger):
        live.push(samples)
    assert_allclose(numbers(live.emotion()), numbers(model.predict(anger, sample_rate=22050)), atol=0.06)
    live.push(np.zeros(13 * 22050))
    with pytest.raises(SilentAudioError):
        live.emotion()


def test_a_refused_block_changes_nothing(model, rng):
    live = model.stream(22050)
    with pytest.raises(ShortAudioError):
        live.emotion()
    live.push(rng.normal(0, 0.1, 30_000))
    before = numbers(live.emotion())
    with pytest.raises(AudioError, match="NaN"):
        live.push([0.1, np.nan])
    assert numbers(live.emotion()) == before


@pytest.mark.parametrize("window", [None, 5])
def test_memory_is_constant(model, rng, window):
    live, block, sizes = model.stream(48000, window=window), rng.normal(0, 0.1, 48000), []
    for seconds in (12, 12, 120):
        for _ in range(seconds):
            live.push(block)
        sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.start()
    tracemalloc.stop()
    assert sizes[2] < sizes[1] + 300_000
