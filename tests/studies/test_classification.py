import numpy as np
import pytest
from sklearn import metrics

import fastaeg
from fastaeg.emotion.labels import Labelling
from fastaeg.errors import InputError
from fastaeg.studies import classification


def test_scores_match_scikit_learn(rng):
    truth, predicted = rng.integers(3, size=(2, 60))
    labelling = Labelling.of(truth, None, 60)
    scores = classification.score(labelling, predicted)
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, predicted)
    assert [scores[f"precision {n}"].value for n in range(3)] == pytest.approx(precision)
    assert [scores[f"recall {n}"].value for n in range(3)] == pytest.approx(recall)
    assert scores["macro recall"].value == pytest.approx(recall.mean())
    assert (
        classification.confusions(labelling, predicted) == metrics.confusion_matrix(truth, predicted)
    ).all()


def test_an_artist_is_never_on_both_sides(rng):
    """Each artist's songs are alike and share an arbitrary label, so only a leak could score well."""
    artists = np.arange(40).repeat(3)
    songs = list(rng.uniform(1, 2, (40, 1, 3, 84))[artists])
    classifier, accuracy = fastaeg.MoodClassifier(), []
    for groups in (artists, None):
        labelling = Labelling.of(artists % 2, groups, len(songs))
        fold = classification.split(classifier, labelling, 2)
        found = classification.validate_songs(classifier, songs, labelling, fold)["fusion"]
        accuracy.append((found.argmax(axis=1) == labelling.numbers).mean())
    assert accuracy[0] < 0.7 < accuracy[1]


def test_a_class_too_small_for_the_folds_is_named():
    with pytest.raises(InputError, match=r"6 folds needs 6 songs .* 'b' has 5"):
        classification.split(fastaeg.MoodClassifier(), Labelling.of(list("a" * 9 + "b" * 5), None, 14), 6)
