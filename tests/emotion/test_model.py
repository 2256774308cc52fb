import tracemalloc

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from numpy.testing import assert_allclose

import fastaeg
from fastaeg.errors import AudioError, InputError, ShortAudioError, SilentAudioError

RATE = 22050


@pytest.fixture(scope="module", params=["paper", "default"])
def model(request):
    return fastaeg.load_model(request.param)


@pytest.fixture(scope="module")
def music(examples):
    return {
        path.stem: fastaeg.load_audio(path, sample_rate=RATE)[0] for path in sorted(examples.glob("*.ogg"))
    }


def point(emotion):
    return np.array([emotion.valence, emotion.arousal])


def test_the_examples_are_heard_as_they_were_written(model, music):
    heard = {mood: model.predict(samples, sample_rate=RATE) for mood, samples in music.items()}
    assert min(heard["happy"].arousal, heard["anger"].arousal) > max(
        heard["sad"].arousal, heard["calm"].arousal
    )
    assert heard["happy"].valence > heard["anger"].valence
    assert heard["calm"].valence > heard["sad"].valence
    assert all(np.linalg.eigvalsh(emotion.covariance).min() > 0 for emotion in heard.values())


@pytest.mark.parametrize(
    ("rate", "suffix"), [(22050, "wav"), (44100, "wav"), (48000, "flac"), (44100, "mp3")]
)
def test_rate_and_format_hardly_matter(model, music, tmp_path, rate, suffix):
    soundfile.write(path := tmp_path / f"clip.{suffix}", soxr.resample(music["happy"], RATE, rate), rate)
    assert_allclose(
        point(model.predict(path)), point(model.predict(music["happy"], sample_rate=RATE)), atol=0.05
    )


def test_silence_around_the_music_is_ignored(model, music):
    padded = np.pad(music["anger"], 5 * RATE)
    assert_allclose(
        *(point(model.predict(samples, sample_rate=RATE)) for samples in (padded, music["anger"])), atol=0.05
    )


def test_spans_equal_their_audio_alone_and_average_to_the_whole(model, music):
    song = np.concatenate([music["calm"], music["calm"], music["anger"], music["anger"]])
    spans = model.track(song, every=24, sample_rate=RATE)
    assert [(span.start, span.end, span.status) for span in spans] == [(0, 24, "ok"), (24, 48, "ok")]
    for span, half in zip(spans, np.split(song, 2), strict=True):
        assert_allclose(point(span.emotion), point(model.predict(half, sample_rate=RATE)), atol=0.07)
    whole = point(model.predict(song, sample_rate=RATE))
    assert_allclose(np.mean([point(span.emotion) for span in spans], axis=0), whole, atol=0.02)


def test_silent_and_short_spans_have_no_emotion(model, music):
    song = np.concatenate([music["happy"][: 4 * RATE], np.zeros(8 * RATE), music["happy"][: int(4.5 * RATE)]])
    spans = model.track(song, every=4, sample_rate=RATE)
    assert (
        [span.status == "ok" for span in spans]
        == [span.emotion is not None for span in spans]
        == [1, 0, 0, 1, 0]
    )
    assert spans[-1].status == "too_short"


def test_every_second_of_music_gets_a_span(model, music):
    assert [span.status for span in model.track(music["happy"], every=1, sample_rate=RATE)] == ["ok"] * 12


@pytest.mark.parametrize(
    ("samples", "error", "message"),
    [
        (np.zeros(3 * RATE), SilentAudioError, "silent"),
        (np.full(3 * RATE, 0.3), SilentAudioError, "silent"),
        (1e-4 * np.sin(np.arange(3 * RATE)), SilentAudioError, "silent"),
        (np.pad([1.0], RATE), ShortAudioError, "s of sound"),
        (np.sin(np.arange(512)), ShortAudioError, "lasts 0.0232 s; at least 1 s"),
        (np.r_[np.sin(np.arange(RATE)), np.nan], AudioError, "NaN"),
    ],
)
def test_no_music_gets_no_score(model, samples, error, message):
    with pytest.raises(error, match=message):
        model.predict(samples, sample_rate=RATE)


