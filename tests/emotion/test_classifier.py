import numpy as np
import pytest

import fastaeg
from benchmarks.mood_songs import prior_fingerprint
from fastaeg.audio.source import AudioSource
from fastaeg.emotion import classifier as module
from fastaeg.errors import InputError, ModelFileError, ShortAudioError, SilentAudioError

RATE = 16000


def sound(rng, kind):
    noise, time = rng.normal(0, 0.1, RATE + 4000), np.arange(RATE + 4000) / RATE
    return noise if kind == 7 else 0.05 * noise + 0.3 * np.sin(2 * np.pi * rng.uniform(300, 400) * time)


@pytest.fixture(scope="module")
def fitted():
    rng, labels = np.random.default_rng(0), np.array([7, -2] * 3)
    return fastaeg.MoodClassifier().fit([sound(rng, kind) for kind in labels], labels, sample_rate=RATE)


@pytest.mark.parametrize("system", module.SYSTEMS)
def test_every_system_learns_any_labels_and_survives_saving(fitted, rng, tmp_path, system):
    fitted.system = system
    fitted.save(tmp_path / "saved")
    loaded = fastaeg.load_classifier(tmp_path / "saved")
    assert (loaded.classes_, loaded.system) == ((-2, 7), system)
    for kind in loaded.classes_:
        song = sound(rng, kind)
        assert loaded.predict(song, sample_rate=RATE) == kind
        np.testing.assert_allclose(*(one.predict_proba(song, sample_rate=RATE) for one in (loaded, fitted)))


def test_fusion_sums_both_stems_over_all_clips(fitted, rng):
    song = np.concatenate([module.audible_clips(AudioSource(sound(rng, kind), RATE)) for kind in (7, 7, -2)])
    _, voice, accompaniment = fitted.machines_
    sums = (voice.probabilities(song[:, 1]) + accompaniment.probabilities(song[:, 2])).sum(axis=0)
    sums **= fitted.powers_["fusion"]
    np.testing.assert_allclose(fitted.vote(song, "fusion"), sums / sums.sum())


def test_a_clip_that_is_mostly_silence_has_no_vote(rng):
    song = np.pad(rng.normal(0, 0.1, 16 * RATE), (0, 20 * RATE))
    assert len(module.audible_clips(AudioSource(song, RATE), separated=False)) == 1


def test_a_class_with_too_few_songs_is_named_before_any_audio_is_read():
    with pytest.raises(InputError, match="'rare' has 2"):
        fastaeg.MoodClassifier().fit(["absent.mp3"] * 5, ["common"] * 3 + ["rare"] * 2)


def test_wrong_calls_are_explained(fitted, rng, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="system must be"):
        fastaeg.MoodClassifier("drums")
    with pytest.raises(InputError, match="not fitted"):
        fastaeg.MoodClassifier().predict(sound(rng, 7), sample_rate=RATE)
    with pytest.raises(SilentAudioError):
        fitted.predict(np.zeros(2 * RATE), sample_rate=RATE)
    with pytest.raises(ShortAudioError):
        fitted.predict(sound(rng, 7)[:100], sample_rate=RATE)
    fitted.save(tmp_path / "saved")
    with pytest.raises(ModelFileError, match="kind 'classifier'"):
        fastaeg.load_model(tmp_path / "saved")
    monkeypatch.setattr(module, "FEATURE_VERSION", 0)
    with pytest.raises(ModelFileError, match="train it again"):
        fastaeg.load_classifier(tmp_path / "saved")


def test_the_bundled_classifier_is_small_and_was_trained_with_the_bundled_prior():
    assert (module.BUNDLED / "classifier.npz").stat().st_size < 1e6
    assert fastaeg.load_classifier().card["voice prior"] == prior_fingerprint()


def test_gain_and_a_silent_ending_barely_move_the_bundled_classifier(examples):
    song, rate = fastaeg.load_audio(examples / "anger.ogg")
    classifier, song = fastaeg.load_classifier(), np.resize(song, 15 * rate)
    wanted = classifier.predict_proba(song, sample_rate=rate)
    for changed in (0.1 * song, np.pad(song, (0, 30 * rate))):
        np.testing.assert_allclose(classifier.predict_proba(changed, sample_rate=rate), wanted, atol=0.03)


def test_classifying_imports_no_scikit_learn(python, examples):
    code = f"""
        import sys, fastaeg
        fastaeg.load_classifier().predict({str(examples / "calm.ogg")!r})
        print([name for name in ("sklearn", "scipy.signal", "matplotlib") if name in sys.modules])
    """
    assert python(code) == "[]"
