"""A quick way to halve the sample rate, for readers that do not need the top of the band."""

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.halving import REACH, halve

_SILENCE = np.zeros(REACH, np.float32)


class Halver:
    """Stands in for `soxr.ResampleStream`. Its state is only ever replaced, so a shallow copy is a fork."""

    def __init__(self) -> None:
        self._held: Array = _SILENCE

    def resample_chunk(self, samples: Array, last: bool = False) -> Array:
        ready, self._held = halve(self._held, samples, _SILENCE) if last else halve(self._held, samples)
        return ready

    def clear(self) -> None:
        self._held = _SILENCE