def test_slow_lone_notes_do_not_become_a_fast_pulse():
    time, model = np.arange(int(0.3 * RATE)) / RATE, fastaeg.load_model()

    def heard(period):
        notes = [0.2 * np.sin(2 * np.pi * hz * time) * np.exp(-12 * time) for hz in (262, 330, 392, 330) * 3]
        return point(
            model.predict(np.pad(notes, ((0, 0), (0, int((period - 0.3) * RATE)))).ravel(), sample_rate=RATE)
        )

    assert_allclose(heard(3), heard(1.5), atol=0.1)


def test_refitting_takes_an_iterator_and_drops_the_old_card(examples):
    model = fastaeg.load_model("paper").fit(examples.glob("*.ogg"), np.eye(4, 2))
    assert (model.card, model.encoder_.n_components) == ({}, 256)


def test_one_second_is_enough(model, music):
    assert model.predict(music["anger"][RATE : 2 * RATE], sample_rate=RATE).arousal > -0.2


@pytest.mark.parametrize(
    ("options", "background"),
    [
        ({"encoder": "paper", "n_components": 8}, False),
        ({"encoder": "paper", "n_components": 8, "frame_features": "mfcc"}, True),
        ({}, False),
    ],
)
def test_a_trained_model_learns_its_study_and_survives_saving(music, tmp_path, options, background):
    targets = {"happy": [-0.6, -0.6], "anger": [0.6, -0.6], "sad": [0.6, 0.6], "calm": [-0.6, 0.6]}
    clips = [part for samples in music.values() for part in np.split(samples, 4)]
    ratings = np.repeat([targets[mood] for mood in music], 4, axis=0)
    model = fastaeg.EmotionModel(**options).fit(
        clips, ratings, clips[::2] if background else None, sample_rate=RATE
    )
    model.save(tmp_path / "model")
    for mood, samples in music.items():
        found = point(model.predict(samples, sample_rate=RATE))
        assert (np.sign(found) == np.sign(targets[mood])).all()
        assert (
            found == point(fastaeg.load_model(tmp_path / "model").predict(samples, sample_rate=RATE))
        ).all()


def test_wrong_training_input_is_named(music):
    model = fastaeg.EmotionModel()
    with pytest.raises(InputError, match="not fitted"):
        model.predict(music["sad"], sample_rate=RATE)
    with pytest.raises(InputError, match="ratings are of 2 clips, but audios has 1"):
        model.fit([music["sad"]], np.zeros((2, 2)), sample_rate=RATE)
    with pytest.raises(SilentAudioError, match="audio array 1"):
        model.fit([music["sad"], np.zeros(RATE)], np.zeros((2, 2)), sample_rate=RATE)


def test_personalising_moves_towards_the_listener_and_leaves_the_model_alone(model, music):
    clips = list(music.values())
    general = np.array([point(model.predict(clip, sample_rate=RATE)) for clip in clips])
    ratings = (general - [0.4, 0]).clip(-1, 1)
    mine = model.personalize(clips, ratings, sample_rate=RATE)
    stepwise = model.personalize(clips[:1], ratings[:1], sample_rate=RATE).personalize(
        clips[1:], ratings[1:], sample_rate=RATE
    )
    personal = [point(one.predict(clips[2], sample_rate=RATE)) for one in (mine, stepwise, model)]
    assert personal[0][0] < general[2, 0] - 0.1
    assert_allclose(personal[1:], [personal[0], general[2]])
    with pytest.raises(SilentAudioError, match="audio array 0"):
        model.personalize([np.zeros(RATE)], [[0, 0]], sample_rate=RATE)


def test_memory_does_not_grow_with_length(model, rng):
    peaks, noise = [], rng.normal(0, 0.1, 600 * RATE).astype(np.float32)
    model.predict(noise[: 2 * RATE], sample_rate=RATE)
    for samples in (noise[: 60 * RATE], noise):
        tracemalloc.start()
        model.predict(samples, sample_rate=RATE)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 2e6


