"""Itakura-Saito updates of sparse gains on a fixed basis, for the two halves of a source/filter model.

Frames are independent then, so each runs all its iterations in the first-level cache. Components whose
gain is zero, and bands where a component is zero, cost nothing.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.buffers import aligned, padded
from fastaeg.kernels.compiling import kernel
from fastaeg.kernels.simd import load, store, total, width, zeros
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import fma

# The number of bands is a multiple of this, which two vectors of any CPU divide.
BAND_MULTIPLE = 32
# Smaller gains become 0, never subnormal.
_FLUSH, _TINY = 1e-15, 1e-30


class Basis(NamedTuple):
    rows: Array  # (components, bands), float32
    spans: Array  # the bands outside which each row is zero, (components, 2)


def basis(rows: Array) -> Basis:
    used = rows.reshape(len(rows), -1, BAND_MULTIPLE).max(2) > 0
    spans = np.stack([used.argmax(1), used.shape[1] - used[:, ::-1].argmax(1)], 1) * BAND_MULTIPLE
    return Basis(padded(rows, rows.shape, np.float32), spans)


@kernel
def _fit(
    data: Tile, rows: Array, spans: Array, gains: Array, iterations: int, lines: Array, out: Array
) -> None:
    (x, gain, rest), tile = data, zeros(out, 1, 2)
    for t in range(x.shape[0]):
        for iteration in range(iterations + 1):
            for f in range(0, x.shape[1], width(tile)):
                store(out, t, f, tile)
            for k in range(rows.shape[0]):
                level = gains[t, k]
                if level > 0:
                    for f in range(spans[k, 0], spans[k, 1], width(tile)):
                        store(out, t, f, fma(load(tile, rows, k, f), level, load(tile, out, t, f)))
            if iteration == iterations:
                break
            for f in range(0, x.shape[1], width(tile)):
                held = load(tile, gain, t, f)
                reciprocal = 1.0 / fma(load(tile, out, t, f), held, load(tile, rest, t, f))
                store(lines, 0, f, held * reciprocal * (load(tile, x, t, f) * reciprocal))
                store(lines, 1, f, held * reciprocal)
            for k in range(rows.shape[0]):
                if gains[t, k] > 0:
                    above, below = tile, tile
                    for f in range(spans[k, 0], spans[k, 1], width(tile)):
                        above = fma(load(tile, rows, k, f), load(tile, lines, 0, f), above)
                        below = fma(load(tile, rows, k, f), load(tile, lines, 1, f), below)
                    moved = gains[t, k] * (total(above) / (total(below) + _TINY))
                    gains[t, k] = moved if moved > _FLUSH else 0


def fit(x: Array, gains: Array, fixed: Basis, gain: Array, rest: Array, iterations: int, out: Array) -> None:
    """Update `gains` in x ~ gain * (gains @ fixed.rows) + rest, and leave that product in `out`.

    Arrays are float32 and C-contiguous, and `rest` is positive.
    """
    _fit((x, gain, rest), *fixed, gains, iterations, aligned((2, x.shape[1]), np.float32), out)
