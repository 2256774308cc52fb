"""Power spectra of overlapping frames, one frame in each vector lane.

A "sheet" is an array (rows, lanes) whose columns are frames. With frames across the lanes, the FFT needs
no shuffles, and every later step, sequential ones included, is plain vector code.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import transpose_block
from fastaeg.kernels.buffers import aligned, lane_count
from fastaeg.kernels.compiling import inline, stage
from fastaeg.kernels.simd import lanes, overlapping, store, vector, zeros
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import fma

# Complex points that fit in the first-level cache; shorter transforms are finished one at a time.
_CACHED_POINTS = 256

Complex = tuple[Tile, Tile]


class Plan(NamedTuple):
    window: Array  # halved, which the last step of the transform undoes
    roots: Array  # cosine, sine and minus sine of -2 pi i / size, (size, 3)
    order: Array  # the point where the half-size complex transform leaves each frequency


def plan(window: Array, size: int) -> Plan:
    """Prepare a float32 transform of `size` points, a power of two no less than the window's length."""
    angles, order = -2 * np.pi * np.arange(size) / size, np.zeros(1, np.int32)
    while len(order) < size // 2:
        order = np.concatenate([2 * order, 2 * order + 1])
    roots = np.stack([np.cos(angles), np.sin(angles), -np.sin(angles)], axis=1)
    return Plan((window / 2).astype(np.float32), roots.astype(np.float32), order)


def sheets(*rows: int) -> tuple[Array, ...]:
    """Return a zeroed float32 sheet of each height."""
    whole, ends = aligned((sum(rows), lane_count(np.float32)), np.float32), np.cumsum(rows).tolist()
    return tuple(whole[end - count : end] for end, count in zip(ends, rows, strict=True))


@stage
def read_frames(signal: Array, hop: int, length: int, first: int, count: int, sheet: Array) -> None:
    """Put `count` frames of `signal`, from frame `first` on, in the columns of `sheet`; silence in the others."""
    if count < lanes(sheet):
        for i in range(length):
            store(sheet, i, 0, zeros(sheet, 1, 1))
    transpose_block(overlapping(signal, hop), first, 0, count, length, sheet, 0)


@inline
def _point(work: Array, n: int) -> Complex:
    return vector(work, 2 * n, 0), vector(work, 2 * n + 1, 0)


@inline
def _set_point(work: Array, n: int, z: Complex) -> None:
    store(work, 2 * n, 0, z[0])
    store(work, 2 * n + 1, 0, z[1])


@inline
def _sum_and_difference(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inline
def _turned(z: Complex, roots: Array, n: int) -> Complex:
    root = np.uintp(n)
    cosine, sine, minus_sine = roots[root, 0], roots[root, 1], roots[root, 2]
    return fma(z[0], cosine, z[1] * minus_sine), fma(z[0], sine, z[1] * cosine)


@stage
def _butterflies(work: Array, begin: int, end: int, points: int, roots: Array) -> None:
    """Two decimation-in-frequency steps on each run of `points` from point `begin` to `end`."""
    quarter, stride = points >> 2, roots.shape[0] // points
    for butterfly in range(begin >> 2, end >> 2):  # one flat loop, since late runs are very short
        n = butterfly & (quarter - 1)
        a = 4 * butterfly - 3 * n
        even, gap = _sum_and_difference(_point(work, a), _point(work, a + 2 * quarter))
        odd, across = _sum_and_difference(_point(work, a + quarter), _point(work, a + 3 * quarter))
        first, second = _sum_and_difference(even, odd)
        third, fourth = (gap[0] + across[1], gap[1] - across[0]), (gap[0] - across[1], gap[1] + across[0])
        if quarter > 1:
            second = _turned(second, roots, 2 * n * stride)
            third, fourth = _turned(third, roots, n * stride), _turned(fourth, roots, 3 * n * stride)
        _set_point(work, a, first)
        _set_point(work, a + quarter, second)
        _set_point(work, a + 2 * quarter, third)
        _set_point(work, a + 3 * quarter, fourth)


@inline
def _transform(work: Array, roots: Array) -> None:
    size = points = work.shape[0] >> 1
    while points > _CACHED_POINTS:
        _butterflies(work, 0, size, points, roots)
        points >>= 2
    for begin in range(0, size, points):
        run = points
        while run >= 4:
            _butterflies(work, begin, begin + points, run, roots)
            run >>= 2
        if run == 2:
            for n in range(begin, begin + points, 2):
                low, high = _sum_and_difference(_point(work, n), _point(work, n + 1))
                _set_point(work, n, low)
                _set_point(work, n + 1, high)


@stage
def powers(work: Array, plan: Plan, out: Array) -> None:
    """Window and transform the frames in `work`, a sheet of the plan's size. `out` gets the lowest bins' power."""
    window, roots, order = plan
    for i in range(len(window)):
        store(work, i, 0, vector(work, i, 0) * window[i])
    for i in range(len(window), work.shape[0]):
        store(work, i, 0, zeros(work, 1, 1))
    # Even and odd samples are the two parts of one complex signal; its spectrum holds both of theirs.
    _transform(work, roots)
    half = len(order)
    for k in range(min(half // 2 + 1, out.shape[0])):
        both, gap = _sum_and_difference(
            _point(work, order[k]), _point(work, order[np.uintp((half - k) & (half - 1))])
        )
        low, high = _sum_and_difference((both[0], gap[1]), _turned((both[1], 0.0 - gap[0]), roots, k))
        store(out, k, 0, fma(low[0], low[0], low[1] * low[1]))
        if half - k < out.shape[0]:
            store(out, half - k, 0, fma(high[0], high[0], high[1] * high[1]))
