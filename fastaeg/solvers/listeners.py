"""How listeners differ from a background model: the prior, how it is learned, and one listener's posterior.

A listener shifts the component means by an offset, a linear map of the means, a part that is smooth over
components that occur together (style), and a part for each component alone. A few listeners also hear one
region of the music, such as a genre, in their own way.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels import adaptation


class Strengths(NamedTuple):
    """The variance of each part at a typical clip, over the listener's own; then the prior of their own.

    `consistency` is a listener's expected covariance over the background's, and `confidence` is how many
    ratings that expectation is worth. The defaults are near those learned on DEAM.
    """

    offset: float = 0.15
    slope: float = 0.05
    style: float = 0.01
    own: float = 0.02
    consistency: float = 0.9
    confidence: float = 10.0


# Kinds of listener, which the ratings choose between: factors on the four variances, the variance of one odd
# region, and a probability. Without the last kinds, a strong opinion of one style would pass for noise.
_KINDS = np.array(
    [
        [1, 1, 1, 1, 0, 0.8],
        [6, 3, 1, 1, 0, 0.1],
        [0.2, 0.2, 50, 15, 0, 0.03],
        [0.05, 0.2, 0.2, 0.2, 6, 0.07],
    ]
)
_REGION_COUNTS = (4, 8, 16)
_MOST_LISTENERS, _MOST_RATINGS = 200, 30


class ListenerPrior:
    """`basis` is (D, K): ones, two slopes, styles, regions. `overlap` is a typical clip's theta @ theta."""

    def __init__(self, basis: Array, overlap: float, strengths: Strengths) -> None:
        self.basis, self.overlap, self.strengths = basis, overlap, strengths
        self.hypotheses = _KINDS * [*strengths[:3], strengths.own / overlap, 1, 1]

    def regress(self, theta: Array, ratings: Array, components: Array, floor: float) -> tuple[Array, float]:
        """Return one listener's components, and the log evidence of their ratings up to a constant."""
        count, (consistency, confidence) = len(theta), self.strengths[4:]
        if count > theta.shape[1] + 2:
            # Only sums of products matter, so the cost stops growing with the cube of the count.
            rows = cast(Array, np.linalg.qr(np.hstack([theta, ratings]), mode="r"))
            theta, ratings = rows[:, :-2].copy(), rows[:, -2:].copy()
        adapted, evidence = adaptation.regress(
            theta, ratings, count, components, self.basis, self.hypotheses, consistency, confidence, floor
        )
        return adapted, evidence + math.lgamma(confidence + 2 + count) - math.lgamma(confidence + 2)


def prior_of(theta: Array, components: Array) -> ListenerPrior:
    """Return the prior for music like the clips of `theta`, with the default strengths."""
    usage = theta.mean(axis=0)
    slopes = components[:2] - (components[:2] @ usage)[:, None]
    # Spectral clustering: the leading directions are constant on components that share clips.
    root = np.sqrt(usage + 1e-3 / len(usage))
    centred = (theta - usage) / root / math.sqrt(len(theta))
    values, vectors = np.linalg.eigh(centred.T @ centred)
    leading = (vectors[:, values > 1e-6][:, ::-1][:, : adaptation.STYLES] / root[:, None]).T
    styles = np.pad(leading, [(0, adaptation.STYLES - len(leading)), (0, 0)])
    # The floor keeps a direction in which the clips hardly differ from being blown up.
    scaled = [
        part / math.sqrt(max(np.square(theta @ part.T).sum() / len(theta), 1e-2)) for part in (slopes, styles)
    ]
    basis = np.ascontiguousarray(np.vstack([np.ones_like(usage), *scaled, *_regions(theta, leading, root)]))
    return ListenerPrior(basis, float(np.square(theta).sum() / len(theta)), Strengths())


def _regions(theta: Array, leading: Array, root: Array) -> Iterator[Array]:
    """Yield bumps over the components, at several scales: about 1 on one cluster of clips and 0 elsewhere."""
    for count in sorted({min(count, len(leading) + 1) for count in _REGION_COUNTS}):
        space = np.vstack([np.ones_like(root), leading[: count - 1]])
        rest = space * root
        for _ in range(count):
            # Pivoting picks the component least like those already taken.
            lengths = np.square(rest).sum(axis=0)
            pivot = lengths.argmax()
            rest = rest - np.outer(rest[:, pivot], rest[:, pivot] @ rest) / lengths[pivot]
            bump = space[:, pivot] @ space
            bump = (bump / bump.max()).clip(0)
            reach = theta @ bump
            yield bump / max(np.sum(reach**3) / np.sum(reach**2), 0.2)


def learn(
    prior: ListenerPrior, theta: Array, components: Array, listeners: Sequence[tuple[Array, Array]]
) -> ListenerPrior:
    """Return `prior` with the strengths that best explain each listener's (clip indices, ratings)."""
    from scipy.optimize import minimize

    rng, samples = np.random.default_rng(0), []
    for index in rng.permutation(len(listeners))[:_MOST_LISTENERS]:
        clips, ratings = listeners[index]
        rows = rng.permutation(len(clips))[:_MOST_RATINGS]
        samples.append((theta[clips[rows]], ratings[rows]))

    def moved(logs: Array) -> ListenerPrior:
        return ListenerPrior(
            prior.basis, prior.overlap, Strengths(*np.multiply(np.exp(logs), prior.strengths).tolist())
        )

    def loss(logs: Array) -> float:
        candidate = moved(logs)
        evidence = sum(candidate.regress(*sample, components, 0.0)[1] for sample in samples)
        # A log-normal prior holds a small study near the defaults.
        return float(logs @ logs / 2 - evidence) / len(samples)

    start = np.zeros(len(prior.strengths))
    options = {"gtol": 1e-2, "maxiter": 15, "eps": 1e-5}
    return moved(minimize(loss, start, method="L-BFGS-B", bounds=[(-4, 4)] * len(start), options=options).x)
