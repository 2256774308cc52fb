"""The E-step of a diagonal Gaussian mixture, fused with the sums that the M-step needs.

Posteriors are kept for one panel of rows at a time. Where few of them matter, each component visits only its
own rows. Where clusters overlap and most do, the panel is one matrix product.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import ROWS, VECTORS, copy_row, product
from fastaeg.kernels.buffers import aligned, lane_count, padded, round_up
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.gmm import Mixture, exponentiate, joint_scratch, log_joint, row_weights
from fastaeg.kernels.simd import (
    accumulate,
    lanes,
    load_first,
    lowest_bit,
    row,
    set_lanes,
    store,
    total,
    width,
    zeros,
)
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import LN2, fma, log2

_PANEL = 256
_MOMENT_VECTORS = 3
# The share of posteriors that matter above which the matrix product is quicker.
_CROWDED = 0.35


class Statistics(NamedTuple):
    """Float64 sums over rows, with r = weight * posterior and d = x - pivot."""

    log_likelihood: float
    mass: Array  # sum of r, (K,)
    kept: Array  # the same over the terms that were not skipped
    first: Array  # sum of r * d, (K, features)
    second: Array  # sum of r * d**2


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


@stage
def _add_sparse(
    x: Array, weights: Array, responsibility: Array, pivot: Array, skip_below: float, scratch: Tile, out: Tile
) -> None:
    (panel, active, chosen), (mass, kept, first, second) = scratch, out
    line, wide, narrow = zeros(x, 1, VECTORS), zeros(x, 1, _MOMENT_VECTORS), zeros(x, 1, 1)
    for i in range(x.shape[0]):
        copy_row(x, i, 0, x.shape[1], panel, i)
    for k in range(pivot.shape[0]):
        every = some = line
        for word in range(active.shape[0]):
            active[word] = 0
        for at in range(0, x.shape[0], width(line)):
            r = row(line, responsibility, k, at)
            matters = r > row(line, weights, 0, at) * skip_below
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


@stage
def _add_dense(x: Array, centre: Array, responsibility: Array, powers: Array, out: Array) -> None:
    """Add `responsibility @ powers`, where a row of powers is x - centre, its square, and 1."""
    tile, features = zeros(x, ROWS, VECTORS), x.shape[1]
    for i in range(x.shape[0]):
        for j in range(0, features, lanes(x)):
            deviation = load_first(x, i, j, features - j) - load_first(centre, 0, j, features - j)
            store(powers, i, j, deviation)
        for j in range(0, features, lanes(x)):
            deviation = load_first(x, i, j, features - j) - load_first(centre, 0, j, features - j)
            store(powers, i, features + j, deviation * deviation)
        powers[i, 2 * features] = 1
    for j in range(0, 2 * features + 1, width(tile)):
        for k in range(0, out.shape[0], ROWS):
            accumulate(out, k, j, product(tile, responsibility, k, powers, j, x.shape[0]))


@kernel
def _statistics(
    x: Array, weights: Array, mixture: Mixture, pivot: Array, skip_below: float, scratch: Tile, out: Tile
) -> None:
    (block, joint, responsibility, powers, lists), (log_likelihood, sparse, dense) = scratch, out
    line = zeros(x, 1, VECTORS)
    for begin in range(0, x.shape[0], _PANEL):
        rows, mattering = x[begin : begin + _PANEL], line
        for at in range(0, rows.shape[0], width(line)):
            log_joint(x, begin + at, mixture, block, joint)
            top, sums = exponentiate(joint, mixture.n_components)
            weight = row(line, weights, 0, begin + at)
            accumulate(log_likelihood, 0, 0, (top + log2(sums)) * weight)
            factor, least = weight / sums, weight * skip_below
            for k in range(mixture.n_components):
                r = row(line, joint, k, 0) * factor
                store(responsibility, k, at, r)
                mattering += (r > least) & 1.0
        if dense.shape[0] and total(mattering) > _CROWDED * rows.shape[0] * mixture.n_components:
            _add_dense(rows, mixture.centre, responsibility, powers, dense)
        else:
            _add_sparse(rows, weights[begin:], responsibility, pivot, skip_below, lists, sparse)


def statistics(
    x: Array,
    mixture: Mixture,
    weights: Array | None,
    pivot: Array,
    skip_below: float,
    *,
    compact: bool = False,
) -> Statistics:
    """Return one E-step's sums. Moments are taken about `pivot`, (K, features), so that they do not cancel.

    Posteriors up to `skip_below` may be left out of the moments; `mass - kept` is what they weighed. The matrix
    product sums about the mixture's centre, so it is used only if the caller says that the mixture is `compact`.
    """
    (block, joint), count, features = joint_scratch(x, mixture), mixture.n_components, x.shape[1]
    columns, line, rows = round_up(features, lane_count(x.dtype)), joint.shape[1], min(_PANEL, len(x))
    # One line more than is needed, or every row would fall in the same cache sets.
    responsibility = aligned((len(joint), round_up(rows, line) + line), x.dtype)
    powers = aligned((rows * compact, round_up(2 * features + 1, line) + line), x.dtype)
    lists = aligned((rows, columns), x.dtype), np.zeros(_PANEL // 64, np.int64), np.zeros(_PANEL, np.uint32)
    log_likelihood, dense = np.zeros(line), np.zeros((len(joint) * compact, powers.shape[1]))
    sparse = *np.zeros((2, count, line)), *aligned((2, count, columns), np.float64)
    pivot, scratch = padded(pivot, (count, columns), x.dtype), (block, joint, responsibility, powers, lists)
    _statistics(
        x, row_weights(x, weights), mixture, pivot, skip_below, scratch, (log_likelihood, sparse, dense)
    )
    (mass, kept), (first, second) = (
        (part.sum(axis=1) for part in sparse[:2]),
        (part[:, :features] for part in sparse[2:]),
    )
    if compact:
        weight, gap = dense[:count, 2 * features], pivot[:, :features] - mixture.centre.astype(np.float64)
        moved = dense[:count, :features] - weight[:, None] * gap
        second = second + dense[:count, features : 2 * features] - gap * (dense[:count, :features] + moved)
        mass, kept, first = mass + weight, kept + weight, first + moved
    return Statistics(float(log_likelihood.sum() * LN2), mass, kept, first, second)
