"""The paper's latent classes: theta is the posterior of a diagonal GMM (Eqs. 1-3)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from fastaeg.archive import State
from fastaeg.arrays import Array
from fastaeg.errors import InputError
from fastaeg.solvers import gmm, moments
from fastaeg.solvers.rows import Rows

# As many frames as the paper's acoustic GMM learned from.
TRAINING_FRAMES = 235_000

_USUAL_COMPONENTS, _ROWS_PER_COMPONENT = 128, 20
_TOLERANCE, _MOST_ITERATIONS = 5e-3, 100


class AcousticClasses:
    """`means` and `variances`, (K, features), are in the features' own units: the scaler is folded in."""

    kind = "paper"

    def __init__(self, means: Array, variances: Array) -> None:
        self.means, self.variances, self.n_components = means, variances, len(means)
        # The paper replaces the mixture's weights by 1 / K.
        self._mixture = gmm.Parameters(np.full(len(means), 1 / len(means)), means, variances).packed(
            np.float32
        )

    @classmethod
    def fit(cls, clips: Sequence[Array], n_components: int | None, random_state: int | None) -> Self:
        """Learn the scaler and the GMM from the pooled rows of `clips`."""
        random, share = np.random.RandomState(random_state), TRAINING_FRAMES / sum(map(len, clips))
        pooled = np.concatenate([rows[random.uniform(size=len(rows)) < share] for rows in clips])
        count = n_components or int(np.clip(len(pooled) // _ROWS_PER_COMPONENT, 2, _USUAL_COMPONENTS))
        if len(pooled) < count:
            raise InputError(f"{count} components need at least as many rows of features, got {len(pooled)}")
        _, (centre,), (variance,) = moments.of_all(Rows(pooled))
        scale = np.where(variance > 1e-12, np.sqrt(variance), 1)
        rows = Rows(((pooled - centre) / scale).astype(np.float32))
        # A clip of one row is not averaged over frames, so only wide components keep its theta soft.
        added_variance = 1e-3 if len(clips) < sum(map(len, clips)) else rows.x.shape[1] / 40

        def m_step(found: moments.Moments) -> gmm.Parameters:
            return gmm.maximise(found, added_variance)

        iterations, before = (
            gmm.iterate(rows, m_step(gmm.kmeans_moments(rows, count, random)), m_step, added_variance),
            -np.inf,
        )
        for _ in range(_MOST_ITERATIONS):
            log_likelihood, fitted = next(iterations)
            if log_likelihood - before < _TOLERANCE:
                break
            before = log_likelihood
        return cls(centre + fitted.means * scale, fitted.variances * scale**2)

    def total(self, rows: Array, weights: Array) -> Array:
        return gmm.posterior_sum(rows, self._mixture, weights)

    def state(self) -> State:
        return State({"kind": self.kind}, {"means": self.means, "variances": self.variances})

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        means = state.array("means", None, width)
        return cls(means, state.array("variances", *means.shape, positive=True))
