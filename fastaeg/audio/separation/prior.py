"""The learned prior: where the voice is, and at what pitch. Its twin is `reference.voice_prior`.

Frames are 64 ms long and 32 ms apart, and their number is a multiple of `FRAME_MULTIPLE`.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastaeg.arrays import Array
from fastaeg.kernels import voice_cues
from fastaeg.kernels.convolution import Layer, convolve, layer

WEIGHTS = Path(__file__).with_name("voice_prior.npz")
BINS, BIN_HERTZ, FRAME_MULTIPLE = 512, 15.625, 16
PITCHES = 144

_LOWEST_PITCH, _STEPS, _OCTAVE, _LOG_BINS = 38, 3, 36, 288
_CUES, _BAND, _TRAIL, _PATCH, _ZONES = 5, 12, 12, 4, 16
# The multiples of each candidate pitch at which each cue is read.
_HARMONICS = (
    (0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 12),
    (0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14),
    (1, 2, 3, 4, 5, 6, 8),
    (1, 2, 3, 4, 5, 6, 8),
    (1, 2, 3, 4, 5, 7),
)
# Of each residual layer, over frames and over positions.
_DILATIONS = {
    "fine": ((1, 1), (1, 1)),
    "coarse": ((2, 1), (4, 1)),
    "context": ((1, 1), (2, 1), (4, 1), (8, 1), (4, 1)),
    "informed": ((1, 12), (1, 1)),
    "head": ((1, 1), (1, 1), (1, 3), (3, 1)),
}
# Keeps exponentials, and their products, from becoming subnormal.
_LARGEST_LOGIT = 20


def _bin_of(step: Array) -> Array:
    return np.asarray(440 * 2 ** ((_LOWEST_PITCH + step / _STEPS - 69) / 12) / BIN_HERTZ)


def comb_bank() -> Array:
    """Harmonic combs, (PITCHES, BINS)."""
    bins, fundamental = np.arange(BINS), _bin_of(np.arange(PITCHES))[:, None]
    distance = bins - np.maximum(np.round(bins / fundamental), 1) * fundamental
    exponent = np.minimum(0.5 * distance**2 / (1 + (0.007 * bins) ** 2), _LARGEST_LOGIT)
    return np.asarray(np.exp(-exponent), np.float32)


def _log_bank() -> tuple[Array, Array]:
    centres = _bin_of(np.arange(_LOG_BINS) - _OCTAVE)[:, None]
    widths = np.maximum(centres * (2 ** (1 / _OCTAVE) - 1), 1)
    triangles = np.maximum(1 - np.abs(np.arange(BINS) - centres) / widths, 0)
    first = (triangles > 0).argmax(1)
    spans = np.stack([first, first + (triangles > 0).sum(1)], 1)
    return spans, np.asarray(triangles / np.maximum(triangles.sum(1, keepdims=True), 1), np.float32)


def logistic(x: Array) -> Array:
    """In place."""
    np.exp(np.negative(x.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT, out=x), out=x), out=x)
    x += 1
    return np.asarray(np.reciprocal(x, out=x))


def describe(left: Array, right: Array) -> Array:
    """Return (frames, 8, BINS): five cues from two complex64 spectra, and room for the network's three."""
    frames, reach = len(left), voice_cues.CONTRAST_REACH
    planes, phase = np.zeros((frames, _CUES + 3, BINS), np.float32), np.empty((frames, BINS), np.complex64)
    voice_cues.polar(left, right, np.empty(frames), planes, phase)
    counts = np.minimum(np.arange(BINS), reach) + np.minimum(np.arange(BINS)[::-1], reach) + 1
    voice_cues.contrasts(
        phase, np.zeros(BINS + 2 * reach, np.float32), (1 / counts).astype(np.float32), planes
    )
    return planes


def _add_and_rectify(x: Array, other: Array) -> Array:
    x += other
    return np.asarray(np.maximum(x, 0, out=x))


