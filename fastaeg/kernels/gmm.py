"""Diagonal Gaussian mixtures: log-densities, posteriors (Eq. 2), their sum (Eq. 3) and EM statistics.

`x` is (rows, features), C-contiguous, in the dtype of the packed mixture. Rows go across the vector lanes,
a few at a time, so no rows-by-components matrix exists unless it is the answer.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import ROWS, VECTORS, best_two, copy_row, transpose_block
from fastaeg.kernels.buffers import aligned, lane_count, padded, round_up
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.simd import (
    accumulate,
    column,
    fill,
    lanes,
    lowest_bit,
    prefetch,
    row,
    set_lanes,
    store,
    width,
    zeros,
)
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import LN2, LOG2E, NOTHING, exp2, fma, log2, maximum

# Rows whose posteriors are kept until their moments are summed.
_PANEL = 256
_MOMENT_VECTORS = 3


class Mixture(NamedTuple):
    """Parameters such that log2(weight * density) = offset - sum(((x - centre) * scale + shift) ** 2)."""

    centre: Array
    scale: Array
    shift: Array
    offset: Array
    n_components: int


class Statistics(NamedTuple):
    """Float64 sums over rows, with r = weight * posterior and d = x - pivot."""

    log_likelihood: float
    mass: Array  # sum of r, (K,)
    kept: Array  # the same over the terms that were not skipped
    first: Array  # sum of r * d, (K, features)
    second: Array  # sum of r * d**2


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
def _log_joint(x: Array, start: int, mixture: Mixture, block: Array, joint: Array) -> int:
    """Fill `joint[k, i]` with log2(weight * density) of row `start + i`. Return how many rows there were."""
    centre, scale, shift, offset, _ = mixture
    line = zeros(x, 1, VECTORS)
    rows, features = min(width(line), x.shape[0] - start), x.shape[1]
    transpose_block(x, start, 0, rows, features, block, 0)
    if rows < width(line):
        for d in range(features):
            for i in range(rows, width(line)):
                block[d, i] = block[d, 0]
    for d in range(features):
        store(block, d, 0, row(line, block, d, 0) - centre[d])
        prefetch(x, start + rows, d * width(line))
    for k in range(0, scale.shape[0], ROWS):
        distance = zeros(x, ROWS, VECTORS)
        for d in range(features):
            z = fma(row(line, block, d, 0), column(distance, scale, k, d), column(distance, shift, k, d))
            distance = fma(z, z, distance)
        store(joint, k, 0, column(distance, offset, k, 0) - distance)
    return rows


@inline
def _exponentiate(joint: Array, count: int) -> tuple[Tile, Tile]:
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
        rows = _log_joint(x, start, mixture, block, joint)
        factor = 1.0 / _exponentiate(joint, count)[1] if normalise else fill(line, LN2)
        for k in range(count):
            store(joint, k, 0, row(line, joint, k, 0) * factor)
        transpose_block(joint, 0, 0, count, rows, out, start)


@kernel
def _scores(x: Array, mixture: Mixture, block: Array, joint: Array, out: Array) -> None:
    for start in range(0, x.shape[0], joint.shape[1]):
        rows = _log_joint(x, start, mixture, block, joint)
        top, sums = _exponentiate(joint, mixture.n_components)
        store(joint, 0, 0, (top + log2(sums)) * LN2)
        for i in range(rows):
            out[start + i] = joint[0, i]


@kernel
def _labels(x: Array, mixture: Mixture, block: Array, joint: Array, out: Array) -> None:
    for start in range(0, x.shape[0], joint.shape[1]):
        rows = _log_joint(x, start, mixture, block, joint)
        store(joint, 0, 0, best_two(zeros(x, 1, VECTORS), joint, mixture.n_components)[2])
        for i in range(rows):
            out[start + i] = joint[0, i]


@kernel
def _posterior_sum(
    x: Array, weights: Array, mixture: Mixture, block: Array, joint: Array, out: Array
) -> None:
    line = zeros(x, 1, VECTORS)
    for start in range(0, x.shape[0], width(line)):
        _log_joint(x, start, mixture, block, joint)
        factor = row(line, weights, 0, start) / _exponentiate(joint, mixture.n_components)[1]
        for k in range(mixture.n_components):
            accumulate(out, k, 0, row(line, joint, k, 0) * factor)


@inline
def _add_moments(like: Tile, panel: Array, j: int, k: int, pivot: Array, terms: Tile, sums: Tile) -> None:
    """Add component k's moments of the features from `j` on, over the listed rows of the panel."""
    chosen, responsibility, count = terms
    centre, first, second = row(like, pivot, k, j), like, like
    for term in range(count):
        i = chosen[term]
        deviation = row(like, panel, i, j) - centre
        weighted = deviation * responsibility[k, i]
        first += weighted
        second = fma(weighted, deviation, second)
    accumulate(sums[0], k, j, first)
    accumulate(sums[1], k, j, second)


