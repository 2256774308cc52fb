"""Gaussians in the valence-arousal plane: densities, KL and collapse (Eqs. 13-15), weighted EM (Eqs. 9-11).

A set of n Gaussians is a C-contiguous (5, n) array, whose rows are the two means, the first variance, the
covariance and the second variance. `points` is (n, 2), and `theta[clip_index[i]]` weighs the components
for point i. Arrays that meet in a call have one dtype.
"""

import math

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import VECTORS, copy_row, product, transpose_block
from fastaeg.kernels.buffers import aligned, lane_count, round_up
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.simd import (
    accumulate,
    fill,
    lanes,
    largest,
    load_first,
    prefetch,
    store,
    store_first,
    total,
    vector,
    width,
    zeros,
)
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import LN2, LOG2E, NOTHING, exp2, fma, log2, maximum, sqrt, where

_LOG2_TAU = math.log2(2 * math.pi)
# Points whose posteriors are summed in registers before they go to memory.
_BATCH = 32


@inline
def _read(gaussians: Array, j: int) -> Tile:
    """A vector of Gaussians from column `j` on; standard ones past the end."""
    left = gaussians.shape[1] - j
    xx, yy = load_first(gaussians, 2, j, left), load_first(gaussians, 4, j, left)
    x, y, xy = (
        load_first(gaussians, 0, j, left),
        load_first(gaussians, 1, j, left),
        load_first(gaussians, 3, j, left),
    )
    return x, y, where(xx > 0, xx, 1.0), xy, where(yy > 0, yy, 1.0)


@inline
def _whitened(gaussian: Tile) -> Tile:
    """Return a, b, c, offset with log2(density) = offset - (a dx)**2 - (b dx + c dy)**2."""
    _, _, xx, xy, yy = gaussian
    determinant = xx * yy - xy * xy
    c = sqrt(LOG2E / 2 * xx / determinant)
    return sqrt(LOG2E / 2 / xx), -1.0 * c * xy / xx, c, -0.5 * log2(determinant) - _LOG2_TAU


@inline
def _log2_density(dx: Tile, dy: Tile, whitened: Tile) -> Tile:
    a, b, c, offset = whitened
    u, v = a * dx, fma(b, dx, c * dy)
    return offset - fma(u, u, v * v)


@stage
def _tabulate(components: Array, table: Array) -> None:
    for k in range(0, table.shape[1], lanes(table)):
        gaussian = _read(components, k)
        a, b, c, offset = _whitened(gaussian)
        store(table, 0, k, gaussian[0])
        store(table, 1, k, gaussian[1])
        store(table, 2, k, a)
        store(table, 3, k, b)
        store(table, 4, k, c)
        store(table, 5, k, offset)


@inline
def _tabulated(table: Array, k: int, x: float, y: float) -> Tile:
    whitened = vector(table, 2, k), vector(table, 3, k), vector(table, 4, k), vector(table, 5, k)
    return _log2_density(x - vector(table, 0, k), y - vector(table, 1, k), whitened)


@kernel
def _log_densities(points: Array, components: Array, table: Array, out: Array) -> None:
    _tabulate(components, table)
    for i in range(points.shape[0]):
        x, y = points[i, 0], points[i, 1]
        for k in range(0, table.shape[1], lanes(table)):
            store_first(out, i, k, _tabulated(table, k, x, y) * LN2, out.shape[1] - k)


