"""Acoustic Emotion Gaussians: one Gaussian in the valence-arousal plane for each latent class."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fastaeg.archive import State
from fastaeg.arrays import Array
from fastaeg.emotion import adaptation
from fastaeg.emotion.ratings import Ratings, number_names, valence_first
from fastaeg.errors import InputError
from fastaeg.kernels import gaussians
from fastaeg.kernels.adaptation import normalise
from fastaeg.kernels.blocks import contiguous
from fastaeg.solvers import planar
from fastaeg.solvers.listeners import ListenerPrior, prior_of

# No component's variance falls below this in any direction: an SD of 2.5% of the scale.
MIN_VARIANCE = 0.05**2

# Folds are held out until they add up to enough clips.
_FOLDS, _ENOUGH_CLIPS = 4, 1000
_FEWEST_ITERATIONS, _MOST_ITERATIONS, _PATIENCE = 3, 200, 3


def as_theta(theta: ArrayLike, n_components: int | None = None) -> Array:
    """Check weights over latent classes, and return them as float64 rows that sum to 1."""
    try:
        rows = np.array(theta, np.float64, copy=None, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(f"theta must be an array of numbers: {error}") from error
    if rows.ndim != 2 or not rows.shape[1] or n_components not in (None, rows.shape[1]):
        raise InputError(f"theta must have shape (clips, {n_components or 'K'}), got {rows.shape}")
    rows = rows.copy() if rows.flags.c_contiguous else contiguous(rows)
    if not normalise(rows, np.zeros((len(rows), 2))):
        row = np.argmin((rows.min(axis=1) >= 0) & (abs(rows.sum(axis=1) - 1) < 1e-2))
        raise InputError(f"theta's rows must be non-negative and sum to 1, but row {row} is {rows[row]}")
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


def _as_personal(theta: ArrayLike, ratings: ArrayLike, n_components: int) -> tuple[Array, Array]:
    """Return checked copies of one listener's ratings, (n, 2), and their rows of theta."""
    try:
        rows = np.array(theta, np.float64, order="C", ndmin=2)
        points = np.array(valence_first(ratings), np.float64, order="C", ndmin=2)
    except (TypeError, ValueError):
        pass
    else:
        if rows.shape[1:] == (n_components,) and points.shape == (len(rows), 2) and normalise(rows, points):
            return rows, points
        if not rows.size and not points.size:
            return np.empty((0, n_components)), np.empty((0, 2))
        ratings = points if points.size else points.reshape(0, 2)
    # Something is wrong, and the slower checks say what.
    rows, count = as_theta(theta, n_components), len(Ratings.from_points(ratings))
    raise InputError(f"each rating needs its own row of theta, but there are {count} and {len(rows)}")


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
        listener_prior_: how listeners are expected to differ, for `adapt`.
        background_: the general model behind a personal one, else None.
        personal_theta_, personal_ratings_: what a personal model was adapted with, (n, K) and (n, 2).

    >>> aeg = AEG().fit([[1, 0], [0, 1]], [[0.5, 0.5], [0.7, 0.3], [-0.6, -0.4]], [0, 0, 1])
    >>> means, covariances = aeg.predict([[0.9, 0.1]])
    """

    means_: Array
    covariances_: Array
    n_iter_: int = 0
    listener_prior_: ListenerPrior | None = None
    background_: "AEG | None" = None
    personal_theta_: Array = np.empty((0, 0))
    personal_ratings_: Array = np.empty((0, 2))
    _method = adaptation.method_of("auto", None, False)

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
        """Learn from `theta`, (clips, K), and a `Ratings`, or ratings (n, 2) of the clips `clip_index`."""
        theta = as_theta(theta)
        ratings = as_ratings(ratings, clip_index, len(theta), "theta")
        if not len(ratings):
            raise InputError("there are no ratings to learn from")
        self.n_iter_ = int(self.n_iter or self._held_out_iterations(theta, ratings))
        components = next(islice(self._iterate(theta, ratings), self.n_iter_ - 1, None))()
        return self.adopt(components, theta, ratings)

    def adopt(self, components: Array, theta: Array, ratings: Ratings) -> Self:
        """Take these Gaussians, (5, K), and learn from the study only how its listeners differ."""
        self.means_, self.covariances_ = planar.to_matrices(components)
        self.listener_prior_ = adaptation.fit_prior(theta, ratings, components)
        self.background_, self.personal_theta_, self.personal_ratings_ = None, theta[:0], np.empty((0, 2))
        return self

    def adapt(
        self,
        theta: ArrayLike,
        ratings: ArrayLike,
        method: str = "auto",
        *,
        relevance: float | None = None,
        covariances: bool = False,
    ) -> Self:
        """Return a model of the listener who gave `ratings`, (n, 2), to the clips `theta`, (n, K).

        Adapting a personal model adapts its background to the earlier ratings and these together.

        Args:
            method: "auto" (Bayesian regression), "map" (Eqs. 16-22), "mllr" or "maplr".
            relevance: the background's weight, in ratings. By default 0.1 for "map", 2 for "map" with
                covariances, and 5 for "maplr".
            covariances: let "map" adapt the covariances too.
        """
        chosen, components = adaptation.method_of(method, relevance, covariances), self._general()
        rows, points = _as_personal(theta, ratings, components.shape[1])
        if self.background_ is not None:
            rows, points = (
                np.vstack([self.personal_theta_, rows]),
                np.vstack([self.personal_ratings_, points]),
            )
        return self._adapted(chosen, rows, points, components)

    def revise(self, index: int, rating: ArrayLike | None) -> Self:
        """Return a model with `personal_ratings_[index]` changed, or withdrawn if `rating` is None."""
        rows, points = self.personal_theta_, self.personal_ratings_.copy()
        if not isinstance(index, int | np.integer) or not -len(points) <= index < len(points):
            raise InputError(f"there is no rating {index!r}: this model holds {len(points)}")
        if rating is None:
            rows, points = np.delete(rows, index, axis=0), np.delete(points, index, axis=0)
        else:
            points[index] = _as_personal(rows[index], rating, rows.shape[1])[1][0]
        return self._adapted(self._method, rows, points, self._general())

    def _general(self) -> Array:
        return (self.background_ or self).components()

    def _adapted(self, method: adaptation.Method, theta: Array, ratings: Array, components: Array) -> Self:
        background, means, covariances = self.background_ or self._twin(self), None, None
        prior = background.listener_prior_
        if prior is None or prior.basis.shape[1] != components.shape[1]:
            # Components that were set by hand come with no music, so each stands for a clip.
            prior = prior_of(np.eye(components.shape[1]), components)
        personal = self._twin(background)
        if len(ratings):
            means, covariances = adaptation.estimate(method, theta, ratings, components, prior, MIN_VARIANCE)
            personal.background_, personal._method = background, method
            personal.personal_theta_, personal.personal_ratings_ = theta, ratings
        personal.means_ = np.array(background.means_) if means is None else means
        personal.covariances_ = np.array(background.covariances_) if covariances is None else covariances
        return personal

    @classmethod
    def _twin(cls, other: "AEG") -> Self:
        """A shallow copy, without the microseconds of `copy.copy`."""
        twin = cls.__new__(cls)
        twin.__dict__.update(other.__dict__)
        return twin

    def predict(self, theta: ArrayLike) -> tuple[Array, Array]:
        """Return the collapsed means, (clips, 2), and covariances, (clips, 2, 2) (Eqs. 14-15)."""
        components = self.components()
        return planar.to_matrices(planar.collapse(as_theta(theta, components.shape[1]), components))

    def score_samples(self, theta: ArrayLike, ratings: ArrayLike) -> Array:
        """Return the log-density (Eq. 6) of each rating, (n, 2), under its own or the only row of `theta`."""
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

    def _iterate(self, theta: Array, ratings: Ratings) -> Iterator[Callable[[], Array]]:
        """After each EM iteration (Eqs. 9-11), yield a function that returns the components."""
        points, weights, clips = ratings.points()
        overall = _gaussian_of(points, weights)
        gamma = weights.sum() * annotation_prior(ratings) if self.annotation_prior else weights

        def step(components: Array, point_weights: Array) -> Array:
            sums = planar.statistics(points, point_weights, clips, theta, components)[1]
            return planar.floor_eigenvalues(
                planar.blend(components, sums, overall, self.relevance), MIN_VARIANCE
            )

        def reported(components: Array, before: Array) -> Array:
            # The prior discounts dissent, so the spread that it sees is too narrow to report.
            return (
                np.vstack([components[:2], step(before, weights)[2:]])
                if self.annotation_prior
                else components
            )

        components = overall.repeat(theta.shape[1], axis=1)
        while True:
            before, components = components, step(components, gamma)
            yield partial(reported, components, before)

    def _held_out_iterations(self, theta: Array, ratings: Ratings) -> int:
        fold = fold_numbers(ratings, _FOLDS)[ratings.clip_index]
        runs = [
            (self._iterate(theta, ratings.take_rows(fold != held)), ratings.take_rows(fold == held).points())
            for held in range(min(_FOLDS, -(-_FOLDS * _ENOUGH_CLIPS // ratings.n_clips)))
            if 0 < (fold == held).sum() < len(fold)
        ]
        best, best_score, least_gain = 0, -np.inf, 1e-5 * sum(weights.sum() for _, (_, weights, _) in runs)
        for iteration in range(1, _MOST_ITERATIONS + 1):
            score = 0.0
            for run, (points, weights, clips) in runs:
                predicted = planar.collapse(theta, next(run)()).take(clips, axis=1)
                score += weights @ gaussians.paired_log_densities(points, predicted)
            if score > best_score + least_gain:
                best, best_score = iteration, score
            elif iteration >= best + _PATIENCE:
                break
        return max(best, _FEWEST_ITERATIONS)

    def state(self) -> State:
        """A personal model is stored as its background and its ratings."""
        means, covariances = planar.to_matrices(self._general())
        settings = {"annotation_prior": bool(self.annotation_prior), "relevance": float(self.relevance)}
        state = State(settings | {"n_iter": self.n_iter_}, {"means": means, "covariances": covariances})
        if self.listener_prior_ is not None:
            state = state.with_parts(listeners=adaptation.prior_state(self.listener_prior_))
        if self.background_ is not None:
            rated = {"theta": self.personal_theta_, "ratings": self.personal_ratings_}
            state = state.with_parts(personal=State(self._method._asdict(), rated))
        return state

    @classmethod
    def from_state(cls, state: State, n_components: int) -> Self:
        aeg = cls(annotation_prior=state.settings["annotation_prior"], relevance=state.settings["relevance"])
        aeg.n_iter_, aeg.means_ = int(state.settings["n_iter"]), state.array("means", n_components, 2)
        aeg.covariances_ = state.array("covariances", n_components, 2, 2)
        _, _, xx, xy, yy = components = aeg.components()
        if xx.min() <= 0 or (xx * yy - xy * xy).min() <= 1e-12 or abs(components).max() > 100:
            raise ValueError("a component is not a valid Gaussian")
        if "listeners" in state.settings:
            aeg.listener_prior_ = adaptation.prior_from_state(state.part("listeners"), n_components)
        if "personal" not in state.settings:
            return aeg
        personal = state.part("personal")
        method = adaptation.Method(**personal.settings)
        return aeg.adapt(
            personal.array("theta", None, n_components),
            personal.array("ratings", None, 2),
            method.name,
            relevance=method.relevance,
            covariances=method.covariances,
        )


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
