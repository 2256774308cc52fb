"""The twin of `kernels.frame_features`, with its own copy of every table. Audio is at 22,050 Hz."""

from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_RATE, _LENGTH, _HOP, _SIZE, _TINY = 22050, 1103, 552, 2048, 1e-16
_HZ = np.fft.rfftfreq(_SIZE, 1 / _RATE)
_MAJOR = [
    1.5613065, 0.8396335, 1.1928631, 0.7586183, 1.4157163, 1.0300167,
    0.8755927, 1.5361037, 0.8414726, 1.2140957, 0.7235162, 1.1331003,
]  # fmt: skip
_MINOR = [
    1.6221608, 0.8027398, 1.1587429, 1.3813450, 0.9794650, 1.0486370,
    0.8594993, 1.5466226, 1.0522966, 1.0178991, 1.1277556, 0.9861935,
]  # fmt: skip


def find_peaks(spectra: Array, contrast: Array) -> Array:
    """Return a mask of the maxima that stand `contrast` above the valleys on both sides."""
    found, frames = np.zeros(spectra.shape, bool), np.arange(len(spectra))
    rising, extreme, position = np.zeros(len(spectra), bool), spectra[:, 0], np.zeros(len(spectra), int)
    for k, value in enumerate(spectra.T):
        turns = np.where(rising, value < extreme - contrast, value > extreme + contrast)
        found[frames[turns & rising], position[turns & rising]] = True
        moves = turns | np.where(rising, value > extreme, value < extreme)
        rising, extreme, position = (
            rising ^ turns,
            np.where(moves, value, extreme),
            np.where(moves, k, position),
        )
    return found


def refined_bins(spectrum: Array, bins: Array) -> Array:
    below, above = (np.log(np.maximum(spectrum[bins + side] / spectrum[bins], _TINY)) for side in (-1, 1))
    return np.asarray(bins + 0.5 * (below - above) / np.minimum(below + above, -_TINY))


def roughness(hz: Array, heights: Array) -> float:
    low, high = np.triu_indices(len(hz), 1)
    distance = 0.24 * (hz[high] - hz[low]) / (0.0207 * hz[low] + 18.96)
    return float(heights[low] * heights[high] @ (np.exp(-3.51 * distance) - np.exp(-5.75 * distance)))


def _irregularity(hz: Array, heights: Array) -> float:
    survivors: list[int] = []
    for peak in range(len(hz)):
        if not survivors or hz[peak] >= hz[survivors[-1]] * 2 ** (1 / 12):
            survivors.append(peak)
        elif heights[peak] > heights[survivors[-1]]:
            survivors[-1] = peak
    return float((np.diff(heights[survivors]) ** 2).sum() / max((heights[survivors] ** 2).sum(), _TINY))


def _from_peaks(spectrum: Array, bins: Array) -> list[float]:
    """Return roughness, irregularity, 12 chroma values, chroma peak and chroma centroid."""
    pitch = np.rint(69 + 12 * np.log2(refined_bins(spectrum, bins) * _HZ[1] / 440)).astype(int)
    strength = np.log(np.maximum(100 * spectrum[bins] / spectrum.max(), 1)) * ((pitch >= 44) & (pitch <= 104))
    chroma = np.bincount(pitch % 12, strength, 12)
    pitches = [pitch[strength.argmax()], pitch @ strength / strength.sum()] if strength.any() else [0, 0]
    texture = [roughness(_HZ[bins], spectrum[bins]), _irregularity(_HZ[bins], spectrum[bins])]
    return [*texture, *(chroma / max(chroma.max(), _TINY)), *pitches]


def _shape(spectra: Array) -> list[Array]:
    whole = spectra.sum(axis=1)
    share = spectra / np.maximum(whole, _TINY)[:, None]
    logs, running, centroid = np.log(np.maximum(share, _TINY)), spectra.cumsum(axis=1), share @ _HZ
    gap = _HZ - centroid[:, None]
    squares = share * gap * gap
    second, third, fourth = (
        squares.sum(axis=1),
        (squares * gap).sum(axis=1),
        (squares * gap * gap).sum(axis=1),
    )
    return [
        centroid,
        np.sqrt(second),
        third / np.maximum(second**1.5, _TINY),
        fourth / np.maximum(second**2, _TINY),
        -(share * logs).sum(axis=1) / np.log(len(_HZ)),
        np.exp(logs.mean(axis=1)) * len(_HZ) * (whole > 0),
        *(_HZ[(running >= part * whole[:, None]).argmax(axis=1)] for part in (0.85, 0.95)),
        share[:, _HZ > 1500].sum(axis=1),
    ]


def _mfcc(spectra: Array) -> Array:
    index = np.arange(42)
    edges = (133.3333 + 66.66666666 * index.clip(max=12)) * 1.0711703 ** (index - 12).clip(min=0)
    filters = [np.interp(_HZ, edges[j : j + 3], [0, 2 / (edges[j + 2] - edges[j]), 0]) for j in range(40)]
    cosines = np.sqrt(2 / 40) * np.cos(np.pi * np.outer(2 * np.arange(40) + 1, np.arange(1, 14)) / 80)
    return np.asarray(np.log10(spectra @ np.transpose(filters) + _TINY) @ cosines)


def _delta(values: Array) -> Array:
    return np.asarray(sum(lag * (np.roll(values, -lag, 0) - np.roll(values, lag, 0)) for lag in (1, 2)) / 10)


def _change(values: Array) -> Array:
    return np.asarray(np.linalg.norm(values - np.roll(values, 1, axis=0), axis=1))


def _tonality(chroma: Array) -> list[Array]:
    keys = np.array([np.roll(profile, tonic) for profile in (_MAJOR, _MINOR) for tonic in range(12)])
    keys = (keys - keys.mean(axis=1, keepdims=True)) / keys.std(axis=1, keepdims=True)
    strengths = chroma @ keys.T / 12 / np.maximum(chroma.std(axis=1, keepdims=True), 1e-4)
    major, minor = strengths[:, :12].max(axis=1), strengths[:, 12:].max(axis=1)
    circles = np.exp(1j * np.pi * np.outer(np.arange(12), [7 / 6, 3 / 2, 2 / 3])) * [1, 1, 0.5]
    return [np.maximum(major, minor), major - minor, _change(chroma @ circles)]


def frame_features(signal: Array) -> Array:
    frames = sliding_window_view(signal.astype(np.float64), _LENGTH)[::_HOP]
    spectra = np.abs(np.fft.rfft(frames * np.hamming(_LENGTH), _SIZE))
    peaks = find_peaks(spectra, 0.01 * spectra.max(axis=1))
    pitched = np.array([_from_peaks(s, np.flatnonzero(p)) for s, p in zip(spectra, peaks, strict=True)])
    crossings = (frames[:, 1:] * frames[:, :-1] < 0).sum(axis=1) * _RATE / (2 * _LENGTH)
    mfcc, level = _mfcc(spectra), np.sqrt((frames**2).mean(axis=1))
    columns = [level, *_shape(spectra), pitched[:, :2], crossings, _change(spectra)]
    columns += [mfcc, _delta(mfcc), _delta(_delta(mfcc)), *_tonality(pitched[:, 2:14]), pitched[:, 2:]]
    return np.column_stack(columns)[4:-4]
