"""From audio to emotion: an encoder, then an AEG."""

import os
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastaeg import archive
from fastaeg.arrays import Array
from fastaeg.audio.features import feature_columns
from fastaeg.audio.source import Audio, AudioSource
from fastaeg.audio.steps import Steps
from fastaeg.emotion.acoustic import TRAINING_FRAMES, AcousticEncoder
from fastaeg.emotion.aeg import AEG, as_ratings
from fastaeg.emotion.encoder import Encoder, check_span_length, extract, sources_of, tallies, theta_of
from fastaeg.emotion.ratings import Ratings
from fastaeg.emotion.result import Emotion, Span
from fastaeg.emotion.stream import Stream
from fastaeg.errors import AudioError, InputError, ModelFileError
from fastaeg.parallel import batch

BUNDLED = Path(__file__).parent / "bundled"
_BUNDLED_NAMES = {"default": "paper", "paper": "paper"}
_ENCODERS = {AcousticEncoder.kind: AcousticEncoder}


class EmotionModel:
    """Predicts the emotion of music, as a Gaussian over valence and arousal.

    Args:
        n_components: the number of latent classes, K.
        features: "all" for the 70 frame features, or "mfcc" for their 39-D subset.
        annotation_prior: see `AEG`.
        random_state: seeds the encoder's training.

    Attributes:
        encoder_: turns audio into theta.
        aeg_: turns theta into emotion.
        card: free text about the model, saved with it.

    >>> load_model().predict("examples/calm.ogg").arousal < 0.2
    True
    """

    encoder_: Encoder
    aeg_: AEG

    def __init__(
        self,
        n_components: int = 128,
        *,
        features: str = "all",
        annotation_prior: bool = True,
        random_state: int | None = 0,
    ) -> None:
        if not isinstance(n_components, int | np.integer) or n_components < 1:
            raise InputError(f"n_components must be a whole number, 1 or more; got {n_components!r}")
        feature_columns(features)
        self.n_components, self.features = int(n_components), features
        self.annotation_prior, self.random_state = annotation_prior, random_state
        self.card: dict[str, Any] = {}

    def fit(
        self,
        audios: Sequence[Audio],
        ratings: Ratings | ArrayLike,
        background_audio: Sequence[Audio] | None = None,
        *,
        sample_rate: int | None = None,
    ) -> Self:
        """Learn from `audios`, one for each of `ratings.clips`, or for each row of an (n, 2) array.

        The encoder learns from the unrated `background_audio` instead, if that is given.
        """
        sources = sources_of(audios, sample_rate)
        ratings = as_ratings(ratings, None, len(sources), "audios")
        unrated = [] if background_audio is None else sources_of(background_audio, sample_rate)
        clips, background = _all(self.extract(sources)), _all(self.extract(unrated, background=True))
        for source in sources + unrated:
            source.warn()
        return self.fit_steps(clips, ratings, background)

    def extract(
        self, sources: Sequence[AudioSource], *, background: bool = False
    ) -> Iterator[Steps | AudioError]:
        """Analyse audio for `fit_steps`. This learns nothing, so folds can share the result."""
        most_steps = -(-2 * TRAINING_FRAMES // len(sources)) if background and sources else None
        return extract(sources, AcousticEncoder.start, most_steps)

    def fit_steps(self, clips: Sequence[Steps], ratings: Ratings, background: Sequence[Steps] = ()) -> Self:
        """`fit`, on the results of `extract`."""
        if not len(ratings):
            raise InputError("there are no ratings to learn from")
        self.encoder_ = AcousticEncoder.fit(
            background or clips, self.n_components, self.features, self.random_state
        )
        self.aeg_ = AEG(annotation_prior=self.annotation_prior).fit(self.theta_of_steps(clips), ratings)
        return self

    def theta_of_steps(self, clips: Sequence[Steps]) -> Array:
        """Return theta, (clips, K), of the results of `extract`."""
        totals = np.array([self._encoder().total(clip) for clip in clips])
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))

    def theta(self, audio: Audio, *, sample_rate: int | None = None) -> Array:
        """Return the audio's weights over the latent classes, (K,)."""
        source = AudioSource(audio, sample_rate)
        theta = theta_of(self._encoder(), source)
        source.warn()
        return theta

    def predict(self, audio: Audio, *, sample_rate: int | None = None) -> Emotion:
        """Return the emotion of the whole audio. Silent, too short or unreadable audio raises `AudioError`."""
        return self.emotion_of(self.theta(audio, sample_rate=sample_rate))

    def track(self, audio: Audio, every: float = 5.0, *, sample_rate: int | None = None) -> list[Span]:
        """Return the emotion of each span of `every` seconds, from one pass over the audio."""
        source = AudioSource(audio, sample_rate)
        spans = list(self.spans(source, every))
        source.warn()
        return spans

    def spans(self, source: AudioSource, every: float) -> Iterator[Span]:
        """`track`, yielding each span as soon as its audio has arrived."""
        for tally in tallies(self._encoder(), source, check_span_length(every, "every")):
            emotion = self.emotion_of(tally.theta(source.name)) if tally.status == "ok" else None
            yield Span(float(tally.start), tally.end, tally.status, emotion)

    def emotion_of(self, theta: Array) -> Emotion:
        """Return the emotion of one theta, (K,)."""
        (mean,), (covariance,) = self.aeg_.predict(theta)
        valence, arousal = mean.clip(-1, 1).tolist()
        return Emotion(valence, arousal, covariance)

    def stream(self, sample_rate: int, *, window: float | None = None) -> Stream:
        """Start following live audio: all of it so far, or its last `window` seconds."""
        return Stream(self._encoder(), self.emotion_of, sample_rate, window)

    def personalize(
        self, audios: Sequence[Audio], ratings: ArrayLike, *, method: str = "auto", sample_rate: int | None = None
    ) -> Self:
        """Return a new model that hears as one listener does, from their ratings, (n, 2), of n audios.

        `method` is that of `AEG.adapt`. Personalising the result again equals one call with all the ratings.
        """
        sources = sources_of(audios, sample_rate)
        values = as_ratings(ratings, None, len(sources), "audios").values
        thetas = list(batch(partial(theta_of, self._encoder()), sources))
        for source in sources:
            source.warn()
        return self.adapted(np.reshape(thetas, (len(sources), self.encoder_.n_components)), values, method=method)

    def adapted(self, theta: ArrayLike, ratings: ArrayLike, *, method: str = "auto") -> Self:
        """`personalize`, for audio whose theta is known."""
        personal = copy(self)
        personal.aeg_, personal.card = self.aeg_.adapt(theta, ratings, method=method), dict(self.card)
        return personal

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically."""
        parts = {"encoder": self._encoder().state(), "aeg": self.aeg_.state()}
        archive.write(path, "emotion", archive.State({"card": self.card}, {}).with_parts(**parts))

    def _encoder(self) -> Encoder:
        if not hasattr(self, "encoder_"):
            raise InputError("this EmotionModel is not fitted yet; call fit, or use fastaeg.load_model")
        return self.encoder_


def _all(extracted: Iterable[Steps | AudioError]) -> list[Steps]:
    clips = []
    for clip in extracted:
        if isinstance(clip, AudioError):
            raise clip
        clips.append(clip)
    return clips


def load_model(name: str | os.PathLike[str] | None = None) -> EmotionModel:
    """Return the bundled default model, the bundled "paper" model, or the model in a file."""
    name = "default" if name is None else name
    path = (
        BUNDLED / f"{_BUNDLED_NAMES[name]}.npz" if isinstance(name, str) and name in _BUNDLED_NAMES else name
    )
    with archive.reading(path, "emotion") as state:
        settings = state.settings["encoder"]
        if settings["kind"] not in _ENCODERS:
            raise ModelFileError(f"its encoder, {settings['kind']!r}, is unknown here; upgrade fastaeg")
        encoder = _ENCODERS[settings["kind"]].from_state(state.part("encoder"))
        aeg = AEG.from_state(state.part("aeg"), encoder.n_components)
        model = EmotionModel(
            encoder.n_components, features=encoder.features, annotation_prior=aeg.annotation_prior
        )
        model.encoder_, model.aeg_, model.card = encoder, aeg, dict(state.settings["card"])
        return model


_default_model = cache(load_model)


def predict(audio: Audio, *, sample_rate: int | None = None) -> Emotion:
    """Return the emotion of a file or an array, by the default model.

    >>> predict("examples/happy.ogg").mood
    'happy'
    """
    return _default_model().predict(audio, sample_rate=sample_rate)
