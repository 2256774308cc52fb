"""Itakura-Saito NMF: the model, both ratios and both products, tile by tile.

The model of `x`, (n, m), is V = gain * (left @ right) + rest, where the full-size `gain` and `rest` are
optional: they let one factor of a source/filter model be updated with the others held. The kernels update
`right`. To update `left`, pass every array transposed; `x`, `gain` and `rest` may be in either order,
if it is the same for all three, and are never copied.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import ROWS, VECTORS, copy_row, product, transpose_block
from fastaeg.kernels.buffers import aligned, lane_count, padded, round_up
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.simd import accumulate, lanes, prefetch, row, store, width, zeros
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import LN2, fma, log2, maximum

# Rows whose ratios stay in the first-level cache between the model and the products.
_CHUNK = 64


class Products(NamedTuple):
    numerator: Array  # left.T @ (gain * x / V**2), shaped like `right`
    denominator: Array  # left.T @ (gain / V)
    divergence: float  # the sum of x / V - ln(x / V) - 1; 0 unless asked for


@stage
def _fetch(source: Array, flipped: bool, i: int, j: int, rows: int, columns: int, out: Array) -> None:
    """Copy a block of `source`, or of its transpose, and ask for the block that comes next."""
    step = VECTORS * lanes(source)
    if flipped:
        transpose_block(source, j, i, columns, rows, out, 0)
        for c in range(step):
            for r in range(0, rows, step):
                prefetch(source, j + step + c, i + r)
    else:
        for r in range(rows):
            copy_row(source, i + r, j, columns, out, r)
            prefetch(source, i + r, j + 2 * step)


@inline
def _add_product(basis: Array, ratios: Array, rows: int, sums: Array) -> None:
    tile = zeros(ratios, ROWS, VECTORS)
    for k in range(0, sums.shape[0], ROWS):
        accumulate(sums, k, 0, product(tile, basis, k, ratios, 0, rows))


@kernel
def _products(
    x: Array,
    gain: Array | None,
    rest: Array | None,
    flipped: bool,
    span: Tile,
    factors: Tile,
    levels: Tile,
    scratch: Tile,
    out: Tile,
) -> None:
    (begin, end), (left, right), (unit, floor) = span, factors, levels
    data, gains, rests, inverse, weighted = scratch
    numerator, denominator, divergence, wanted = out
    tile, line = zeros(x, ROWS, VECTORS), zeros(x, 1, VECTORS)
    n = x.shape[1] if flipped else x.shape[0]
    for i in range(0, n, _CHUNK):
        rows, basis = min(_CHUNK, n - i), left[i:]
        for t in range(right.shape[0]):
            j = begin + t * width(tile)
            columns = min(width(tile), end - j)
            _fetch(x, flipped, i, j, rows, columns, data)
            if gain is not None:
                _fetch(gain, flipped, i, j, rows, columns, gains)
            if rest is not None:
                _fetch(rest, flipped, i, j, rows, columns, rests)
            for r in range(0, rows, ROWS):
                store(inverse, r, 0, product(tile, basis, r, right[t], 0, right.shape[1]))
            cost = line
            for r in range(rows):
                model = row(line, inverse, r, 0)
                if gain is not None:
                    model *= row(line, gains, r, 0)
                if rest is not None:
                    model += row(line, rests, r, 0)
                reciprocal = 1.0 / maximum(model, floor)
                ratio = maximum(row(line, data, r, 0), floor / unit) * unit * reciprocal
                if wanted:
                    cost += fma(log2(ratio), -LN2, ratio - 1.0)
                if gain is not None:
                    reciprocal *= row(line, gains, r, 0)
                store(inverse, r, 0, reciprocal)
                store(weighted, r, 0, ratio * reciprocal)
            accumulate(divergence, t, 0, cost)
            _add_product(basis.T, weighted, rows, numerator[t])
            _add_product(basis.T, inverse, rows, denominator[t])


@kernel
def _multiply(left: Array, right: Array, block: Array, out: Array) -> None:
    tile = zeros(right, ROWS, VECTORS)
    for i in range(0, out.shape[0], ROWS):
        for t in range(right.shape[0]):
            j, result = t * width(tile), product(tile, left, i, right[t], 0, right.shape[1])
            if i + ROWS <= out.shape[0] and j + width(tile) <= out.shape[1]:
                store(out, i, j, result)
                continue
            store(block, 0, 0, result)
            for r in range(min(ROWS, out.shape[0] - i)):
                for c in range(min(width(tile), out.shape[1] - j)):
                    out[i + r, j + c] = block[r, c]


def _tiled(right: Array) -> Array:
    """Return `right` as (tiles, rank, tile width), so that each tile's columns are contiguous."""
    (rank, m), line = right.shape, VECTORS * lane_count(right.dtype)
    whole, out = m // line, aligned((-(-m // line), rank, line), right.dtype)
    out[:whole] = right[:, : whole * line].reshape(rank, whole, line).swapaxes(0, 1)
    out[whole:, :, : m - whole * line] = right[:, whole * line :]
    return out


def _padded_left(left: Array) -> Array:
    return padded(left, (round_up(len(left), ROWS), round_up(left.shape[1], ROWS)), left.dtype)


def products(
    x: Array,
    left: Array,
    right: Array,
    floor: float,
    *,
    columns: slice = slice(None),
    unit: float = 1.0,
    gain: Array | None = None,
    rest: Array | None = None,
    divergence: bool = False,
) -> Products:
    """Return the two sides of the multiplicative update of `right[:, columns]`.

    The data are `unit * x`. Both they and the model are raised to `floor` where they lie below it.
    """
    flipped = not x.flags.c_contiguous
    if flipped:
        x, gain, rest = x.T, None if gain is None else gain.T, None if rest is None else rest.T
    begin, end, _ = columns.indices(right.shape[1])
    left, tiled = _padded_left(left), _tiled(right[:, begin:end])
    tiles, rank, line = tiled.shape
    sums, cost = aligned((2, tiles, left.shape[1], line), x.dtype), np.zeros((tiles, line))
    scratch, out = tuple(aligned((5, _CHUNK, line), x.dtype)), (sums[0], sums[1], cost, divergence)
    _products(x, gain, rest, flipped, (begin, end), (left, tiled), (float(unit), float(floor)), scratch, out)
    numerator, denominator = sums[:, :, :rank].swapaxes(1, 2).reshape(2, rank, -1)[:, :, : end - begin]
    return Products(numerator, denominator, float(cost.ravel()[: end - begin].sum()))


def multiply(left: Array, right: Array, out: Array) -> None:
    """Fill the C-contiguous `out` with `left @ right`, without waking a BLAS thread pool."""
    tiled = _tiled(right)
    _multiply(_padded_left(left), tiled, aligned((ROWS, tiled.shape[2]), out.dtype), out)
