import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastaeg
from fastaeg.audio.separation import model, separate, separate_blocks, stream
from fastaeg.audio.source import AudioSource
from fastaeg.errors import AudioError

RATE = 16000


@pytest.fixture(scope="module")
def music(examples):
    return fastaeg.load_audio(examples / "happy.ogg", sample_rate=RATE)[0][: 2 * RATE]


def vocals(samples, rate=RATE):
    return separate(samples, sample_rate=rate).vocals


@pytest.mark.parametrize("rate", [1000, 8000, 17000, 44100, 96000])
@pytest.mark.parametrize("shape", [(1,), (100, 1), (3, 2), (5000, 2), (5000, 6)])
def test_stems_are_finite_and_sum_to_the_input(rng, rate, shape):
    samples = rng.standard_normal(shape, np.float32)
    stems = separate(samples, sample_rate=rate)
    assert stems.vocals.shape == shape and stems.sample_rate == rate
    assert_allclose(stems.vocals + stems.accompaniment, samples, atol=1e-6, equal_nan=False)


def test_silence_gives_silence(music):
    stems = separate(np.zeros((RATE, 2)), sample_rate=RATE)
    assert not stems.vocals.any() and not stems.accompaniment.any()
    voice = vocals(np.concatenate([np.zeros(5 * RATE), music]))
    assert np.isfinite(voice).all() and not voice[: 4 * RATE].any()


@pytest.mark.parametrize("pans", [(1, 1), (1, 0), (0, 1), (1, -1), (0, 0, 1, 0, 0, 0)])
def test_one_signal_in_any_layout_gives_the_mono_result(music, pans):
    assert_allclose(vocals(np.outer(music, pans)), np.outer(vocals(music), pans), atol=1e-3, equal_nan=False)


@pytest.mark.parametrize("gain", [2.0**-60, 2.0**15])
def test_level_does_not_matter(music, gain):
    assert_allclose(vocals(music * gain) / gain, vocals(music), atol=1e-6, equal_nan=False)


@pytest.mark.parametrize("hops", [511, 511.5, 974, 1200])
def test_segments_cover_the_input_and_fade_smoothly(monkeypatch, hops):
    levels = iter([1, 2, 3])
    monkeypatch.setattr(model.Separator, "voice", lambda _, samples: samples * next(levels))
    monkeypatch.setattr(stream, "batch", map)
    voice = vocals(np.ones(int(hops * 512)))
    assert len(voice) == hops * 512 and voice[0] == 1
    assert np.abs(np.diff(voice)).max() < 1e-4


def test_threads_do_not_change_the_result(monkeypatch, music):
    monkeypatch.setattr(stream, "SEGMENT", 31)
    monkeypatch.setattr(stream, "OVERLAP", 8)
    found = []
    for threads in 1, 2:
        fastaeg.set_num_threads(threads)
        found.append(vocals(music))
    fastaeg.set_num_threads(None)
    assert_array_equal(*found)


class Joined(AudioSource):
    def __init__(self, *parts):
        super().__init__("joined")
        self.parts = parts

    def _unchecked_blocks(self):
        return iter(self.parts)


def test_joined_files_keep_the_first_form(rng):
    stereo, mono = (rng.random((8000, 2)), 16000), (rng.random((8000, 1)), 8000)
    (stems,) = separate_blocks(Joined(stereo, mono))
    assert stems.vocals.shape == (24000, 2) and stems.sample_rate == 16000
    with pytest.raises(AudioError, match="from 1 to 2 channels"):
        list(separate_blocks(Joined(mono, stereo)))


def test_a_studio_recording_is_separated(data):
    (voice, rate), (backing, _) = (
        fastaeg.load_audio(data / f"stereo/tamy/{stem}.flac", mono=False)
        for stem in ("vocals", "accompaniment")
    )
    error = vocals(voice + backing, rate) - voice
    assert 10 * np.log10(np.sum(backing**2) / np.sum(error**2)) > 5.5
