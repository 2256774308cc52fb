"""Spectral peaks, and what follows from them: roughness, irregularity and chroma.

`Peaks` holds each frame's peaks from low to high, down its lane. Frames with fewer peaks are padded with
silent ones far above the spectrum.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.buffers import lane_count
from fastaeg.kernels.compiling import inline, stage
from fastaeg.kernels.fft import sheets
from fastaeg.kernels.simd import accumulate, fill, lanes, lowest_bit, set_lanes, store, vector, zeros
from fastaeg.kernels.spectral import TINY
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import LOG2E, absolute, exp2, fma, log2, maximum, minimum, nearest, where

_SEMITONE = 2 ** (1 / 12)
_FAR_BIN = 1e6
# Beyond this distance, in Sethares's units, a pair is under 1e-5 of its greatest roughness.
_SMOOTH_DISTANCE = 3.8


class Peaks(NamedTuple):
    bins: Array
    heights: Array
    below: Array  # the magnitudes of the two neighbouring bins
    above: Array
    counts: Array


def empty_peaks(bins: int) -> Peaks:
    position, heights, below, above = sheets(*[bins // 2 + 2] * 4)
    return Peaks(position, heights, below, above, np.zeros(lane_count(np.float32), np.intp))


@inline
def highest(sheet: Array, rows: int) -> Tile:
    top = zeros(sheet, 1, 1)
    for k in range(rows):
        top = maximum(top, vector(sheet, k, 0))
    return top


@stage
def find_peaks(spectrum: Array, contrast: Tile, peaks: Peaks) -> int:
    """List the maxima that stand `contrast` above the valleys on both sides. Return the longest list's length."""
    bins, heights, below, above, counts = peaks
    spare = bins.shape[0] - 1
    for lane in range(lanes(spectrum)):
        counts[lane] = 0
    # Follow `direction * spectrum` to its extreme, and turn once it has come back by `contrast`.
    direction, extreme, position = fill(contrast, -1.0), -1.0 * vector(spectrum, 0, 0), fill(contrast, 0.0)
    for k in range(1, spectrum.shape[0]):
        value = direction * vector(spectrum, k, 0)
        turns = value < extreme - contrast
        found = set_lanes(turns & (direction > 0))
        store(bins, spare, 0, position)
        position = where(turns | (value > extreme), k, position)
        extreme = where(turns, 0.0 - value, maximum(extreme, value))
        direction = where(turns, 0.0 - direction, direction)
        while found:
            frame = np.uintp(lowest_bit(found))
            bins[np.uintp(counts[frame]), frame] = bins[spare, frame]
            counts[frame] += 1
            found &= found - 1
    most = 0
    for lane in range(lanes(spectrum)):
        most = max(most, counts[lane])
    for lane in range(lanes(spectrum)):
        for slot in range(counts[lane]):
            at = np.uint32(bins[slot, lane])
            below[slot, lane], heights[slot, lane] = spectrum[at - np.uint32(1), lane], spectrum[at, lane]
            above[slot, lane] = spectrum[at + np.uint32(1), lane]
        for slot in range(counts[lane], most + 1):
            bins[slot, lane] = _FAR_BIN * (slot + 1)
            below[slot, lane] = heights[slot, lane] = above[slot, lane] = 0
    return most


@inline
def refined_bin(peaks: Peaks, slot: int) -> Tile:
    """Return the top of the parabola through the log-magnitudes of a peak and its neighbours."""
    inverse = 1.0 / maximum(vector(peaks.heights, slot, 0), TINY)
    below = log2(maximum(vector(peaks.below, slot, 0) * inverse, TINY))
    above = log2(maximum(vector(peaks.above, slot, 0) * inverse, TINY))
    return vector(peaks.bins, slot, 0) + 0.5 * (below - above) / minimum(below + above, -TINY)


@stage
def roughness(peaks: Peaks, count: int, bin_hz: float) -> Tile:
    """Return Sethares's sum over pairs of peaks."""
    result = zeros(peaks.bins, 1, 1)
    for i in range(count):
        low = vector(peaks.bins, i, 0)
        per_bin, partners = 0.24 * bin_hz / fma(low, 0.0207 * bin_hz, 18.96), fill(result, 0.0)
        for j in range(i + 1, count):
            distance = (vector(peaks.bins, j, 0) - low) * per_bin
            near = distance < _SMOOTH_DISTANCE
            if not set_lanes(near):
                break
            curve = exp2(distance * (-3.51 * LOG2E)) - exp2(distance * (-5.75 * LOG2E))
            partners += near & (vector(peaks.heights, j, 0) * curve)
        result = fma(vector(peaks.heights, i, 0), partners, result)
    return result


@inline
def irregularity(peaks: Peaks, count: int) -> Tile:
    """Return Jensen's measure, over the peaks that have no stronger one within a semitone."""
    held_bin, held = vector(peaks.bins, 0, 0), vector(peaks.heights, 0, 0)
    previous = steps = squares = fill(held, 0.0)
    for slot in range(1, count + 1):
        position, height = vector(peaks.bins, slot, 0), vector(peaks.heights, slot, 0)
        apart = position >= held_bin * _SEMITONE
        survivor = apart & held
        steps += (survivor > 0) & (previous > 0) & ((survivor - previous) * (survivor - previous))
        squares = fma(survivor, survivor, squares)
        previous = where(survivor > 0, survivor, previous)
        replaced = apart | (height > held)
        held_bin, held = where(replaced, position, held_bin), where(replaced, height, held)
    return steps / maximum(squares, TINY)


@inline
def pitch_classes(peaks: Peaks, count: int, bin_hz: float, top: Tile, chroma: Array) -> tuple[Tile, Tile]:
    """Fill `chroma` from the peaks at MIDI 44 to 104. Return the strongest pitch and the mean pitch.

    A peak counts by how far it rises above a hundredth of the magnitude `top`, on a log scale.
    """
    strongest = peak = weighted = whole = zero = zeros(chroma, 1, 1)
    for c in range(12):
        store(chroma, c, 0, zero)
    for slot in range(count):
        pitch = nearest(69.0 + 12.0 * log2(refined_bin(peaks, slot) * (bin_hz / 440)))
        if not set_lanes(pitch <= 104):
            break
        strength = log2(maximum(100.0 * vector(peaks.heights, slot, 0) / maximum(top, TINY), 1.0))
        strength = (pitch >= 44) & (pitch <= 104) & strength
        pitch_class = pitch - 12.0 * nearest((pitch - 5.5) / 12.0)
        for c in range(12):
            accumulate(chroma, c, 0, (absolute(pitch_class - c) < 0.5) & strength)
        peak, strongest = where(strength > strongest, pitch, peak), maximum(strongest, strength)
        weighted, whole = fma(pitch, strength, weighted), whole + strength
    inverse = 1.0 / maximum(highest(chroma, 12), TINY)
    for c in range(12):
        store(chroma, c, 0, vector(chroma, c, 0) * inverse)
    return peak, weighted / maximum(whole, TINY)
