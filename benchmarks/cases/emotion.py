"""Work in the valence-arousal plane, beside the NumPy twins."""

from typing import Any

import numpy as np
from numpy.testing import assert_allclose

from fastaeg import AEG, Ratings
from fastaeg.arrays import Array
from fastaeg.emotion.aeg import MIN_VARIANCE
from fastaeg.emotion.retrieval import search
from fastaeg.reference import adaptation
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


def _fitted(count: int) -> tuple[AEG, Array, Array]:
    points, _, clip_index, theta, components = _study(count)
    return AEG().adopt(components, theta, Ratings.from_points(points, clip_index)), theta, points


def adapting(method: str, count: int) -> dict[str, Any]:
    """The public call, with 20 ratings, beside the twins of the two kernels that it runs."""
    aeg, theta, points = _fitted(count)
    theta, points, prior = theta[:20], points[:20], aeg.listener_prior_

    def with_twins() -> Array:
        rows, components = theta.copy(), aeg.components()
        assert adaptation.normalise(rows, points)
        if method == "map":
            return adaptation.map_means(rows, points, components, 0.1)
        return adaptation.regress(
            rows, points, 20, components, prior.basis, prior.hypotheses, *prior.strengths[4:], MIN_VARIANCE
        )[0][:2].T

    assert_allclose(aeg.adapt(theta, points, method).means_, with_twins(), atol=1e-8)
    return {"fastaeg": lambda: aeg.adapt(theta, points, method), "NumPy twin": with_twins}


def ranking(tracks: int, count: int) -> dict[str, Any]:
    """Score every track under a model, and find the ten nearest a point."""
    aeg, theta, _ = _fitted(count)
    mixed = np.random.default_rng(0).dirichlet(np.ones(8), tracks).astype(np.float32)
    theta, query = mixed @ theta[:8].astype(np.float32), np.float32([0.3, -0.2])
    x, y, xx, xy, yy = aeg.components()
    moments = np.float32([x, y, xx + x * x, xy + x * y, yy + y * y])

    def in_numpy() -> Array:
        scores = np.empty(tracks, np.float32)
        for start in range(0, tracks, 16384):  # blocks keep the temporaries in the cache
            x, y, xx, xy, yy = moments @ theta[start : start + 16384].T
            xx, xy, yy, dx, dy = xx - x * x, xy - x * y, yy - y * y, query[0] - x, query[1] - y
            determinant = xx * yy - xy * xy
            scores[start : start + 16384] = (
                yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy
            ) / determinant + np.log(determinant)
        best = np.argpartition(scores, 10)[:10]
        return best[scores[best].argsort()]

    assert len({*search(theta, aeg, query)[0], *in_numpy()}) <= 11
    return {"fastaeg": lambda: search(theta, aeg, query), "NumPy twin": in_numpy}
