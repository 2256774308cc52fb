"""Measurements on sheets of frames or spectra (see `fft`). Each gives one value a lane, 0 on silence."""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.compiling import inline, stage
from fastaeg.kernels.simd import preceding, store, vector, zeros
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import exp2, fma, log2, maximum, sqrt

# Keeps logarithms and quotients finite, far below any audible magnitude.
TINY = 1e-16


class Bank(NamedTuple):
    """A matrix whose rows are zero outside columns `limits[row, 0] : limits[row, 1]`."""

    weights: Array
    limits: Array


def bank(weights: Array) -> Bank:
    used = weights != 0
    limits = np.stack([used.argmax(axis=1), weights.shape[1] - used[:, ::-1].argmax(axis=1)], axis=1)
    return Bank(np.ascontiguousarray(weights, np.float32), limits)


@stage
def apply_bank(bank: Bank, sheet: Array, out: Array, at: int, j: int) -> None:
    """Write `bank @ sheet` to `out`, from row `at` and column `j` on."""
    weights, limits = bank
    for band in range(weights.shape[0]):
        result = zeros(sheet, 1, 1)
        for k in range(limits[band, 0], limits[band, 1]):
            result = fma(vector(sheet, k, 0), weights[band, np.uintp(k)], result)
        store(out, at + band, j, result)


@inline
def levels(frames: Array, begin: int, end: int) -> tuple[Tile, Tile]:
    """Return the RMS of these samples, and their SD, which a constant offset does not raise."""
    pivot = vector(frames, begin, 0)
    first = second = zeros(frames, 1, 1)
    for i in range(begin, end):
        deviation = vector(frames, i, 0) - pivot
        first, second = first + deviation, second + deviation * deviation
    shift = first / (end - begin)
    variance = maximum(second / (end - begin) - shift * shift, 0.0)
    return sqrt(fma(pivot + shift, pivot + shift, variance)), sqrt(variance)


@inline
def sign_changes(frames: Array, length: int) -> Tile:
    count = zeros(frames, 1, 1)
    for i in range(1, length):
        count += (vector(frames, i, 0) * vector(frames, i - 1, 0) < 0) & 1.0
    return count


@inline
def area(spectrum: Array, begin: int, end: int) -> Tile:
    result = zeros(spectrum, 1, 1)
    for k in range(begin, end):
        result += vector(spectrum, k, 0)
    return result


@stage
def moments(spectrum: Array) -> tuple[Tile, Tile, Tile, Tile, Tile]:
    """Return the sum, and the mean and the second to fourth central moments of the bin number."""
    whole = first = second = third = fourth = zeros(spectrum, 1, 1)
    for k in range(spectrum.shape[0]):
        whole, first = whole + vector(spectrum, k, 0), first + vector(spectrum, k, 0) * k
    inverse = 1.0 / maximum(whole, TINY)
    mean = first * inverse
    for k in range(spectrum.shape[0]):
        deviation = k - mean
        term = vector(spectrum, k, 0) * deviation * deviation
        second, third, fourth = second + term, third + term * deviation, fourth + term * deviation * deviation
    return whole, mean, second * inverse, third * inverse, fourth * inverse


@stage
def rolloff(spectrum: Array, threshold: Tile) -> Tile:
    """Return the first bin at which the running sum reaches `threshold`."""
    running = below = zeros(spectrum, 1, 1)
    for k in range(spectrum.shape[0]):
        running += vector(spectrum, k, 0)
        below += (running < threshold) & 1.0
    return below


@inline
def entropy_and_flatness(spectrum: Array, whole: Tile) -> tuple[Tile, Tile]:
    """Return the entropy relative to a flat spectrum's, and the geometric over the arithmetic mean."""
    bins, inverse = spectrum.shape[0], 1.0 / maximum(whole, TINY)
    weighted = logs = zeros(spectrum, 1, 1)
    for k in range(bins):
        share = vector(spectrum, k, 0) * inverse
        logarithm = log2(maximum(share, TINY))
        weighted, logs = weighted - share * logarithm, logs + logarithm
    return weighted / log2(zeros(spectrum, 1, 1) + bins), (whole > 0) & (exp2(logs / bins) * bins)


@inline
def squared_flux(spectrum: Array, earlier: Array) -> Tile:
    """Return the squared distance from the frame before. `earlier` keeps the last sheet between calls."""
    squares = zeros(spectrum, 1, 1)
    for k in range(spectrum.shape[0]):
        current = vector(spectrum, k, 0)
        change = current - preceding(vector(earlier, k, 0), current)
        squares += change * change
        store(earlier, k, 0, current)
    return squares
