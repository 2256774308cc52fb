"""Cutting a stream of samples into overlapping steps, whatever the size of its blocks."""

import numpy as np

from fastaeg.arrays import Array

ANALYSIS_RATE = 22050
SILENCE_RMS = 10 ** (-70 / 20)


class Framer:
    """Gathers rows (samples, or frames of features) into windows of `length`, every `hop` rows."""

    def __init__(self, length: int, hop: int) -> None:
        self.length, self.hop = length, hop
        self.emitted = 0
        self._held: Array | None = None

    def push(self, rows: Array) -> tuple[Array, int]:
        """Return rows that start at the next window, and how many whole windows they hold."""
        held = rows if self._held is None else np.concatenate([self._held, rows])
        count = max((len(held) - self.length) // self.hop + 1, 0)
        self._held = held[count * self.hop :].copy()
        self.emitted += count
        return held, count
