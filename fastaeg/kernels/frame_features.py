"""The 70 frame features of Wang et al. (2012), from one FFT a frame."""

import math
from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import transpose_block
from fastaeg.kernels.buffers import aligned, lane_count, round_up
from fastaeg.kernels.compiling import inline, kernel, stage
from fastaeg.kernels.fft import Plan, powers, read_frames, sheets
from fastaeg.kernels.peaks import (
    Peaks,
    empty_peaks,
    find_peaks,
    highest,
    irregularity,
    pitch_classes,
    roughness,
)
from fastaeg.kernels.simd import fill, lanes, store, vector, zeros
from fastaeg.kernels.spectral import (
    TINY,
    Bank,
    apply_bank,
    area,
    entropy_and_flatness,
    levels,
    moments,
    rolloff,
    sign_changes,
    squared_flux,
)
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import fma, log2, maximum, sqrt

# Frames that the second differences need on each side.
CONTEXT = 4
COLUMNS = 70

# Where each group starts in a row of features. Past the end are the samples' SD and the tonal centroid.
_RMS, _SHAPE, _ROUGHNESS, _IRREGULARITY, _CROSSINGS, _FLUX = 0, 1, 10, 11, 12, 13
_MFCC, _CEPSTRA, _CLARITY, _MODE, _HCDF, _CHROMA, _PITCH = 14, 13, 53, 54, 55, 56, 68
_DEVIATION, _TONAL = 70, 71
_BRIGHT_HZ = 1500
_PEAK_CONTRAST = 0.01


class Tables(NamedTuple):
    plan: Plan
    hop: int
    sample_rate: float
    mel: Bank
    cosines: Bank
    keys: Bank  # 12 major and 12 minor profiles, each of zero mean and unit length
    tonal: Bank


@stage
def cepstra(spectrum: Array, mel: Bank, cosines: Bank, bands: Array, out: Array, at: int, j: int) -> None:
    """Write `cosines @ log10(mel @ spectrum)` to `out`, from row `at` and column `j` on."""
    apply_bank(mel, spectrum, bands, 0, 0)
    for band in range(bands.shape[0]):
        store(bands, band, 0, log2(vector(bands, band, 0) + TINY) * math.log10(2))
    apply_bank(cosines, bands, out, at, j)


@inline
def _shape(spectrum: Array, bin_hz: float, table: Array, j: int) -> None:
    whole, centroid, variance, third, fourth = moments(spectrum)
    entropy, flatness = entropy_and_flatness(spectrum, whole)
    spread = sqrt(variance)
    values = (
        centroid * bin_hz,
        spread * bin_hz,
        third / maximum(variance * spread, TINY),
        fourth / maximum(variance * variance, TINY),
        entropy,
        flatness,
        rolloff(spectrum, 0.85 * whole) * bin_hz,
        rolloff(spectrum, 0.95 * whole) * bin_hz,
        area(spectrum, int(_BRIGHT_HZ / bin_hz) + 1, spectrum.shape[0]) / maximum(whole, TINY),
    )
    for i in range(len(values)):
        store(table, _SHAPE + i, j, values[i])


@inline
def _tonality(chroma: Array, tables: Tables, strengths: Array, table: Array, j: int) -> None:
    mean, squares = area(chroma, 0, 12) / 12.0, zeros(chroma, 1, 1)
    for c in range(12):
        store(table, _CHROMA + c, j, vector(chroma, c, 0))
        squares = fma(vector(chroma, c, 0) - mean, vector(chroma, c, 0) - mean, squares)
    apply_bank(tables.tonal, chroma, table, _TONAL, j)
    apply_bank(tables.keys, chroma, strengths, 0, 0)
    major = minor = fill(mean, 0.0)
    for key in range(12):
        major, minor = (
            maximum(major, vector(strengths, key, 0)),
            maximum(minor, vector(strengths, 12 + key, 0)),
        )
    inverse = 1.0 / sqrt(maximum(squares, 1e-8))
    store(table, _CLARITY, j, maximum(major, minor) * inverse)
    store(table, _MODE, j, (major - minor) * inverse)


@inline
def _changes(table: Array, frames: int) -> None:
    """Fill in the features that compare frames. Those of the first and last few frames are not valid."""
    for source in range(_MFCC, _MFCC + 2 * _CEPSTRA):
        for j in range(2, frames, lanes(table)):
            near = vector(table, source, j + 1) - vector(table, source, j - 1)
            far = vector(table, source, j + 2) - vector(table, source, j - 2)
            store(table, source + _CEPSTRA, j, fma(far, 2.0, near) / 10.0)
    for j in range(1, frames, lanes(table)):
        squares = zeros(table, 1, 1)
        for axis in range(_TONAL, table.shape[0]):
            step = vector(table, axis, j) - vector(table, axis, j - 1)
            squares = fma(step, step, squares)
        store(table, _HCDF, j, sqrt(squares))


@kernel
def _frame_features(
    signal: Array, tables: Tables, scratch: Tile, peaks: Peaks, table: Array, out: Array
) -> None:
    work, spectrum, earlier, bands, chroma, strengths = scratch
    length, frames = len(tables.plan.window), out.shape[0] + 2 * CONTEXT
    bin_hz = tables.sample_rate / work.shape[0]
    for j in range(0, frames, lanes(signal)):
        read_frames(signal, tables.hop, length, j, min(lanes(signal), frames - j), work)
        rms, deviation = levels(work, 0, length)
        store(table, _RMS, j, rms)
        store(table, _DEVIATION, j, deviation)
        store(table, _CROSSINGS, j, sign_changes(work, length) * (tables.sample_rate / (2 * length)))
        powers(work, tables.plan, spectrum)
        for k in range(spectrum.shape[0]):
            store(spectrum, k, 0, sqrt(vector(spectrum, k, 0)))
        _shape(spectrum, bin_hz, table, j)
        store(table, _FLUX, j, sqrt(squared_flux(spectrum, earlier)))
        cepstra(spectrum, tables.mel, tables.cosines, bands, table, _MFCC, j)
        top = highest(spectrum, spectrum.shape[0])
        count = find_peaks(spectrum, top * _PEAK_CONTRAST, peaks)
        store(table, _ROUGHNESS, j, roughness(peaks, count, bin_hz))
        store(table, _IRREGULARITY, j, irregularity(peaks, count))
        strongest, mean_pitch = pitch_classes(peaks, count, bin_hz, top, chroma)
        store(table, _PITCH, j, strongest)
        store(table, _PITCH + 1, j, mean_pitch)
        _tonality(chroma, tables, strengths, table, j)
    _changes(table, frames)
    transpose_block(table, 0, CONTEXT, COLUMNS, out.shape[0], out, 0)


def frame_features(signal: Array, tables: Tables, out: Array) -> Array:
    """Fill `out`, (n, 70), from a float32 signal of n + 2 * CONTEXT frames. Return each frame's SD."""
    size, lane = len(tables.plan.roots), lane_count(np.float32)
    bins = size // 2 + 1
    scratch = sheets(size, bins, bins, len(tables.mel.weights), 12, 24)
    columns = round_up(len(out) + 2 * CONTEXT, lane) + 2 * lane
    table = aligned((_TONAL + len(tables.tonal.weights), columns), np.float32)
    _frame_features(signal, tables, scratch, empty_peaks(bins), table, out)
    return table[_DEVIATION, CONTEXT : CONTEXT + len(out)]
