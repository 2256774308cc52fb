"""Choosing, calibrating and fitting one source's SVMs, with scikit-learn."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from sklearn.svm import SVC

from fastaeg.arrays import Array
from fastaeg.emotion.svm import Machines, Scaler, logistic, sharpened, squared_distances
from fastaeg.parallel import spread

_COSTS, _GAMMAS = (1.0, 3.0, 9.0), (0.125, 0.25, 0.5)
# The kernel matrix is held whole. Past this many clips, long songs give fewer.
_MOST_CLIPS = 6000
# With few songs a held-out score can fall as the class gets likelier. The sigmoid must not follow it.
_LEAST_SLOPE = 0.5
_POWERS = (0.5, 2.0)


class _Clips(NamedTuple):
    labels: Array  # of the songs
    song: Array
    fold: Array
    members: Array  # (classes, clips), true where the clip is of the class
    weights: Array  # every class counts alike, and so does every song within it


class _Trial(NamedTuple):
    loss: float
    cost: float
    gamma: float
    sigmoids: Array  # (classes, 2): slope and offset
    votes: Array


def fit_machines(songs: Sequence[Array], labels: Array, folds: Array) -> tuple[Machines, Array]:
    """Learn from each song's clips, (n, 84), its class number and its fold.

    Also return each song's votes, (songs, classes): its clips' summed probabilities while it was held out.
    """
    songs = _thinned(songs)
    sizes, counts = np.array([len(song) for song in songs]), np.bincount(labels)
    song, features = np.repeat(np.arange(len(songs)), sizes), np.concatenate(songs)
    weights, members = 1 / (sizes * counts[labels])[song], labels[song] == np.arange(len(counts))[:, None]
    clips = _Clips(labels, song, folds[song], members, weights / weights.mean())

    scaler = Scaler.fit(features, members)
    points = scaler(features).astype(np.float16).astype(np.float64)
    distances = squared_distances(points, points)
    trials = [_trial(np.exp(-gamma * distances), clips, cost, gamma) for gamma in _GAMMAS for cost in _COSTS]
    best = min(trials, key=lambda trial: trial.loss)

    duals, biases = _solve(np.exp(-best.gamma * distances), members, clips.weights, best.cost)
    used, (slopes, offsets) = duals.any(axis=1), best.sigmoids.T
    scaled = (duals[used] * slopes).astype(np.float32).astype(np.float64)
    machines = Machines(scaler, points[used], scaled, biases * slopes + offsets, best.cost, best.gamma)
    return machines, best.votes


def fit_power(votes: Array, labels: Array) -> float:
    """Return the power that calibrates held-out votes. A mean of calibrated probabilities is too timid."""
    return float(minimize_scalar(lambda power: _log_loss(votes, labels, power), bounds=_POWERS).x)


def _log_loss(votes: Array, labels: Array, power: float = 1.0) -> float:
    right = sharpened(votes, power)[np.arange(len(labels)), labels]
    return float(-np.log(right) @ (1 / np.bincount(labels)[labels]))


def _thinned(songs: Sequence[Array]) -> list[Array]:
    sizes = np.array([len(song) for song in songs])
    most = int(sizes.max())
    while most > 1 and np.minimum(sizes, most).sum() > _MOST_CLIPS:
        most -= 1
    kept = np.minimum(sizes, most)
    return [song[(2 * np.arange(n) + 1) * len(song) // (2 * n)] for song, n in zip(songs, kept, strict=True)]


def _solve(similarity: Array, members: Array, weights: Array, cost: float) -> tuple[Array, Array]:
    """Return each class's dual coefficients, (clips, classes), and its bias."""
    duals, biases = np.zeros(members.shape[::-1]), np.zeros(len(members))

    def one(index: int) -> None:
        svm = SVC(C=cost, kernel="precomputed", random_state=0).fit(similarity, members[index], weights)
        duals[svm.support_, index], biases[index] = svm.dual_coef_[0], svm.intercept_[0]

    spread(one, range(len(members)))
    return duals, biases


def _trial(similarity: Array, clips: _Clips, cost: float, gamma: float) -> _Trial:
    """Calibrate on held-out folds, and score by the log loss of whole songs."""
    scores = np.empty(clips.members.shape)
    for fold in np.unique(clips.fold):
        held = clips.fold == fold
        seen = similarity.compress(~held, axis=1)
        duals, biases = _solve(seen[~held], clips.members[:, ~held], clips.weights[~held], cost)
        scores[:, held] = (seen[held] @ duals + biases).T
    sigmoids = np.array(list(map(partial(_platt, clips.weights), scores, clips.members)))
    chances = logistic(scores * sigmoids[:, :1] + sigmoids[:, 1:])
    votes = np.column_stack([np.bincount(clips.song, row) for row in chances])
    return _Trial(_log_loss(votes, clips.labels), cost, gamma, sigmoids, votes)


def _platt(weights: Array, scores: Array, members: Array) -> Array:
    """Fit a sigmoid to Platt's softened targets, which keep it finite where the classes do not overlap."""
    inside, outside = weights @ members, weights @ ~members
    targets = np.where(members, (inside + 1) / (inside + 2), 1 / (outside + 2))
    design = np.column_stack([scores, np.ones_like(scores)])

    def loss(sigmoid: Array) -> tuple[float, Array]:
        logits = design @ sigmoid
        value = weights @ (np.logaddexp(0, logits) - targets * logits)
        return value, (weights * (logistic(logits) - targets)) @ design

    return np.asarray(minimize(loss, [2.0, 0.0], jac=True, bounds=[(_LEAST_SLOPE, None), (None, None)]).x)
