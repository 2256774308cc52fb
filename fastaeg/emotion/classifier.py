"""The mood classifier of Xu et al. (2014): SVMs on the mixture, the voice and the accompaniment."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np

from fastaeg import archive
from fastaeg.arrays import Array
from fastaeg.audio.batches import attempt_each, require_all, sources_of
from fastaeg.audio.clip_features import FEATURE_VERSION, RATE, SOURCES, clips
from fastaeg.audio.source import Audio, AudioSource
from fastaeg.emotion.encoder import require_sound
from fastaeg.emotion.labels import FEWEST_SONGS, Label, Labelling
from fastaeg.emotion.model import BUNDLED
from fastaeg.emotion.svm import Machines, sharpened
from fastaeg.errors import AudioError, InputError, ModelFileError

# The positions in `SOURCES` whose probabilities each system sums (Eqs. 1 to 3).
SYSTEMS = {"mixture": (0,), "voice": (1,), "accompaniment": (2,), "fusion": (1, 2)}

_FOLDS = 5


def audible_clips(source: AudioSource, *, separated: bool = True) -> Array:
    """Return the features, (clips, sources, 84), of the clips that have sound, or raise why none has."""
    found = list(clips(source, separated=separated))
    most = max((clip.sound for clip in found), default=0.0)
    require_sound(source.name, source.seconds, most)
    # The end of a fade should not count as much as 15 s of music.
    return np.array([clip.features for clip in found if clip.sound >= most / 2])


def warm_up(*, separated: bool = True) -> None:
    """Load or compile what classifying a file needs."""
    import_module("fastaeg.audio.decode")
    noise = np.sin(np.arange(2 * RATE, dtype=np.float32) ** 2).reshape(-1, 2)
    list(clips(AudioSource(noise, RATE), separated=separated))


def extract(sources: Sequence[AudioSource]) -> Iterator[Array | AudioError]:
    """Yield each song's features, (clips, 3, 84), or the reason why it has none. This learns nothing."""
    return attempt_each(audible_clips, sources, warm_up)


class MoodClassifier:
    """Sorts songs into classes, such as moods, by their separated voice and accompaniment.

    Args:
        system: what decides: the "voice", the "accompaniment", their late "fusion", or the unseparated
            "mixture". `fit` learns all four, so this can be changed afterwards.
        random_state: seeds the folds that choose and calibrate the SVMs.

    Attributes:
        classes_: the labels, sorted.
        card: free text about the classifier, saved with it.

    >>> load_classifier().classes_
    ('anger', 'calm', 'happy', 'sad')
    """

    classes_: tuple[Label, ...]
    machines_: list[Machines]
    powers_: dict[str, float]

    def __init__(self, system: str = "fusion", *, random_state: int | None = 0) -> None:
        _sources(system)
        self.system, self.random_state = system, random_state
        self.card: dict[str, Any] = {}

    def fit(
        self,
        audios: Sequence[Audio],
        labels: Iterable[Label],
        *,
        groups: Iterable[Hashable] | None = None,
        sample_rate: int | None = None,
    ) -> Self:
        """Learn from songs and their labels, which are strings or whole numbers.

        Songs with one value in `groups`, such as an artist, stay in one fold while parameters are chosen.
        """
        sources = sources_of(audios, sample_rate)
        labelling = Labelling.of(labels, groups, len(sources))
        self.folds_of(labelling)
        songs = require_all(sources, extract(sources))
        return self.fit_songs(songs, labelling.with_copies_grouped(songs))

    def folds_of(self, labelling: Labelling) -> Array:
        """Return each song's fold for choosing parameters, or say why the songs are too few."""
        return labelling.folds(min(labelling.require(FEWEST_SONGS, "training"), _FOLDS), self.random_state)

    def fit_songs(self, songs: Sequence[Array], labelling: Labelling) -> Self:
        """`fit`, on the results of `extract`."""
        from fastaeg.emotion.svm_training import fit_machines, fit_power  # classifying needs no scikit-learn

        folds, labels = self.folds_of(labelling), labelling.numbers
        fits = [fit_machines([song[:, i] for song in songs], labels, folds) for i in range(len(SOURCES))]
        votes = np.array([held_out for _, held_out in fits])
        self.powers_ = {name: fit_power(votes[list(at)].sum(axis=0), labels) for name, at in SYSTEMS.items()}
        self.machines_, self.classes_ = [machines for machines, _ in fits], labelling.classes
        return self

    def predict(self, audio: Audio, *, sample_rate: int | None = None) -> Label:
        """Return one song's class. Silent, too short or unreadable audio raises `AudioError`."""
        best = int(self.predict_proba(audio, sample_rate=sample_rate).argmax())
        return self.classes_[best]

    def predict_proba(self, audio: Audio, *, sample_rate: int | None = None) -> Array:
        """Return one song's probability of each of `classes_`, taking all classes as equally common."""
        source = AudioSource(audio, sample_rate)
        probabilities = self.probabilities_of(source)
        source.warn()
        return probabilities

    def probabilities_of(self, source: AudioSource) -> Array:
        """`predict_proba`, leaving the source's notes to the caller."""
        return self.vote(audible_clips(source, separated=self.system != "mixture"), self.system)

    def vote(self, song: Array, system: str) -> Array:
        """Sum a system's probabilities over a song's `audible_clips`, and calibrate the sums."""
        machines = self._machines()
        total = np.sum([machines[i].probabilities(song[:, i]) for i in _sources(system)], axis=(0, 1))
        return sharpened(total, self.powers_[system])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier to one file, atomically."""
        parts = {name: machines.state() for name, machines in zip(SOURCES, self._machines(), strict=True)}
        settings = {
            "card": self.card,
            "classes": self.classes_,
            "system": self.system,
            "feature version": FEATURE_VERSION,
        }
        powers = {"powers": np.array([self.powers_[system] for system in SYSTEMS])}
        archive.write(path, "classifier", archive.State(settings, powers).with_parts(**parts))

    def _machines(self) -> list[Machines]:
        if not hasattr(self, "machines_"):
            raise InputError(
                "this MoodClassifier is not fitted yet; call fit, or use fastaeg.load_classifier"
            )
        return self.machines_


def _sources(system: str) -> tuple[int, ...]:
    if not isinstance(system, str) or system not in SYSTEMS:
        raise InputError(f"system must be one of {', '.join(map(repr, SYSTEMS))}; got {system!r}")
    return SYSTEMS[system]


def load_classifier(name: str | os.PathLike[str] | None = None) -> MoodClassifier:
    """Return the bundled "default" classifier, of anger, calm, happy and sad, or the classifier in a file."""
    path = BUNDLED / "classifier.npz" if name is None or name == "default" else name
    with archive.reading(path, "classifier") as state:
        if (version := state.settings["feature version"]) != FEATURE_VERSION:
            raise ModelFileError(
                f"it has version {version} of the clip features, and this fastaeg has {FEATURE_VERSION}; "
                "train it again"
            )
        classifier = MoodClassifier(state.settings["system"])
        classifier.classes_, classifier.card = tuple(state.settings["classes"]), dict(state.settings["card"])
        classifier.machines_ = [
            Machines.from_state(state.part(source), len(classifier.classes_)) for source in SOURCES
        ]
        powers = state.array("powers", len(SYSTEMS), positive=True)
        classifier.powers_ = dict(zip(SYSTEMS, powers.tolist(), strict=True))
        return classifier
