"""Layers of a small network. Activations are float32 and C-contiguous, (frames, positions, channels).

With channels last, a layer streams through memory once while its weights stay in the cache, and moving
positions into channels or back is a reshape.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import ROWS, SCALE, VECTORS, product
from fastaeg.kernels.buffers import aligned, lane_count, padded, round_up
from fastaeg.kernels.compiling import inline, kernel
from fastaeg.kernels.simd import fill, lanes, load, load_first, row, store, store_first, vector, width, zeros
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import NOTHING, maximum

# The height of the tile, where the outputs fit one vector and where they do not.
_NARROW_ROWS, _WIDE_ROWS = 2 * ROWS, SCALE * ROWS


class Layer(NamedTuple):
    weights: Array  # (tiles of outputs, taps, inputs, tile width)
    bias: Array  # (positions or 1, padded outputs)
    taps: tuple[int, int]  # over frames and over positions
    dilation: tuple[int, int]
    outputs: int


def layer(weight: Array, bias: Array, dilation: tuple[int, int] = (1, 1)) -> Layer:
    """Pack a weight (out, in) or (out, in, frames, positions), and a bias (out,) or (positions, out)."""
    weight = weight if weight.ndim == 4 else weight[:, :, None, None]
    (outputs, inputs, frames, positions), side = weight.shape, lane_count(np.float32)
    line = side if outputs <= side else VECTORS * side
    wide = round_up(outputs, line)
    tiles = padded(weight, (wide, inputs, frames, positions), np.float32).reshape(
        -1, line, inputs, frames * positions
    )
    tiles = tiles.transpose(0, 3, 2, 1)
    bias = bias if bias.ndim == 2 else bias[None]
    return Layer(
        padded(tiles, tiles.shape, np.float32),
        padded(bias, (len(bias), wide), np.float32),
        (frames, positions),
        dilation,
        outputs,
    )


@inline
def _copy_edge(x: Array, at: int, first: int, positions: int, edge: Array) -> None:
    """Copy the rows of `x` from `at`, which is position `first`, with zeros for those outside its frame."""
    inputs = x.shape[1]
    for r in range(edge.shape[0]):
        for c in range(0, inputs, lanes(x)):
            count = inputs - c if 0 <= first + r < positions else 0
            store_first(edge, r, c, load_first(x, at + r, c, count), inputs - c)


@inline
def _frame(like: Tile, x: Array, t: int, layer: Layer, least: float, scratch: Tile, out: Array) -> None:
    """Fill frame `t`. `x` is (frames * positions, inputs), and `scratch[0]` is as tall as the tile."""
    (weights, bias, taps, dilation, outputs), (edge, block) = layer, scratch
    result, height, side = out[t], scratch[0].shape[0], lanes(x)
    positions, inputs = result.shape[0], x.shape[1]
    for group in range(weights.shape[0]):
        j = group * width(like)
        for p in range(0, positions, height):
            sums = load(like, bias, p, j) if len(bias) > 1 else fill(like, row(like, bias, 0, j))
            for across in range(taps[0]):
                source = t + (across - taps[0] // 2) * dilation[0]
                for along in range(taps[1] if 0 <= source < len(out) else 0):
                    first = p + (along - taps[1] // 2) * dilation[1]
                    rows, at = x, source * positions + first
                    if not 0 <= first <= positions - height:
                        _copy_edge(x, at, first, positions, edge)
                        rows, at = edge, 0
                    sums = product(sums, rows, at, weights[group, across * taps[1] + along], 0, inputs)
            sums = maximum(sums, least)
            if j + width(like) <= outputs:
                store(result, p, j, sums)
                continue
            store(block, 0, 0, sums)
            for r in range(height):
                for c in range(0, outputs - j, side):
                    store_first(result, p + r, j + c, vector(block, r, c), outputs - j - c)


@kernel
def _convolve(x: Array, layer: Layer, least: float, scratch: Tile, out: Array) -> None:
    for t in range(len(out)):
        if layer.weights.shape[3] == lanes(x):
            _frame(zeros(x, _NARROW_ROWS, 1), x, t, layer, least, scratch, out)
        else:
            _frame(zeros(x, _WIDE_ROWS, VECTORS), x, t, layer, least, scratch, out)


def convolve(x: Array, layer: Layer, *, relu: bool = False) -> Array:
    """Cross-correlate, with zeros outside `x`. The number of positions is a multiple of 16."""
    (count, positions, inputs), line = x.shape, layer.weights.shape[3]
    height = _NARROW_ROWS if line == lane_count(np.float32) else _WIDE_ROWS
    scratch = aligned((height, inputs), np.float32), aligned((height, line), np.float32)
    out = aligned((count, positions, layer.outputs), np.float32, np.empty)
    _convolve(x.reshape(-1, inputs), layer, 0.0 if relu else NOTHING, scratch, out)
    return out
