"""The twin of `kernels.clip_features`, with its own copy of every table. Audio is at 16,000 Hz."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastaeg.reference.frame_features import Array, find_peaks, refined_bins

_RATE, _LENGTH, _BINS, _TINY = 16000, 512, 256, 1e-16


def _frames(signal: Array, length: int) -> Array:
    return signal[: len(signal) // length * length].astype(np.float64).reshape(-1, length)


def _mfcc(spectra: Array) -> Array:
    edges = np.geomspace(700 + 133.3334, 700 + _RATE / 2, 25) - 700
    filters = [np.interp(np.arange(_BINS) * _RATE / _LENGTH, edges[j : j + 3], [0, 1, 0]) for j in range(23)]
    cosines = np.cos(np.pi * np.outer(np.arange(23) + 0.5, np.arange(13)) / 23)
    return np.asarray(np.log(spectra @ np.transpose(filters) + _TINY) @ cosines)


def _reflections(frames: Array) -> Array:
    lags = np.column_stack([np.vecdot(frames[:, lag:], frames[:, : _LENGTH - lag]) for lag in range(11)])
    error, predictor, found = lags[:, 0] * (1 + 1e-4), lags[:, :0], []
    for m in range(1, 11):
        k = (lags[:, m] - np.vecdot(predictor, lags[:, m - 1 : 0 : -1])) / np.maximum(error, _TINY)
        predictor = np.column_stack([predictor - k[:, None] * predictor[:, ::-1], k])
        error = error * (1 - k * k)
        found.append(-k)
    return np.column_stack(found)


def _low_energy(rms: Array) -> Array:
    recent = sliding_window_view(np.pad(rms, (99, 0)), 100)
    share = (recent < 0.9999 * recent.mean(axis=1, keepdims=True)).mean(axis=1)
    return np.asarray(share * (np.arange(len(rms)) >= 99))


def _moments(spectra: Array) -> list[Array]:
    whole = spectra.sum(axis=1)
    share = spectra / np.maximum(whole, _TINY)[:, None]
    mean = share @ np.arange(_BINS)
    gap = np.arange(_BINS) - mean[:, None]
    squares = gap * gap
    return [whole, mean, *(np.vecdot(share, power) for power in (squares, squares * gap, squares * squares))]


def measure(signal: Array) -> Array:
    frames = _frames(signal, _LENGTH)
    spectra = np.abs(np.fft.rfft(frames * np.hanning(_LENGTH + 1)[:-1]))[:, :_BINS] / _LENGTH
    power, rms = spectra**2, np.sqrt((frames**2).mean(axis=1))
    energy, floored = power.sum(axis=1), spectra + 1e-3 * spectra.mean(axis=1, keepdims=True)
    scalars = [
        power @ np.arange(_BINS) / np.maximum(energy, _TINY**2),
        (power.cumsum(axis=1) >= 0.85 * energy[:, None]).argmax(axis=1) / _BINS,
        (np.diff(spectra, axis=0, prepend=0) ** 2).sum(axis=1),
        spectra.std(axis=1, ddof=1),
        (frames[:, 1:] * frames[:, :-1] < 0).sum(axis=1),
        20 * np.abs(np.diff(np.log(floored + _TINY), 2) / 3).sum(axis=1),
        rms,
        _low_energy(rms),
    ]
    columns = [_mfcc(floored), _reflections(frames), *scalars, *_moments(spectra), frames.std(axis=1)]
    return np.column_stack(columns).T


def chroma(signal: Array) -> Array:
    spectra = np.abs(np.fft.rfft(_frames(signal, 2 * _LENGTH) * np.hamming(2 * _LENGTH)))[:, :_BINS]
    found = np.zeros((len(spectra), 12))
    for row, spectrum, mask in zip(
        found, spectra, find_peaks(spectra, 0.01 * spectra.max(axis=1)), strict=True
    ):
        bins = np.flatnonzero(mask)
        pitch = np.rint(69 + 12 * np.log2(refined_bins(spectrum, bins) * _RATE / (2 * _LENGTH) / 440))
        strength = np.log(np.maximum(100 * spectrum[bins] / spectrum.max(), 1))
        row += np.bincount(pitch.astype(int) % 12, strength * ((pitch >= 44) & (pitch <= 104)), 12)
    return np.asarray(found.T / np.maximum(found.max(axis=1), _TINY))
