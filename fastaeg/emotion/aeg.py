"""Acoustic Emotion Gaussians: one Gaussian in the valence-arousal plane for each latent class."""

from collections.abc import Iterator
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fastaeg.archive import State
from fastaeg.arrays import Array
from fastaeg.emotion.ratings import Ratings, number_names
from fastaeg.errors import InputError
from fastaeg.kernels import gaussians
from fastaeg.solvers import planar

# No component's variance falls below this in any direction: an SD of 2.5% of the scale.
MIN_VARIANCE = 0.05**2

_FOLDS = 4
_FEWEST_ITERATIONS, _MOST_ITERATIONS, _PATIENCE = 3, 200, 3


def as_theta(theta: ArrayLike, n_components: int | None = None) -> Array:
    """Check weights over latent classes, and return them as float64 rows that sum to 1."""
    try:
        rows = np.array(theta, np.float64, order="C", ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(f"theta must be an array of numbers: {error}") from error
    if rows.ndim != 2 or not rows.shape[1] or n_components not in (None, rows.shape[1]):
        raise InputError(f"theta must have shape (clips, {n_components or 'K'}), got {rows.shape}")
    sums = rows.sum(axis=1)
    if len(rows) and not (rows.min() >= 0 and abs(sums - 1).max() < 1e-2):
        row = np.argmin((rows.min(axis=1) >= 0) & (abs(sums - 1) < 1e-2))
        raise InputError(f"theta's rows must be non-negative and sum to 1, but row {row} is {rows[row]}")
    rows /= sums[:, None]
    return rows


def as_ratings(
    ratings: Ratings | ArrayLike, clip_index: ArrayLike | None, n_clips: int, what: str
) -> Ratings:
    """Return `ratings` as a `Ratings` on `n_clips` clips, which are the rows of `what`."""
    if isinstance(ratings, Ratings):
        if clip_index is not None:
            raise InputError("a Ratings holds its own clip_index; pass clip_index only with an array")
    else:
        names = None if clip_index is None else map(str, range(n_clips))
        ratings = Ratings.from_points(ratings, clip_index, clips=names)
    if ratings.n_clips != n_clips:
        raise InputError(f"the ratings are of {ratings.n_clips} clips, but {what} has {n_clips}")
    return ratings


def fold_numbers(ratings: Ratings, folds: int, random_state: int = 0) -> Array:
    """Deal the clips into folds of about equal size, keeping each group of clips together."""
    group = np.arange(ratings.n_clips) if ratings.groups is None else number_names(ratings.groups)[1]
    sizes, fold, filled = np.bincount(group), np.empty(group.max() + 1, np.intp), [0] * folds
    shuffled = np.random.default_rng(random_state).permutation(len(sizes))
    for index in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
        fold[index] = emptiest = filled.index(min(filled))
        filled[emptiest] += sizes[index]
    return np.asarray(fold[group])


def _gaussian_of(points: Array, weights: Array) -> Array:
    mean = np.average(points, axis=0, weights=weights)
    covariance = (weights * (points - mean).T) @ (points - mean) / weights.sum()
    return planar.floor_eigenvalues(planar.from_matrices(mean[None], covariance[None]), MIN_VARIANCE)


class AEG:
    """The emotion model of Wang et al. (2012), on any weights `theta` over K latent classes.

    Args:
        annotation_prior: let ratings near their clip's consensus count for more (Eqs. 4-5).
        n_iter: the number of EM iterations. EM overfits if left to converge, so by default the number is
            chosen on held-out clips.
        relevance: each component is fitted as if it also held this many ratings of the whole study.

    Attributes:
        means_: (K, 2).
        covariances_: (K, 2, 2).
        n_iter_: the iterations run.

    >>> aeg = AEG().fit([[1, 0], [0, 1]], [[0.5, 0.5], [0.7, 0.3], [-0.6, -0.4]], [0, 0, 1])
    >>> means, covariances = aeg.predict([[0.9, 0.1]])
    """

    means_: Array
    covariances_: Array
    n_iter_: int

    def __init__(
        self, *, annotation_prior: bool = True, n_iter: int | None = None, relevance: float = 1.0
    ) -> None:
        if n_iter is not None and (not isinstance(n_iter, int | np.integer) or n_iter < 1):
            raise InputError(f"n_iter must be None or a whole number, 1 or more; got {n_iter!r}")
        if not 0 <= relevance < np.inf:
            raise InputError(f"relevance must be 0 or more, got {relevance!r}")
        self.annotation_prior, self.n_iter, self.relevance = annotation_prior, n_iter, relevance

    def fit(
        self, theta: ArrayLike, ratings: Ratings | ArrayLike, clip_index: ArrayLike | None = None
    ) -> Self:
        """Learn from `theta`, (clips, K), and a `Ratings`, or ratings (n, 2) of the clips `clip_index`, (n,)."""
        theta = as_theta(theta)
        ratings = as_ratings(ratings, clip_index, len(theta), "theta")
        if not len(ratings):
            raise InputError("there are no ratings to learn from")
        self.n_iter_ = int(self.n_iter or self._held_out_iterations(theta, ratings))
        components = next(islice(self._iterate(theta, ratings), self.n_iter_ - 1, None))
        self.means_, self.covariances_ = planar.to_matrices(components)
        return self

    def predict(self, theta: ArrayLike) -> tuple[Array, Array]:
        """Return the means, (clips, 2), and covariances, (clips, 2, 2), of the collapsed mixtures (Eqs. 14-15)."""
        components = self.components()
        return planar.to_matrices(planar.collapse(as_theta(theta, components.shape[1]), components))

    def score_samples(self, theta: ArrayLike, ratings: ArrayLike) -> Array:
        """Return the log-density (Eq. 6) of each rating, (n, 2), under its row of `theta`, or under its only row."""
        components, points = (
            self.components(),
            Ratings.from_points(ratings, np.zeros(np.shape(ratings)[:1], np.intp)),
        )
        theta = as_theta(theta, components.shape[1])
        if len(theta) not in (1, len(points)):
            raise InputError(f"{len(points)} ratings need as many rows of theta, or one; got {len(theta)}")
        return planar.scores(points.values, np.arange(len(points)) % len(theta), theta, components)

    def components(self) -> Array:
        """Return the components in the (5, K) layout of the kernels."""
        if not hasattr(self, "means_"):
            raise InputError("this AEG is not fitted yet; call fit first")
        return planar.from_matrices(
            np.asarray(self.means_, np.float64), np.asarray(self.covariances_, np.float64)
        )

    def _iterate(self, theta: Array, ratings: Ratings) -> Iterator[Array]:
        """Yield the components after each EM iteration (Eqs. 9-11)."""
        points, weights, clips = ratings.points()
        overall = _gaussian_of(points, weights)
        gamma = weights.sum() * annotation_prior(ratings) if self.annotation_prior else weights

        def step(components: Array, point_weights: Array) -> Array:
            sums = planar.statistics(points, point_weights, clips, theta, components)[1]
            return planar.floor_eigenvalues(
                planar.blend(components, sums, overall, self.relevance), MIN_VARIANCE
            )

        components = overall.repeat(theta.shape[1], axis=1)
        while True:
            before, components = components, step(components, gamma)
            # The prior discounts dissent, so the spread that it sees is too narrow to report.
            yield (
                np.vstack([components[:2], step(before, weights)[2:]])
                if self.annotation_prior
                else components
            )

    def _held_out_iterations(self, theta: Array, ratings: Ratings) -> int:
        fold = fold_numbers(ratings, _FOLDS)[ratings.clip_index]
        runs = [
            (self._iterate(theta, ratings.take_rows(fold != held)), ratings.take_rows(fold == held).points())
            for held in range(_FOLDS)
            if 0 < (fold == held).sum() < len(fold)
        ]
        best, best_score = 0, -np.inf
        for iteration in range(1, _MOST_ITERATIONS + 1):
            score = 0.0
            for run, (points, weights, clips) in runs:
                predicted = planar.collapse(theta, next(run)).take(clips, axis=1)
                score += weights @ gaussians.paired_log_densities(points, predicted)
            if score > best_score + 1e-5 * ratings.counts.sum():
                best, best_score = iteration, score
            elif iteration >= best + _PATIENCE:
                break
        return max(best, _FEWEST_ITERATIONS)

    def state(self) -> State:
        means, covariances = planar.to_matrices(self.components())
        settings = {"annotation_prior": bool(self.annotation_prior), "relevance": float(self.relevance)}
        return State(settings | {"n_iter": self.n_iter_}, {"means": means, "covariances": covariances})

    @classmethod
    def from_state(cls, state: State, n_components: int) -> Self:
        aeg = cls(annotation_prior=state.settings["annotation_prior"], relevance=state.settings["relevance"])
        aeg.n_iter_, aeg.means_ = int(state.settings["n_iter"]), state.array("means", n_components, 2)
        aeg.covariances_ = state.array("covariances", n_components, 2, 2)
        _, _, xx, xy, yy = components = aeg.components()
        if xx.min() <= 0 or (xx * yy - xy * xy).min() <= 1e-12 or abs(components).max() > 100:
            raise ValueError("a component is not a valid Gaussian")
        return aeg


def annotation_prior(ratings: Ratings) -> Array:
    """Return the prior of each of `ratings.points()`, summing to 1 (Eqs. 4-5).

    Each clip's covariance is averaged with the study's usual one. The paper's own is singular for a clip
    with few or identical ratings; this way such a clip's ratings count at most about four times the average.
    """
    points, weights, clips = ratings.points()
    own = planar.from_matrices(*ratings.clip_moments())
    rated = ~np.isnan(own[0])
    own[:, ~rated] = 0
    totals = np.bincount(clips, weights, ratings.n_clips)
    own[2:] = (own[2:] + np.average(own[2:], axis=1, weights=totals)[:, None]) / 2
    return gaussians.annotation_prior(points, weights, clips, planar.floor_eigenvalues(own, MIN_VARIANCE))
