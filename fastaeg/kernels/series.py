"""Statistics of short multivariate series, for the window descriptors.

A series is a C-contiguous float32 array with time down its rows. Its width is a multiple of 16 and unused
columns are zero, so every vector width fits. `times` works in eights of rows, so arrays have room for that.
"""

import math

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import product
from fastaeg.kernels.compiling import stage
from fastaeg.kernels.simd import lanes, store, vector, zeros
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import LN2, fma, log2, maximum

# The rows that `describe` fills.
MEAN, VARIANCE, THIRD, HIGHEST = 0, 1, 2, 3


@stage
def emit(out: Tile, value: float) -> None:
    """Append to `out`, a pair of a flat array and a one-element array that counts its values."""
    out[0][out[1][0]] = value
    out[1][0] += 1


@stage
def times(left: Array, right: Array, rows: int, out: Array) -> None:
    """Set the first rows of `out` to those of `left @ right`, with `left` cut to the depth of `right`."""
    for i in range(0, rows, 8):
        for j in range(0, right.shape[1], lanes(right)):
            store(out, i, j, product(zeros(right, 8, 1), left, i, right, j, right.shape[0]))


@stage
def logarithm(x: Array, rows: int, columns: int, floor: float, out: Array) -> None:
    for t in range(rows):
        for j in range(0, columns, lanes(x)):
            store(out, t, j, LN2 * log2(vector(x, t, j) + floor))


@stage
def describe(x: Array, rows: int, columns: int, out: Array) -> None:
    """Fill `out` with each column's mean, variance, third moment and maximum, and subtract the mean from `x`."""
    for j in range(0, columns, lanes(x)):
        mean = second = third = zeros(x, 1, 1)
        top = vector(x, 0, j)
        for t in range(rows):
            mean, top = mean + vector(x, t, j), maximum(top, vector(x, t, j))
        mean = mean / rows
        for t in range(rows):
            deviation = vector(x, t, j) - mean
            store(x, t, j, deviation)
            second, third = second + deviation * deviation, third + deviation * deviation * deviation
        store(out, MEAN, j, mean)
        store(out, VARIANCE, j, second / rows)
        store(out, THIRD, j, third / rows)
        store(out, HIGHEST, j, top)


@stage
def lagged(a: Array, b: Array, down: int, across: int, rows: int, columns: int, out: Array, at: int) -> None:
    """Set `out[at, j]` to the mean over an even number of rows t of `a[t + down, j + across] * b[t, j]`."""
    for j in range(0, columns, lanes(a)):
        even = odd = zeros(a, 1, 1)
        for t in range(0, rows, 2):
            even = fma(vector(a, t + down, j + across), vector(b, t, j), even)
            odd = fma(vector(a, t + down + 1, j + across), vector(b, t + 1, j), odd)
        store(out, at, j, (even + odd) / rows)


@stage
def average(x: Array, row: int, begin: int, end: int) -> float:
    whole = 0.0
    for j in range(begin, end):
        whole += x[row, j]
    return whole / (end - begin)


@stage
def emit_spreads(out: Tile, statistics: Array, columns: int) -> None:
    for j in range(columns):
        emit(out, math.log(math.sqrt(statistics[VARIANCE, j]) + 0.01))


@stage
def emit_skews(out: Tile, statistics: Array, columns: int) -> None:
    for j in range(columns):
        variance = statistics[VARIANCE, j] + 1e-6
        emit(out, math.asinh(statistics[THIRD, j] / (variance * math.sqrt(variance))))


@stage
def emit_row(out: Tile, x: Array, row: int, begin: int, end: int) -> None:
    for j in range(begin, end):
        emit(out, x[row, j])
