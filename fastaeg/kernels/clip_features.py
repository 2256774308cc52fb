"""What the clip features of Xu et al. (2014) summarise: measurements of short windows, and chroma."""

import math
from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.buffers import aligned, lane_count, round_up
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.fft import Plan, powers, read_frames, sheets
from fastaeg.kernels.frame_features import cepstra
from fastaeg.kernels.peaks import Peaks, empty_peaks, find_peaks, highest, pitch_classes
from fastaeg.kernels.simd import fill, lanes, store, vector, zeros
from fastaeg.kernels.spectral import TINY, Bank, area, levels, moments, rolloff, sign_changes, squared_flux
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import LN2, absolute, fma, log2, maximum, sqrt

# Where each measurement starts in the table. Past the paper's 36 is the samples' SD.
_MFCC, _LPC, _CENTROID, _ROLLOFF, FLUX, _VARIABILITY, _CROSSINGS, _COMPACTNESS = 0, 13, 23, 24, 25, 26, 27, 28
RMS, LOW_ENERGY, _MOMENTS, DEVIATION = 29, 30, 31, 36
# Windows that the low-energy fraction looks at.
HISTORY = 100

_ORDER = _CENTROID - _LPC
# White noise at -40 dB keeps the recursion well conditioned in float32, even on a pure tone.
_NOISE = 1e-4
_FLOOR = 1e-3  # of the mean magnitude
_PEAK_CONTRAST = 0.01
_CHROMA_HZ = 4000


class Tables(NamedTuple):
    plan: Plan  # its window is divided by its length
    mel: Bank
    cosines: Bank
    chroma_plan: Plan  # twice as long
    chroma_bin_hz: float


@stage
def _autocorrelation(frames: Array, out: Array) -> None:
    length = frames.shape[0]
    for lag in range(out.shape[0]):
        # Short runs round less than one long sum, and overlap in the pipeline.
        whole = zeros(frames, 1, 1)
        for begin in range(lag, length, 16):
            run = zeros(frames, 1, 1)
            for i in range(begin, min(begin + 16, length)):
                run = fma(vector(frames, i, 0), vector(frames, i - lag, 0), run)
            whole += run
        store(out, lag, 0, whole)


