"""Source/filter separation with no learned prior, after Durrieu: fit, track a melody, and fit again."""

import numpy as np
from librosa.sequence import viterbi

from fastaeg.arrays import Array
from fastaeg.audio.separation.model import separator
from fastaeg.kernels import nmf, sparse_nmf
from fastaeg.solvers.source_filter import NOISE

_RANK, _ITERATIONS, _STEPS = 20, 20, 3
_SUNG = slice(11, 125)  # the combs from 90 to 800 Hz


def blind_voice(samples: Array, rate: int) -> Array:
    """The voice in float32 samples (n, channels)."""
    model = separator(rate)
    spectra = model.transform.forward(samples)
    power = model.power(spectra) + np.float32(NOISE)
    combs, bumps = sparse_nmf.basis(model.bases[0][_SUNG]), sparse_nmf.basis(model.bases[1])

    def fit(notes: Array) -> Array:
        rng = np.random.default_rng(0)
        shape, gains, templates = (
            rng.uniform(0.1, 1, size).astype(np.float32)
            for size in ((len(power), len(bumps.rows)), (_RANK, len(power)), (_RANK, power.shape[1]))
        )
        notes /= notes.sum(1, keepdims=True)
        gains /= _RANK
        excitation, envelope, backing = (np.empty_like(power) for _ in range(3))
        nmf.multiply(shape, bumps.rows, envelope)
        nmf.multiply(gains.T, templates, backing)
        for _ in range(_ITERATIONS):
            sparse_nmf.fit(power, notes, combs, envelope, backing, 1, excitation)
            sparse_nmf.fit(power, shape, bumps, excitation, backing, 1, envelope)
            voice = excitation * envelope
            gains = model.nmf.step(power.T, templates, gains, voice.T)
            templates = model.nmf.step(power, gains, templates, voice)
            nmf.multiply(gains.T, templates, backing)
            backing += NOISE
        return voice / (voice + backing)

    steps = np.arange(len(combs.rows))
    notes = np.ones((len(power), len(steps)), np.float32)
    fit(notes)
    moves = np.exp(-np.minimum(np.abs(steps - steps[:, None]) // _STEPS, 9))
    melody = viterbi(notes.T / notes.max() + 1e-30, moves / moves.sum(1, keepdims=True)).astype(int)
    share = fit((np.abs(steps - melody[:, None]) <= 1).astype(np.float32))
    return model.transform.inverse(spectra * share[:, model.band], len(samples))
