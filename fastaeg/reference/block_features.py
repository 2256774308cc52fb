"""The twin of `kernels.block_features`, with its own tables. The signal starts from silence."""

from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_RATE, _BLOCK, _PITCHES = 22050, 1024, 264
_OCTAVE_HZ = [30, 200, 400, 800, 1600, 3200, 5500, 8000]


def boxes(edges: Any, x: Array) -> Array:
    """Return (len(x), len(edges) - 1): 1 where x lies between neighbouring edges."""
    return np.asarray((x[:, None] >= edges[:-1]) & (x[:, None] < edges[1:]), float)


def averages(edges: Any, x: Array) -> Array:
    return np.asarray(boxes(edges, x) / boxes(edges, x).sum(axis=0))


def _power(signal: Array, size: int, hop: int) -> tuple[Array, Array]:
    """Return the spectra below 8 kHz of Hann frames that end at each hop, and the bins' frequencies."""
    frames, hz = (
        sliding_window_view(np.pad(signal, (size - hop, 0)), size)[::hop],
        np.fft.rfftfreq(size, 1 / _RATE),
    )
    return np.abs(np.fft.rfft(frames * np.sin(np.pi * np.arange(size) / size) ** 2)[:, hz < 7999.5]) ** 2, hz[
        hz < 7999.5
    ]


def _short_frames(signal: Array) -> tuple[Array, Array]:
    (spectrum, hz), edges = (
        _power(signal, 1024, 256),
        700 * np.expm1(np.linspace(np.log1p(20 / 700), np.log1p(8000 / 700), 34)),
    )
    mel = spectrum @ np.transpose([np.interp(hz, edges[k : k + 3], [0, 1, 0]) for k in range(32)])
    floored, octaves = spectrum / (mel.sum(axis=1, keepdims=True) + 1e-12) + 1e-7, averages(_OCTAVE_HZ, hz)
    return mel, np.log(floored) @ octaves - np.log(floored @ octaves)


def _long_frames(signal: Array) -> tuple[Array, Array]:
    spectrum, hz = _power(np.pad(signal, (4 * _BLOCK, 0)), 4096, _BLOCK)
    amplitude = np.sqrt(spectrum / (spectrum[:, 4:].sum(axis=1, keepdims=True) + 1e-12) + 2.5e-8)
    envelope = sliding_window_view(np.pad(amplitude, ((0, 0), (16, 16))), 33, axis=1).mean(axis=2)
    relief, octaves = amplitude / envelope - 1, averages(_OCTAVE_HZ, hz)
    energy = relief**2 @ octaves + 0.01
    steadiness = [
        2 * (relief[4:] * relief[4 - lag : -lag]) @ octaves / (energy[4:] + energy[4 - lag : -lag])
        for lag in (2, 4)
    ]

    amplitude, envelope = amplitude[4:], envelope[4:]
    inner = amplitude[:, 7:800]
    row, k = np.nonzero(
        (inner > amplitude[:, 6:799]) & (inner >= amplitude[:, 8:801]) & (inner > envelope[:, 7:800])
    )
    below, above = (np.log2(amplitude[row, k + 7 + side] / inner[row, k]) for side in (-1, 1))
    peak_hz = (k + 7 + 0.5 * (below - above) / (below + above - 1e-9)) * hz[1]
    fraction, cell = np.modf(3 * (45 + 12 * np.log2(peak_hz / 440)))
    pitch, height = np.zeros((len(inner), _PITCHES)), inner[row, k] - envelope[row, k + 7]
    np.add.at(pitch, (row, cell.astype(int)), height * (1 - fraction))
    np.add.at(pitch, (row, cell.astype(int) + 1), height * fraction)
    return np.hstack([np.log(energy[4:]), *steadiness]), pitch


def block_features(signal: Array) -> Array:
    blocks = len(signal) // _BLOCK
    signal = signal[: blocks * _BLOCK].astype(np.float64)
    return np.hstack([part.reshape(blocks, -1) for part in (*_short_frames(signal), *_long_frames(signal))])
