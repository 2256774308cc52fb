"""Magnitude spectra of overlapping frames, one frame in each vector lane.

A "sheet" is an array (rows, lanes) whose columns are frames. With frames across the lanes, the FFT needs
no shuffles, and every later step, sequential ones included, is plain vector code.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import transpose_block
from fastaeg.kernels.buffers import aligned, lane_count
from fastaeg.kernels.compiling import inline, stage
from fastaeg.kernels.simd import overlapping, store, vector, zeros
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import fma, sqrt

# Complex points that fit in the first-level cache; shorter transforms are finished one at a time.
_CACHED_POINTS = 256


class Plan(NamedTuple):
    window: Array
    roots: Array  # cosine and sine of -2 pi i / size, (size, 2)
    order: Array  # the row where the half-size complex transform leaves each frequency


def plan(window: Array, size: int) -> Plan:
    """Prepare a float32 transform of `size` points, a power of two no less than the window's length."""
    angles, order = -2 * np.pi * np.arange(size) / size, np.zeros(1, np.int32)
    while len(order) < size // 2:
        order = np.concatenate([2 * order, 2 * order + 1])
    roots = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return Plan(window.astype(np.float32), roots.astype(np.float32), 2 * order)


def sheets(*rows: int) -> tuple[Array, ...]:
    """Return a zeroed float32 sheet of each height."""
    whole, ends = aligned((sum(rows), lane_count(np.float32)), np.float32), np.cumsum(rows).tolist()
    return tuple(whole[end - count : end] for end, count in zip(ends, rows, strict=True))


@inline
def read_frames(signal: Array, hop: int, length: int, first: int, count: int, sheet: Array) -> None:
    """Put `count` frames of `signal`, from frame `first` on, in the columns of `sheet`."""
    transpose_block(overlapping(signal, hop), first, 0, count, length, sheet, 0)


@inline
def _store_turned(work: Array, at: int, real: Tile, imaginary: Tile, roots: Array, root: int) -> None:
    cosine, sine = roots[np.uintp(root), 0], roots[np.uintp(root), 1]
    store(work, at, 0, fma(real, cosine, imaginary * -sine))
    store(work, at + 1, 0, fma(real, sine, imaginary * cosine))


@stage
def _butterflies(work: Array, begin: int, end: int, points: int, roots: Array) -> None:
    """Two decimation-in-frequency steps on each run of `points` complex values. Rows alternate re, im."""
    quarter, stride = points // 2, roots.shape[0] // points
    for base in range(2 * begin, 2 * end, 2 * points):
        for n in range(points // 4):
            a = base + 2 * n
            b, c, d = a + quarter, a + 2 * quarter, a + 3 * quarter
            sum_re, sum_im = (
                vector(work, a, 0) + vector(work, c, 0),
                vector(work, a + 1, 0) + vector(work, c + 1, 0),
            )
            gap_re, gap_im = (
                vector(work, a, 0) - vector(work, c, 0),
                vector(work, a + 1, 0) - vector(work, c + 1, 0),
            )
            odd_re, odd_im = (
                vector(work, b, 0) + vector(work, d, 0),
                vector(work, b + 1, 0) + vector(work, d + 1, 0),
            )
            turn_re, turn_im = (
                vector(work, b + 1, 0) - vector(work, d + 1, 0),
                vector(work, d, 0) - vector(work, b, 0),
            )
            store(work, a, 0, sum_re + odd_re)
            store(work, a + 1, 0, sum_im + odd_im)
            _store_turned(work, b, sum_re - odd_re, sum_im - odd_im, roots, 2 * n * stride)
            _store_turned(work, c, gap_re + turn_re, gap_im + turn_im, roots, n * stride)
            _store_turned(work, d, gap_re - turn_re, gap_im - turn_im, roots, 3 * n * stride)


@inline
def _transform(work: Array, roots: Array) -> None:
    size = points = work.shape[0] // 2
    while points > _CACHED_POINTS:
        _butterflies(work, 0, size, points, roots)
        points //= 4
    for begin in range(0, size, points):
        run = points
        while run >= 4:
            _butterflies(work, begin, begin + points, run, roots)
            run //= 4
        if run == 2:
            for pair in range(2 * begin, 2 * (begin + points), 4):
                for at in range(pair, pair + 2):
                    a, b = vector(work, at, 0), vector(work, at + 2, 0)
                    store(work, at, 0, a + b)
                    store(work, at + 2, 0, a - b)


@stage
def magnitudes(work: Array, plan: Plan, out: Array) -> None:
    """Window and transform the frames in `work`, a sheet of the plan's size; fill `out` with the lowest bins."""
    window, roots, order = plan
    for i in range(len(window)):
        store(work, i, 0, vector(work, i, 0) * (np.float32(0.5) * window[i]))
    for i in range(len(window), work.shape[0]):
        store(work, i, 0, zeros(work, 1, 1))
    # Even and odd samples are the two parts of one complex signal; its spectrum holds both of theirs.
    _transform(work, roots)
    half = len(order)
    for k in range(min(half // 2 + 1, out.shape[0])):
        low, high = order[k], order[(half - k) & (half - 1)]
        even_re, even_im = (
            vector(work, low, 0) + vector(work, high, 0),
            vector(work, low + 1, 0) - vector(work, high + 1, 0),
        )
        odd_re, odd_im = (
            vector(work, low + 1, 0) + vector(work, high + 1, 0),
            vector(work, high, 0) - vector(work, low, 0),
        )
        cosine, sine = roots[k, 0], roots[k, 1]
        real, imaginary = fma(odd_re, cosine, odd_im * -sine), fma(odd_re, sine, odd_im * cosine)
        store(out, k, 0, _modulus(even_re + real, even_im + imaginary))
        if half - k < out.shape[0]:
            store(out, half - k, 0, _modulus(even_re - real, even_im - imaginary))


@inline
def _modulus(real: Tile, imaginary: Tile) -> Tile:
    return sqrt(fma(real, real, imaginary * imaginary))
