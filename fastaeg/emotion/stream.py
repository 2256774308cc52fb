"""The emotion of live audio."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fastaeg.arrays import Array
from fastaeg.audio.framing import ANALYSIS_RATE
from fastaeg.audio.live import LiveResampler
from fastaeg.audio.samples import as_samples
from fastaeg.audio.steps import Steps, join
from fastaeg.emotion.encoder import Encoder, Tally, check_span_length
from fastaeg.emotion.result import Emotion

# Steps are encoded once they hold this much sound. A window's edge is encoded again at each reading.
_PART_SECONDS = 1.0


class Stream:
    """Takes blocks of any size, in constant memory, and answers as `predict` would on the same samples.

    Make one with `EmotionModel.stream`. Use it from one thread at a time.

    >>> live = fastaeg.load_model().stream(sample_rate=48000)
    >>> live.push(np.random.default_rng(0).normal(0, 0.1, (96000, 2)))
    >>> live.emotion().arousal > 0
    True
    """

    def __init__(
        self, encoder: Encoder, emotion_of: Callable[[Array], Emotion], sample_rate: int, window: float | None
    ) -> None:
        self._encoder, self._emotion_of = encoder, emotion_of
        self._window = None if window is None else check_span_length(window, "window")
        self._analysis = encoder.start()
        self._resampler = LiveResampler(sample_rate, ANALYSIS_RATE, self._analysis.highest_hz)
        self._samples, self._total, self._sound = 0, np.zeros(encoder.n_components), 0.0
        # The total leaves out the newest steps, and the oldest, which the window's start has reached.
        self._newest = self._oldest = self._analysis.push(np.empty(0, np.float32))
        self._parts: deque[tuple[float, Steps, Array]] = deque()  # a window's total, by start in seconds

    @property
    def seconds(self) -> float:
        """How much audio has been pushed."""
        return self._samples / self._resampler.rate_in

    def push(self, block: ArrayLike) -> None:
        """Take the next samples, shaped (samples,) or (samples, channels). A refused block changes nothing."""
        samples = as_samples(block, "the audio block")
        self._samples += len(samples)
        if self._newest.weights.sum() >= _PART_SECONDS:
            self._encode_newest()  # one push late, so that none bears both a window's analysis and its theta
        ready = self._resampler.push_samples(samples)
        if len(ready) and len((steps := self._analysis.push(ready)).times):
            self._newest = self._unforgotten(self._newest, steps.audible())
        while self._parts and self._parts[0][0] < self._start:
            self._release_oldest()

    def emotion(self) -> Emotion:
        """Return the emotion so far, or of the window. Silence, or under 1 s of audio, raises `AudioError`."""
        ending = self._analysis.ending(self._resampler.peek())
        steps = join([self._oldest, self._newest, ending]).within(self._start, np.inf)
        total = self._total + self._encoder.total(steps) if len(steps.times) else self._total
        tally = Tally(self._start, self.seconds, total, self._sound + steps.weights.sum())
        return self._emotion_of(tally.theta("the stream"))

    @property
    def _start(self) -> float:
        return 0.0 if self._window is None else max(self.seconds - self._window, 0.0)

    def _unforgotten(self, *parts: Steps) -> Steps:
        steps = join(parts)
        return steps.take(steps.times + steps.weights / 2 > self._start)

    def _encode_newest(self) -> None:
        steps, total = self._newest, self._encoder.total(self._newest)
        self._total, self._sound = self._total + total, self._sound + steps.weights.sum()
        self._newest = steps.take(slice(0))
        if self._window is not None:
            self._parts.append((steps.times[0] - steps.weights[0] / 2, steps, total))

    def _release_oldest(self) -> None:
        _, steps, total = self._parts.popleft()
        self._oldest = self._unforgotten(self._oldest, steps)
        # Rounding must leave neither a negative weight, nor sound in a silent window.
        self._total = np.maximum(self._total - total, 0) if self._parts else np.zeros_like(total)
        self._sound = self._sound - steps.weights.sum() if self._parts else 0.0
