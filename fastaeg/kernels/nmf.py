"""Itakura-Saito NMF: the model, both ratios and both products, tile by tile.

The model of `x`, (n, m), is V = held.T @ free + rest. Both factors are C-contiguous with a row per component,
and the optional full-size `rest` is the part of other sources. The kernel updates `free`. To update the other
factor, exchange the two and transpose `x` and `rest`, which share either order and are never copied.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import ROWS, SCALE, VECTORS, product, transpose_block
from fastaeg.kernels.buffers import aligned, lane_count, padded, per_thread, round_up
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.simd import (
    accumulate,
    fill,
    lanes,
    largest,
    load,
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
from fastaeg.kernels.vmath import LN2, exp2, fma, log2, maximum, minimum, sqrt, where

# Rows whose ratios stay in the first-level cache between the model and the products.
_CHUNK = 64
# Tiles of columns whose sums stay in the second.
_GROUP = 16
_TALL, _WIDE = SCALE * ROWS, SCALE * VECTORS
# An entry whose largest part in the model is below this share of the floor becomes 0, never subnormal.
_FLUSH = 2.0**-4
_LARGEST_RATIO = 2.0**100


class Rule(NamedTuple):
    """free *= (held @ (x / V**2) / (held @ (1 / V) + l1 + l2 * free)) ** exponent.

    The data are `unit * x`. Both they and the model are raised to `floor` where they lie below it.
    """

    floor: float
    unit: float
    exponent: float
    l1: float
    l2: float
    tiny: float  # the dtype's smallest normal number


@stage
def _fetch(source: Array, flipped: bool, i: int, j: int, rows: int, columns: int, out: Array) -> Array:
    """Copy a block of `source`, or of its transpose, to `out` and return that."""
    line = zeros(source, 1, VECTORS)
    if flipped:
        transpose_block(source, j, i, columns, rows, out, 0)
    elif columns == width(line):
        for r in range(rows):
            store(out, r, 0, row(line, source, i + r, j))
    else:
        for r in range(rows):
            for at in range(0, columns, lanes(source)):
                store(out, r, at, load_first(source, i + r, j + at, columns - at))
    return out


@inline
def _ask_for(source: Array, flipped: bool, i: int, j: int, r: int) -> None:
    """Prefetch the share of a block that goes with its rows from `r` on. Asking for it all at once would stall."""
    columns, line = VECTORS * lanes(source), 64 // source.itemsize
    if flipped:
        for c in range(max(_TALL * columns // _CHUNK, 1)):
            for ahead in range(0, _CHUNK, line):
                prefetch(source, j + r * columns // _CHUNK + c, i + ahead)
    else:
        for s in range(_TALL):
            for ahead in range(0, columns, line):
                prefetch(source, i + r + s, j + ahead)


@inline
def _pack(held: Array, i: int, rows: int, basis: Array) -> None:
    """Copy a chunk of `held` to `basis`, whose last vector keeps each component's largest values."""
    for k in range(held.shape[0]):
        peak = vector(basis, k, _CHUNK) if i else zeros(basis, 1, 1)
        for r in range(0, rows, lanes(held)):
            values = load_first(held, k, i + r, rows - r)
            store(basis, k, r, values)
            peak = maximum(peak, values)
        store(basis, k, _CHUNK, peak)


@stage
def _apply(least: Array, tile: Array, j: int, end: int, rule: Rule, factor: Array, steps: Array) -> None:
    """Update the columns from `j` on. A row of `tile` holds their numerators, denominators and old values.

    Entries below their component's `least` become 0.
    """
    columns = VECTORS * lanes(tile)
    for k in range(factor.shape[0]):
        for at in range(0, min(columns, end - j), lanes(tile)):
            old = vector(tile, k, 2 * columns + at)
            below = vector(tile, k, columns + at) + fma(old, rule.l2, rule.l1) + rule.tiny
            step = minimum(vector(tile, k, at) / below, _LARGEST_RATIO)
            if rule.exponent == 0.5:
                step = sqrt(step)
            elif rule.exponent != 1:
                step = (step > rule.tiny) & exp2(log2(step) * rule.exponent)
            if len(steps):
                store_first(steps, k, j + at, step, end - j - at)
            store_first(factor, k, j + at, (old * step >= least[k]) & (old * step), end - j - at)


@inline
def _start_tile(free: Array, j: int, columns: int, tile: Array) -> None:
    line = zeros(free, 1, VECTORS)
    for k in range(free.shape[0]):
        store(tile, k, 0, line)
        store(tile, k, width(line), line)
        for at in range(0, width(line), lanes(free)):
            store(tile, k, 2 * width(line) + at, load_first(free, k, j + at, columns - at))


@inline
def _mark_zeros(bounds: Array, i: int, j: int, rows: int, columns: int, data: Array) -> None:
    """Replace each zero of a block by minus the bound of its row or column."""
    for r in range(rows):
        for at in range(0, columns, lanes(data)):
            value = vector(data, r, at)
            if bounds.shape[1] == 1:
                bound = fill(value, bounds[min(i + r, bounds.shape[0] - 1), 0])
            else:
                bound = load_first(bounds, 0, j + at, columns - at)
            store(data, r, at, where(value > 0, value, 0.0 - bound))


