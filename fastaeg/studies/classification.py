"""Cross-validation of a mood classifier's four systems, and scores of predicted classes."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import partial

import numpy as np

from fastaeg.arrays import Array
from fastaeg.emotion.classifier import SYSTEMS, MoodClassifier
from fastaeg.emotion.labels import FEWEST_SONGS, Labelling
from fastaeg.studies.scoring import Score, bootstrap, macro_recall


def split(classifier: MoodClassifier, labelling: Labelling, folds: int) -> Array:
    """Return each song's fold, or name the class that is too small for so many."""
    purpose = f"cross-validation in {folds} folds"
    labelling.require(max(folds, -(-FEWEST_SONGS * folds // (folds - 1))), purpose)
    fold = labelling.folds(folds, classifier.random_state)
    for held in range(folds):
        labelling.take(fold != held).require(FEWEST_SONGS, f"each training set of {purpose}")
    return fold


def probabilities(classifier: MoodClassifier, songs: Sequence[Array]) -> dict[str, Array]:
    """Return each system's probabilities, (songs, classes)."""
    shape = len(songs), len(classifier.classes_)
    return {
        system: np.reshape([classifier.vote(song, system) for song in songs], shape) for system in SYSTEMS
    }


def validate_songs(
    classifier: MoodClassifier,
    songs: Sequence[Array],
    labelling: Labelling,
    fold: Array,
    progress: Callable[[range], Iterable[int]] = iter,
) -> dict[str, Array]:
    """`probabilities`, each from a classifier that was tuned and fitted without the song's fold."""
    found = {system: np.empty((len(songs), len(labelling.classes))) for system in SYSTEMS}
    for held in progress(range(fold.max() + 1)):
        seen, unseen = np.flatnonzero(fold != held), np.flatnonzero(fold == held)
        fitted = copy(classifier).fit_songs([songs[index] for index in seen.tolist()], labelling.take(seen))
        for system, values in probabilities(fitted, [songs[index] for index in unseen.tolist()]).items():
            found[system][unseen] = values
    return found


def confusions(labelling: Labelling, predicted: Array) -> Array:
    """Count the songs of each true class (row) by their predicted class number (column)."""
    count = len(labelling.classes)
    return np.bincount(labelling.numbers * count + predicted, minlength=count**2).reshape(count, count)


def _share(right: Array, among: Array, songs: Array) -> float:
    count = among[songs].sum()
    return float((right & among)[songs].sum() / count) if count else np.nan


def score(labelling: Labelling, predicted: Array) -> dict[str, Score]:
    """Score predicted class numbers. A class that is never predicted has no precision."""
    truth, groups = labelling.numbers, labelling.groups
    right = truth == predicted
    scores = {
        "macro recall": bootstrap(lambda i: macro_recall(truth[i], predicted[i]), groups),
        "accuracy": bootstrap(lambda i: right[i].mean(), groups),
    }
    for number, label in enumerate(labelling.classes):
        for name, side in (("precision", predicted), ("recall", truth)):
            scores[f"{name} {label}"] = bootstrap(partial(_share, right, side == number), groups)
    return scores
