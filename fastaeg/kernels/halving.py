"""Halve a sample rate with a half-band filter, of whose taps every second one is zero."""

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.buffers import lane_count
from fastaeg.kernels.compiling import kernel
from fastaeg.kernels.simd import every_second, lanes, store, store_first, vector
from fastaeg.kernels.vmath import fma

_PAIRS = 14
REACH = 2 * _PAIRS - 1

_CHUNK = 2048
_ROOM = np.zeros(2 * lane_count(np.float32), np.float32)  # the last vectors read past the samples
_OFFSETS = np.arange(1, REACH + 1, 2)
_TAPS = (0.5 * np.sinc(_OFFSETS / 2) * np.kaiser(2 * REACH + 1, 11)[REACH + _OFFSETS]).astype(np.float32)


@kernel
def _halve(signal: Array, even: Array, out: Array) -> None:
    for start in range(0, len(out), _CHUNK):
        count = min(_CHUNK, len(out) - start)
        for i in range(0, count + REACH, lanes(signal)):
            store(even, 0, i, every_second(signal, 0, 2 * (start + i)))
        for i in range(0, count, lanes(signal)):
            value = 0.5 * every_second(signal, 0, 2 * (start + i) + REACH)
            for k in range(_PAIRS):
                pair = vector(even, 0, i + _PAIRS - 1 - k) + vector(even, 0, i + _PAIRS + k)
                value = fma(pair, _TAPS[k], value)
            store_first(out, 0, start + i, value, count - i)


def halve(*parts: Array) -> tuple[Array, Array]:
    """Filter the joined float32 parts at samples REACH, REACH + 2... as far as they go.

    Return the results, and the samples with which the next call must start.
    """
    signal = np.concatenate([*parts, _ROOM])
    length = len(signal) - len(_ROOM)
    out = np.empty(max((length + 1) // 2 - REACH, 0), np.float32)
    _halve(signal, np.empty(_CHUNK + REACH + len(_ROOM), np.float32), out)
    return out, signal[2 * len(out) : length].copy()
