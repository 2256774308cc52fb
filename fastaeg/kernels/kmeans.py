"""K-means: greedy k-means++ seeding, and Lloyd's assignment with Hamerly's bounds.

`x` is (rows, features) with contiguous rows or columns. Distances come from dot products about `origin`,
the data's mean.
"""

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import ROWS, VECTORS, ask_for_row, best_two, gather_row, load_rows, product
from fastaeg.kernels.buffers import aligned, lane_count, padded, round_up
from fastaeg.kernels.compiling import inline, kernel, scalar_kernel, stage
from fastaeg.kernels.simd import (
    accumulate,
    column,
    fill,
    lanes,
    load_first,
    lowest_bit,
    row,
    set_lanes,
    store,
    total,
    vector,
    width,
    zeros,
)
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import NOTHING, fma, maximum, minimum, sqrt

Centres = tuple[Array, Array, Array, int]


def pack(centres: Array, origin: Array) -> Centres:
    """Prepare centres such that nearness = 2 x.c - |c|**2 is one product. Arrays take `origin`'s dtype."""
    rows, shifted = round_up(len(centres), ROWS), centres - origin
    offset = padded(-(shifted**2).sum(axis=1, keepdims=True), (rows, 1), origin.dtype, NOTHING)
    return origin, padded(2 * shifted, (rows, len(origin)), origin.dtype), offset, len(centres)


@stage
def _nearness(x: Array, start: int, rows: int, centres: Centres, block: Array, out: Array) -> Tile:
    """Fill `out[k, i]` with |x|**2 minus the squared distance of row `start + i` from centre k. Return |x|**2."""
    origin, doubled, offset, _ = centres
    norm = line = zeros(x, 1, VECTORS)
    load_rows(x, start, rows, block)
    for d in range(x.shape[1]):
        shifted = row(line, block, d, 0) - origin[d]
        store(block, d, 0, shifted)
        norm = fma(shifted, shifted, norm)
    tile = zeros(x, ROWS, VECTORS)
    for k in range(0, doubled.shape[0], ROWS):
        store(out, k, 0, product(fill(tile, column(tile, offset, k, 0)), doubled, k, block, 0, x.shape[1]))
    return norm


