"""The variances of a voice and its accompaniment, by Itakura-Saito NMF. Spectrograms are (frames, bands).

voice = (pitch gains @ combs) * (filter gains @ bumps) + a learned variance; accompaniment = gains @ templates.
"""

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels import nmf
from fastaeg.solvers.nmf import FLOOR, update

RANK = 16
GUIDED_ITERATIONS, JOINT_ITERATIONS = 5, 1
# The part of the prior's voice that stays in the model as it is: doubles, reverb, breath.
LEARNED = 0.3
# Added to spectrograms of mean 1, so that silence cannot dominate the divergence.
NOISE = 1e-7


class SourceFilter:
    """`combs` (pitches, bands) and `bumps` (atoms, bands) are fixed. Gains are (components, frames)."""

    def __init__(self, combs: Array, bumps: Array) -> None:
        self.combs, self.bumps = combs, bumps

    def variances(self, power: Array, share: Array, pitch: Array) -> tuple[Array, Array]:
        """Return the voice's and the accompaniment's variance.

        `power` has a mean near 1 and at least `RANK` frames. `share` is the voice's expected part of it,
        and `pitch` (frames, pitches) starts the pitch gains. Each source is first fitted to its part alone.
        """
        sung = share * power
        played = power - sung
        sung += NOISE
        played += NOISE
        learned = LEARNED * sung
        excitation, voice, backing = (np.empty_like(power) for _ in range(3))

        templates = np.stack([part.mean(0) for part in np.array_split(played, RANK)])
        gains = np.full((RANK, len(power)), 1 / RANK, np.float32)
        for _ in range(GUIDED_ITERATIONS):
            gains = self.step(played.T, templates.T, gains)
            templates = self.step(played, gains.T, templates)

        shape = np.empty((len(power), len(self.bumps)), np.float32)
        self.product(sung, (self.bumps / self.bumps.sum(1, keepdims=True)).T, shape)
        shape = shape.T
        self.product(shape.T, self.bumps, voice)
        notes = self.step(sung.T, self.combs.T, pitch.T, voice.T, learned.T)
        self.product(notes.T, self.combs, excitation)
        for _ in range(GUIDED_ITERATIONS):
            shape = self.step(sung.T, self.bumps.T, shape, excitation.T, learned.T)

        mixture = np.add(sung, played, out=sung)
        self._voice(shape, excitation, learned, voice)
        for _ in range(JOINT_ITERATIONS):
            gains = self.step(mixture.T, templates.T, gains, None, voice.T)
            templates = self.step(mixture, gains.T, templates, None, voice)
            self.product(gains.T, templates, backing)
            backing += learned
            shape = self.step(mixture.T, self.bumps.T, shape, excitation.T, backing.T)
            self._voice(shape, excitation, learned, voice)
        self.product(gains.T, templates, backing)
        return voice, backing

    def step(
        self, x: Array, left: Array, right: Array, gain: Array | None = None, rest: Array | None = None
    ) -> Array:
        """Return `right` after one update in x ~ gain * (left @ right) + rest."""
        return update(x, left, right, FLOOR, gain=gain, rest=rest).factor

    def product(self, left: Array, right: Array, out: Array) -> None:
        nmf.multiply(left, right, out)

    def _voice(self, shape: Array, excitation: Array, learned: Array, out: Array) -> None:
        self.product(shape.T, self.bumps, out)
        out *= excitation
        out += learned
