"""The paper's encoder: theta is the posterior of a diagonal GMM over frame features (Eqs. 1-3)."""

from collections.abc import Sequence
from itertools import islice
from typing import Self

import numpy as np

from fastaeg.archive import State
from fastaeg.arrays import Array
from fastaeg.audio import features as frames
from fastaeg.audio.framing import ANALYSIS_RATE
from fastaeg.audio.steps import Steps
from fastaeg.errors import InputError, ModelFileError
from fastaeg.solvers import gmm, moments
from fastaeg.solvers.rows import Rows

# As many frames as the paper's acoustic GMM learned from.
TRAINING_FRAMES = 235_000

_REG_COVAR = 1e-3
_TOLERANCE, _MOST_ITERATIONS = 5e-3, 100
_FRAME_SETTINGS = {
    "feature_version": frames.FEATURE_VERSION,
    "sample_rate": ANALYSIS_RATE,
    "frame_length": frames.FRAME_LENGTH,
    "hop_length": frames.HOP_LENGTH,
}


class AcousticEncoder:
    """`means` and `variances`, (K, features), are in the features' own units: the scaler is folded in."""

    kind = "paper"
    start = frames.FrameAnalysis

    def __init__(self, means: Array, variances: Array, features: str) -> None:
        self.means, self.variances, self.features = means, variances, features
        self._columns = frames.feature_columns(features)
        # The paper replaces the mixture's weights by 1 / K.
        self._mixture = gmm.Parameters(np.full(len(means), 1 / len(means)), means, variances).packed(
            np.float32
        )

    @property
    def n_components(self) -> int:
        return len(self.means)

    @classmethod
    def fit(cls, clips: Sequence[Steps], n_components: int, features: str, random_state: int | None) -> Self:
        """Learn the scaler and the GMM from the pooled frames of `clips`."""
        random, columns = np.random.RandomState(random_state), frames.feature_columns(features)
        share = TRAINING_FRAMES / sum(len(clip.rows) for clip in clips)
        pooled = np.concatenate(
            [clip.rows[random.uniform(size=len(clip.rows)) < share, columns] for clip in clips]
        )
        if len(pooled) < 2 * n_components:
            raise InputError(
                f"{len(pooled)} frames are too few for {n_components} components; add audio, or use fewer"
            )
        _, (centre,), (variance,) = moments.of_all(Rows(pooled))
        scale = np.where(variance > 1e-12, np.sqrt(variance), 1)
        rows = Rows(((pooled - centre) / scale).astype(np.float32))

        def m_step(found: moments.Moments) -> gmm.Parameters:
            return gmm.maximise(found, _REG_COVAR)

        before, fitted = -np.inf, m_step(gmm.kmeans_moments(rows, n_components, random))
        for log_likelihood, fitted in islice(gmm.iterate(rows, fitted, m_step), _MOST_ITERATIONS):  # noqa: B007, B020
            if log_likelihood - before < _TOLERANCE:
                break
            before = log_likelihood
        return cls(centre + fitted.means * scale, fitted.variances * scale**2, features)

    def total(self, steps: Steps) -> Array:
        return gmm.posterior_sum(steps.rows[:, self._columns], self._mixture, steps.weights)

    def state(self) -> State:
        settings = {"kind": self.kind, "features": self.features, **_FRAME_SETTINGS}
        return State(settings, {"means": self.means, "variances": self.variances})

    @classmethod
    def from_state(cls, state: State) -> Self:
        if any(state.settings[name] != value for name, value in _FRAME_SETTINGS.items()):
            raise ModelFileError("its features are defined otherwise than this fastaeg's; upgrade fastaeg")
        columns = frames.feature_columns(state.settings["features"])
        means = state.array("means", None, columns.stop - columns.start)
        return cls(means, state.array("variances", *means.shape, positive=True), state.settings["features"])
