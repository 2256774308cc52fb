"""Sets of 2-D Gaussians, in the (5, n) layout of `kernels.gaussians`, and threaded passes over them."""

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels import gaussians
from fastaeg.kernels.blocks import contiguous
from fastaeg.parallel import row_blocks, spread

# Multiply-adds that one float64 density, with its exponential, is worth.
_DENSITY_COST = 60


def from_matrices(means: Array, covariances: Array) -> Array:
    """From means (n, 2) and covariances (n, 2, 2)."""
    return np.array(
        [means[:, 0], means[:, 1], covariances[:, 0, 0], covariances[:, 0, 1], covariances[:, 1, 1]]
    )


def to_matrices(planar: Array) -> tuple[Array, Array]:
    """Return means (n, 2) and covariances (n, 2, 2)."""
    return planar[:2].T.copy(), planar[[2, 3, 3, 4]].T.reshape(-1, 2, 2)


def floor_eigenvalues(planar: Array, floor: float) -> Array:
    """Raise each covariance's eigenvalues to `floor`: the exact M-step under that constraint."""
    _, _, xx, xy, yy = planar
    middle, radius = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    if (middle - radius >= floor).all():
        return planar
    high, low = np.maximum(middle + radius, floor), np.maximum(middle - radius, floor)
    middle, stretch = (high + low) / 2, (high - low) / np.maximum(2 * radius, 1e-300)
    return np.array(
        [*planar[:2], middle + stretch * (xx - yy) / 2, stretch * xy, middle - stretch * (xx - yy) / 2]
    )


def spread_about(means: Array, planar: Array) -> Array:
    """Return each Gaussian's second moments about `means`, (2, n), as the last three rows of the layout."""
    x, y = planar[:2] - means
    return np.asarray(planar[2:] + np.array([x * x, x * y, y * y]))


def collapse(theta: Array, components: Array) -> Array:
    """Return one Gaussian for each row of `theta`, in its dtype (Eqs. 14-15)."""
    out = np.empty((5, len(theta)), theta.dtype)
    blocks = row_blocks(len(theta), 16 * theta.shape[1])
    spread(lambda at: gaussians.collapse(contiguous(theta[at]), components, out, at.start), blocks)
    return out


def log_densities(points: Array, components: Array) -> Array:
    """Return the log-density of every point under every component, (n, K)."""
    out = np.empty((len(points), components.shape[1]), points.dtype)
    blocks = row_blocks(len(points), _DENSITY_COST // 3 * out.shape[1])
    spread(lambda at: gaussians.log_densities(points[at], components, out[at]), blocks)
    return out


def scores(points: Array, clip_index: Array, theta: Array, components: Array) -> Array:
    """Return each point's log-density under its clip's mixture (Eq. 6)."""
    blocks = row_blocks(len(points), _DENSITY_COST * theta.shape[1])
    return np.concatenate(
        spread(lambda at: gaussians.scores(points[at], clip_index[at], theta, components), blocks)
    )


def statistics(
    points: Array, weights: Array, clip_index: Array, theta: Array, components: Array
) -> tuple[float, Array]:
    """Return `kernels.gaussians.statistics` of all points."""
    blocks = row_blocks(len(points), _DENSITY_COST * theta.shape[1], most=8)
    parts = spread(
        lambda at: gaussians.statistics(points[at], weights[at], clip_index[at], theta, components), blocks
    )
    return sum(objective for objective, _ in parts), sum((sums for _, sums in parts[1:]), parts[0][1])


def blend(components: Array, sums: Array, prior: Array, relevance: float) -> Array:
    """Return the Gaussians of the points behind `sums`, joined by `relevance` points drawn from `prior`.

    `sums` are `statistics` about the means of `components`. With no relevance this is Eqs. 10-11; with
    `prior` equal to `components`, Eqs. 20-22.
    """
    gap = prior[:2] - components[:2]
    extra = np.vstack([np.ones(gap.shape[1]), gap, spread_about(components[:2], prior)])
    mass, *moments = sums + max(relevance, 1e-200) * extra
    x, y, xx, xy, yy = moments / mass
    return np.array([components[0] + x, components[1] + y, xx - x * x, xy - x * y, yy - y * y])
