import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import spearmanr

import fastaeg
from fastaeg.audio.features import FEATURE_NAMES, FrameAnalysis
from fastaeg.errors import AudioError, ShortAudioError

RATE = 22050


def features_of(*midi):
    time = np.arange(RATE) / RATE
    tones = sum(0.1 * np.sin(2 * np.pi * 440 * 2 ** ((note - 69) / 12) * time) for note in midi)
    return dict(
        zip(FEATURE_NAMES, np.median(fastaeg.frame_features(tones, sample_rate=RATE), axis=0), strict=True)
    )


@pytest.mark.parametrize("note", [45, 46, 52, 60, 69, 83, 101])
def test_chroma_resolves_pitch_classes_down_to_the_bass(note):
    found = features_of(note)
    assert [found[f"chroma_{c}"] for c in range(12)] == pytest.approx(np.eye(12)[note % 12])
    assert found["chroma_peak"] == note


def test_a_tone_has_its_level_and_frequency():
    found = features_of(69)
    assert (found["rms"], found["zero_crossing_rate"]) == pytest.approx((0.1 / 2**0.5, 440), rel=0.02)


def test_mode_and_roughness_follow_the_ear():
    assert features_of(72, 76, 79)["mode"] > 0.1 > -0.1 > features_of(72, 75, 79)["mode"]
    assert features_of(84, 85)["roughness"] > 100 * features_of(84, 96)["roughness"]


def test_blocks_of_any_size_give_the_same_frames(rng):
    signal, analysis = rng.standard_normal(40_000, np.float32), FrameAnalysis()
    pieces = [analysis.push(block).rows for block in np.split(signal, np.sort(rng.integers(0, 40_000, 30)))]
    assert_array_equal(np.concatenate(pieces), fastaeg.frame_features(signal, sample_rate=RATE))


def test_the_mfcc_subset_is_39_of_the_70_columns(examples):
    path = examples / "sad.ogg"
    assert_array_equal(fastaeg.frame_features(path, features="mfcc"), fastaeg.frame_features(path)[:, 14:53])


@pytest.mark.parametrize("gain", [0, 1e-30, 1e-12, 1e5])
def test_features_are_finite_at_any_level(rng, gain):
    assert np.isfinite(fastaeg.frame_features(gain * rng.standard_normal(RATE), sample_rate=RATE)).all()


@pytest.mark.parametrize("length", [1, 512])
def test_a_short_clip_is_told_the_length_it_needs(length):
    with pytest.raises(ShortAudioError, match=rf"lasts {length / RATE:.3f} s.*need 0.250 s"):
        fastaeg.frame_features(np.ones(length), sample_rate=RATE)


def test_one_nan_is_refused():
    with pytest.raises(AudioError, match="NaN"):
        fastaeg.frame_features(np.r_[np.ones(RATE), np.nan], sample_rate=RATE)


def test_clip_means_rank_as_mirtoolbox_ranks_them(data):
    with (data / "musifeast/mirtoolbox.csv").open() as file:
        theirs = {row["clip"]: row for row in csv.DictReader(file)}
    paths = sorted(data.glob("musifeast/sample/*.ogg"))[::2]
    ours = np.array([fastaeg.frame_features(path).mean(axis=0) for path in paths])
    for name, column in (
        ("rms", "dynamics_rms"),
        ("zero_crossing_rate", "timbre_zerocross"),
        ("centroid", "timbre_centroid"),
    ):
        expected = [float(theirs[path.stem][f"{column}_Mean"]) for path in paths]
        assert spearmanr(ours[:, FEATURE_NAMES.index(name)], expected)[0] > 0.9
