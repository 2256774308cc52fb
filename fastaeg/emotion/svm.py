"""One source's one-versus-all RBF SVMs, as plain arrays. `svm_training` makes them."""

from typing import NamedTuple, Self

import numpy as np

from fastaeg.archive import State
from fastaeg.arrays import Array
from fastaeg.audio.clip_features import FEATURE_NAMES

_WIDTH = len(FEATURE_NAMES)
# These span orders of magnitude, so they are compared by their logarithms.
_SKEWED = ("centroid", "rolloff", "flux", "variability", "zero_crossings", "rms", "moment_0", "moment_1")
_LOGGED = [column for column, name in enumerate(FEATURE_NAMES) if name.rpartition("_")[0] in _SKEWED]
_FARTHEST = 4  # standard deviations


def _compressed(features: Array, floors: Array) -> Array:
    values = features.astype(np.float64)
    values[:, _LOGGED] = np.log(values[:, _LOGGED] + floors)
    return values


class Scaler(NamedTuple):
    """Puts features where the mean squared distance from the centre is about 1."""

    floors: Array
    centre: Array
    scale: Array

    @classmethod
    def fit(cls, features: Array) -> Self:
        floors = 1e-3 * np.median(features[:, _LOGGED], axis=0).astype(np.float64) + 1e-20
        values = _compressed(features, floors)
        deviation = values.std(axis=0)
        return cls(floors, values.mean(axis=0), np.where(deviation > 1e-9, deviation, 1.0))

    def __call__(self, features: Array) -> Array:
        scores = (_compressed(features, self.floors) - self.centre) / self.scale
        return np.asarray(scores.clip(-_FARTHEST, _FARTHEST) / np.sqrt(_WIDTH))


def squared_distances(a: Array, b: Array) -> Array:
    return np.asarray(np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * a @ b.T)


def logistic(logits: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


class Machines(NamedTuple):
    """The SVMs share their support vectors. Platt's sigmoid is folded into `weights` and `offsets`."""

    scaler: Scaler
    vectors: Array  # (n, 84); float16 holds them exactly
    weights: Array  # (n, classes)
    offsets: Array
    cost: float
    gamma: float

    def probabilities(self, features: Array) -> Array:
        """Return, as (clips, classes), the probability that each clip is of each class and not of another."""
        similarity = np.exp(-self.gamma * squared_distances(self.scaler(features), self.vectors))
        return logistic(similarity @ self.weights + self.offsets)

    def state(self) -> State:
        arrays = {
            "vectors": self.vectors.astype(np.float16),
            "weights": self.weights.astype(np.float32),
            "offsets": self.offsets,
        }
        return State({"cost": self.cost, "gamma": self.gamma}, self.scaler._asdict() | arrays)

    @classmethod
    def from_state(cls, state: State, classes: int) -> Self:
        scaler = Scaler(
            state.array("floors", len(_LOGGED), positive=True),
            state.array("centre", _WIDTH),
            state.array("scale", _WIDTH, positive=True),
        )
        vectors, gamma = state.array("vectors", None, _WIDTH), float(state.settings["gamma"])
        if not 0 < gamma < np.inf:
            raise ValueError("gamma is not a positive number")
        weights, offsets = state.array("weights", len(vectors), classes), state.array("offsets", classes)
        return cls(scaler, vectors, weights, offsets, float(state.settings["cost"]), gamma)