@stage
def _mix(points: Array, clip_index: Array, theta: Array, begin: int, table: Array, scratch: Tile) -> int:
    """For a batch of points, fill `terms` and `sums` with theta * density and its sum, both over 2**tops."""
    terms, weights, tops, sums = scratch
    zero, rows = zeros(table, 1, 1), min(_BATCH, points.shape[0] - begin)
    for i in range(rows):
        copy_row(theta, clip_index[begin + i], 0, theta.shape[1], weights, i)
    for i in range(rows):
        x, y, top = points[begin + i, 0], points[begin + i, 1], fill(zero, NOTHING)
        for k in range(0, table.shape[1], lanes(table)):
            density = where(vector(weights, i, k) > 0, _tabulated(table, k, x, y), NOTHING)
            store(terms, i, k, density)
            top = maximum(top, density)
        tops[i] = largest(top)
    for i in range(rows):
        running, shift = zero, tops[i]
        for k in range(0, table.shape[1], lanes(table)):
            term = vector(weights, i, k) * exp2(vector(terms, i, k) - shift)
            store(terms, i, k, term)
            running += term
        sums[i] = total(running)
    for i in range(0, rows, lanes(table)):
        store(tops, 0, i, (vector(tops, 0, i) + log2(vector(sums, 0, i))) * LN2)
    return rows


@kernel
def _scores(
    points: Array, clip_index: Array, theta: Array, components: Array, table: Array, scratch: Tile, out: Array
) -> None:
    _tabulate(components, table)
    for begin in range(0, points.shape[0], _BATCH):
        for i in range(_mix(points, clip_index, theta, begin, table, scratch)):
            out[begin + i] = scratch[2][i]


@kernel
def _statistics(
    points: Array,
    weights: Array,
    clip_index: Array,
    theta: Array,
    components: Array,
    table: Array,
    scratch: Tile,
    out: Array,
) -> float:
    _tabulate(components, table)
    terms, _, log_likelihoods, factors = scratch
    objective = 0.0
    for begin in range(0, points.shape[0], _BATCH):
        rows = _mix(points, clip_index, theta, begin, table, scratch)
        for i in range(rows):
            objective += weights[begin + i] * log_likelihoods[i]
            factors[i] = weights[begin + i] / factors[i]
        for k in range(0, table.shape[1], lanes(table)):
            mass = x = y = xx = xy = yy = zeros(table, 1, 1)
            for i in range(rows):
                r = vector(terms, i, k) * factors[i]
                dx, dy = (
                    points[begin + i, 0] - vector(table, 0, k),
                    points[begin + i, 1] - vector(table, 1, k),
                )
                rx, ry = r * dx, r * dy
                mass, x, y = mass + r, x + rx, y + ry
                xx, xy, yy = fma(rx, dx, xx), fma(rx, dy, xy), fma(ry, dy, yy)
            sums = mass, x, y, xx, xy, yy
            for moment in range(6):
                accumulate(out, moment, k, sums[moment])
    return objective


@kernel
def _collapse(
    theta: Array, components: Array, moments: Array, block: Array, sums: Array, out: Array, at: int
) -> None:
    tile, count = zeros(theta, 5, VECTORS), theta.shape[1]
    for k in range(count):
        mx, my = components[0, k], components[1, k]
        moments[0, k], moments[1, k], moments[2, k] = mx, my, components[2, k] + mx * mx
        moments[3, k], moments[4, k] = components[3, k] + mx * my, components[4, k] + my * my
    for start in range(0, theta.shape[0], width(tile)):
        rows = min(width(tile), theta.shape[0] - start)
        transpose_block(theta, start, 0, rows, count, block, 0)
        for ahead in range(0, count * width(tile), 2 * lanes(theta)):
            prefetch(theta, start + 2 * width(tile), ahead)
        store(sums, 0, 0, product(tile, moments, 0, block, 0, count))
        for i in range(0, rows, lanes(theta)):
            x, y, j, left = vector(sums, 0, i), vector(sums, 1, i), at + start + i, rows - i
            store_first(out, 0, j, x, left)
            store_first(out, 1, j, y, left)
            store_first(out, 2, j, vector(sums, 2, i) - x * x, left)
            store_first(out, 3, j, vector(sums, 3, i) - x * y, left)
            store_first(out, 4, j, vector(sums, 4, i) - y * y, left)


