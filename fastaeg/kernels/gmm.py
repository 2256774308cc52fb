"""Diagonal Gaussian mixtures: log-densities, posteriors (Eq. 2) and their sum (Eq. 3).

`x` is (rows, features), with contiguous rows or columns, in the dtype of the packed mixture. Rows go across
the vector lanes, a few at a time, so no rows-by-components matrix exists unless it is the answer.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import ROWS, VECTORS, best_two, load_rows, transpose_block
from fastaeg.kernels.buffers import aligned, lane_count, round_up
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.simd import (
    accumulate,
    add_squares,
    column,
    fill,
    row,
    store,
    width,
    zeros,
)
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import LN2, LOG2E, NOTHING, exp2, log2, maximum


class Mixture(NamedTuple):
    """Parameters such that log2(weight * density) = offset - sum(((x - centre) * scale + shift) ** 2)."""

    centre: Array
    scale: Array
    shift: Array
    offset: Array
    n_components: int


def pack(weights: Array, means: Array, inverse_sds: Array, dtype: DTypeLike) -> Mixture:
    """Prepare a mixture for the functions below. `inverse_sds` broadcasts against `means`, (K, features)."""
    count, features = means.shape
    rows = round_up(count, ROWS)
    centre = means.mean(axis=0, dtype=np.float64).astype(dtype)
    scale, shift = np.zeros((2, rows, features), dtype)
    np.multiply(inverse_sds, np.float64(math.sqrt(LOG2E / 2)), out=scale[:count])
    np.multiply(centre - means, scale[:count], out=shift[:count])
    log_norm = np.log2(inverse_sds).sum(axis=1, dtype=np.float64) * (features / inverse_sds.shape[1])
    log_weights = np.log2(weights, out=np.full(count, NOTHING), where=weights > 0, dtype=np.float64)
    offset = np.full((rows, 1), NOTHING, dtype)
    offset[:count, 0] = log_weights + log_norm - features / 2 * math.log2(2 * math.pi)
    return Mixture(centre, scale, shift, offset, count)


@stage
def log_joint(x: Array, start: int, mixture: Mixture, block: Array, joint: Array) -> int:
    """Fill `joint[k, i]` with log2(weight * density) of row `start + i`. Return how many rows there were."""
    centre, scale, shift, offset, _ = mixture
    line = zeros(x, 1, VECTORS)
    rows: int = min(width(line), x.shape[0] - start)
    features = x.shape[1]
    load_rows(x, start, rows, block)
    if rows < width(line):
        for d in range(features):
            for i in range(rows, width(line)):
                block[d, i] = block[d, 0]
    for d in range(features):
        store(block, d, 0, row(line, block, d, 0) - centre[d])
    for k in range(0, scale.shape[0], ROWS):
        distance = zeros(x, ROWS, VECTORS)
        for d in range(features):
            distance = add_squares(distance, row(line, block, d, 0), scale, shift, k, d)
        store(joint, k, 0, column(distance, offset, k, 0) - distance)
    return rows


@inline
def exponentiate(joint: Array, count: int) -> tuple[Tile, Tile]:
    """Replace `joint` by 2 ** (joint - top), where `top` is each column's maximum. Return top and the sums."""
    line = zeros(joint, 1, VECTORS)
    top, other = row(line, joint, 0, 0), row(line, joint, count - 1, 0)
    for k in range(1, count - 1, 2):
        top, other = maximum(top, row(line, joint, k, 0)), maximum(other, row(line, joint, k + 1, 0))
    top, sums = maximum(top, other), line
    for k in range(count):
        power = exp2(row(line, joint, k, 0) - top)
        store(joint, k, 0, power)
        sums += power
    return top, sums


@kernel
def _matrix(x: Array, mixture: Mixture, block: Array, joint: Array, normalise: bool, out: Array) -> None:
    line, count = zeros(x, 1, VECTORS), mixture.n_components
    for start in range(0, x.shape[0], width(line)):
        rows = log_joint(x, start, mixture, block, joint)
        factor = 1.0 / exponentiate(joint, count)[1] if normalise else fill(line, LN2)
        for k in range(count):
            store(joint, k, 0, row(line, joint, k, 0) * factor)
        transpose_block(joint, 0, 0, count, rows, out, start)


@kernel
def _scores(x: Array, mixture: Mixture, block: Array, joint: Array, out: Array) -> None:
    for start in range(0, x.shape[0], joint.shape[1]):
        rows = log_joint(x, start, mixture, block, joint)
        top, sums = exponentiate(joint, mixture.n_components)
        store(joint, 0, 0, (top + log2(sums)) * LN2)
        for i in range(rows):
            out[start + i] = joint[0, i]


@kernel
def _labels(x: Array, mixture: Mixture, block: Array, joint: Array, out: Array) -> None:
    for start in range(0, x.shape[0], joint.shape[1]):
        rows = log_joint(x, start, mixture, block, joint)
        store(joint, 0, 0, best_two(zeros(x, 1, VECTORS), joint, mixture.n_components)[2])
        for i in range(rows):
            out[start + i] = joint[0, i]


@kernel
def _posterior_sum(
    x: Array, weights: Array, mixture: Mixture, block: Array, joint: Array, out: Array
) -> None:
    line = zeros(x, 1, VECTORS)
    for start in range(0, x.shape[0], width(line)):
        log_joint(x, start, mixture, block, joint)
        factor = row(line, weights, 0, start) / exponentiate(joint, mixture.n_components)[1]
        for k in range(mixture.n_components):
            accumulate(out, k, 0, row(line, joint, k, 0) * factor)


def joint_scratch(x: Array, mixture: Mixture) -> tuple[Array, Array]:
    both = aligned((x.shape[1] + len(mixture.scale), VECTORS * lane_count(x.dtype)), x.dtype)
    return both[: x.shape[1]], both[x.shape[1] :]


def row_weights(x: Array, weights: Array | None) -> Array:
    """Zero weights beyond the last row cancel the lanes that pad it."""
    out = np.zeros(round_up(len(x), VECTORS * lane_count(x.dtype)), x.dtype)
    out[: len(x)] = 1 if weights is None else weights
    return out


def log_densities(x: Array, mixture: Mixture, out: Array) -> None:
    """Fill `out`, (rows, K), with ln(weight * density)."""
    _matrix(x, mixture, *joint_scratch(x, mixture), False, out)


def posteriors(x: Array, mixture: Mixture, out: Array) -> None:
    """Fill `out`, (rows, K), with each row's posterior (Eq. 2)."""
    _matrix(x, mixture, *joint_scratch(x, mixture), True, out)


def scores(x: Array, mixture: Mixture, out: Array) -> None:
    """Fill `out`, (rows,), with the log-density under the mixture (Eq. 1)."""
    _scores(x, mixture, *joint_scratch(x, mixture), out)


def labels(x: Array, mixture: Mixture, out: Array) -> None:
    """Fill `out`, (rows,) integers, with the most probable component."""
    _labels(x, mixture, *joint_scratch(x, mixture), out)


def posterior_sum(x: Array, mixture: Mixture, weights: Array | None = None) -> Array:
    """Return the weighted sum of the rows' posteriors, (K,) float64: Eq. 3 before its division."""
    block, joint = joint_scratch(x, mixture)
    by_lane = aligned((mixture.n_components, joint.shape[1]), np.float64)
    _posterior_sum(x, row_weights(x, weights), mixture, block, joint, by_lane)
    return np.asarray(by_lane.sum(axis=1))