def test_predicting_an_array_imports_nothing_heavy(python):
    code = """
        import sys, numpy as np, fastaeg
        assert "numba" not in sys.modules
        fastaeg.predict(np.sin(np.arange(44100)), sample_rate=44100)
        print([name for name in ("av", "sklearn", "scipy.signal", "matplotlib") if name in sys.modules])
    """
    assert python(code) == "[]"


def test_a_dataframes_columns_go_by_name(rng):
    features = pd.DataFrame(rng.standard_normal((20, 3)), columns=["a", "b", "c"])
    ratings = pd.DataFrame(np.tanh(features[["a", "b"]].to_numpy()), columns=["valence", "arousal"])
    model = fastaeg.EmotionModel(4, encoder="paper").fit_features(features, ratings[["arousal", "valence"]])
    plain = fastaeg.EmotionModel(4, encoder="paper").fit_features(features.to_numpy(), ratings.to_numpy())
    expected = [emotion.valence for emotion in plain.predict_features(features)]
    for table in features.to_numpy(), features[["c", "a", "b"]].assign(title="x"):
        assert [emotion.valence for emotion in model.predict_features(table)] == pytest.approx(expected)
    with pytest.raises(InputError, match="no column 'c'"):
        model.predict_features(features[["a", "b"]])
    for call in model.predict_features, lambda table: plain.fit_features(table, ratings):
        with pytest.raises(InputError, match="2 columns named 'a'"):
            call(features[["a", "a", "b", "c"]])


def test_personalize_follows_the_clip_index_of_ratings(examples):
    model, (a, b) = fastaeg.load_model(), (examples / "sad.ogg", examples / "happy.ogg")
    values = [[0.9, 0.9], [-0.9, -0.9], [0.7, 0.5]]
    found = model.personalize([a, b], fastaeg.Ratings.from_points(values, [1, 0, 1]))
    np.testing.assert_allclose(found.aeg_.means_, model.personalize([b, a, b], values).aeg_.means_)
    with pytest.raises(InputError, match="quadrants"):
        model.personalize([a], fastaeg.Ratings.from_quadrants(["sad"]))


def test_a_card_takes_numpy_values(tmp_path):
    model = fastaeg.load_model()
    model.card = {"r": np.float32(0.5), "folds": np.arange(2)}
    model.save(tmp_path / "m.npz")
    assert fastaeg.load_model(tmp_path / "m.npz").card == {"r": 0.5, "folds": [0, 1]}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fastaeg.predict(["a.mp3", "b.mp3"]), "list of paths"),
        (lambda: fastaeg.EmotionModel(random_state=np.random.RandomState(0)), "whole number"),
        (lambda: fastaeg.read_ratings(pd.DataFrame({"clip": []})), "from_points"),
        (lambda: fastaeg.cross_validate([], [], model="paper"), "EmotionModel"),
    ],
)
def test_ordinary_mistakes_are_named(call, cause):
    with pytest.raises(fastaeg.FastaegError, match=cause):
        call()


def test_a_few_telling_features_are_not_shrunk(rng):
    features = rng.uniform(-1, 1, (150, 2))
    model = fastaeg.EmotionModel().fit_features(features, 0.8 * features + rng.normal(0, 0.03, (150, 2)))
    found = [(emotion.valence, emotion.arousal) for emotion in model.predict_features(features)]
    np.testing.assert_allclose(found, 0.8 * features, atol=0.08)


def test_numbered_and_nullable_columns(rng):
    table = pd.DataFrame(rng.standard_normal((20, 2))).astype("Float64")
    table.iloc[3, 0] = pd.NA
    model = fastaeg.EmotionModel(4, encoder="paper").fit_features(table[[1, 0]], rng.uniform(-1, 1, (20, 2)))
    expected = model.predict_features(table[[1, 0]].to_numpy(float, na_value=np.nan))
    assert [emotion.valence for emotion in model.predict_features(table)] == [e.valence for e in expected]


def test_given_names_are_never_matched_by_position(rng):
    features = rng.standard_normal((20, 2))
    model = fastaeg.EmotionModel(4, encoder="paper").fit_features(features, rng.uniform(-1, 1, (20, 2)))
    with pytest.raises(InputError, match="no column '0'"):
        model.predict_features(features, ["1", "2"])
