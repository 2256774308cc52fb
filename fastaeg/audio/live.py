"""A resampler for live audio that can show the samples it still holds back."""

import math
from copy import copy

import numpy as np
import soxr

from fastaeg.arrays import Array
from fastaeg.audio.halving import Halver
from fastaeg.audio.mono import MonoResampler

# Samples, at the lower rate, beyond which soxr's filter has no effect.
_FILTER_REACH = 256


class LiveResampler(MonoResampler):
    """A `MonoResampler` with `peek`. soxr's state cannot be copied, so the recent input is resampled anew."""

    def __init__(self, rate_in: int, rate_out: int, highest_hz: float) -> None:
        super().__init__(rate_in, rate_out, highest_hz)
        self._rate_out, common = rate_out, math.gcd(self.rate_in, rate_out)
        # Input and output samples coincide once in each period.
        self._period_in, self._period_out = self.rate_in // common, rate_out // common
        self._reach = _FILTER_REACH * max(rate_out // self.rate_in + 1, 1)
        self._recent, self._ahead = np.empty(0, np.float32), 0

    def peek(self) -> Array:
        """Return what `flush` would, without ending the stream."""
        state = self._signs, self.inverted_seconds
        tail = self._mix(self._waiting, len(self._waiting))
        self._signs, self.inverted_seconds = state
        if self._converter is None:
            return tail
        if isinstance(self._converter, Halver):
            return copy(self._converter).resample_chunk(tail, last=True)
        again: Array = soxr.resample(np.concatenate([self._recent, tail]), self.rate_in, self._rate_out)
        return again[self._ahead :]

    def _resample(self, mono: Array, last: bool = False) -> Array:
        ready = super()._resample(mono, last)
        if isinstance(self._converter, soxr.ResampleStream):
            self._ahead += len(ready)
            periods = max(self._ahead - self._reach, 0) // self._period_out
            self._recent = np.concatenate([self._recent, mono])[periods * self._period_in :].copy()
            self._ahead -= periods * self._period_out
        return ready
