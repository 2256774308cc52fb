"""The voice prior in plain NumPy. Activations are (channels, positions, frames)."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d
from scipy.special import expit, softmax

Array: TypeAlias = NDArray[Any]

BINS, BIN_HERTZ = 512, 15.625
LOWEST_PITCH, PITCHES, STEPS = 38, 144, 3
OCTAVE, LOG_BINS, BAND = 36, 288, 12
MEAN_REACH, CONTRAST_REACH, TRAIL = 32, 8, 12
PATCH, ZONES = 4, 16

# The multiples of each candidate pitch at which level, contrast, novelty, steadiness and side are read.
HARMONICS = (
    (0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 12),
    (0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14),
    (1, 2, 3, 4, 5, 6, 8),
    (1, 2, 3, 4, 5, 6, 8),
    (1, 2, 3, 4, 5, 7),
)
# The dilation of each residual layer, over frames and over positions.
DILATIONS = {
    "fine": ((1, 1), (1, 1)),
    "coarse": ((2, 1), (4, 1)),
    "context": ((1, 1), (2, 1), (4, 1), (8, 1), (4, 1)),
    "informed": ((1, 12), (1, 1)),
    "head": ((1, 1), (1, 1), (1, 3), (3, 1)),
}


def hertz(step: Array) -> Array:
    """The frequency of a step of the pitch grid."""
    return np.asarray(440 * 2 ** ((LOWEST_PITCH + step / STEPS - 69) / 12))


def log_bank() -> Array:
    """(LOG_BINS, BINS) triangles, from an octave below the lowest pitch."""
    centres = hertz(np.arange(LOG_BINS) - OCTAVE)[:, None] / BIN_HERTZ
    widths = np.maximum(centres * (2 ** (1 / OCTAVE) - 1), 1)
    triangles = np.maximum(1 - np.abs(np.arange(BINS) - centres) / widths, 0)
    return np.asarray(triangles / np.maximum(triangles.sum(1, keepdims=True), 1), np.float32)


def comb_bank() -> Array:
    """(BINS, PITCHES) harmonic combs."""
    bins, fundamental = np.arange(BINS)[:, None], hertz(np.arange(PITCHES)) / BIN_HERTZ
    distance = bins - np.maximum(np.round(bins / fundamental), 1) * fundamental
    return np.asarray(np.exp(-0.5 * distance**2 / (1 + (0.007 * bins) ** 2)), np.float32)


def _window_mean(rows: Array, before: int, after: int) -> Array:
    """The mean over a sliding window along the last axis, cut short at the ends."""
    taps = np.arange(before, -before - 1, -1) <= after
    sums, counts = (convolve1d(x, taps, mode="constant") for x in (rows, np.ones_like(rows[0])))
    return np.asarray(sums / counts)


def describe(mid: Array, side: Array) -> Array:
    """Features (5, BINS, frames) of the complex spectra (bins, frames) of (L + R) / 2 and (L - R) / 2."""
    mid, side = mid[:BINS], side[:BINS]
    mid_power, side_power = np.abs(mid) ** 2, np.abs(side) ** 2
    power = mid_power + side_power
    loudness = _window_mean(power.mean(0, keepdims=True), MEAN_REACH, MEAN_REACH) + 1e-20
    floor = 1e-5 * loudness
    level = 0.25 * np.log((power + floor) / loudness) + 1
    contrast = 2 * (level - _window_mean(level.T, CONTRAST_REACH, CONTRAST_REACH).T)
    novelty = 2 * (level - _window_mean(level, MEAN_REACH, MEAN_REACH))
    phase = mid / np.sqrt(mid_power + floor)
    steadiness = np.zeros_like(level)
    steadiness[:, 1:-1] = (phase[:, 2:] * phase[:, 1:-1].conj() ** 2 * phase[:, :-2]).real
    width = 2 * np.sqrt(side_power / (power + floor))
    return np.stack([level, contrast, novelty, steadiness, width]).astype(np.float32)


def _relu(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0))


def _dense(weights: Mapping[str, Array], name: str, x: Array) -> Array:
    product = np.tensordot(weights[f"{name}.weight"], x, 1)
    return np.asarray(product + weights[f"{name}.bias"][:, None, None])


def _residuals(weights: Mapping[str, Array], name: str, x: Array) -> Array:
    """Layers of relu(x + conv(x)), padded with zeros. Kernels are (out, in, frames, positions)."""
    _, positions, frames = x.shape
    for layer, (gap, stride) in enumerate(DILATIONS[name]):
        kernel = weights[f"{name}.{layer}.weight"]
        late, high = gap * (kernel.shape[2] // 2), stride * (kernel.shape[3] // 2)
        padded = np.pad(x, ((0, 0), (high, high), (late, late)))
        x = x + weights[f"{name}.{layer}.bias"][:, None, None]
        for t, p in np.ndindex(kernel.shape[2:]):
            x += np.tensordot(
                kernel[:, :, t, p], padded[:, p * stride :, t * gap :][:, :positions, :frames], 1
            )
        x = _relu(x)
    return x


def _fold(x: Array, group: int) -> Array:
    """Move runs of `group` positions into the channels, the position varying slowest."""
    return np.concatenate([x[:, offset::group] for offset in range(group)])


def _unfold(x: Array, group: int) -> Array:
    return np.stack(np.split(x, group), 2).reshape(len(x) // group, -1, x.shape[2])


def forward(weights: Mapping[str, Array], features: Array) -> tuple[Array, Array]:
    """The voice's share (BINS, frames), and the probability (PITCHES + 1, frames) of each pitch or none."""
    frames = features.shape[2]
    logs = log_bank() @ features
    padded = np.pad(logs, ((0, 0), (0, OCTAVE), (0, 0)))
    stack = [
        padded[row, OCTAVE + round(OCTAVE * np.log2(multiple)) :][:PITCHES]
        for row, multiples in enumerate(HARMONICS)
        for multiple in multiples
    ]
    fine = _relu(_dense(weights, "stack_in", np.stack(stack)))
    fine = _residuals(weights, "fine", _relu(_dense(weights, "fine_in", fine)))
    coarse = _dense(weights, "coarse_in", _fold(fine, STEPS)) + weights["coarse_place"].T[:, :, None]
    coarse = _residuals(weights, "coarse", _relu(coarse))

    bands = logs.reshape(-1, BAND, frames).mean(1, keepdims=True)
    context = _dense(weights, "context_in", np.concatenate([coarse.max(1, keepdims=True), bands]))
    context = _residuals(weights, "context", _relu(context))

    coarse = _residuals(weights, "informed", _relu(coarse + _dense(weights, "context_to_pitch", context)))
    fine = _relu(fine + _unfold(_dense(weights, "coarse_out", coarse), STEPS))
    lead, others = _dense(weights, "pitch_out", fine)
    pitch = softmax(np.concatenate([lead, _dense(weights, "unvoiced_out", context)[0]]), axis=0)

    salience = pitch[:PITCHES]
    notes = np.stack([2 * salience, 2 * _window_mean(salience, TRAIL, 0), 0.25 * expit(others - 2)])
    planes = np.concatenate([features, comb_bank() @ notes])
    patches = planes.reshape(len(planes), -1, PATCH, frames).swapaxes(1, 2).reshape(-1, BINS // PATCH, frames)
    zones = _unfold(_dense(weights, "context_to_head", context), ZONES).repeat(BINS // PATCH // ZONES, 1)
    head = _dense(weights, "head_in", patches) + weights["head_place"].T[:, :, None] + zones
    head = _residuals(weights, "head", _relu(head))
    return expit(_unfold(_dense(weights, "head_out", head), PATCH)[0]), pitch