@kernel
def _paired_log_densities(coordinates: Array, gaussians: Array, out: Array) -> None:
    for j in range(0, len(out), lanes(out)):
        gaussian, left = _read(gaussians, j), len(out) - j
        dx, dy = (
            load_first(coordinates, 0, j, left) - gaussian[0],
            load_first(coordinates, 1, j, left) - gaussian[1],
        )
        store_first(out, 0, j, _log2_density(dx, dy, _whitened(gaussian)) * LN2, left)


@inline
def _kl(a: Tile, b: Tile) -> Tile:
    dx, dy, determinant = a[0] - b[0], a[1] - b[1], b[2] * b[4] - b[3] * b[3]
    xx, xy, yy = fma(dx, dx, a[2]), fma(dx, dy, a[3]), fma(dy, dy, a[4])
    trace = (xx * b[4] - 2.0 * xy * b[3] + yy * b[2]) / determinant
    return 0.5 * (trace - LN2 * log2((a[2] * a[4] - a[3] * a[3]) / determinant)) - 1.0


@kernel
def _paired_kl(a: Array, b: Array, out: Array) -> None:
    for j in range(0, len(out), lanes(out)):
        store_first(out, 0, j, _kl(_read(a, j), _read(b, j)), len(out) - j)


def _table(components: Array) -> Array:
    return aligned((6, round_up(components.shape[1], lane_count(components.dtype))), components.dtype)


def _scratch(table: Array) -> tuple[Array, ...]:
    return *aligned((2, _BATCH, table.shape[1]), table.dtype), *np.ones((2, _BATCH), table.dtype)


def log_densities(points: Array, components: Array, out: Array) -> None:
    """Fill `out`, (n, K), with the log-density of every point under every component."""
    _log_densities(points, components, _table(components), out)


def scores(points: Array, clip_index: Array, theta: Array, components: Array) -> Array:
    """Return each point's log-density under its clip's mixture (Eq. 6)."""
    table, out = _table(components), np.empty(len(points), points.dtype)
    _scores(points, clip_index, theta, components, table, _scratch(table), out)
    return out


def statistics(
    points: Array, weights: Array, clip_index: Array, theta: Array, components: Array
) -> tuple[float, Array]:
    """Return the objective (Eq. 8) and the E-step's sums (Eqs. 9-11 and 16-19), (6, K) float64.

    With r = weight * posterior and d = point - component mean, the rows sum r, r dx, r dy, r dx**2, r dx dy
    and r dy**2.
    """
    table = _table(components)
    out = np.zeros(table.shape)
    objective = _statistics(points, weights, clip_index, theta, components, table, _scratch(table), out)
    return objective, out[:, : components.shape[1]]


def collapse(theta: Array, components: Array, out: Array, at: int = 0) -> None:
    """Write the Gaussian with the moments of each row's mixture (Eqs. 14-15) to `out`, from column `at` on."""
    scratch = aligned((theta.shape[1] + 5, VECTORS * lane_count(theta.dtype)), theta.dtype)
    _collapse(theta, components, np.empty(components.shape, theta.dtype), scratch[5:], scratch[:5], out, at)


def paired_log_densities(points: Array, gaussians: Array) -> Array:
    """Return the log-density of point i under Gaussian i."""
    out = np.empty(len(points), points.dtype)
    _paired_log_densities(np.ascontiguousarray(points.T), gaussians, out)
    return out


def kl(a: Array, b: Array) -> Array:
    """Return the divergence KL(a_i || b_i) of each pair (Eq. 13)."""
    out = np.empty(a.shape[1], a.dtype)
    _paired_kl(a, b, out)
    return out


def annotation_prior(points: Array, weights: Array, clip_index: Array, clips: Array) -> Array:
    """Return each point's weight times its density under its clip's Gaussian, summing to 1 (Eqs. 4-5)."""
    log_prior = paired_log_densities(points, clips.take(clip_index, axis=1))
    prior = weights * np.exp(log_prior - log_prior.max())
    return np.asarray(prior / prior.sum())
