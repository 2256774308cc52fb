"""Blocks of any size and layout to one channel at one rate. No sample depends on where blocks are cut."""

import math
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike

from fastaeg.arrays import Array
from fastaeg.audio.samples import as_rate, as_samples

# Channels cancel when their sum keeps less than this share of their energy: a correlation of -0.9 in stereo.
_CANCELLED = 0.1
# Up to this share of its output's rate, `Halver` is right to 1e-5.
_HALVED_BAND = 0.37


def _converter(rate_in: int, rate_out: int, highest_hz: float) -> Any:
    if rate_in == 2 * rate_out and highest_hz <= _HALVED_BAND * rate_out:
        from fastaeg.audio.halving import Halver  # loading audio needs no Numba

        return Halver()
    return soxr.ResampleStream(rate_in, rate_out, 1) if rate_in != rate_out else None


class MonoResampler:
    """Average the channels of a stream, then resample it.

    Where channels cancel, as in stereo with one side inverted, the opposed ones are inverted before the
    average. That is judged in fixed windows of about 0.1 s, so up to one window waits for the next block.
    With `highest_hz`, what lies above that frequency may come out wrong.
    """

    def __init__(self, rate_in: int, rate_out: int, highest_hz: float = math.inf) -> None:
        self.rate_in = as_rate(rate_in, "the audio")
        rate_out = as_rate(rate_out, "the output")
        self.inverted_seconds = 0.0
        self._window = 2 ** round(math.log2(self.rate_in / 10))
        self._waiting: Array = np.empty((0, 1), np.float32)
        self._signs: Array | None = None
        self._converter = _converter(self.rate_in, rate_out, highest_hz)

    def push(self, block: ArrayLike) -> Array:
        """Take a block shaped (n,) or (n, channels), and return the float32 samples that are ready."""
        return self.push_samples(as_samples(block, "the audio block"))

    def push_samples(self, samples: Array) -> Array:
        """`push`, for a block that `as_samples` returned."""
        channels = samples.shape[1]
        if channels != self._waiting.shape[1]:
            before = self._mix_waiting()
            self._waiting = np.empty((0, channels), np.float32)
            if len(before):
                return np.concatenate([self._resample(before), self.push_samples(samples)])
        if channels == 1:
            return self._resample(samples[:, 0].copy())
        if len(self._waiting):
            samples = np.concatenate([self._waiting, samples])
        whole = len(samples) - len(samples) % self._window
        self._waiting = samples[whole:].copy()
        return self._resample(self._mix(samples[:whole], self._window))

    def flush(self) -> Array:
        """End the stream, and return its last samples. A later `push` starts a new stream."""
        tail = self._resample(self._mix_waiting(), last=True)
        if self._converter is not None:
            self._converter.clear()
        return tail

    def _resample(self, mono: Array, last: bool = False) -> Array:
        if self._converter is None:
            return mono
        return np.ascontiguousarray(self._converter.resample_chunk(mono, last=last))

    def _mix_waiting(self) -> Array:
        mono = self._mix(self._waiting, len(self._waiting))
        self._waiting, self._signs = self._waiting[:0], None
        return mono

    def _mix(self, samples: Array, window: int) -> Array:
        """The mean of two or more channels, over a whole number of windows."""
        if not len(samples):
            return np.empty(0, np.float32)
        channels = samples.T.reshape(samples.shape[1], -1, window)
        total: Array = channels[0] + channels[1]  # far faster than np.mean across so short an axis
        for channel in channels[2:]:
            total += channel
        together, apart = np.vecdot(total, total), np.vecdot(channels, channels).sum(axis=0)
        if self._signs is not None or (together < _CANCELLED * apart).any():
            for index, row in enumerate(total):
                # Inversion lasts until the channels agree again, so that it does not flutter.
                if together[index] >= apart[index]:
                    self._signs = None
                else:
                    self._invert_opposed(channels[:, index], row, apart[index])
        total *= 1 / len(channels)
        return total.reshape(-1)

    def _invert_opposed(self, channels: Array, total: Array, energy: float) -> None:
        """Redo one window's `total` with the signs in force, choosing new ones if it cancels."""
        if self._signs is not None:
            total[:] = (self._signs * channels).sum(axis=0)
        if total @ total < _CANCELLED * energy:
            loudest = channels[np.vecdot(channels, channels).argmax()]
            opposed = np.vecdot(channels, loudest) < 0
            self._signs = np.where(opposed == opposed[0], 1, -1).astype(np.float32)[:, np.newaxis]
            total[:] = (self._signs * channels).sum(axis=0)
        if self._signs is not None:
            self.inverted_seconds += len(total) / self.rate_in
