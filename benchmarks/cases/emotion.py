"""Work in the valence-arousal plane, beside the NumPy twins."""

from typing import Any

import numpy as np
from numpy.testing import assert_allclose

from fastaeg.arrays import Array
from fastaeg.reference import gaussians as twin
from fastaeg.solvers import planar

RATINGS, CLIPS = 17_000, 1_700


def _study(count: int) -> tuple[Array, Array, Array, Array, Array]:
    rng = np.random.default_rng(0)
    sds, correlation = rng.uniform(0.2, 0.5, (2, count)), rng.uniform(-0.5, 0.5, count)
    components = np.array(
        [*rng.uniform(-0.7, 0.7, (2, count)), sds[0] ** 2, correlation * sds.prod(0), sds[1] ** 2]
    )
    clip_index, theta = np.arange(RATINGS) * CLIPS // RATINGS, rng.dirichlet(np.full(count, 0.3), CLIPS)
    return rng.uniform(-1, 1, (RATINGS, 2)), rng.random(RATINGS), clip_index, theta, components


def log_densities(count: int) -> dict[str, Any]:
    points, *_, components = _study(count)
    assert_allclose(
        planar.log_densities(points, components), twin.log_densities(points, components), atol=1e-10
    )
    return {
        "fastaeg": lambda: planar.log_densities(points, components),
        "NumPy twin": lambda: twin.log_densities(points, components),
    }


def em_iteration(count: int) -> dict[str, Any]:
    study = _study(count)

    def step(statistics: Any) -> Array:
        return planar.blend(study[-1], statistics(*study)[1], study[-1], 0)

    assert_allclose(step(planar.statistics), step(twin.statistics), atol=1e-10)
    return {"fastaeg": lambda: step(planar.statistics), "NumPy twin": lambda: step(twin.statistics)}
