"""Scores of the plain mask on singers and instrumentals that training never sees."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fastaeg.arrays import Array

from . import remix, sources
from .batches import MID_SIDE
from .network import HOP, WINDOW, VoicePrior, describe, spectrogram


def voice_stem(model: VoicePrior, mixture: Array) -> Array:
    """Mask a (1 or 2, samples) mixture at 16 kHz with the voice's share of each bin."""
    padded = functional.pad(torch.from_numpy(mixture), (0, HOP))
    mid_side: Tensor = torch.from_numpy(MID_SIDE) @ padded[[0, -1]]
    with torch.no_grad():
        share = model(describe(spectrogram(mid_side)[None]))[0].sigmoid()
    masked = spectrogram(padded) * functional.pad(share, (0, 1))
    return torch.istft(
        masked.mT, WINDOW, HOP, window=torch.hann_window(WINDOW), length=mixture.shape[1]
    ).numpy()


def _si_sdr(estimate: Array, truth: Array) -> float:
    target = truth * (np.vdot(estimate, truth) / np.vdot(truth, truth))
    return float(10 * np.log10(np.sum(target**2) / np.sum((estimate - target) ** 2)))


class Validation:
    """The same remixes on every run, all with the voice at 0 dB."""

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        sung, self.instrumentals = sources.karaoke(validation=True), sources.instrumentals(validation=True)
        produced = [
            remix.produced_remix(rng, clip.voice, clip.pitch, self.instrumentals[n % len(self.instrumentals)])
            for n, clip in enumerate(sung[1::2])
        ]
        self.remixes = {
            "dry": [(remix.unit_power(c.voice[None]), remix.unit_power(c.backing[None])) for c in sung[::2]],
            "stereo": produced,
            "mono": [(voice.mean(0)[None], backing.mean(0)[None]) for voice, backing in produced],
        }

    def score(self, model: VoicePrior) -> dict[str, float]:
        """In dB: mean gains in SI-SDR, and the median level of the voice stem of instrumentals."""
        scores = {}
        for name, pairs in self.remixes.items():
            gains = []
            for voice, backing in pairs:
                mixture = voice + backing
                stem = voice_stem(model, mixture)
                estimates = (stem, voice), (mixture - stem, backing)
                gains.append(
                    [_si_sdr(estimate, truth) - _si_sdr(mixture, truth) for estimate, truth in estimates]
                )
            scores[f"{name}_voice"], scores[f"{name}_backing"] = np.mean(gains, axis=0)
        leaks = [np.sum(voice_stem(model, clip) ** 2) / np.sum(clip**2) for clip in self.instrumentals]
        return scores | {"leak": 10 * np.log10(np.median(leaks))}
