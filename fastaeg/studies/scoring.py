"""Scores of predicted Gaussians against a study, with bootstrap intervals.

| AKL | the mean of KL(ratings || prediction), over clips whose ratings have a spread; lower is better |
| AED | the mean distance between the predicted and the rated mean; lower is better |
| R2, r | for each axis, 1 - SSE / SST of the clips' means, and their Pearson correlation |
| ALLi | the mean log-density of a rating under its clip's predicted Gaussian |
| NDCG | of the first 10 clips, for 100 point queries across the plane |
| macro recall | of the mood, over clips of which only the quadrant is known |
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.emotion.aeg import MIN_VARIANCE
from fastaeg.emotion.ratings import Ratings, number_names
from fastaeg.kernels import gaussians
from fastaeg.solvers import planar
from fastaeg.solvers.ranking import ndcg

_RESAMPLES, _COSTLY_RESAMPLES = 1000, 100

Metric = Callable[[Array], float]


class Score(NamedTuple):
    """A value and its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def bootstrap(metric: Metric, groups: Array, resamples: int = _RESAMPLES) -> Score:
    """Score `metric(indices)` on all items, and on resamples of their groups, the same for every metric."""
    group, rng, items = (
        np.unique(groups, return_inverse=True)[1],
        np.random.default_rng(0),
        np.arange(len(groups)),
    )
    count = int(group.max()) + 1
    draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(resamples))
    values = np.array([metric(items.repeat(times[group])) for times in draws])
    low, high = (
        np.percentile(values[np.isfinite(values)], [2.5, 97.5])
        if np.isfinite(values).any()
        else (np.nan, np.nan)
    )
    return Score(float(metric(items)), float(low), float(high))


def pearson(truth: Array, predicted: Array) -> float:
    """Pearson's r, or 0 where either side is constant."""
    a, b = truth - truth.mean(), predicted - predicted.mean()
    scale = np.sqrt((a * a).sum() * (b * b).sum())
    return float((a * b).sum() / scale) if scale > 1e-12 else 0.0


def _r2(truth: Array, predicted: Array) -> float:
    return float(1 - ((truth - predicted) ** 2).mean() / truth.var()) if truth.var() > 1e-12 else np.nan


def macro_recall(truth: Array, predicted: Array) -> float:
    return float(np.mean([(predicted[truth == label] == label).mean() for label in np.unique(truth)]))


def score(ratings: Ratings, predicted: Array) -> dict[str, Score]:
    """Score Gaussians, (5, clips). Metrics that the study's kind of ratings cannot support are left out."""
    groups = np.arange(ratings.n_clips) if ratings.groups is None else number_names(ratings.groups)[1]
    scores = {}
    rated = ratings.take_rows(~ratings.censored)
    if len(clips := np.unique(rated.clip_index)):
        scores = _score_ratings(rated.take_clips(clips), predicted.take(clips, axis=1), groups[clips])
    if ratings.censored.any():
        clips = ratings.clip_index[ratings.censored]
        truth, found = (
            (points >= 0) @ np.array([1, 2])
            for points in (ratings.values[ratings.censored], predicted[:2, clips].T)
        )
        scores["macro recall"] = bootstrap(lambda i: macro_recall(truth[i], found[i]), groups[clips])
    return scores


def _score_ratings(ratings: Ratings, predicted: Array, groups: Array) -> dict[str, Score]:
    exact, scores = planar.from_matrices(*ratings.clip_moments()), {}
    truth, (points, weights, clips) = planar.floor_eigenvalues(exact, MIN_VARIANCE), ratings.points()
    if (spread := exact[2] + exact[4] > 1e-12).any():
        divergences = gaussians.kl(truth, predicted)[spread]
        scores["AKL"] = bootstrap(lambda i: divergences[i].mean(), groups[spread])
    distances = np.hypot(*(truth[:2] - predicted[:2]))
    scores["AED"] = bootstrap(lambda i: distances[i].mean(), groups)

    def on_axis(metric: Callable[[Array, Array], float], axis: int) -> Score:
        return bootstrap(lambda i: metric(truth[axis, i], predicted[axis, i]), groups)

    for name, metric in (("R2", _r2), ("r", pearson)):
        scores |= {f"{name} valence": on_axis(metric, 0), f"{name} arousal": on_axis(metric, 1)}
    densities = weights * gaussians.paired_log_densities(points, predicted.take(clips, axis=1))
    sums, counts = np.bincount(clips, densities), np.bincount(clips, weights)
    scores["ALLi"] = bootstrap(lambda i: sums[i].sum() / counts[i].sum(), groups)
    if spread.any():
        scores["NDCG"] = bootstrap(lambda i: ndcg(truth[:, i], predicted[:, i]), groups, _COSTLY_RESAMPLES)
    return scores
