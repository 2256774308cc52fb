"""One source's one-versus-all RBF SVMs, as plain arrays. `svm_training` makes them."""

from typing import NamedTuple, Self

import numpy as np

from fastaeg.archive import State
from fastaeg.arrays import Array
from fastaeg.audio.clip_features import FEATURE_NAMES, MEL_BANDS
from fastaeg.audio.features import KEY_PROFILES, transpositions

_WIDTH = len(FEATURE_NAMES)
_FARTHEST = 4  # standard deviations
_FLOOR = 1e-4
_KEYS = transpositions(KEY_PROFILES)
# These span orders of magnitude. Each grows with this power of the gain.
_SKEWED = {
    "centroid": 0,
    "rolloff": 0,
    "zero_crossings": 0,
    "moment_1": 0,
    "variability": 1,
    "moment_0": 1,
    "rms": 1,
    "flux": 2,
}
_MEANS, _SDS = ([FEATURE_NAMES.index(f"{name}_{part}") for name in _SKEWED] for part in ("mean", "sd"))
_RMS, _ENERGY, _CHROMA = map(FEATURE_NAMES.index, ("rms_mean", "mfcc_0_mean", "chroma_0"))


def invariants(features: Array) -> Array:
    """Restate features, (clips, 84), so that they depend on neither the gain nor the key."""
    values = features.astype(np.float64)
    level = np.maximum(values[:, _RMS], 1e-20)
    gains = level[:, None] ** list(_SKEWED.values())
    values[:, _ENERGY] -= MEL_BANDS * np.log(level)
    values[:, _MEANS] = np.log(values[:, _MEANS] / gains + _FLOOR)
    values[:, _SDS] = np.log(values[:, _SDS] / gains + _FLOOR) - values[:, _MEANS]
    chroma = values[:, _CHROMA:]
    tonics = (chroma @ _KEYS.T).argmax(axis=1)
    chroma[:] = np.take_along_axis(chroma, (tonics[:, None] + np.arange(12)) % 12, axis=1)
    return values


class Scaler(NamedTuple):
    """Standardises the `invariants`, and weighs each by how far apart it puts the classes."""

    centre: Array
    scale: Array
    relevance: Array  # of unit length

    @classmethod
    def fit(cls, features: Array, members: Array) -> Self:
        """`members`, (classes, clips), is true where a clip is of a class."""
        values = invariants(features)
        centre, deviation = values.mean(axis=0), values.std(axis=0)
        plain = cls(centre, np.where(deviation > 1e-9, deviation, 1.0), np.ones(_WIDTH))
        spread = (members @ plain(features) / members.sum(axis=1, keepdims=True)).std(axis=0) + 1e-9
        return plain._replace(relevance=np.sqrt(spread / spread.sum()))

    def __call__(self, features: Array) -> Array:
        scores = (invariants(features) - self.centre) / self.scale
        return np.asarray(scores.clip(-_FARTHEST, _FARTHEST) * self.relevance)


def squared_distances(a: Array, b: Array) -> Array:
    return np.asarray(np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * a @ b.T)


def logistic(logits: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def sharpened(votes: Array, power: float) -> Array:
    """Turn votes for each class, along the last axis, into probabilities in the same order."""
    raised = votes**power
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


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
        arrays: dict[str, Array] = {
            "vectors": self.vectors.astype(np.float16),
            "weights": self.weights.astype(np.float32),
            "offsets": self.offsets,
        }
        return State({"cost": self.cost, "gamma": self.gamma}, self.scaler._asdict() | arrays)

    @classmethod
    def from_state(cls, state: State, classes: int) -> Self:
        scaler = Scaler(
            state.array("centre", _WIDTH),
            state.array("scale", _WIDTH, positive=True),
            state.array("relevance", _WIDTH),
        )
        vectors, gamma = state.array("vectors", None, _WIDTH), float(state.settings["gamma"])
        if not 0 < gamma < np.inf:
            raise ValueError("gamma is not a positive number")
        weights, offsets = state.array("weights", len(vectors), classes), state.array("offsets", classes)
        return cls(scaler, vectors, weights, offsets, float(state.settings["cost"]), gamma)
