"""Moving a set of Gaussians towards one listener's ratings. Everything is float64.

`components` is (5, K) as in `kernels.gaussians`, `theta` is (n, K) and `ratings` is (n, 2).
"""

import math

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.buffers import lane_count, round_up
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.gaussians import _BATCH, _statistics
from fastaeg.kernels.simd import lanes, load_first, store, store_first, total, vector, zeros
from fastaeg.kernels.vmath import fma

_LANES = lane_count(np.float64)
# The four parts of a listener's shift: offset, slope, style and each component's own.
_PARTS, _OWN = 4, 3
# Further columns of a hypothesis.
_ODD, _PROBABILITY = 4, 5
# A basis holds a row of ones, two slopes, the styles, and then regions.
STYLES = 16
_REGIONS = 3 + STYLES

Symmetric = tuple[float, float, float]


@inline
def _dot(a: Array, i: int, b: Array, j: int, count: int) -> float:
    running = zeros(a, 1, 1)
    for k in range(0, count, lanes(a)):
        running = fma(load_first(a, i, k, count - k), load_first(b, j, k, count - k), running)
    result: float = total(running)
    return result


@inline
def _add_row(out: Array, i: int, factor: float, source: Array, j: int, count: int) -> None:
    for k in range(0, count, lanes(out)):
        left = count - k
        store_first(out, i, k, load_first(out, i, k, left) + factor * load_first(source, j, k, left), left)


@kernel
def normalise(theta: Array, ratings: Array) -> bool:
    """Return whether `theta` holds weights and `ratings` lie in -1..1, and scale valid rows to sum to 1."""
    for m in range(len(theta)):
        running, negative = zeros(theta, 1, 1), False
        for k in range(0, theta.shape[1], lanes(theta)):
            running += load_first(theta, m, k, theta.shape[1] - k)
        for k in range(theta.shape[1]):
            negative |= theta[m, k] < 0
        mass = total(running)
        if negative or not (abs(mass - 1) < 1e-2 and abs(ratings[m, 0]) <= 1 and abs(ratings[m, 1]) <= 1):
            return False
        _add_row(theta, m, 1 / mass - 1, theta, m, theta.shape[1])
    return True


@kernel
def _map_means(
    theta: Array, ratings: Array, components: Array, relevance: float, rows: Array, work: Array, spare: Array
) -> None:
    table, sums, terms, weights = work[:6], work[6:12], work[12 : 12 + _BATCH], work[12 + _BATCH :]
    ones, tops, factors = spare[0, : len(rows)], spare[1, :_BATCH], spare[2, :_BATCH]
    _statistics(ratings, ones, rows, theta, components, table, (terms, weights, tops, factors), sums)
    for k in range(components.shape[1]):
        for axis in range(2):
            work[axis, k] = components[axis, k] + sums[1 + axis, k] / (sums[0, k] + relevance)


def map_means(theta: Array, ratings: Array, components: Array, relevance: float) -> Array:
    """Return the means after MAP adaptation (Eqs. 16-18, 20 and 22), (K, 2)."""
    count = components.shape[1]
    work, vectors = np.zeros((12 + 2 * _BATCH, round_up(count, _LANES))), np.empty((3, len(theta) + _BATCH))
    vectors.fill(1)
    _map_means(theta, ratings, components, relevance, np.arange(len(theta)), work, vectors)
    return work[:2, :count].T.copy()


