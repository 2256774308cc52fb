"""K-means that makes scikit-learn's random draws and stops by its rule."""

import numpy as np
from numpy.random import RandomState

from fastaeg.arrays import Array
from fastaeg.kernels import kmeans
from fastaeg.solvers import moments
from fastaeg.solvers.rows import Column, Rows

_MAX_ITERATIONS = 300
_TOLERANCE = 1e-4


def seed_indices(rows: Rows, count: int, random_state: RandomState, origin: Array | None = None) -> Array:
    """Choose `count` rows by greedy k-means++. `origin` is the rows' mean, if known."""
    origin = (moments.of_all(rows).means[0] if origin is None else origin).astype(rows.x.dtype)
    trials = 2 + int(np.log(count))
    closest = rows.column(float(np.finfo(rows.x.dtype).max), rows.x.dtype)

    def add_best(candidates: Array) -> tuple[int, float]:
        seeds = np.ascontiguousarray(rows.take(candidates))
        packed = kmeans.pack(seeds, origin)
        # Its layout depends on the CPU, so it never leaves a process: a cluster's workers measure again.
        nearer: dict[int, Array] = {}

        def measure(x: Array, weights: Array, at: slice, known: Array) -> Array:
            potential, nearer[at.start] = kmeans.try_seeds(x, weights, known, packed)
            return potential

        def accept(x: Array, weights: Array, at: slice, known: Array) -> None:
            if at.start not in nearer:
                measure(x, weights, at, known)
            kmeans.accept_seed(x, seeds, best, nearer[at.start], known)

        potentials = np.sum(rows.visit(measure, trials, read=[closest], any_order=True), axis=0)
        best = int(potentials.argmin())
        rows.visit(accept, trials, write=[closest], any_order=True)
        return int(candidates[best]), float(potentials[best])

    weights = rows.weights.astype(np.float64)
    chosen = [add_best(np.array([random_state.choice(len(rows), p=weights / weights.sum())]))]
    for _ in range(1, count):
        targets = random_state.uniform(size=trials) * chosen[-1][1]
        chosen.append(add_best(kmeans.draw(rows.weights, rows.gather(closest), targets)))
    return np.array([index for index, _ in chosen])


def cluster(rows: Rows, count: int, random_state: RandomState) -> tuple[Array, Column]:
    """Return the float64 centres and each row's label, from k-means++ and Lloyd's iterations."""
    whole = moments.of_all(rows)
    origin = whole.means[0].astype(rows.x.dtype)
    centres = rows.take(seed_indices(rows, count, random_state, origin)).astype(np.float64)
    # Rows start in one extra cluster, from which the first pass moves them all.
    labels, margin = rows.column(count, np.int32), rows.column(0, rows.x.dtype)
    mass, sums, drift = np.zeros(count + 1), np.zeros((count + 1, len(origin))), np.zeros(count + 1)

    def reassign() -> int:
        packed = kmeans.pack(centres, origin)

        def visit(x: Array, weights: Array, _: slice, own: Array, lead: Array) -> tuple[int, Array, Array]:
            before, change = own.copy(), (np.zeros(count + 1), np.zeros((count + 1, len(origin))))
            kmeans.assign(x, packed, drift, lead, own)
            return kmeans.move(x, weights, origin, before, own, *change), *change

        changes = rows.visit(visit, count, write=[labels, margin], any_order=True)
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
            updated[~filled] = rows.take(_farthest(rows, centres, labels, count - filled.sum()))
        shifts, centres = np.linalg.norm(updated - centres, axis=1), updated
        drift[:count] = shifts + shifts.max()
        if shifts @ shifts <= _TOLERANCE * whole.variances.mean():
            break
    reassign()
    return centres, labels


def _farthest(rows: Rows, centres: Array, labels: Column, count: int) -> Array:
    """Return the rows that their centres describe worst, where empty clusters start again."""

    def distances(x: Array, weights: Array, _: slice, own: Array) -> Array:
        return np.asarray(((x - centres[own]) ** 2).sum(axis=1) * (weights > 0))

    found = np.concatenate(rows.visit(distances, len(centres), read=[labels]))
    return np.argsort(-found, kind="stable")[:count]
