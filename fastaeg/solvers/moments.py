"""Weighted means and variances of groups of rows, in a form that merges without cancelling."""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels import kmeans
from fastaeg.solvers.rows import Column, Rows, add_up

# As in scikit-learn, so that a component that holds no rows has a finite log-weight.
EMPTY_MASS = 10 * float(np.finfo(np.float64).eps)


class Moments(NamedTuple):
    """Float64 mass (K,), and means and variances (K, features)."""

    mass: Array
    means: Array
    variances: Array

    @classmethod
    def about(cls, pivot: Array, mass: Array, first: Array, second: Array) -> "Moments":
        """From sums of weight, weight * (x - pivot) and weight * (x - pivot)**2."""
        divisor = mass[:, None] + EMPTY_MASS
        shift = first / divisor
        return cls(mass, pivot + shift, np.maximum(second / divisor - shift**2, 0))

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows together."""
        gap, mass = other.means - self.means, other.mass[:, None]
        second = self.mass[:, None] * self.variances + mass * (other.variances + gap**2)
        return Moments.about(self.means, self.mass + other.mass, mass * gap, second)


def of_labels(rows: Rows, labels: Column, pivot: Array) -> Moments:
    """Return the moments of each label's rows. `pivot`, (K, features), should lie near their means."""
    pivot = np.ascontiguousarray(pivot, np.float64)
    sums = rows.visit(
        lambda x, weights, _, own: kmeans.label_moments(x, weights, own, pivot), len(pivot), read=[labels]
    )
    return Moments.about(pivot, *add_up(sums))


def of_all(rows: Rows) -> Moments:
    """Return the moments of all rows as one group."""
    return of_labels(rows, rows.column(0, np.int32), rows.take(np.array([rows.weights.argmax()])))
