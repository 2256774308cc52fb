"""Layers of a small network. Activations are float32 and C-contiguous, (frames, positions, channels).

With channels last, a layer streams through memory once while its weights stay in the cache, and moving
positions into channels or back is a reshape.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import ROWS, VECTORS, product
from fastaeg.kernels.buffers import aligned, lane_count, padded, round_up
from fastaeg.kernels.compiling import kernel
from fastaeg.kernels.simd import lanes, load, store, store_first, vector, width, zeros
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import NOTHING, maximum


class Layer(NamedTuple):
    weights: Array  # (tiles of outputs, taps, inputs, tile width)
    bias: Array  # (positions or ROWS, padded outputs)
    taps: tuple[int, int]  # over frames and over positions
    dilation: tuple[int, int]
    outputs: int


def layer(weight: Array, bias: Array, dilation: tuple[int, int] = (1, 1)) -> Layer:
    """Pack a weight (out, in) or (out, in, frames, positions), and a bias (out,) or (positions, out)."""
    weight = weight if weight.ndim == 4 else weight[:, :, None, None]
    (outputs, inputs, frames, positions), line = weight.shape, VECTORS * lane_count(np.float32)
    wide = round_up(outputs, line)
    tiles = padded(weight, (wide, inputs, frames, positions), np.float32).reshape(
        -1, line, inputs, frames * positions
    )
    tiles = tiles.transpose(0, 3, 2, 1)
    bias = bias if bias.ndim == 2 else np.tile(bias, (ROWS, 1))
    return Layer(
        padded(tiles, tiles.shape, np.float32),
        padded(bias, (len(bias), wide), np.float32),
        (frames, positions),
        dilation,
        outputs,
    )


@kernel
def _convolve(x: Array, weights: Array, bias: Array, geometry: Tile, scratch: Tile, out: Array) -> None:
    (gap, margin, shifts, least), (frames, rows, block) = geometry, scratch
    tile, nothing, side = zeros(x, ROWS, VECTORS), zeros(x, 1, 1), lanes(x)
    positions, outputs = out.shape[1], out.shape[2]
    for t in range(x.shape[0]):
        for k in range(frames.shape[0]):
            source = t + (k - frames.shape[0] // 2) * gap
            inside = 0 <= source < x.shape[0]
            for c in range(0, x.shape[1], side):
                store(frames, k, margin + c, vector(x, source, c) if inside else nothing)
        result = out[t]
        for group in range(weights.shape[0]):
            j = group * width(tile)
            for p in range(0, positions, ROWS):
                sums = load(tile, bias, p if bias.shape[0] > ROWS else 0, j)
                for tap in range(shifts.shape[0]):
                    sums = product(sums, rows, p + shifts[tap], weights[group, tap], 0, rows.shape[1])
                sums = maximum(sums, least)
                if j + width(tile) <= outputs:
                    store(result, p, j, sums)
                    continue
                store(block, 0, 0, sums)
                for r in range(ROWS):
                    for c in range(0, outputs - j, side):
                        store_first(result, p + r, j + c, vector(block, r, c), outputs - j - c)


def convolve(x: Array, layer: Layer, *, relu: bool = False) -> Array:
    """Cross-correlate, with zeros outside `x`. The number of positions is a multiple of 16."""
    (count, positions, inputs), (gap, stride) = x.shape, layer.dilation
    margin = stride * (layer.taps[1] // 2)
    height = positions + 2 * margin
    # The frames that one output frame sees, each between margins of zeros.
    frames = aligned((layer.taps[0], height * inputs), np.float32)
    shifts = np.array([k * height + p * stride for k, p in np.ndindex(layer.taps)])
    scratch = frames, frames.reshape(-1, inputs), aligned((ROWS, layer.weights.shape[3]), np.float32)
    out = np.empty((count, positions, layer.outputs), np.float32)
    geometry = gap, margin * inputs, shifts, np.float32(0 if relu else NOTHING)
    _convolve(x.reshape(count, -1), layer.weights, layer.bias, geometry, scratch, out)
    return out