@kernel
def _statistics(
    x: Array, weights: Array, mixture: Mixture, pivot: Array, skip_below: float, scratch: Tile, out: Tile
) -> None:
    block, joint, panel, responsibility, active, chosen = scratch
    log_likelihood, mass, kept, first, second = out
    line, wide, narrow = zeros(x, 1, VECTORS), zeros(x, 1, _MOMENT_VECTORS), zeros(x, 1, 1)
    for begin in range(0, x.shape[0], _PANEL):
        rows = min(_PANEL, x.shape[0] - begin)
        for at in range(0, rows, width(line)):
            _log_joint(x, begin + at, mixture, block, joint)
            top, sums = _exponentiate(joint, mixture.n_components)
            weight = row(line, weights, 0, begin + at)
            accumulate(log_likelihood, 0, 0, (top + log2(sums)) * weight)
            factor = weight / sums
            for k in range(mixture.n_components):
                store(responsibility, k, at, row(line, joint, k, 0) * factor)
        for i in range(rows):
            copy_row(x, begin + i, 0, x.shape[1], panel, i)
        for k in range(mixture.n_components):
            every = some = line
            for word in range(active.shape[0]):
                active[word] = 0
            for at in range(0, rows, width(line)):
                r = row(line, responsibility, k, at)
                matters = r > row(line, weights, 0, begin + at) * skip_below
                every, some = every + r, some + (matters & r)
                active[at >> 6] |= set_lanes(matters) << (at & 63)
            accumulate(mass, k, 0, every)
            count = 0
            for word in range(active.shape[0]):
                remaining = active[word]
                while remaining:
                    chosen[count] = 64 * word + lowest_bit(remaining)
                    count += 1
                    remaining &= remaining - 1
            if count:
                accumulate(kept, k, 0, some)
                terms, j = (chosen, responsibility, count), 0
                while j + width(wide) <= panel.shape[1]:
                    _add_moments(wide, panel, j, k, pivot, terms, (first, second))
                    j += width(wide)
                for rest in range(j, panel.shape[1], lanes(x)):
                    _add_moments(narrow, panel, rest, k, pivot, terms, (first, second))


def _scratch(x: Array, mixture: Mixture) -> tuple[Array, Array]:
    both = aligned((x.shape[1] + len(mixture.scale), VECTORS * lane_count(x.dtype)), x.dtype)
    return both[: x.shape[1]], both[x.shape[1] :]


def _row_weights(x: Array, weights: Array | None) -> Array:
    """Zero weights beyond the last row cancel the lanes that pad it."""
    out = np.zeros(round_up(len(x), VECTORS * lane_count(x.dtype)), x.dtype)
    out[: len(x)] = 1 if weights is None else weights
    return out


def log_densities(x: Array, mixture: Mixture, out: Array) -> None:
    """Fill `out`, (rows, K), with ln(weight * density)."""
    _matrix(x, mixture, *_scratch(x, mixture), False, out)


def posteriors(x: Array, mixture: Mixture, out: Array) -> None:
    """Fill `out`, (rows, K), with each row's posterior (Eq. 2)."""
    _matrix(x, mixture, *_scratch(x, mixture), True, out)


def scores(x: Array, mixture: Mixture, out: Array) -> None:
    """Fill `out`, (rows,), with the log-density under the mixture (Eq. 1)."""
    _scores(x, mixture, *_scratch(x, mixture), out)


def labels(x: Array, mixture: Mixture, out: Array) -> None:
    """Fill `out`, (rows,) integers, with the most probable component."""
    _labels(x, mixture, *_scratch(x, mixture), out)


def posterior_sum(x: Array, mixture: Mixture, weights: Array | None = None) -> Array:
    """Return the weighted sum of the rows' posteriors, (K,) float64: Eq. 3 before its division."""
    block, joint = _scratch(x, mixture)
    by_lane = aligned((mixture.n_components, joint.shape[1]), np.float64)
    _posterior_sum(x, _row_weights(x, weights), mixture, block, joint, by_lane)
    return np.asarray(by_lane.sum(axis=1))


def statistics(
    x: Array, mixture: Mixture, weights: Array | None, pivot: Array, skip_below: float
) -> Statistics:
    """Return one E-step's sums. Moments are taken about `pivot`, (K, features), so that they do not cancel.

    Posteriors up to `skip_below` are left out of the moments; `mass - kept` is what they weighed.
    """
    (block, joint), count, features = _scratch(x, mixture), mixture.n_components, x.shape[1]
    columns, line = round_up(features, lane_count(x.dtype)), joint.shape[1]
    panel = aligned((min(_PANEL, len(x)), columns), x.dtype)
    # One line more than the panel, or every component's row would fall in the same cache sets.
    responsibility = aligned((count, round_up(len(panel), line) + line), x.dtype)
    scratch = (
        block,
        joint,
        panel,
        responsibility,
        np.zeros(_PANEL // 64, np.int64),
        np.zeros(_PANEL, np.uint32),
    )
    log_likelihood = np.zeros(line)
    mass, kept = aligned((2, count, line), np.float64)
    first, second = aligned((2, count, columns), np.float64)
    pivot, out = padded(pivot, (count, columns), x.dtype), (log_likelihood, mass, kept, first, second)
    _statistics(x, _row_weights(x, weights), mixture, pivot, skip_below, scratch, out)
    return Statistics(
        float(log_likelihood.sum() * LN2),
        mass.sum(axis=1),
        kept.sum(axis=1),
        first[:, :features],
        second[:, :features],
    )
