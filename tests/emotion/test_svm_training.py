import numpy as np
import pytest
from sklearn.svm import SVC

from fastaeg.emotion import svm_training
from fastaeg.emotion.svm_training import fit_machines, fit_power


def songs_of(rng, labels, gap, clips=2):
    """Songs whose clips are nearly alike, and whose classes differ by `gap` in two columns."""
    songs = (
        1 + 0.01 * rng.normal(size=(len(labels), 1, 84)) + 1e-4 * rng.normal(size=(len(labels), clips, 84))
    )
    songs[:, :, 1:3] += 0.01 * gap * np.asarray(labels)[:, None, None]
    return list(songs)


def test_the_stored_arrays_decide_as_scikit_learn_does(rng):
    labels = np.arange(60) % 3
    songs, unseen = songs_of(rng, labels, 2), np.concatenate(songs_of(rng, labels, 2))
    machines, _ = fit_machines(songs, labels, np.arange(60) % 5)
    chances = machines.probabilities(unseen)
    for label in range(3):
        svm = SVC(C=machines.cost, gamma=machines.gamma)
        svm.fit(machines.scaler(np.concatenate(songs)), labels.repeat(2) == label)
        logits = np.log(chances[:, label] / (1 - chances[:, label]))
        assert np.corrcoef(logits, svm.decision_function(machines.scaler(unseen)))[0, 1] > 0.9999


def test_probabilities_are_calibrated_on_unseen_songs(rng):
    labels = np.arange(300) % 2
    machines, _ = fit_machines(songs_of(rng, labels, 1), labels, np.arange(300) % 5)
    truth = np.arange(2000) % 2
    chances = machines.probabilities(np.concatenate(songs_of(rng, truth, 1, clips=1)))
    assert chances.max(axis=1).mean() == pytest.approx((chances.argmax(axis=1) == truth).mean(), abs=0.08)


def test_a_rare_class_is_not_drowned(rng):
    labels = (np.arange(160) % 8 == 0).astype(int)
    machines, _ = fit_machines(songs_of(rng, labels, 3), labels, np.arange(160) % 5)
    assert machines.probabilities(np.concatenate(songs_of(rng, [1] * 100, 3))).argmax(axis=1).mean() > 0.8


def test_long_songs_are_thinned_to_bound_memory(rng, monkeypatch):
    monkeypatch.setattr(svm_training, "_MOST_CLIPS", 40)
    labels = np.arange(10) % 2
    assert len(fit_machines(songs_of(rng, labels, 0, clips=50), labels, np.arange(10) % 5)[0].vectors) <= 40


def test_the_power_undoes_a_known_flattening(rng):
    chances = rng.dirichlet(np.ones(3), 4000)
    labels = rng.multinomial(1, chances).argmax(axis=1)
    assert fit_power(5 * chances ** (1 / 1.5), labels) == pytest.approx(1.5, abs=0.1)
