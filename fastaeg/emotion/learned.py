"""Learned latent classes: each is a style of music at an anchor in the valence-arousal plane.

A step's theta is the product of its posterior over styles and the bilinear weights of its predicted emotion
on a grid of anchors. So the mixture's mean is that prediction, while different kinds of music with the same
emotion still differ in theta, which is what lets a listener hear one of them differently.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fastaeg.archive import State
from fastaeg.arrays import Array
from fastaeg.audio.steps import Steps, join
from fastaeg.emotion.aeg import MIN_VARIANCE, fold_numbers
from fastaeg.emotion.ratings import Ratings
from fastaeg.errors import InputError
from fastaeg.solvers import kmeans, network, planar
from fastaeg.solvers.network import Network, Study
from fastaeg.solvers.rows import Rows

_SIDE, _USUAL_STYLES, _STYLE_AXES, _FOLDS = 4, 8, 16, 3
ANCHORS = _SIDE**2


class _Styles(NamedTuple):
    """Log-posteriors of equal spherical Gaussians are linear in the descriptors."""

    weights: Array  # (styles, inputs)
    bias: Array


class LearnedClasses:
    """`anchors`, (2, 4), holds the grid's evenly spaced valences and arousals."""

    kind = "learned"

    def __init__(self, centre: Array, scale: Array, net: Network, styles: _Styles, anchors: Array) -> None:
        self._centre, self._scale, self.anchors = centre.astype(np.float32), scale.astype(np.float32), anchors
        self.network, self._styles = Network(*(part.astype(np.float32) for part in net)), styles
        self.n_components = len(styles.bias) * ANCHORS

    @classmethod
    def fit(
        cls,
        clips: Sequence[Steps],
        ratings: Ratings,
        unrated: Sequence[Array],
        n_components: int | None,
        random_state: int | None,
    ) -> tuple[Self, Array]:
        """Return the classes, and their Gaussians, (5, K). Every clip must have a rating."""
        styles, rng = style_count(n_components), np.random.default_rng(random_state)
        rows, _, weights = join(clips)
        centre, scale = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64) + 1e-6
        censored = np.bincount(ratings.clip_index, ~ratings.censored, len(clips)) == 0
        # Where a clip has both, its ratings say more than its quadrant.
        observed = planar.from_matrices(
            *ratings.take_rows(ratings.censored == censored[ratings.clip_index]).clip_moments()
        )
        targets = np.where(censored, np.sign(observed[:2].round(9)), observed[:2]).T
        starts = np.cumsum([0, *(len(clip.rows) for clip in clips[:-1])])
        study = Study(_standardise(rows, centre, scale), weights, starts, targets, censored)
        net, held_out = network.fit(study, fold_numbers(ratings, _FOLDS), rng)
        steps = net(study.rows)
        low, high = np.quantile(steps, [0.002, 0.998], axis=0).clip(-1, 1)
        anchors = np.linspace(low - 0.01, high + 0.01, _SIDE, axis=1, dtype=np.float64)
        music = _standardise(np.concatenate(unrated), centre, scale) if unrated else study.rows
        classes = cls(centre, scale, net, _fit_styles(study, steps, music, styles, rng), anchors)

        means = np.tile(
            [anchors[0].repeat(_SIDE), np.tile(anchors[1], _SIDE)], classes.n_components // ANCHORS
        )
        components = np.vstack([means, np.zeros((3, classes.n_components))])
        # The components share what the spread between them leaves of the ratings' spread about held-out predictions.
        informative = censored if censored.all() else ~censored
        between = planar.collapse(study.clip_means(classes.thetas(rows)), components)[2:, informative].mean(
            axis=1
        )
        components[2:] = (planar.spread_about(held_out.T, observed)[:, informative].mean(axis=1) - between)[
            :, None
        ]
        return classes, planar.floor_eigenvalues(components, MIN_VARIANCE)

    def thetas(self, rows: Array) -> Array:
        """Return each step's theta, ordered by style, then valence, then arousal."""
        standard = _standardise(rows, self._centre, self._scale)
        logits = np.vecdot(standard[:, None], self._styles.weights) + self._styles.bias
        style = np.exp(logits - logits.max(axis=1, keepdims=True))
        low, high = self.anchors[:, 0], self.anchors[:, -1]
        position = np.minimum(np.maximum((self.network(standard) - low) / (high - low), 0), 1) * (_SIDE - 1)
        tents = np.maximum(1 - abs(position[:, :, None] - np.arange(_SIDE)), 0)
        style /= style.sum(axis=1, keepdims=True)
        joint = style[:, :, None, None] * tents[:, None, 0, :, None] * tents[:, None, 1, None, :]
        return np.asarray(joint.reshape(len(rows), -1))

    def total(self, rows: Array, weights: Array) -> Array:
        return np.asarray((weights[:, None] * self.thetas(rows)).sum(axis=0))

    def state(self) -> State:
        arrays = {
            "centre": self._centre,
            "scale": self._scale,
            "anchors": self.anchors,
            **self.network._asdict(),
        }
        return State(
            {"kind": self.kind}, arrays | {"style": self._styles.weights, "style_bias": self._styles.bias}
        )

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        hidden, style, anchors = (
            state.array("hidden", None, width),
            state.array("style", None, width),
            state.array("anchors", 2, _SIDE),
        )
        if (np.diff(anchors) <= 0).any():
            raise ValueError("the anchors do not rise")
        output = (
            state.array("output", 2, len(hidden)),
            state.array("output_bias", 2),
            state.array("offset", 2),
        )
        net, styles = (
            Network(hidden, state.array("hidden_bias", len(hidden)), *output),
            _Styles(style, state.array("style_bias", len(style))),
        )
        return cls(
            state.array("centre", width), state.array("scale", width, positive=True), net, styles, anchors
        )


def style_count(n_components: int | None) -> int:
    if n_components is not None and n_components % ANCHORS:
        raise InputError(
            f"the learned encoder has {ANCHORS} classes for each style of music, so it needs a multiple of "
            f"{ANCHORS} components, not {n_components}; the 'paper' encoder takes any number"
        )
    return _USUAL_STYLES if n_components is None else n_components // ANCHORS


def _standardise(rows: Array, centre: Array, scale: Array) -> Array:
    return np.asarray(np.minimum(np.maximum((rows - centre) / scale, -4), 4), np.float32)


def _fit_styles(study: Study, emotions: Array, music: Array, count: int, rng: np.random.Generator) -> _Styles:
    """Cluster what is left of the steps of `music` once the predicted emotion is regressed out."""
    clips, emotion = (
        values - values.mean(axis=0) for values in map(study.clip_means, (study.rows, emotions))
    )
    rest = clips - emotion @ np.linalg.lstsq(emotion, clips)[0]
    axes = np.linalg.svd(rest, full_matrices=False)[2][:_STYLE_AXES].T
    projection = np.linalg.solve(clips.T @ clips + np.eye(clips.shape[1]), clips.T @ rest @ axes)
    points = np.ascontiguousarray(music @ projection, np.float32)
    centres, labels = kmeans.cluster(
        Rows(points), min(count, len(points)), np.random.RandomState(rng.integers(2**32))
    )
    # Twice the clusters' variance, so that a codec barely moves a posterior.
    variance = 2 * ((points - centres[labels]) ** 2).mean() + 1e-3
    return _Styles(centres @ projection.T / variance, -0.5 * (centres**2).sum(axis=1) / variance)