@kernel
def _try_seeds(
    x: Array, weights: Array, closest: Array, seeds: Centres, scratch: Tile, nearer: Array, out: Array
) -> None:
    block, nearness, tail = scratch
    line = zeros(x, 1, VECTORS)
    for start in range(0, x.shape[0], width(line)):
        rows = min(width(line), x.shape[0] - start)
        norm = _nearness(x, start, rows, seeds, block, nearness)
        for i in range(0, width(line), lanes(x)):
            store(tail, 0, i, load_first(weights, 0, start + i, rows - i))
            store(tail, 1, i, load_first(closest, 0, start + i, rows - i))
        weight, known = row(line, tail, 0, 0), row(line, tail, 1, 0)
        for k in range(seeds[3]):
            distance = maximum(norm - row(line, nearness, k, 0), 0.0)
            nearer[start // width(line), k] = set_lanes(distance < known)
            accumulate(out, k, 0, weight * minimum(distance, known))


@inline
def _squared_distance(x: Array, i: int, centres: Array, k: int) -> float:
    squares = zeros(x, 1, 1)
    for d in range(0, x.shape[1], lanes(x)):
        difference = load_first(x, i, d, x.shape[1] - d) - load_first(centres, k, d, x.shape[1] - d)
        squares = fma(difference, difference, squares)
    result: float = total(squares)
    return result


@kernel
def _accept_seed(x: Array, seeds: Array, k: int, nearer: Array, closest: Array, one: Array) -> None:
    for tile in range(nearer.shape[0]):
        ahead = min(tile + 4, nearer.shape[0] - 1)
        coming, remaining = nearer[ahead, k], nearer[tile, k]
        while coming:
            ask_for_row(x, ahead * VECTORS * lanes(x) + lowest_bit(coming))
            coming &= coming - 1
        while remaining:
            i = tile * VECTORS * lanes(x) + lowest_bit(remaining)
            gather_row(x, i, one, 0)
            closest[i] = min(closest[i], _squared_distance(one, 0, seeds, k))
            remaining &= remaining - 1


@kernel
def _draw(weights: Array, closest: Array, targets: Array, out: Array) -> None:
    i, running, stride = 0, 0.0, 8 * lanes(weights)
    for t in range(len(targets)):
        while i + stride < len(weights):
            terms = zeros(weights, 1, 1)
            for j in range(i, i + stride, lanes(weights)):
                terms = fma(vector(weights, 0, j), vector(closest, 0, j), terms)
            if running + total(terms) >= targets[t]:
                break
            running, i = running + total(terms), i + stride
        while i + 1 < len(weights) and running + weights[i] * closest[i] < targets[t]:
            running, i = running + weights[i] * closest[i], i + 1
        out[t] = i


@kernel
def _assign(x: Array, centres: Centres, drift: Array, margin: Array, labels: Array, scratch: Tile) -> None:
    block, nearness, results, gathered, doubtful = scratch
    line, count = zeros(x, 1, VECTORS), 0
    for i in range(x.shape[0]):
        margin[i] -= drift[labels[i]]
        doubtful[count] = i
        count += margin[i] <= 0
    for start in range(0, count, width(line)):
        rows = min(width(line), count - start)
        for i in range(rows):
            gather_row(x, doubtful[start + i], gathered, i)
            ask_for_row(x, doubtful[min(start + i + rows, count - 1)])
        norm = _nearness(gathered, 0, width(line), centres, block, nearness)
        best, second, index = best_two(line, nearness, centres[3])
        store(results, 0, 0, sqrt(maximum(norm - second, 0.0)) - sqrt(maximum(norm - best, 0.0)))
        store(results, 1, 0, index)
        for i in range(rows):
            margin[doubtful[start + i]], labels[doubtful[start + i]] = results[0, i], results[1, i]


@scalar_kernel
def _move(x: Array, weights: Array, origin: Array, old: Array, new: Array, mass: Array, sums: Array) -> int:
    moved = 0
    for i in range(x.shape[0]):
        source, target, weight = old[i], new[i], np.float64(weights[i])
        if source != target:
            moved += 1
            mass[source] -= weight
            mass[target] += weight
            for d in range(x.shape[1]):
                sums[source, d] -= weight * (x[i, d] - origin[d])
            for d in range(x.shape[1]):
                sums[target, d] += weight * (x[i, d] - origin[d])
    return moved


@scalar_kernel
def _label_moments(
    x: Array, weights: Array, labels: Array, pivot: Array, mass: Array, first: Array, second: Array
) -> None:
    for i in range(x.shape[0]):
        k, weight = labels[i], np.float64(weights[i])
        mass[k] += weight
        for d in range(x.shape[1]):
            deviation = x[i, d] - pivot[k, d]
            first[k, d] += weight * deviation
            second[k, d] += weight * deviation * deviation


def _scratch(x: Array, centres: Centres) -> tuple[Array, Array, Array]:
    features = x.shape[1]
    lines = aligned((features + len(centres[1]) + 2, VECTORS * lane_count(x.dtype)), x.dtype)
    return lines[:features], lines[features:-2], lines[-2:]


def try_seeds(x: Array, weights: Array, closest: Array, seeds: Centres) -> tuple[Array, Array]:
    """Return, for each seed, the sum of weight * min(closest, squared distance), and which rows it is nearer."""
    scratch = _scratch(x, seeds)
    line = scratch[0].shape[1]
    nearer, potentials = np.empty((-(-len(x) // line), seeds[3]), np.int64), np.zeros((seeds[3], line))
    _try_seeds(x, weights, closest, seeds, scratch, nearer, potentials)
    return potentials.sum(axis=1), nearer


def accept_seed(x: Array, seeds: Array, k: int, nearer: Array, closest: Array) -> None:
    """Lower `closest` to the squared distance from `seeds[k]`, for the rows that `try_seeds` found nearer."""
    _accept_seed(x, seeds, k, nearer, closest, np.empty_like(seeds[:1]))


def draw(weights: Array, closest: Array, targets: Array) -> Array:
    """Return where the running sum of `weights * closest` first reaches each target."""
    order, found = targets.argsort(), np.empty(len(targets), np.intp)
    _draw(weights, closest, targets[order], found)
    return found[order.argsort()]


def assign(x: Array, centres: Centres, drift: Array, margin: Array, labels: Array) -> None:
    """Update `labels` to the nearest centres.

    `margin` bounds from below how much farther each row's second centre is than its first. It shrinks by
    `drift[label]`, and only rows left with none are measured again.
    """
    scratch = _scratch(x, centres)
    gathered = aligned(scratch[0].shape[::-1], x.dtype)
    _assign(x, centres, drift, margin, labels, (*scratch, gathered, np.empty(len(x) + 1, np.int32)))


def move(x: Array, weights: Array, origin: Array, old: Array, new: Array, mass: Array, sums: Array) -> int:
    """Move the rows whose label changed between the clusters' float64 `mass` and `sums`. Return how many."""
    return _move(x, weights, origin, old, new, mass, sums)


def label_moments(x: Array, weights: Array, labels: Array, pivot: Array) -> tuple[Array, Array, Array]:
    """Return each cluster's weight, and its first and second moments about `pivot`, all float64."""
    mass, (first, second) = np.zeros(len(pivot)), np.zeros((2, *pivot.shape))
    _label_moments(x, weights, labels, pivot, mass, first, second)
    return mass, first, second
