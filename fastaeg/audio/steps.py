"""What an analysis gives for a stretch of audio: one row of descriptors per step."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from fastaeg.arrays import Array
from fastaeg.audio.framing import ANALYSIS_RATE
from fastaeg.audio.source import AudioSource


class Steps(NamedTuple):
    """Descriptors (n, d); each step's centre in seconds; the seconds of sound it stands for (0 if silent)."""

    rows: Array
    times: Array
    weights: Array

    def take(self, which: Array | slice) -> "Steps":
        return Steps(self.rows[which], self.times[which], self.weights[which])

    def audible(self) -> "Steps":
        return self if self.weights.all() else self.take(self.weights > 0)

    def within(self, start: float, end: float) -> "Steps":
        """The audible steps that overlap a span, each weighted by its overlap."""
        reach = self.weights / 2
        overlap = np.minimum(self.times + reach, end) - np.maximum(self.times - reach, start)
        return Steps(self.rows, self.times, overlap).take(overlap > 0)


def join(parts: Iterable[Steps]) -> Steps:
    first, *others = parts
    filled = [part for part in (first, *others) if len(part.times)] or [first]
    return filled[0] if len(filled) == 1 else Steps(*map(np.concatenate, zip(*filled, strict=True)))


class Analysis(Protocol):
    """Turns mono float32 samples at `ANALYSIS_RATE` into steps. The blocks' sizes do not matter."""

    highest_hz: float  # it reads nothing above

    def push(self, samples: Array) -> Steps:
        """Return the steps that these samples complete, in order of time."""

    def ending(self, samples: Array) -> Steps:
        """Return the steps that would follow if the audio ended with these samples. Nothing is consumed."""


def analyse(source: AudioSource, start: Callable[[], Analysis]) -> Iterator[Steps]:
    """Yield the steps of a whole source, block by block."""
    analysis = start()
    yield from map(analysis.push, source.mono(ANALYSIS_RATE, analysis.highest_hz))
    yield analysis.ending(np.empty(0, np.float32))
