"""The variances of a voice and its accompaniment, by Itakura-Saito NMF. Spectrograms are (frames, bands).

voice = (pitch gains @ combs) * (filter gains @ bumps) + a learned variance
accompaniment = gains @ templates.
"""

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels import nmf, sparse_nmf
from fastaeg.solvers.nmf import FLOOR, update

RANK = 12
BACKING_ITERATIONS, PITCH_ITERATIONS, FILTER_ITERATIONS = 3, 1, 5
# The part of the prior's voice that stays in the model as it is: doubles, reverb, breath.
LEARNED = 0.2
# Added to spectrograms of mean 1, so that silence cannot dominate the divergence.
NOISE = 1e-7
# Less likely pitches start, and so stay, at zero.
_LEAST_LIKELY = 0.01


class SourceFilter:
    """`combs` (pitches, bands) and `bumps` (atoms, bands) are fixed, and float32. The last comb is noise."""

    def __init__(self, combs: Array, bumps: Array) -> None:
        self._combs, self._bumps = sparse_nmf.basis(combs), sparse_nmf.basis(bumps)
        self._averages = (bumps / bumps.sum(1, keepdims=True)).T

    def variances(self, power: Array, share: Array, pitch: Array) -> tuple[Array, Array]:
        """Return the voice's and the accompaniment's variance.

        `power` has a mean near 1 and at least `RANK` frames. `share` is the voice's expected part of it,
        and `pitch` (frames, pitches) starts the pitch gains. Each source is first fitted to its part alone,
        then both to the whole.
        """
        sung = share * power
        played = power - sung
        sung += NOISE
        played += NOISE
        learned = LEARNED * sung
        excitation, envelope, backing = (np.empty_like(power) for _ in range(3))

        templates = np.stack([part.mean(0) for part in np.array_split(played, RANK)])
        gains = np.full((RANK, len(power)), 1 / RANK, np.float32)
        for _ in range(BACKING_ITERATIONS):
            gains = self.step(played.T, templates, gains)
            templates = self.step(played, gains, templates)

        shape = np.empty((len(power), len(self._bumps.rows)), np.float32)
        self.product(sung, self._averages, shape)
        self.product(shape, self._bumps.rows, envelope)
        notes = pitch * (pitch >= _LEAST_LIKELY)
        notes[:, -1] = np.maximum(pitch[:, -1], _LEAST_LIKELY)
        self.fit(sung, notes, self._combs, envelope, learned, PITCH_ITERATIONS, excitation)
        self.fit(sung, shape, self._bumps, excitation, learned, FILTER_ITERATIONS, envelope)

        mixture, voice = np.add(sung, played, out=sung), played
        np.multiply(excitation, envelope, out=voice)
        voice += learned
        gains = self.step(mixture.T, templates, gains, voice.T)
        templates = self.step(mixture, gains, templates, voice)
        self.product(gains.T, templates, backing)
        self.fit(mixture, shape, self._bumps, excitation, np.add(backing, learned, out=voice), 1, envelope)
        np.multiply(excitation, envelope, out=voice)
        voice += learned
        return voice, backing

    def step(self, x: Array, held: Array, free: Array, rest: Array | None = None) -> Array:
        """Return `free` after one update in x ~ held.T @ free + rest."""
        return update(x, held, free, FLOOR, rest=rest).factor

    fit = staticmethod(sparse_nmf.fit)
    product = staticmethod(nmf.multiply)
