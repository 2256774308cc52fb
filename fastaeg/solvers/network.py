"""A network with one hidden layer that maps a step's descriptors to valence and arousal.

It is trained on each clip's mean over steps, because that is what gets predicted. Ratings count as Gaussian
observations and quadrants as censored ones. Where a study has both, quadrants fix the zero of the scale, and
the ratings get an offset.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.parallel import spread

_HIDDEN, _MEMBERS = 96, 5
_UPDATES, _BATCH, _STEPS_PER_CLIP = 1000, 64, 4
_LEARNING_RATE = 2e-3
# How far a clip's true mean lies from its prediction, in valence and arousal.
_NOISE_SD = np.array([0.18, 0.14])


class Restraint(NamedTuple):
    decay: float
    dropout: float


RESTRAINTS = Restraint(10.0, 0.35), Restraint(30.0, 0.35), Restraint(90.0, 0.35)
# Dropout suits descriptors that stand in for each other. On a table of a few distinct ones it shrinks predictions.
_WITHOUT_DROPOUT = Restraint(3.0, 0.0), Restraint(0.3, 0.0), Restraint(30.0, 0.0)


class Study(NamedTuple):
    rows: Array  # standardised float32 steps, clip after clip
    weights: Array
    starts: Array  # each clip's first step
    targets: Array  # (clips, 2): a mean rating, or a quadrant's signs
    censored: Array  # (clips,): true for a quadrant

    @property
    def is_table(self) -> bool:
        return len(self.rows) == len(self.starts)

    def clip_means(self, values: Array) -> Array:
        weights = self.weights[:, None]
        return np.asarray(
            np.add.reduceat(values * weights, self.starts) / np.add.reduceat(weights, self.starts)
        )

    def shifted(self) -> Array:
        """Return (clips, 1): 1 for the clips whose targets are on the offset scale."""
        return np.asarray(~self.censored[:, None] & self.censored.any(), np.float32)


class Network(NamedTuple):
    hidden: Array  # (units, inputs)
    hidden_bias: Array
    output: Array  # (2, units)
    output_bias: Array
    offset: Array  # added to a prediction, it gives the ratings' scale

    def __call__(self, rows: Array) -> Array:
        # Dot products, because a matrix product would wake BLAS's own threads.
        active = np.maximum(np.vecdot(rows[:, None], self.hidden) + self.hidden_bias, 0)
        return np.asarray(np.vecdot(active[:, None], self.output) + self.output_bias)


def loss(predicted: Array, targets: Array, censored: Array) -> tuple[Array, Array]:
    """Return the negative log-likelihood of each clip and axis, and its derivative."""
    from scipy.special import log_ndtr

    margin, error = targets * predicted / _NOISE_SD, (predicted - targets) / _NOISE_SD
    inside = log_ndtr(margin)
    slope = -targets / _NOISE_SD * np.exp(-0.5 * (margin**2 + np.log(2 * np.pi)) - inside)
    return np.where(censored[:, None], -inside, 0.5 * error**2), np.where(
        censored[:, None], slope, error / _NOISE_SD
    )


def train(study: Study, clips: Array, restraint: Restraint, rng: np.random.Generator) -> Network:
    """Train on `clips` by AdamW, with input dropout, drawing a few steps of each clip by their weights."""
    width, shifted, count = study.rows.shape[1], study.shifted(), min(_BATCH, 2 * len(clips))
    draws = 1 if study.is_table else _STEPS_PER_CLIP
    start = np.zeros(2) if study.censored.any() else study.targets[clips].mean(axis=0)
    values = (
        rng.normal(0, 0.5 / width**0.5, (_HIDDEN, width)),
        np.zeros(_HIDDEN),
        np.zeros((2, _HIDDEN)),
        start,
        np.zeros(2),
    )
    net = Network(*(value.astype(np.float32) for value in values))
    means, squares = ([np.zeros_like(value) for value in net] for _ in range(2))
    reach = np.cumsum(study.weights)
    edges, size = np.append((reach - study.weights)[study.starts], reach[-1]), count * draws * width
    # Drawing fresh masks would cost as much as the rest; windows on one long mask do as well.
    masks = (rng.random(8 * size, np.float32) > restraint.dropout) / np.float32(1 - restraint.dropout)
    for update in range(_UPDATES):
        batch, at = clips[rng.integers(len(clips), size=count)], rng.integers(7 * size)
        x = study.rows[
            reach[:-1].searchsorted(rng.uniform(edges[batch], edges[batch + 1], (draws, count)).ravel())
        ]
        x *= masks[at : at + size].reshape(x.shape)
        active = np.maximum(x @ net.hidden.T + net.hidden_bias, 0)
        pooled = active.reshape(draws, count, -1).mean(axis=0)
        predicted = pooled @ net.output.T + net.output_bias + shifted[batch] * net.offset
        slope = loss(predicted, study.targets[batch], study.censored[batch])[1].astype(np.float32) / count
        inner = np.tile(slope @ net.output / draws, (draws, 1)) * (active > 0)
        gradients = (
            inner.T @ x,
            inner.sum(axis=0),
            slope.T @ pooled,
            slope.sum(axis=0),
            (shifted[batch] * slope).sum(axis=0),
        )
        rate = _LEARNING_RATE * (1 - update / _UPDATES)
        for weights in (net.hidden, net.output):
            weights *= 1 - rate * restraint.decay
        for value, gradient, mean, square in zip(net, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient + 1e-20 - square)
            value -= rate * (1 - 0.99 ** (update + 1)) ** 0.5 * mean / (np.sqrt(square) + 1e-8)
    return net


def _average(members: list[Network]) -> Network:
    """The mean of several networks is one wider network."""
    hidden, hidden_bias, output, output_bias, offset = zip(*members, strict=True)
    wide = np.vstack(hidden), np.hstack(hidden_bias), np.hstack(output) / len(members)
    return Network(*wide, np.mean(output_bias, axis=0), np.mean(offset, axis=0))


def fit(study: Study, fold: Array, rng: np.random.Generator) -> tuple[Network, Array]:
    """Return an ensemble, with its restraint chosen on the clips' folds, and held-out predictions.

    The predictions, (clips, 2), are on the scale of each clip's own targets.
    """
    from threadpoolctl import threadpool_limits

    def predictions(net: Network) -> Array:
        return np.asarray(study.clip_means(net(study.rows)) + study.shifted() * net.offset)

    def held_out(job: tuple[tuple[Restraint, int], np.random.Generator]) -> Array:
        (restraint, held), generator = job
        return np.asarray(
            predictions(train(study, np.flatnonzero(fold != held), restraint, generator))
            * (fold == held)[:, None]
        )

    folds, everything = np.unique(fold).tolist(), np.arange(len(fold))
    # Too few clips cannot choose the decay: each is unlike the others, so learning nothing would win.
    count = 1 if len(fold) < 30 else None
    options = RESTRAINTS[:count] + (_WITHOUT_DROPOUT[:count] if study.is_table else ())
    trials = [(restraint, held) for restraint in options for held in folds if len(folds) > 1]
    with threadpool_limits(1, "blas"):
        parts = spread(held_out, list(zip(trials, rng.spawn(len(trials)), strict=True)))
        found = [
            np.sum(parts[start : start + len(folds)], axis=0) for start in range(0, len(parts), len(folds))
        ]
        best = int(np.argmin([loss(one, study.targets, study.censored)[0].sum() for one in found] or [0]))
        net = _average(
            spread(lambda generator: train(study, everything, options[best], generator), rng.spawn(_MEMBERS))
        )
    return net, found[best] if found else predictions(net)
