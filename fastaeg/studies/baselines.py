"""What an emotion model has to beat: a constant, and support vector regression."""

from collections.abc import Sequence

import numpy as np

from fastaeg.arrays import Array
from fastaeg.audio.steps import Steps
from fastaeg.emotion.aeg import MIN_VARIANCE, fold_numbers
from fastaeg.emotion.inputs import TableInputs
from fastaeg.emotion.ratings import Ratings
from fastaeg.solvers import planar


def summarise(clips: Sequence[Steps]) -> Array:
    """Return the mean of each column of each clip and, if clips have several steps, its SD."""
    means = np.array([clip.rows.mean(axis=0, dtype=np.float64) for clip in clips])
    if all(len(clip.rows) == 1 for clip in clips):
        return means
    return np.hstack([means, [clip.rows.std(axis=0, dtype=np.float64) for clip in clips]])


def _spread_about(means: Array, study: Ratings) -> Array:
    """The covariance of the study's ratings about predicted means, (2, clips), as a Gaussian at the origin."""
    spread = planar.spread_about(means, planar.from_matrices(*study.clip_moments())).mean(axis=1)
    return planar.floor_eigenvalues(np.concatenate([[0, 0], spread])[:, None], MIN_VARIANCE)


def constant(study: Ratings) -> Array:
    """Return the one Gaussian that best fits every clip, (5, 1)."""
    mean = study.clip_moments()[0].mean(axis=0)[:, None]
    return np.vstack([mean, _spread_about(mean, study)[2:]])


def svr(seen: Array, study: Ratings, unseen: Array) -> Array:
    """Return Gaussians for `unseen`: an RBF SVR for each axis, with the spread of its held-out errors."""
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVR

    scaler, targets = TableInputs.fit(seen, None), study.clip_moments()[0]
    rows, fold = scaler.prepare(np.vstack([seen, unseen])).clip(-5, 5), fold_numbers(study, 3)
    kernel = rbf_kernel(rows, rows[: len(seen)], gamma=0.5 / rows.shape[1])

    def predict(train: Array, test: Array, cost: float) -> Array:
        fits = [
            SVR(kernel="precomputed", C=cost, epsilon=0.05).fit(kernel[np.ix_(train, train)], y)
            for y in targets[train].T
        ]
        return np.array([fit.predict(kernel[np.ix_(test, train)]) for fit in fits])

    def held_out(cost: float) -> Array:
        out = np.tile(targets.mean(axis=0)[:, None], len(seen))
        for held in set(fold) if fold.any() else ():
            out[:, fold == held] = predict(np.flatnonzero(fold != held), np.flatnonzero(fold == held), cost)
        return out

    trials = {cost: held_out(cost) for cost in (0.1, 0.3, 1.0)}
    best = min(trials, key=lambda cost: ((trials[cost] - targets.T) ** 2).sum())
    means = predict(np.arange(len(seen)), np.arange(len(seen), len(rows)), best)
    return np.vstack([means, _spread_about(trials[best], study)[2:].repeat(len(unseen), axis=1)])
