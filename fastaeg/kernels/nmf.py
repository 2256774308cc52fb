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
from fastaeg.kernels.buffers import aligned, lane_count, round_up
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.simd import (
    accumulate,
    lanes,
    load_first,
    prefetch,
    row,
    store,
    store_first,
    vector,
    width,
    zeros,
)
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import LN2, exp2, fma, log2, maximum, minimum, sqrt

# Rows whose ratios stay in the first-level cache between the model and the products.
_CHUNK = 64
# An entry whose largest part in the model is below this share of the floor becomes 0, never subnormal.
_FLUSH = 2.0**-4
_LARGEST_RATIO = 2.0**100


class Rule(NamedTuple):
    """right *= (left.T @ (gain * x / V**2) / (left.T @ (gain / V) + l1 + l2 * right)) ** exponent.

    The data are `unit * x`. Both they and the model are raised to `floor` where they lie below it.
    """

    floor: float
    unit: float
    exponent: float
    l1: float
    l2: float
    tiny: float  # the dtype's smallest normal number


@stage
def _fetch(source: Array, flipped: bool, i: int, j: int, rows: int, columns: int, out: Array) -> None:
    """Copy a block of `source`, or of its transpose, and ask for the block that comes next."""
    line = zeros(source, 1, VECTORS)
    if flipped:
        transpose_block(source, j, i, columns, rows, out, 0)
        for c in range(width(line)):
            for r in range(0, _CHUNK, 64 // source.itemsize):
                prefetch(source, j + width(line) + c, i + r)
    elif columns == width(line):
        for r in range(rows):
            store(out, r, 0, row(line, source, i + r, j))
            prefetch(source, i + r, j + 2 * width(line))
    else:
        for r in range(rows):
            copy_row(source, i + r, j, columns, out, r)


@inline
def _add_product(basis: Array, ratios: Array, rows: int, sums: Array) -> None:
    tile = zeros(ratios, ROWS, VECTORS)
    for k in range(0, sums.shape[0], ROWS):
        accumulate(sums, k, 0, product(tile, basis, k, ratios, 0, rows))


@stage
def _apply(
    left: Array, right: Array, begin: int, end: int, rule: Rule, tiles: Array, factor: Array, steps: Array
) -> None:
    """Update columns `begin` to `end` from each tile's numerators and denominators."""
    for k in range(right.shape[0]):
        least = _FLUSH * rule.floor / max(left[left.shape[0] - 1, k], rule.tiny)
        for j in range(begin, end, lanes(right)):
            t, at = (j - begin) // (VECTORS * lanes(right)), (j - begin) % (VECTORS * lanes(right))
            old = vector(tiles[t, 0], k, at)
            below = vector(tiles[t, 2], k, at) + fma(old, rule.l2, rule.l1) + rule.tiny
            step = minimum(vector(tiles[t, 1], k, at) / below, _LARGEST_RATIO)
            if rule.exponent == 0.5:
                step = sqrt(step)
            elif rule.exponent != 1:
                step = (step > rule.tiny) & exp2(log2(step) * rule.exponent)
            store_first(steps, k, j, step, end - j)
            store_first(factor, k, j, (old * step >= least) & (old * step), end - j)


@kernel
def _update(
    x: Array,
    gain: Array | None,
    rest: Array | None,
    flipped: bool,
    span: Tile,
    factors: Tile,
    rule: Rule,
    scratch: Tile,
    out: Tile,
) -> None:
    (begin, end), (left, right), (blocks, tiles), (factor, steps, costs) = span, factors, scratch, out
    data, gains, rests, inverse, weighted = blocks[0], blocks[1], blocks[2], blocks[3], blocks[4]
    tile, line, rank = zeros(x, ROWS, VECTORS), zeros(x, 1, VECTORS), right.shape[0]
    for t in range(tiles.shape[0]):
        for k in range(rank):
            for at in range(0, width(tile), lanes(x)):
                j = begin + t * width(tile) + at
                store(tiles[t, 0], k, at, load_first(right, k, j, end - j))
    n = x.shape[1] if flipped else x.shape[0]
    for i in range(0, n, _CHUNK):
        rows, basis = min(_CHUNK, n - i), left[i:]
        for t in range(tiles.shape[0]):
            j = begin + t * width(tile)
            columns = min(width(tile), end - j)
            _fetch(x, flipped, i, j, rows, columns, data)
            if gain is not None:
                _fetch(gain, flipped, i, j, rows, columns, gains)
            if rest is not None:
                _fetch(rest, flipped, i, j, rows, columns, rests)
            for r in range(0, rows, ROWS):
                store(inverse, r, 0, product(tile, basis, r, tiles[t, 0], 0, rank))
                for s in range(r, r + ROWS):  # here, so that the divisions overlap the next product
                    model = row(line, inverse, s, 0)
                    if gain is not None:
                        model *= row(line, gains, s, 0)
                    if rest is not None:
                        model += row(line, rests, s, 0)
                    reciprocal = 1.0 / maximum(model, rule.floor)
                    ratio = maximum(row(line, data, s, 0), rule.floor / rule.unit) * rule.unit * reciprocal
                    if gain is not None:
                        reciprocal *= row(line, gains, s, 0)
                    store(inverse, s, 0, reciprocal)
                    store(weighted, s, 0, ratio * reciprocal)
                    if len(costs):
                        store(gains, s, 0, ratio)
            if len(costs):
                cost = line
                for r in range(rows):
                    cost += fma(log2(row(line, gains, r, 0)), -LN2, row(line, gains, r, 0) - 1.0)
                accumulate(costs, 0, j - begin, cost)
            _add_product(basis.T, weighted, rows, tiles[t, 1])
            _add_product(basis.T, inverse, rows, tiles[t, 2])
    _apply(left, right, begin, end, rule, tiles, factor, steps)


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


@kernel
def _column_maxima(left: Array) -> None:
    for j in range(0, left.shape[1], lanes(left)):
        top = zeros(left, 1, 1)
        for i in range(left.shape[0] - 1):
            top = maximum(top, load_first(left, i, j, left.shape[1] - j))
        store_first(left, left.shape[0] - 1, j, top, left.shape[1] - j)


def hold(left: Array) -> Array:
    """Prepare the factor that stays fixed: pad it to whole tiles, and add a last row of its columns' maxima."""
    out = np.zeros((round_up(len(left), ROWS) + 1, round_up(left.shape[1], ROWS)), left.dtype)
    out[: len(left), : left.shape[1]] = left
    _column_maxima(out)
    return out


def update(
    x: Array,
    held: Array,
    right: Array,
    rule: Rule,
    columns: slice,
    out: tuple[Array, Array],
    *,
    gain: Array | None = None,
    rest: Array | None = None,
    divergence: bool = False,
) -> float:
    """Write the updated `columns` of the C-contiguous `right`, and what multiplied them, to the arrays `out`.

    Return those columns' divergence before the update, the sum of x / V - ln(x / V) - 1, or 0 unless asked for.
    """
    flipped = not x.flags.c_contiguous
    if flipped:
        x, gain, rest = x.T, None if gain is None else gain.T, None if rest is None else rest.T
    count, line = columns.stop - columns.start, VECTORS * lane_count(x.dtype)
    tiles = -(-count // line)
    lines, costs = (
        aligned((5 * _CHUNK + 3 * tiles * held.shape[1], line), x.dtype),
        np.zeros(tiles * line * divergence),
    )
    scratch = lines[: 5 * _CHUNK].reshape(5, _CHUNK, line), lines[5 * _CHUNK :].reshape(tiles, 3, -1, line)
    _update(
        x, gain, rest, flipped, (columns.start, columns.stop), (held, right), rule, scratch, (*out, costs)
    )
    return float(costs[:count].sum()) if divergence else 0.0


def multiply(left: Array, right: Array, out: Array) -> None:
    """Fill the C-contiguous `out` with `left @ right`, without waking a BLAS thread pool."""
    tiled = _tiled(right)
    _multiply(hold(left), tiled, aligned((ROWS, tiled.shape[2]), out.dtype), out)
