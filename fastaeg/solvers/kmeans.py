"""K-means that makes scikit-learn's random draws and stops by its rule."""

import numpy as np
from numpy.random import RandomState

from fastaeg.arrays import Array
from fastaeg.kernels import kmeans
from fastaeg.solvers import moments
from fastaeg.solvers.rows import Rows

_MAX_ITERATIONS = 300
_TOLERANCE = 1e-4


def seed_indices(rows: Rows, count: int, random_state: RandomState, origin: Array | None = None) -> Array:
    """Choose `count` rows by greedy k-means++. `origin` is the rows' mean, if known."""
    origin = (moments.of_all(rows).means[0] if origin is None else origin).astype(rows.x.dtype)
    trials = 2 + int(np.log(count))
    closest = np.full(len(rows), np.finfo(rows.x.dtype).max, rows.x.dtype)
    starts = [block.start for block in rows.blocks(trials)]

    def add_best(candidates: Array) -> tuple[int, float]:
        seeds = np.ascontiguousarray(rows.x[candidates])
        packed = kmeans.pack(seeds, origin)
        tried = rows.map(lambda x, at: kmeans.try_seeds(x, rows.weights[at], closest[at], packed), trials)
        potentials = np.sum([potential for potential, _ in tried], axis=0)
        best = int(potentials.argmin())
        nearer = {start: found for start, (_, found) in zip(starts, tried, strict=True)}
        rows.map(lambda x, at: kmeans.accept_seed(x, seeds, best, nearer[at.start], closest[at]), trials)
        return int(candidates[best]), float(potentials[best])

    weights = rows.weights.astype(np.float64)
    chosen = [add_best(np.array([random_state.choice(len(rows), p=weights / weights.sum())]))]
    for _ in range(1, count):
        chosen.append(
            add_best(kmeans.draw(rows.weights, closest, random_state.uniform(size=trials) * chosen[-1][1]))
        )
    return np.array([index for index, _ in chosen])


def cluster(rows: Rows, count: int, random_state: RandomState) -> tuple[Array, Array]:
    """Return the float64 centres and each row's label, from k-means++ and Lloyd's iterations."""
    whole = moments.of_all(rows)
    origin = whole.means[0].astype(rows.x.dtype)
    centres = rows.x[seed_indices(rows, count, random_state, origin)].astype(np.float64)
    # Rows start in one extra cluster, from which the first pass moves them all.
    labels, margin = np.full(len(rows), count, np.int32), np.zeros(len(rows), rows.x.dtype)
    mass, sums, drift = np.zeros(count + 1), np.zeros((count + 1, len(origin))), np.zeros(count + 1)

    def reassign() -> int:
        packed = kmeans.pack(centres, origin)

        def visit(x: Array, at: slice) -> tuple[int, Array, Array]:
            before, change = labels[at].copy(), (np.zeros_like(mass), np.zeros_like(sums))
            kmeans.assign(x, packed, drift, margin[at], labels[at])
            return kmeans.move(x, rows.weights[at], origin, before, labels[at], *change), *change

        changes = rows.map(visit, count)
        for _, gained_mass, gained_sums in changes:
            mass[:] += gained_mass
            sums[:] += gained_sums
        return sum(moved for moved, _, _ in changes)

    for _ in range(_MAX_ITERATIONS):
        if not reassign():
            return centres, labels
        # Moving weights in and out leaves rounding errors where a cluster is empty.
        filled = mass[:count] > 1e-9
        updated = np.where(
            filled[:, None], origin + sums[:count] / np.maximum(mass[:count, None], 1e-9), centres
        )
        if not filled.all():
            updated[~filled] = rows.x[_farthest(rows, centres, labels, count - filled.sum())]
        shifts, centres = np.linalg.norm(updated - centres, axis=1), updated
        drift[:count] = shifts + shifts.max()
        if shifts @ shifts <= _TOLERANCE * whole.variances.mean():
            break
    reassign()
    return centres, labels


def _farthest(rows: Rows, centres: Array, labels: Array, count: int) -> Array:
    """Return the rows that their centres describe worst, where empty clusters start again."""

    def distances(x: Array, at: slice) -> Array:
        return np.asarray(((x - centres[labels[at]]) ** 2).sum(axis=1) * (rows.weights[at] > 0))

    return np.argsort(-np.concatenate(rows.map(distances, len(centres))), kind="stable")[:count]