@inline
def _part(feature: int) -> int:
    return min((feature + 1) // 2, 2)


@stage
def _spreads(theta: Array, count: int, gaussians: Array, usage: Array) -> tuple[Symmetric, Symmetric]:
    """The two terms of Eq. 15, within and between components, averaged over the rated clips."""
    within_xx = within_xy = within_yy = xx = xy = yy = 0.0
    for k in range(theta.shape[1]):
        share, x, y = usage[0, k], gaussians[0, k], gaussians[1, k]
        within_xx += share * gaussians[2, k]
        within_xy += share * gaussians[3, k]
        within_yy += share * gaussians[4, k]
        xx, xy, yy = xx + share * x * x, xy + share * x * y, yy + share * y * y
    for m in range(len(theta)):
        x, y = _dot(theta, m, gaussians, 0, theta.shape[1]), _dot(theta, m, gaussians, 1, theta.shape[1])
        xx, xy, yy = xx - x * x / count, xy - x * y / count, yy - y * y / count
    return (within_xx, within_xy, within_yy), (xx, xy, yy)


@stage
def _eliminate(system: Array, n: int) -> float:
    """Turn [[A, r], [r', 0]] into [[inv(A), inv(A) r], [., -r' inv(A) r]], and return log det A."""
    log_determinant = 0.0
    for p in range(n):
        log_determinant += math.log(system[p, p])
        reciprocal = 1 / system[p, p]
        system[p, p] += 1  # so that the other rows get their part of the inverse in the same pass
        for j in range(0, system.shape[1], lanes(system)):
            store(system, p, j, vector(system, p, j) * reciprocal)
        for i in range(n + 2):
            if i != p:
                factor = system[i, p]
                for j in range(0, system.shape[1], lanes(system)):
                    store(system, i, j, vector(system, i, j) - factor * vector(system, p, j))
        system[p, p] = reciprocal
    return log_determinant


@stage
def _project(theta: Array, basis: Array, features: Array, grams: Array) -> None:
    """Fill `features` with theta on the basis, and `grams` with each part's covariance between ratings."""
    n, size = theta.shape
    for d in range(len(basis)):
        for m in range(n):
            features[d, m] = _dot(theta, m, basis, d, size)
        for m in range(n if d < _REGIONS else 0):
            _add_row(grams[_part(d)], m, features[d, m], features, d, grams.shape[2])
    for m in range(n):
        for j in range(m + 1):
            grams[_OWN, m, j] = grams[_OWN, j, m] = _dot(theta, m, theta, j, size)


@stage
def _respread(wanted: Symmetric, within: Symmetric, between: Symmetric, floor: float, out: Array) -> None:
    """Map all covariances alike, so that the collapsed spread of the rated clips becomes `wanted`."""
    (xx, xy, yy), (a, b, c) = wanted, between
    determinant = xx * yy - xy * xy
    middle = (yy * a - 2 * xy * b + xx * c) / (2 * determinant)
    largest = middle + math.sqrt(max(middle * middle - (a * c - b * b) / determinant, 0.0))
    # The spread between components is not ours to shrink, so a tenth is always left for that within.
    share = 0.9 / max(largest, 0.9)
    xx, xy, yy = xx - share * a, xy - share * b, yy - share * c
    a, b, c = within
    first, second = math.sqrt(xx / a), math.sqrt((yy - xy * xy / xx) / (c - b * b / a))
    shear = first * xy / xx - second * b / a
    for k in range(out.shape[1]):
        a, b, c = out[2, k], out[3, k], out[4, k]
        out[2, k] = first * first * a + floor
        out[3, k] = first * (shear * a + second * b)
        out[4, k] = shear * (shear * a + 2 * second * b) + second * second * c + floor


@kernel
def _regress(
    theta: Array,
    ratings: Array,
    count: int,
    basis: Array,
    hypotheses: Array,
    consistency: float,
    confidence: float,
    floor: float,
    work: Array,
    features: Array,
    usage: Array,
    odd: Array,
    out: Array,
) -> float:
    n, size = theta.shape
    grams, system, sums = work[:_PARTS], work[_PARTS], features[len(basis) :]
    residuals, solved, duals = sums[:2], sums[2:3], sums[3:]
    _project(theta, basis, features, grams)
    for m in range(n):
        _add_row(usage, 0, features[0, m] / count, theta, m, size)
        for axis in range(2):
            residuals[axis, m] = ratings[m, axis] - _dot(theta, m, out, axis, size)
    within, between = _spreads(theta, count, out, usage)
    scale = consistency * confidence
    a, b, c = (
        scale * (within[0] + between[0]),
        scale * (within[1] + between[1]),
        scale * (within[2] + between[2]),
    )
    top, mass, wanted_xx, wanted_xy, wanted_yy = -1e300, 0.0, 0.0, 0.0, 0.0
    for h in range(len(hypotheses)):
        for m in range(n + 2):
            for j in range(0, system.shape[1], lanes(system)):
                mixed = zeros(system, 1, 1)
                for part in range(_PARTS):
                    mixed += hypotheses[h, part] * vector(grams[part], m, j)
                store(system, m, j, mixed)
        for m in range(n):
            system[m, m] += 1
            for axis in range(2):
                system[m, n + axis] = system[n + axis, m] = residuals[axis, m]
        log_determinant, variance = _eliminate(system, n), hypotheses[h, _ODD]
        choices = len(basis) - _REGIONS if variance else 1
        for choice in range(choices):
            # One odd region changes the covariance by rank one; with no variance, by nothing.
            d, trace = _REGIONS + choice if variance else 0, float(count - n)
            for m in range(n):
                solved[0, m] = _dot(system, m, features, d, n)
                trace += system[m, m]
            growth = 1 + variance * _dot(solved, 0, features, d, n)
            x, y, gain = _dot(solved, 0, residuals, 0, n), _dot(solved, 0, residuals, 1, n), variance / growth
            xx, xy = a - system[n, n] - gain * x * x, b - system[n, n + 1] - gain * x * y
            yy = c - system[n + 1, n + 1] - gain * y * y
            evidence = math.log(hypotheses[h, _PROBABILITY] / (choices * growth)) - log_determinant
            evidence -= (confidence + 3 + count) / 2 * math.log(xx * yy - xy * xy)
            fade, weight = math.exp(min(top - evidence, 0.0)), math.exp(min(evidence - top, 0.0))
            top, mass = max(top, evidence), fade * mass + weight
            for axis in range(2):
                shift = gain * (y if axis else x)
                _add_row(odd, axis, fade - 1, odd, axis, len(basis))
                odd[axis, d] += weight * shift
                for m in range(n):
                    dual = weight * (system[m, n + axis] - shift * solved[0, m])
                    for part in range(_PARTS):
                        duals[2 * part + axis, m] = (
                            fade * duals[2 * part + axis, m] + hypotheses[h, part] * dual
                        )
            # count / trace is the variance of a left-out rating, in units of the listener's own.
            weight *= count / (trace - gain * _dot(solved, 0, solved, 0, n)) / (confidence + count)
            wanted_xx, wanted_xy = fade * wanted_xx + weight * xx, fade * wanted_xy + weight * xy
            wanted_yy = fade * wanted_yy + weight * yy
    for axis in range(2):
        for d in range(len(basis)):
            amount = _dot(features, d, duals, 2 * _part(d) + axis, n) if d < _REGIONS else odd[axis, d]
            _add_row(out, axis, amount / mass, basis, d, size)
        for m in range(n):
            _add_row(out, axis, duals[2 * _OWN + axis, m] / mass, theta, m, size)
    wanted = wanted_xx / mass, wanted_xy / mass, wanted_yy / mass
    _respread(wanted, within, _spreads(theta, count, out, usage)[1], floor, out)
    return top + math.log(mass) + (confidence + 3) / 2 * math.log(a * c - b * b)


def regress(
    theta: Array,
    ratings: Array,
    count: int,
    components: Array,
    basis: Array,
    hypotheses: Array,
    consistency: float,
    confidence: float,
    floor: float,
) -> tuple[Array, float]:
    """Return the components after Bayesian regression of the residuals on theta, and the log evidence.

    `theta` and `ratings` may be any rows with the same sums of products as the `count` real ones.
    `basis` is (D, K). A row of `hypotheses` holds the variances of the four parts and of one region that is
    heard differently, as multiples of the listener's own covariance; then its probability. That covariance is
    inverse-Wishart: `consistency` times the background's, worth `confidence` ratings. `floor` is added to
    every variance. The evidence lacks the terms that depend on `count` and `confidence` alone.
    """
    width, out = round_up(len(theta) + 2, _LANES), components.copy()
    work, features = np.zeros((_PARTS + 1, len(theta) + 2, width)), np.zeros((len(basis) + 11, width))
    usage, odd = np.zeros((1, theta.shape[1])), np.zeros((2, len(basis)))
    return out, _regress(
        theta,
        ratings,
        count,
        basis,
        hypotheses,
        consistency,
        confidence,
        floor,
        work,
        features,
        usage,
        odd,
        out,
    )
