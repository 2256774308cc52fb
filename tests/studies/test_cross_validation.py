from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastaeg
from fastaeg.emotion.ratings import mood_of
from fastaeg.errors import InputError

PAPER = fastaeg.EmotionModel(encoder="paper")


def study(rng, clips=120):
    truth = rng.uniform(-0.7, 0.7, (clips, 2))
    features = truth @ rng.standard_normal((2, 10)) + rng.normal(0, 0.1, (clips, 10))
    features[rng.random(features.shape) < 0.02] = np.nan
    return 1e4 + features * np.logspace(-2, 3, 10), fastaeg.Ratings.from_moments(
        truth, np.full((clips, 2), 0.2)
    )


@pytest.mark.parametrize("encoder", ["learned", "paper"])
def test_models_and_the_svr_beat_the_constant(rng, encoder):
    features, ratings = study(rng)
    scores = fastaeg.cross_validate(
        None, ratings, features=features, folds=2, model=fastaeg.EmotionModel(encoder=encoder)
    ).scores
    assert list(scores["model"]) == [
        "AKL",
        "AED",
        "R2 valence",
        "R2 arousal",
        "r valence",
        "r arousal",
        "ALLi",
        "NDCG",
    ]
    for system in ("model", "svr"):
        assert scores[system]["AKL"].high < scores["constant"]["AKL"].low
        assert scores[system]["r valence"].value > (0.5 if encoder == "paper" else 0.9)


def test_nothing_of_a_fold_reaches_its_own_predictions(rng):
    features, ratings = study(rng, 60)
    before = fastaeg.cross_validate(None, ratings, features=features, folds=3, model=PAPER)
    first, *others = np.flatnonzero(before.folds == 0)
    features[others] *= 50
    changed = replace(ratings, values=np.where((before.folds == 0)[:, None], 0.9, ratings.values))
    after = fastaeg.cross_validate(None, changed, features=features, folds=3, model=PAPER)
    for system in before.predictions:
        assert_array_equal(before.predictions[system].means[first], after.predictions[system].means[first])


def test_groups_stay_in_one_fold(rng):
    features, ratings = study(rng, 60)
    grouped = replace(ratings, groups=tuple(str(clip % 7) for clip in range(60)))
    folds = fastaeg.cross_validate(None, grouped, features=features, folds=3, model=PAPER).folds
    assert [len(set(folds[group::7])) for group in range(7)] == [1] * 7
    with pytest.raises(InputError, match="number of groups, 7"):
        fastaeg.cross_validate(None, grouped, features=features, folds=8)


def test_audio_is_analysed_once(examples, monkeypatch):
    from fastaeg.audio.source import AudioSource

    passes, mono = [], AudioSource.mono
    monkeypatch.setattr(AudioSource, "mono", lambda self, *how: passes.append(self.name) or mono(self, *how))
    paths = sorted(examples.glob("*.ogg"))
    report = fastaeg.cross_validate(
        paths, np.eye(4, 2), folds=4, model=fastaeg.EmotionModel(4, encoder="paper")
    )
    assert (sorted(passes), sorted(report.folds)) == (list(map(str, paths)), [0, 1, 2, 3])


def test_ratings_are_scored_on_their_own_scale_beside_quadrants(rng):
    truth = rng.uniform(-0.6, 0.6, (120, 2))
    rated = fastaeg.Ratings.from_moments(
        truth[:60] + 0.3, np.full((60, 2), 0.2), clips=[f"r{i}" for i in range(60)]
    )
    moods = fastaeg.Ratings.from_quadrants([mood_of(*point) for point in truth[60:]])
    scores = fastaeg.cross_validate(
        None, fastaeg.Ratings.concatenate([rated, moods]), features=truth, folds=2
    ).scores
    assert scores["model"]["R2 valence"].value > 0.7
    assert scores["model"]["macro recall"].value > 0.7


def test_copies_of_a_clip_share_a_fold(rng):
    features, noise = rng.standard_normal((20, 6)), rng.uniform(-0.8, 0.8, (20, 2))
    report = fastaeg.cross_validate(None, noise.repeat(4, 0), features=features.repeat(4, 0), folds=4)
    assert (report.folds.reshape(20, 4) == report.folds[::4, None]).all()
    assert abs(report.predictions["svr"].means - noise.repeat(4, 0)).mean() > 0.3


def test_clips_that_agree_only_in_coarse_features_are_not_copies(rng):
    report = fastaeg.cross_validate(
        None, rng.uniform(-1, 1, (12, 2)), features=np.eye(2).repeat(6, 0) - 0.5, folds=4
    )
    assert np.bincount(report.folds).tolist() == [3, 3, 3, 3]
