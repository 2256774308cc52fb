"""What a prediction returns."""

import math
from dataclasses import dataclass
from typing import Literal

from fastaeg.arrays import Array
from fastaeg.emotion.ratings import mood_of

Status = Literal["ok", "silent", "too_short", "error"]


@dataclass(frozen=True, eq=False)
class Emotion:
    """How listeners hear some music: a Gaussian over valence and arousal, each in -1..1 with 0 neutral.

    `covariance`, (2, 2) with valence first, is the spread of individual listeners' ratings.
    """

    valence: float
    arousal: float
    covariance: Array

    @classmethod
    def of(cls, mean: Array, covariance: Array) -> "Emotion":
        """From a Gaussian, whose mean is brought within the scale."""
        valence, arousal = (min(max(value, -1.0), 1.0) for value in mean.tolist())
        return cls(valence, arousal, covariance)

    @property
    def mood(self) -> str:
        """The quadrant: happy (+, +), anger (-, +), sad (-, -) or calm (+, -)."""
        return mood_of(self.valence, self.arousal)

    @property
    def valence_sd(self) -> float:
        return math.sqrt(self.covariance[0, 0])

    @property
    def arousal_sd(self) -> float:
        return math.sqrt(self.covariance[1, 1])

    @property
    def correlation(self) -> float:
        return float(self.covariance[0, 1]) / (self.valence_sd * self.arousal_sd)

    def __repr__(self) -> str:
        return f"Emotion(valence={self.valence:.3f}, arousal={self.arousal:.3f}, mood={self.mood!r})"


@dataclass(frozen=True)
class Span:
    """The audio from `start` to `end`, in seconds. Only spans whose status is "ok" have an emotion."""

    start: float
    end: float
    status: Status
    emotion: Emotion | None
