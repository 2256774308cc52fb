"""The emotion of live audio."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fastaeg.arrays import Array
from fastaeg.audio.framing import ANALYSIS_RATE
from fastaeg.audio.live import LiveResampler
from fastaeg.audio.samples import as_samples
from fastaeg.audio.steps import join
from fastaeg.emotion.encoder import Encoder, Tally, check_span_length
from fastaeg.emotion.result import Emotion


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
        self._recent = self._analysis.push(np.empty(0, np.float32))

    @property
    def seconds(self) -> float:
        """How much audio has been pushed."""
        return self._samples / self._resampler.rate_in

    def push(self, block: ArrayLike) -> None:
        """Take the next samples, shaped (samples,) or (samples, channels). A refused block changes nothing."""
        samples = as_samples(block, "the audio block")
        self._samples += len(samples)
        if self._window is None and len(self._recent.times):
            # One push late, so that no push bears both a window's analysis and its theta.
            self._total += self._encoder.total(self._recent)
            self._sound += self._recent.weights.sum()
            self._recent = self._recent.take(slice(0))
        ready = self._resampler.push_samples(samples)
        if len(ready) and len((steps := self._analysis.push(ready)).times):
            self._recent = join([self._recent, steps.audible()])
            if self._window is not None:
                self._recent = self._recent.take(
                    self._recent.times + self._recent.weights / 2 > self.seconds - self._window
                )

    def emotion(self) -> Emotion:
        """Return the emotion so far, or of the window. Silence, or under 1 s of audio, raises `AudioError`."""
        steps, start = join([self._recent, self._analysis.ending(self._resampler.peek()).audible()]), 0.0
        if self._window is not None:
            start = max(self.seconds - self._window, 0.0)
            steps = steps.within(start, np.inf)
        total = self._total + self._encoder.total(steps) if len(steps.times) else self._total
        tally = Tally(start, self.seconds, total, self._sound + steps.weights.sum())
        return self._emotion_of(tally.theta("the stream"))
