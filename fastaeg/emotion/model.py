"""From audio to emotion: an encoder, then an AEG."""

import os
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastaeg import archive
from fastaeg.arrays import Array
from fastaeg.audio.batches import attempt_each, require_all, sources_of
from fastaeg.audio.source import Audio, AudioSource
from fastaeg.audio.steps import Steps, join
from fastaeg.emotion.acoustic import TRAINING_FRAMES, AcousticClasses
from fastaeg.emotion.aeg import AEG, as_ratings
from fastaeg.emotion.copies import with_copies_grouped
from fastaeg.emotion.encoder import Encoder, check_span_length, extract, tallies, theta_of
from fastaeg.emotion.inputs import (
    DescriptorInputs,
    FrameInputs,
    Inputs,
    TableInputs,
    column_names,
    columns_of,
    table_steps,
)
from fastaeg.emotion.learned import LearnedClasses, style_count
from fastaeg.emotion.ratings import Ratings
from fastaeg.emotion.result import Emotion, Span
from fastaeg.emotion.stream import Stream
from fastaeg.errors import AudioError, InputError

BUNDLED = Path(__file__).parent / "bundled"
_BUNDLED_NAMES = ("default", "paper")


class EmotionModel:
    """Predicts the emotion of music, as a Gaussian over valence and arousal.

    Args:
        n_components: the number of latent classes, K. By default 128; the paper's encoder takes fewer for
            a small study.
        encoder: "learned" maps longer-term descriptors to theta with a supervised model; "paper" uses the
            acoustic GMM over frame features.
        frame_features: for the paper's encoder, "all" 70 features or their 39-D "mfcc" subset.
        annotation_prior: for the paper's encoder; see `AEG`.
        random_state: seeds the encoder's training.

    Attributes:
        encoder_: turns audio into theta.
        aeg_: turns theta into emotion.
        card: free text about the model, saved with it. Fitting clears it.

    >>> load_model().predict("examples/calm.ogg").arousal < 0
    True
    """

    encoder_: Encoder
    aeg_: AEG

    def __init__(
        self,
        n_components: int | None = None,
        *,
        encoder: str = "learned",
        frame_features: str = "all",
        annotation_prior: bool = True,
        random_state: int | None = 0,
    ) -> None:
        if n_components is not None and (not isinstance(n_components, int | np.integer) or n_components < 1):
            raise InputError(f"n_components must be a whole number, 1 or more; got {n_components!r}")
        if random_state is not None and (not isinstance(random_state, int | np.integer) or random_state < 0):
            raise InputError(f"random_state must be None or a whole number, 0 or more; got {random_state!r}")
        if encoder not in ("learned", "paper"):
            raise InputError(f"encoder must be 'learned' or 'paper', got {encoder!r}")
        if encoder == "learned":
            style_count(n_components)
            if frame_features != "all" or not annotation_prior:
                raise InputError(
                    "the frame features and the annotation prior are settings of the 'paper' encoder"
                )
        self.n_components, self.encoder, self.frame_features = n_components, encoder, frame_features
        self.annotation_prior, self.random_state = annotation_prior, random_state
        self._audio_inputs = FrameInputs(frame_features) if encoder == "paper" else DescriptorInputs()
        self.card: dict[str, Any] = {}

    @property
    def offset_(self) -> Array:
        """What to add to (valence, arousal) to reach the zero of the rated study, if quadrants set the model's."""
        return self._encoder().offset

    def fit(
        self,
        audios: Sequence[Audio],
        ratings: Ratings | ArrayLike,
        background_audio: Sequence[Audio] | None = None,
        *,
        sample_rate: int | None = None,
    ) -> Self:
        """Learn from `audios`, one for each of `ratings.clips`, or for each row of an (n, 2) array.

        The acoustic GMM, or the learned encoder's styles, come from the unrated `background_audio` if given.
        """
        sources = sources_of(audios, sample_rate)
        ratings = as_ratings(ratings, None, len(sources), "audios")
        background = (
            [] if background_audio is None else self.analyse(background_audio, sample_rate, background=True)
        )
        return self.fit_steps(require_all(sources, self.extract(sources)), ratings, background)

    def fit_features(
        self, features: ArrayLike, ratings: Ratings | ArrayLike, names: Sequence[str] | None = None
    ) -> Self:
        """Learn from your own features, (clips, columns), in place of audio. NaN marks a missing value.

        `names` are the columns', by default those of a DataFrame.
        """
        clips = table_steps(features)
        inputs = TableInputs.fit(join(clips).rows, column_names(features) if names is None else names)
        return self._fit(inputs, clips, as_ratings(ratings, None, len(clips), "features"), ())

    def predict_features(self, features: ArrayLike, names: Sequence[str] | None = None) -> list[Emotion]:
        """Return the emotion of each row of features, for a model from `fit_features`.

        Columns are matched by `names` if given, and by a DataFrame's labels if both sides have names.
        """
        table = columns_of(features, names, self.feature_names())
        return [self.emotion_of(theta) for theta in self.theta_of_steps(table_steps(table))]

    def feature_names(self) -> tuple[str, ...]:
        """Return the names of the columns that `predict_features` takes."""
        if not isinstance(inputs := self._encoder().inputs, TableInputs):
            raise InputError("this model was trained on audio, so it cannot take a table of features")
        return inputs.columns

    def extract(
        self, sources: Sequence[AudioSource], *, background: bool = False
    ) -> Iterator[Steps | AudioError]:
        """Analyse audio for `fit_steps`. This learns nothing, so folds can share the result."""
        most_steps = -(-2 * TRAINING_FRAMES // len(sources)) if background and sources else None
        return extract(sources, self._audio_inputs.start, most_steps)

    def analyse(
        self, audios: Sequence[Audio], sample_rate: int | None = None, *, background: bool = False
    ) -> list[Steps]:
        """`extract`, raising the first error."""
        sources = sources_of(audios, sample_rate)
        return require_all(sources, self.extract(sources, background=background))

    def fit_steps(self, clips: Sequence[Steps], ratings: Ratings, background: Sequence[Steps] = ()) -> Self:
        """`fit`, on analysed audio."""
        return self._fit(self._audio_inputs, clips, ratings, background)

    def _fit(
        self, inputs: Inputs, clips: Sequence[Steps], ratings: Ratings, background: Sequence[Steps]
    ) -> Self:
        if not len(ratings):
            raise InputError("there are no ratings to learn from")
        self.card = {}  # it described another fit
        ratings = with_copies_grouped(ratings, clips)
        aeg, unrated = (
            AEG(annotation_prior=self.annotation_prior),
            [inputs.prepare(clip.rows) for clip in background],
        )
        if self.encoder == "paper":
            pool = unrated or [inputs.prepare(clip.rows) for clip in clips]
            self.encoder_ = Encoder(inputs, AcousticClasses.fit(pool, self.n_components, self.random_state))
            self.aeg_ = aeg.fit(self.theta_of_steps(clips), ratings)
            return self
        rated = np.unique(ratings.clip_index)
        clips, ratings = [clips[index] for index in rated], ratings.take_clips(rated)
        prepared = [clip._replace(rows=inputs.prepare(clip.rows)) for clip in clips]
        classes, components = LearnedClasses.fit(
            prepared, ratings, unrated, self.n_components, self.random_state
        )
        self.encoder_ = Encoder(inputs, classes)
        self.aeg_ = aeg.adopt(components, self.theta_of_steps(clips), ratings)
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
        return Emotion.of(mean, covariance)

    def stream(self, sample_rate: int, *, window: float | None = None) -> Stream:
        """Start following live audio: all of it so far, or its last `window` seconds."""
        return Stream(self._encoder(), self.emotion_of, sample_rate, window)

    def personalize(
        self,
        audios: Sequence[Audio],
        ratings: Ratings | ArrayLike,
        *,
        method: str = "auto",
        sample_rate: int | None = None,
    ) -> Self:
        """Return a new model that hears as one listener does, from their ratings, (n, 2), of n audios.

        With a `Ratings`, there is one audio for each of its clips. `method` is that of `AEG.adapt`.
        Personalising the result again equals one call with all the ratings.
        """
        sources = sources_of(audios, sample_rate)
        own, encoder = as_ratings(ratings, None, len(sources), "audios"), self._encoder()
        if not own.individual.all():
            raise InputError("personalize needs a listener's own ratings, not quadrants or means of many")
        thetas = require_all(sources, attempt_each(partial(theta_of, encoder), sources, encoder.warm_up))
        rows = np.reshape(thetas, (len(sources), encoder.n_components))[own.clip_index]
        return self.adapted(rows, own.values, method=method)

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


def load_model(name: str | os.PathLike[str] | None = None) -> EmotionModel:
    """Return the bundled default model, the bundled "paper" model, or the model in a file."""
    name = "default" if name is None else name
    with archive.reading(BUNDLED / f"{name}.npz" if name in _BUNDLED_NAMES else name, "emotion") as state:
        encoder = Encoder.from_state(state.part("encoder"))
        aeg = AEG.from_state(state.part("aeg"), encoder.n_components)
        model = EmotionModel(
            encoder.n_components,
            encoder=encoder.classes.kind,
            frame_features=encoder.inputs.subset if isinstance(encoder.inputs, FrameInputs) else "all",
            annotation_prior=aeg.annotation_prior,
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
