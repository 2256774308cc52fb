"""Encoders, and theta of whole audio and of its spans.

An encoder gives one theta per step, from bounded local context. A span's theta is the mean over its
audible steps, so files, spans and streams share one path.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import NamedTuple, Self

import numpy as np

from fastaeg.archive import State
from fastaeg.arrays import Array
from fastaeg.audio.batches import attempt_each
from fastaeg.audio.source import AudioSource
from fastaeg.audio.steps import Analysis, Steps, analyse, join
from fastaeg.emotion.acoustic import AcousticClasses
from fastaeg.emotion.inputs import DescriptorInputs, FrameInputs, Inputs, TableInputs
from fastaeg.emotion.learned import LearnedClasses
from fastaeg.emotion.result import Status
from fastaeg.errors import AudioError, InputError, ModelFileError, ShortAudioError, SilentAudioError

MIN_SECONDS = 1.0
# A click in a silent file is not music.
MIN_SOUND_SECONDS = 0.4


_INPUTS: dict[str, type[FrameInputs | DescriptorInputs | TableInputs]] = {
    kind.kind: kind for kind in (FrameInputs, DescriptorInputs, TableInputs)
}
_CLASSES: dict[str, type[AcousticClasses | LearnedClasses]] = {
    kind.kind: kind for kind in (AcousticClasses, LearnedClasses)
}


class Encoder:
    """Reads `inputs`, and weighs each step over the latent `classes`."""

    def __init__(self, inputs: Inputs, classes: AcousticClasses | LearnedClasses) -> None:
        self.inputs, self.classes, self.n_components = inputs, classes, classes.n_components

    def start(self) -> Analysis:
        """Begin the analysis of one stream of audio."""
        return self.inputs.start()

    def total(self, steps: Steps) -> Array:
        """Return the sum of the steps' thetas times their weights, (K,) float64."""
        return self.classes.total(self.inputs.prepare(steps.rows), steps.weights)

    @property
    def offset(self) -> Array:
        """What to add to a prediction to put it on the scale of the study's ratings, (2,)."""
        return self.classes.network.offset if isinstance(self.classes, LearnedClasses) else np.zeros(2)

    def warm_up(self) -> Array:
        """Load or compile what encoding a file needs, and return the theta of some noise."""
        total = self.total(warm_up(self.start))
        return np.asarray(total / total.sum())

    def state(self) -> State:
        return State({}, {}).with_parts(inputs=self.inputs.state(), classes=self.classes.state())

    @classmethod
    def from_state(cls, state: State) -> Self:
        inputs, classes = state.part("inputs"), state.part("classes")
        if inputs.settings["kind"] not in _INPUTS or classes.settings["kind"] not in _CLASSES:
            raise ModelFileError("its kind of encoder is unknown here; upgrade fastaeg")
        loaded = _INPUTS[inputs.settings["kind"]].from_state(inputs)
        return cls(loaded, _CLASSES[classes.settings["kind"]].from_state(classes, loaded.width))


def warm_up(start: Callable[[], Analysis]) -> Steps:
    """Load or compile what analysing a file needs, and return the steps of some noise."""
    import_module("fastaeg.audio.decode")
    return join(analyse(AudioSource(np.sin(np.arange(16384, dtype=np.float32) ** 2), 44100), start))


class Tally(NamedTuple):
    """The audio from `start` to `end` seconds, as `Encoder.total` of its steps, and their weight."""

    start: float
    end: float
    total: Array
    sound: float

    @property
    def status(self) -> Status:
        return status_of(self.end - self.start, self.sound)

    def theta(self, name: str) -> Array:
        """Return the mean theta, or raise why the audio called `name` has none."""
        require_sound(name, self.end - self.start, self.sound)
        return np.asarray(self.total / self.total.sum())


def status_of(seconds: float, sound: float) -> Status:
    if seconds < MIN_SECONDS - 1e-9:
        return "too_short"
    return "ok" if sound >= MIN_SOUND_SECONDS else "too_short" if sound else "silent"


def require_sound(name: str, seconds: float, sound: float) -> None:
    status = status_of(seconds, sound)
    if status == "silent":
        raise SilentAudioError(f"{name} is silent (below -70 dBFS)")
    if status == "too_short" and seconds < MIN_SECONDS:
        raise ShortAudioError(
            f"{name} lasts {math.floor(seconds * 1e4) / 1e4:g} s; at least {MIN_SECONDS:g} s is needed"
        )
    if status == "too_short":
        raise ShortAudioError(
            f"{name} has {sound:.2g} s of sound; at least {MIN_SOUND_SECONDS:g} s is needed"
        )


def check_span_length(seconds: float, name: str) -> float:
    if not MIN_SECONDS <= seconds < math.inf:
        raise InputError(f"{name} must be {MIN_SECONDS:g} s or more, got {seconds!r}")
    return float(seconds)


def tallies(encoder: Encoder, source: AudioSource, every: float = math.inf) -> Iterator[Tally]:
    """Yield each span of `every` seconds as soon as it is complete. By default the audio is one span."""
    index, total, sound = 0, np.zeros(encoder.n_components), 0.0

    def close(end: float) -> Tally:
        nonlocal index, total, sound
        tally = Tally(index and index * every, end, total, sound)
        index, total, sound = index + 1, np.zeros_like(total), 0.0
        return tally

    for steps in analyse(source, encoder.start):
        while len(steps.times):
            end = (index + 1) * every
            inside = steps.audible() if every == math.inf else steps.within(index * every, end)
            if len(inside.times):
                total += encoder.total(inside)
                sound += inside.weights.sum()
            if steps.times[-1] + steps.weights[-1] / 2 <= end:
                break
            yield close(end)
    while (index + 1) * every < source.seconds - 1e-9:
        yield close((index + 1) * every)
    if not index or index * every < source.seconds:
        yield close(source.seconds)


def theta_of(encoder: Encoder, source: AudioSource) -> Array:
    """Return theta of the whole source, or raise why it has none."""
    (tally,) = tallies(encoder, source)
    return tally.theta(source.name)


def extract(
    sources: Sequence[AudioSource], start: Callable[[], Analysis], most_steps: int | None = None
) -> Iterator[Steps | AudioError]:
    """Yield each source's audible steps, evenly thinned to `most_steps`, or the reason why it has none."""

    def steps_of(source: AudioSource) -> Steps:
        steps = join(part.audible() for part in analyse(source, start))
        require_sound(source.name, source.seconds, steps.weights.sum())
        count = len(steps.times)
        if most_steps is not None and count > most_steps:
            return steps.take(np.linspace(0, count - 1, most_steps, dtype=int))
        return steps

    return attempt_each(steps_of, sources, lambda: warm_up(start))