@stage
def _reflections(lags: Array, predictor: Array, table: Array, j: int) -> None:
    """Levinson's recursion. The table gets the negated reflection coefficients."""
    error = vector(lags, 0, 0) * (1 + _NOISE)
    for m in range(1, _ORDER + 1):
        residue = vector(lags, m, 0)
        for i in range(1, m):
            residue -= vector(predictor, i, 0) * vector(lags, m - i, 0)
        k = residue / maximum(error, TINY)
        for i in range(1, m // 2 + 1):
            low, high = vector(predictor, i, 0), vector(predictor, m - i, 0)
            store(predictor, i, 0, low - k * high)
            store(predictor, m - i, 0, high - k * low)
        store(predictor, m, 0, k)
        store(table, _LPC + m - 1, j, 0.0 - k)
        error *= 1.0 - k * k


@inline
def _power_centroid(power: Array, whole: Tile) -> Tile:
    first = zeros(power, 1, 1)
    for k in range(power.shape[0]):
        first += vector(power, k, 0) * k
    return first / maximum(whole, TINY * TINY)


@stage
def _variability_and_compactness(spectrum: Array, whole: Tile) -> tuple[Tile, Tile]:
    bins = spectrum.shape[0]
    mean = whole / bins
    squares = bends = before = middle = fill(whole, 0.0)
    for k in range(bins):
        value = vector(spectrum, k, 0)
        squares = fma(value - mean, value - mean, squares)
        after = log2(value + TINY)
        if k >= 2:
            bends += absolute(middle + middle - before - after)
        before, middle = middle, after
    return sqrt(squares / (bins - 1)), bends * (20 * LN2 / 3)


@inline
def _low_energy(table: Array, windows: int) -> None:
    for j in range(HISTORY - 1, windows, lanes(table)):
        mean = below = zeros(table, 1, 1)
        for back in range(HISTORY):
            mean += vector(table, RMS, j - back)
        # The margin keeps rounding from deciding for a steady sound.
        mean *= 0.9999 / HISTORY
        for back in range(HISTORY):
            below += (vector(table, RMS, j - back) < mean) & 1.0
        store(table, LOW_ENERGY, j, below / HISTORY)


@inline
def _take_roots(spectrum: Array) -> None:
    for k in range(spectrum.shape[0]):
        store(spectrum, k, 0, sqrt(vector(spectrum, k, 0)))


@kernel
def _measure(signal: Array, tables: Tables, scratch: Tile, table: Array) -> None:
    work, spectrum, earlier, bands, lags, predictor = scratch
    length = work.shape[0]
    windows = len(signal) // length
    for j in range(0, windows, lanes(signal)):
        read_frames(signal, length, length, j, min(lanes(signal), windows - j), work)
        rms, deviation = levels(work, 0, length)
        store(table, RMS, j, rms)
        store(table, DEVIATION, j, deviation)
        store(table, _CROSSINGS, j, sign_changes(work, length))
        _autocorrelation(work, lags)
        _reflections(lags, predictor, table, j)
        powers(work, tables.plan, spectrum)
        energy = area(spectrum, 0, spectrum.shape[0])
        store(table, _CENTROID, j, _power_centroid(spectrum, energy))
        store(table, _ROLLOFF, j, rolloff(spectrum, 0.85 * energy) / spectrum.shape[0])
        _take_roots(spectrum)
        store(table, FLUX, j, squared_flux(spectrum, earlier))
        shape = moments(spectrum)
        for i in range(len(shape)):
            store(table, _MOMENTS + i, j, shape[i])
        # An empty band holds only rounding noise, which logarithms would magnify.
        floor = shape[0] * (_FLOOR / spectrum.shape[0])
        for k in range(spectrum.shape[0]):
            store(spectrum, k, 0, vector(spectrum, k, 0) + floor)
        variability, compactness = _variability_and_compactness(spectrum, shape[0] * (1 + _FLOOR))
        store(table, _VARIABILITY, j, variability)
        store(table, _COMPACTNESS, j, compactness)
        cepstra(spectrum, tables.mel, tables.cosines, bands, table, _MFCC, j)
    _low_energy(table, windows)


@kernel
def _chroma(signal: Array, tables: Tables, scratch: Tile, peaks: Peaks, table: Array) -> None:
    work, spectrum, chroma = scratch
    length = work.shape[0]
    frames = len(signal) // length
    for j in range(0, frames, lanes(signal)):
        read_frames(signal, length, length, j, min(lanes(signal), frames - j), work)
        powers(work, tables.chroma_plan, spectrum)
        _take_roots(spectrum)
        top = highest(spectrum, spectrum.shape[0])
        count = find_peaks(spectrum, top * _PEAK_CONTRAST, peaks)
        pitch_classes(peaks, count, tables.chroma_bin_hz, top, chroma)
        for c in range(12):
            store(table, c, j, vector(chroma, c, 0))


def _table(rows: int, columns: int) -> Array:
    lane = lane_count(np.float32)
    return aligned((rows, round_up(columns, lane) + lane), np.float32)


def measure(signal: Array, tables: Tables) -> Array:
    """Return (37, windows) for the whole windows of a float32 signal.

    The first window's flux, and the low-energy fraction before window `HISTORY - 1`, are not valid.
    """
    length = len(tables.plan.window)
    windows, bins = len(signal) // length, length // 2
    scratch = sheets(length, bins, bins, len(tables.mel.weights), _ORDER + 1, _ORDER + 1)
    _measure(signal, tables, scratch, table := _table(DEVIATION + 1, windows))
    return table[:, :windows]


def chroma(signal: Array, tables: Tables) -> Array:
    """Return (12, frames) for the whole pairs of windows of a float32 signal."""
    length, bins = len(tables.chroma_plan.window), math.ceil(_CHROMA_HZ / tables.chroma_bin_hz)
    frames = len(signal) // length
    _chroma(signal, tables, sheets(length, bins, 12), empty_peaks(bins), table := _table(12, frames))
    return table[:, :frames]