class VoicePrior:
    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._bank = _log_bank()
        self._starts = np.array([
            cue * (_LOG_BINS + _OCTAVE) + _OCTAVE + round(_OCTAVE * np.log2(multiple))
            for cue, multiples in enumerate(_HARMONICS)
            for multiple in multiples
        ])  # fmt: skip
        self._layers = {"combs": layer(comb_bank().T, np.zeros(BINS))}
        for name in (key.removesuffix(".weight") for key in weights if key.endswith(".weight")):
            self._layers[name] = self._packed(weights, name)

    def __call__(self, planes: Array) -> tuple[Array, Array]:
        """Return the voice's share (frames, BINS), and the probability of each pitch and, last, of none."""
        frames = len(planes)
        logs = np.zeros((frames, _CUES, _LOG_BINS + _OCTAVE), np.float32)
        fine = np.empty((frames, PITCHES, len(self._starts)), np.float32)
        voice_cues.harmonic_stack(planes, self._bank, self._starts, logs, fine)
        fine = self._residuals("fine", self._run("fine_in", self._run("stack_in", fine, True), True))
        coarse = self._run("coarse_in", fine.reshape(frames, PITCHES // _STEPS, -1), True)
        coarse = self._residuals("coarse", coarse)

        bands = np.einsum("tcbk->tcb", logs.reshape(frames, _CUES, -1, _BAND)[:, :, : _LOG_BINS // _BAND])
        context = np.concatenate([coarse.max(1), bands.reshape(frames, -1) / _BAND], 1)[None]
        context = self._residuals("context", self._run("context_in", context, True))

        coarse = _add_and_rectify(coarse, self._run("context_to_pitch", context).swapaxes(0, 1))
        coarse = self._run("coarse_out", self._residuals("informed", coarse))
        lead, others = np.moveaxis(
            self._run("pitch_out", _add_and_rectify(fine, coarse.reshape(fine.shape))), 2, 0
        )
        pitch = np.concatenate([lead, self._run("unvoiced_out", context)[0]], 1)
        pitch = np.exp(np.maximum(pitch - pitch.max(1, keepdims=True), -_LARGEST_LOGIT))
        pitch /= pitch.sum(1, keepdims=True)

        salience = pitch[:, :PITCHES]
        trail = sliding_window_view(np.pad(salience, ((_TRAIL, 0), (0, 0))), frames, 0).sum(0).T
        trail /= np.minimum(np.arange(frames), _TRAIL)[:, None] + 1
        notes = np.stack([2 * salience, 2 * trail, 0.25 * logistic(others - 2)], 1)
        notes = np.ascontiguousarray(notes).reshape(-1, FRAME_MULTIPLE, PITCHES)
        planes[:, _CUES:] = self._run("combs", notes).reshape(frames, -1, BINS)
        # As one 16-byte item, a patch moves in one step.
        patches = np.ascontiguousarray(planes.view(np.complex128).swapaxes(1, 2)).view(np.float32)
        head = self._run("head_in", patches)
        zones = self._run("context_to_head", context).reshape(frames, _ZONES, 1, -1)
        _add_and_rectify(head.reshape(frames, _ZONES, -1, head.shape[2]), zones)
        return logistic(self._run("head_out", self._residuals("head", head)).reshape(frames, BINS)), pitch

    def _run(self, name: str, x: Array, relu: bool = False) -> Array:
        return convolve(x, self._layers[name], relu=relu)

    def _residuals(self, name: str, x: Array) -> Array:
        for index in range(len(_DILATIONS[name])):
            x = self._run(f"{name}.{index}", x, True)
        return x

    @staticmethod
    def _packed(weights: Mapping[str, Array], name: str) -> Layer:
        weight, bias = (weights[f"{name}.{part}"].astype(np.float32) for part in ("weight", "bias"))
        if weight.ndim == 2:
            place = name.replace("_in", "_place")
            return layer(weight, bias + weights[place] if place in weights else bias)
        stage, index = name.split(".")
        gap, stride = _DILATIONS[stage][int(index)]
        # The skip connection is one more weight on the middle tap.
        weight[:, :, weight.shape[2] // 2, weight.shape[3] // 2] += np.eye(len(weight))
        if stage == "context":  # it has one position, so its frames take their place in the tile
            return layer(weight.swapaxes(2, 3), bias, (stride, gap))
        return layer(weight, bias, (gap, stride))


@cache
def bundled() -> VoicePrior:
    with np.load(WEIGHTS) as weights:
        return VoicePrior(weights)