@inline
def _divergence(ratios: Array, rows: int, columns: int) -> float:
    cost = line = zeros(ratios, 1, VECTORS)
    for r in range(rows):
        cost += fma(log2(row(line, ratios, r, 0)), -LN2, row(line, ratios, r, 0) - 1.0)
    store(ratios, 0, 0, cost)
    whole = 0.0
    for c in range(columns):
        whole += ratios[0, c]
    return whole


@inline
def _set_ratios(model: Tile, given: Tile, rule: Rule, marked: bool, r: int, ratios: Array) -> Tile:
    """Write x / V**2 and 1 / V side by side from row `r` on, and return x / V. Zeros may be `marked`."""
    floor, unit = fill(model, rule.floor), fill(model, rule.unit)
    least = floor / unit  # applied first, so that no subnormal value is multiplied
    model, value = maximum(model, floor), maximum(given, least) * unit
    if marked:
        value = maximum(value, minimum(model, maximum(0.0 - given, least) * unit))
    reciprocal = 1.0 / model
    ratio = value * reciprocal
    store(ratios, r, 0, ratio * reciprocal)
    store(ratios, r, width(model), reciprocal)
    return ratio


@inline
def _add_products(basis: Array, ratios: Array, rows: int, rank: int, tile: Array) -> None:
    sums = zeros(ratios, ROWS, _WIDE)
    for at in range(0, 2 * VECTORS * lanes(ratios), width(sums)):
        for k in range(0, rank, ROWS):
            accumulate(tile, k, at, product(sums, basis, k, ratios, at, rows))


@kernel
def _update(
    x: Array, rest: Array | None, how: Tile, factors: Tile, rule: Rule, scratch: Tile, out: Tile
) -> float:
    flipped, begin, end, costed = how
    (held, free, bounds), (blocks, ratios, basis, tiles) = factors, scratch
    copy, side, marked, divergence = blocks[0], VECTORS * lanes(x), len(bounds) > 0, 0.0
    rank, n = held.shape
    for first in range(begin, end, _GROUP * side):
        count = min(_GROUP, (end - first + side - 1) // side)
        for i in range(0, n, _CHUNK):
            rows = min(_CHUNK, n - i)
            _pack(held, i, rows, basis)
            for t in range(count):
                j, tile = first + t * side, tiles[t]
                columns = min(side, end - j)
                if not i:
                    _start_tile(free, j, columns, tile)
                in_place = rows == _CHUNK and columns == side and not (flipped or marked)
                data = x[i:, j:] if in_place else _fetch(x, flipped, i, j, rows, columns, copy)
                if rest is not None:
                    rests = (
                        rest[i:, j:] if in_place else _fetch(rest, flipped, i, j, rows, columns, blocks[1])
                    )
                if marked:
                    _mark_zeros(bounds, i, j, rows, columns, copy)
                next_i, next_j = (i, j + side) if t + 1 < count else (i + _CHUNK, first)
                for r in range(0, rows, _TALL):
                    _ask_for(x, flipped, next_i, next_j, r)
                    model = product(zeros(x, _TALL, VECTORS), basis.T, r, tile, 2 * side, rank)
                    if rest is not None:
                        _ask_for(rest, flipped, next_i, next_j, r)
                        model += load(model, rests, r, 0)
                    ratio = _set_ratios(model, load(model, data, r, 0), rule, marked, r, ratios)
                    if costed:
                        store(copy, r, 0, ratio)
                if costed:
                    divergence += _divergence(copy, rows, columns)
                _add_products(basis, ratios, rows, rank, tile)
        for k in range(rank):
            basis[k, _CHUNK] = _FLUSH * rule.floor / max(largest(vector(basis, k, _CHUNK)), rule.tiny)
        for t in range(count):
            _apply(basis[:, _CHUNK], tiles[t], first + t * side, end, rule, out[0], out[1])
    return divergence


@per_thread
def _scratch(dtype: np.dtype[np.floating], rank: int) -> tuple[Array, ...]:
    side, components = VECTORS * lane_count(dtype), round_up(rank, ROWS)
    shapes = (
        (2, _CHUNK, side),
        (_CHUNK, 2 * side),
        (components, _CHUNK + side),
        (_GROUP, components, 3 * side),
    )
    return tuple(aligned(shape, dtype) for shape in shapes)


def update(
    x: Array,
    held: Array,
    free: Array,
    rule: Rule,
    columns: slice,
    out: tuple[Array, Array],
    *,
    rest: Array | None = None,
    bounds: Array | None = None,
    divergence: bool = False,
) -> float:
    """Write the updated `columns` of `free` to `out[0]`, and what multiplied them to `out[1]` if it has rows.

    Return those columns' divergence before the update, the sum of x / V - ln(x / V) - 1, or 0 unless asked for.
    With `bounds`, (n, 1) or (1, m), a zero means only "below its bound", and stands for the lower of that and V.
    """
    bounds = np.empty((0, 0), x.dtype) if bounds is None else bounds
    flipped = not x.flags.c_contiguous
    if flipped:
        x, rest = x.T, None if rest is None else rest.T
    how = flipped, columns.start, columns.stop, divergence
    return _update(x, rest, how, (held, free, bounds), rule, _scratch(x.dtype, len(free)), out)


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


def multiply(left: Array, right: Array, out: Array) -> None:
    """Fill the C-contiguous `out` with `left @ right`, without waking a BLAS thread pool."""
    tiled, whole_tiles = _tiled(right), padded(left, (round_up(len(left), ROWS), len(right)), left.dtype)
    _multiply(whole_tiles, tiled, aligned((ROWS, tiled.shape[2]), out.dtype), out)
