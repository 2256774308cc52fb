import tracemalloc

import numpy as np
import pytest

import fastaeg
from fastaeg.audio.clip_features import FEATURE_NAMES, RATE, clips
from fastaeg.audio.source import AudioSource
from fastaeg.errors import ShortAudioError


def named(signal, rate=RATE):
    return dict(zip(FEATURE_NAMES, fastaeg.clip_features(signal, sample_rate=rate)[0], strict=True))


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_a_tone_has_the_features_that_theory_gives(rate):
    found = named(0.5 * np.sin(2 * np.pi * 440 * np.arange(4 * rate) / rate), rate)
    assert len(found) == 84
    assert found["rms_mean"] == pytest.approx(0.5 / 2**0.5, rel=1e-2)
    assert found["centroid_mean"] == pytest.approx(440 / 31.25, rel=1e-2)
    assert found["zero_crossings_mean"] == pytest.approx(2 * 440 * 512 / RATE, rel=2e-2)
    assert found["lpc_1_mean"] == pytest.approx(-np.cos(2 * np.pi * 440 / RATE), abs=5e-3)
    assert found["chroma_9"] == pytest.approx(1) and found["chroma_8"] < 0.01


@pytest.mark.parametrize("windows", [80, 400])
def test_the_low_energy_fraction_is_the_share_of_quiet_windows(rng, windows):
    gains = np.resize([1, 0.1, 0.1, 0.1], windows).repeat(512)
    assert named(0.1 * gains * rng.normal(size=len(gains)))["low_energy_mean"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("seconds", "starts"),
    [(3, [0]), (15, [0]), (15.5, [0]), (20, [0, 5]), (30, [0, 15]), (47, [0, 15, 30, 32])],
)
def test_clips_follow_one_another_and_the_last_ends_with_the_song(rng, seconds, starts):
    song = rng.normal(0, 0.1, int(seconds * RATE))
    wanted = [fastaeg.clip_features(song[at * RATE :][: 15 * RATE], sample_rate=RATE)[0] for at in starts]
    np.testing.assert_array_equal(fastaeg.clip_features(song, sample_rate=RATE), wanted)


def test_silence_is_left_out_of_the_statistics(rng):
    sound = rng.normal(0, 0.1, 1024 * 60)
    alone, padded = named(sound), named(np.pad(sound, (0, 1024 * 60)))
    assert padded == pytest.approx(alone, rel=1e-5)
    assert not fastaeg.clip_features(np.zeros(RATE), sample_rate=RATE).any()


def test_less_than_a_window_is_an_error_and_one_window_is_finite(rng):
    with pytest.raises(ShortAudioError, match=r"need 0\.032 s"):
        fastaeg.clip_features(rng.normal(size=511), sample_rate=RATE)
    assert np.isfinite(fastaeg.clip_features(rng.normal(size=512), sample_rate=RATE)).all()


@pytest.mark.parametrize("gains", [[1], [1, 1], [1, 0], [1, -1], [1, 0.5, 0.2, 1, 0, 1]])
@pytest.mark.filterwarnings("ignore:.*the channels cancel")
def test_the_separated_path_gives_the_same_mixture_and_finite_stems(examples, gains):
    mono, rate = fastaeg.load_audio(examples / "anger.ogg")
    song = np.outer(mono[: 2 * rate], gains)
    (clip,) = clips(AudioSource(song, rate), separated=True)
    assert clip.features.shape == (3, 84) and np.isfinite(clip.features).all()
    np.testing.assert_allclose(
        clip.features[:1], fastaeg.clip_features(song, sample_rate=rate), rtol=2e-2, atol=2e-3
    )


def test_memory_does_not_grow_with_the_song(rng):
    def peak(minutes):
        song = np.tile(rng.normal(0, 0.1, RATE).astype(np.float32), 60 * minutes)
        tracemalloc.start()
        fastaeg.clip_features(song, sample_rate=RATE)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(10) < 1.2 * peak(2)
