import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastaeg
from fastaeg.audio.source import AudioSource
from fastaeg.audio.steps import analyse, join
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


@pytest.mark.parametrize(("window", "size"), [(1, 700), (3.3, 5000), (9, 2205), (9, 300_000)])
def test_a_window_weighs_each_step_by_its_overlap(model, examples, window, size):
    calm, anger = (
        fastaeg.load_audio(examples / f"{mood}.ogg", sample_rate=22050)[0] for mood in ("calm", "anger")
    )
    samples = np.concatenate([calm[:150_000], np.zeros(70_000, np.float32), anger[:200_000], calm[:100_000]])
    live, encoder, done = model.stream(22050, window=window), model.encoder_, 0
    for end in (60_000, 140_000, 300_000, 415_000, len(samples)):
        for start in range(done, end, size):
            live.push(samples[start : min(start + size, end)])
        steps = join(analyse(AudioSource(samples[:end], 22050), encoder.start))
        total, done = encoder.total(steps.within(end / 22050 - window, np.inf)), end
        assert_allclose(numbers(live.emotion()), numbers(model.emotion_of(total / total.sum())), atol=1e-6)


def test_reading_a_long_window_encodes_only_its_ends(model, rng, monkeypatch):
    live, seconds, total = model.stream(22050, window=60), [], model.encoder_.total
    for _ in range(280):
        live.push(rng.normal(0, 0.1, 5500))

    def counting(steps):
        seconds.append(steps.weights.sum())
        return total(steps)

    monkeypatch.setattr(model.encoder_, "total", counting)
    live.emotion()
    assert 0 < sum(seconds) < 10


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
