"""Scoring clips against a query, and keeping the best. Arrays that meet in a call have one dtype."""

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.compiling import inline, kernel
from fastaeg.kernels.gaussians import _kl, _log2_density, _read, _whitened
from fastaeg.kernels.simd import fill, lanes, load_first, prefetch, set_lanes, store_first, total, zeros
from fastaeg.kernels.vmath import LN2, fma


@kernel
def _closeness(gaussians: Array, query: Array, out: Array) -> None:
    like = zeros(out, 1, 1)
    x, y = fill(like, query[0]), fill(like, query[1])
    for j in range(0, len(out), lanes(out)):
        clip = _read(gaussians, j)
        if len(query) == 2:
            score = _log2_density(x - clip[0], y - clip[1], _whitened(clip)) * LN2
        else:
            wanted = x, y, fill(like, query[2]), fill(like, query[3]), fill(like, query[4])
            score = -0.5 * (_kl(wanted, clip) + _kl(clip, wanted))
        store_first(out, 0, j, score, len(out) - j)


def closeness(gaussians: Array, query: Array) -> Array:
    """Score Gaussians by the log-density of a point, (2,), or by minus symmetric KL to a Gaussian, (5,)."""
    out = np.empty(gaussians.shape[1], gaussians.dtype)
    _closeness(gaussians, query, out)
    return out


@kernel
def _cosines(theta: Array, direction: Array, out: Array) -> None:
    count = theta.shape[1]
    for i in range(len(theta)):
        along = length = zeros(theta, 1, 1)
        for k in range(0, count, lanes(theta)):
            prefetch(theta, i + 32, k)
            values = load_first(theta, i, k, count - k)
            along, length = (
                fma(values, load_first(direction, 0, k, count - k), along),
                fma(values, values, length),
            )
        out[i] = total(along) / np.sqrt(total(length))


def cosines(theta: Array, direction: Array) -> Array:
    """Return the cosine between each row of `theta` and the unit vector `direction`."""
    out = np.empty(len(theta), theta.dtype)
    _cosines(theta, direction, out)
    return out


@inline
def _worse(scores: Array, a: int, b: int) -> bool:
    return bool(scores[a] < scores[b] or (scores[a] == scores[b] and a > b))


@inline
def _sink(scores: Array, heap: Array, at: int, index: int) -> None:
    """Put `index` in the heap, whose root is the worst, at `at` or below."""
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and _worse(scores, heap[child + 1], heap[child]):
            child += 1
        if not _worse(scores, heap[child], index):
            break
        heap[at], at = heap[child], child
    heap[at] = index


@kernel
def _best(scores: Array, heap: Array) -> int:
    for at in range(len(heap) - 1, -1, -1):
        if scores[at] != scores[at]:
            return at
        _sink(scores, heap, at, at)
    bar, every = scores[heap[0]], (1 << lanes(scores)) - 1
    for j in range(len(heap), len(scores), lanes(scores)):
        if set_lanes(load_first(scores, 0, j, len(scores) - j) <= bar) != every:
            for i in range(j, min(j + lanes(scores), len(scores))):
                if scores[i] != scores[i]:
                    return i
                if scores[i] > bar:
                    _sink(scores, heap, 0, i)
                    bar = scores[heap[0]]
    return -1


def best(scores: Array, n: int) -> Array:
    """Return the indices of the `n` highest scores in no order, preferring the earlier; or of a NaN alone."""
    heap = np.empty(min(n, len(scores)), np.intp)
    bad = _best(scores, heap) if len(heap) else -1
    return heap if bad < 0 else np.array([bad])
