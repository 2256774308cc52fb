"""Training examples: stems cut from the bank, equalised and mixed as mid and side spectra."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastaeg.arrays import Array

from . import effects
from .bank import Bank
from .network import BIN_HERTZ, BINS, HOP, MEAN_REACH, describe, spectrogram

FRAMES = 64
SAMPLES = (FRAMES + 2 * MEAN_REACH - 1) * HOP  # The margins feed the features' running means.
KEPT = slice(MEAN_REACH, MEAN_REACH + FRAMES)
MID_SIDE = np.float32([[0.5, 0.5], [0.5, -0.5]])


class Batch(NamedTuple):
    features: Tensor
    voice: Tensor  # (batch, 2, FRAMES, BINS), complex
    backing: Tensor
    pitch: Tensor  # (batch, FRAMES)


def _cut(rng: np.random.Generator, tape: Array) -> Array:
    start = rng.integers(tape.shape[1] - SAMPLES)
    return tape[:, start : start + SAMPLES].astype(np.float32)


def _instrumental(rng: np.random.Generator, bank: Bank) -> Array:
    """Stereo accompaniment of any width, at times with a second piece on top, panned anywhere."""
    stereo = _cut(rng, bank.instrumentals)
    if rng.random() < 0.25:
        layer = _cut(rng, bank.karaoke)[1] if rng.random() < 0.5 else _cut(rng, bank.instrumentals)[0]
        stereo = 0.8 * stereo + rng.uniform(0.4, 1) * effects.pan(layer, rng.uniform(-1, 1))
    return MID_SIDE @ stereo * np.float32([[1], [rng.choice([-1, 1]) * 10 ** (rng.uniform(-8, 3) / 20)]])


def _stems(rng: np.random.Generator, bank: Bank) -> tuple[Array, Array]:
    """Voice and backing as (2, mid and side, SAMPLES), and the pitch track."""
    stems, kind = np.zeros((2, 2, SAMPLES), np.float32), rng.random()
    if kind < 0.3:  # Dry karaoke, in mono.
        stems[0, 0], stems[1, 0], pitch = _cut(rng, bank.karaoke)
        if kind < 0.12:
            stems[1, 0] = _cut(rng, bank.karaoke)[1] if kind < 0.07 else _instrumental(rng, bank)[0]
        decibels = rng.normal(0, 3)
    else:
        vocal = _cut(rng, bank.vocals)
        stems[0], pitch = MID_SIDE @ vocal[:2], vocal[2]
        over_karaoke = rng.random() < 0.12
        if over_karaoke:
            stems[1, 0] = _cut(rng, bank.karaoke)[1]
        else:
            stems[1] = _instrumental(rng, bank)
        if over_karaoke or rng.random() < 0.35:
            stems[:, 1] = 0
        # One example in fifty is all but unaccompanied.
        decibels = rng.normal(-2, 4) if rng.random() < 0.98 else rng.uniform(10, 40)
    if kind > 0.88:
        return stems * np.float32([0, 1])[:, None, None], np.zeros_like(pitch)
    stems[1] *= 10 ** (-decibels / 20)
    return stems, pitch


def _tones(rng: np.random.Generator) -> Array:
    """(2, BINS) gains: an equaliser a stem, and at times the band limit of an old or low-rate file."""
    hertz = BIN_HERTZ * np.arange(BINS)
    gains = np.stack(
        [effects.tone_curve(rng, hertz, rng.uniform(0, 4), rng.normal(0, 0.7)) for _ in range(2)]
    )
    if rng.random() < 0.3:
        gains *= np.clip((rng.uniform(3600, 8000) if rng.random() < 0.3 else 8000) - hertz, 0, 400) / 400
    return gains


def draw_batch(rng: np.random.Generator, bank: Bank, size: int) -> Batch:
    examples = []
    for _ in range(size):  # One example at a time stays in the cache.
        stems, pitch = _stems(rng, bank)
        spectra = (
            spectrogram(torch.from_numpy(stems))[..., :BINS] * torch.from_numpy(_tones(rng))[:, None, None]
        )
        features = describe(spectra[:1] + spectra[1:])[0, KEPT]
        examples.append((features, *spectra[:, :, KEPT], torch.from_numpy(pitch[::HOP][KEPT])))
    return Batch(*(torch.stack(column) for column in zip(*examples, strict=True)))
