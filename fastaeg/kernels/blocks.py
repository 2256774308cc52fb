"""Pieces that several kernel families share: moving blocks of any size, and the matrix product of a tile."""

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.simd import (
    column,
    fill,
    lanes,
    load_first,
    prefetch,
    row,
    store,
    store_first,
    transposed,
    vector,
)
from fastaeg.kernels.target import VECTOR_REGISTERS
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import NOTHING, fma, maximum, minimum, where

# The register tile of matrix products: eight sums in flight, and room for operands in 16 registers.
ROWS = 4
VECTORS = 2
# With more registers, one side of it may be this many times as long.
SCALE = VECTOR_REGISTERS // 16


@inline
def product(sums: Tile, left: Array, i: int, right: Array, j: int, depth: int) -> Tile:
    """Return `sums` plus the tile at `(i, j)` of `left[:, :depth] @ right[:depth]`."""
    for d in range(depth):
        sums = fma(column(sums, left, i, d), row(sums, right, d, j), sums)
    return sums


@stage
def transpose_block(source: Array, i: int, j: int, rows: int, columns: int, out: Array, at: int) -> None:
    """Set `out[at : at + columns, :rows]` to the transpose of the `rows` x `columns` at `source[i, j]`."""
    side = lanes(source)
    if rows < side or columns < side:
        for r in range(rows):
            for c in range(columns):
                out[at + c, r] = source[i + r, j + c]
        return
    for r in range(0, rows, side):
        for c in range(0, columns, side):
            # The last square overlaps its neighbour instead of passing the edge.
            top, left = min(r, rows - side), min(c, columns - side)
            store(out, at + left, top, transposed(source, i + top, j + left))


@inline
def copy_row(source: Array, i: int, j: int, count: int, out: Array, at: int) -> None:
    """Set `out[at, :count]` to the `count` values from `source[i, j]` on."""
    side = lanes(source)
    if count < side:
        store_first(out, at, 0, load_first(source, i, j, count), count)
        return
    for c in range(0, count - side, side):
        store(out, at, c, vector(source, i, j + c))
    store(out, at, count - side, vector(source, i, j + count - side))


@inline
def load_rows(x: Array, start: int, rows: int, out: Array) -> None:
    """Put rows of `x`, whose rows or columns are contiguous, in the columns of `out`, and ask for the next."""
    if x.strides[1] == x.itemsize:
        transpose_block(x, start, 0, rows, x.shape[1], out, 0)
        for d in range(0, x.shape[1] * rows, 64 // x.itemsize):
            prefetch(x, start + rows, d)
    else:
        for d in range(x.shape[1]):
            copy_row(x.T, d, start, rows, out, d)
            for i in range(0, rows, 64 // x.itemsize):
                prefetch(x, start + 2 * rows + i, d)


@inline
def gather_row(x: Array, i: int, out: Array, at: int) -> None:
    """Set `out[at]` to row `i` of `x`, in either order."""
    if x.strides[1] == x.itemsize:
        copy_row(x, i, 0, x.shape[1], out, at)
    else:
        for d in range(x.shape[1]):
            out[at, d] = x[i, d]


@inline
def ask_for_row(x: Array, i: int) -> None:
    for d in range(0, x.shape[1], 64 // x.itemsize if x.strides[1] == x.itemsize else 1):
        prefetch(x, i, d)


@inline
def best_two(like: Tile, scores: Array, count: int) -> tuple[Tile, Tile, Tile]:
    """Down the first `count` rows: each column's highest score, its second, and the row of the highest."""
    best, second, index = row(like, scores, 0, 0), fill(like, NOTHING), fill(like, 0.0)
    for k in range(1, count):
        score = row(like, scores, k, 0)
        index = where(score > best, k, index)
        second = maximum(second, minimum(score, best))
        best = maximum(score, best)
    return best, second, index


@kernel
def _transpose(source: Array, out: Array) -> None:
    for j in range(0, source.shape[1], 64):
        transpose_block(source, 0, j, source.shape[0], min(64, source.shape[1] - j), out, j)


def contiguous(x: Array) -> Array:
    """Return the float matrix `x` in C order, copying only if it is not."""
    if x.flags.c_contiguous or x.strides[0] != x.itemsize or x.size < 4096:
        return np.ascontiguousarray(x)
    out = np.empty(x.shape, x.dtype)
    _transpose(x.T, out)
    return out
