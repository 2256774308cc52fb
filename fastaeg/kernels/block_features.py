"""What the longer-term descriptors need from each block of 1,024 samples.

A block ends four short frames (1,024 samples) and one long one (4,096). Its row holds the short frames' mel
power and flatness by octave, the long frame's texture by octave, and its peaks on an axis of pitch.
"""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.buffers import aligned, lane_count, per_thread
from fastaeg.kernels.compiling import inline, kernel
from fastaeg.kernels.fft import Plan, powers, read_frames, sheets
from fastaeg.kernels.simd import lanes, lowest_bit, set_lanes, store, vector, zeros
from fastaeg.kernels.spectral import Bank, apply_bank, area
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import LN2, fma, log2, maximum, sqrt

BLOCK, SHORT_FRAMES, LONG_SIZE = 1024, 4, 4096
BANDS, OCTAVES, PITCHES = 32, 7, 264  # pitch has three bins a semitone, from MIDI 24
# Bins up to 8 kHz; codecs and low sample rates change what lies above.
SHORT_BINS, LONG_BINS = 372, 1486

# Where each part starts in a block's row.
MEL, FLATNESS = 0, SHORT_FRAMES * BANDS
TEXTURE = FLATNESS + SHORT_FRAMES * OCTAVES
PITCH = TEXTURE + 3 * OCTAVES
COLUMNS = PITCH + PITCHES

_LAGS = 4  # steadiness compares with the long frames two and four blocks back
# Samples before the first block that its frames reach.
HISTORY = LONG_SIZE - BLOCK + _LAGS * BLOCK
_SMOOTHING = 16  # bins on each side that make the envelope
_LOWEST_PEAK, _HIGHEST_PEAK = 7, 800  # 38 Hz to 4.3 kHz
_HOP = BLOCK // SHORT_FRAMES


class Tables(NamedTuple):
    short: Plan
    long: Plan
    mel: Bank
    short_octaves: Array  # the first bin of each octave, and the end of the last
    long_octaves: Array
    first_bin_pitch: float  # where bin 1 of the long frame lies on the axis of pitch


@inline
def _short(power: Array, tables: Tables, results: Array) -> None:
    """Fill `results` with the mel powers, then each octave's log of the geometric over the arithmetic mean."""
    apply_bank(tables.mel, power, results, 0, 0)
    inverse = 1.0 / (area(results, 0, BANDS) + 1e-12)
    for octave in range(OCTAVES):
        begin, end = tables.short_octaves[octave], tables.short_octaves[octave + 1]
        logs = whole = zeros(power, 1, 1)
        for k in range(begin, end):
            floored = fma(vector(power, k, 0), inverse, 1e-7)
            logs, whole = logs + log2(floored), whole + floored
        store(results, BANDS + octave, 0, LN2 * (logs / (end - begin) - log2(whole / (end - begin))))


@inline
def _relief(spectrum: Array, envelope: Array, relief: Array) -> None:
    """Turn power into amplitude at a fixed level, and measure how far it stands above its envelope.

    `relief` holds two sheets side by side, the earlier frames on the left, so that a lag is an offset.
    """
    inverse, running = 1.0 / (area(spectrum, 4, LONG_BINS) + 1e-12), zeros(spectrum, 1, 1)
    for k in range(LONG_BINS):
        store(spectrum, k, 0, sqrt(fma(vector(spectrum, k, 0), inverse, 2.5e-8)))
    for k in range(-_SMOOTHING, LONG_BINS):
        change = vector(spectrum, k + _SMOOTHING, 0) if k + _SMOOTHING < LONG_BINS else zeros(spectrum, 1, 1)
        running += change - vector(spectrum, k - _SMOOTHING - 1, 0) if k > _SMOOTHING else change
        if k >= 0:
            smooth = running * (1 / (2 * _SMOOTHING + 1))
            store(envelope, k, 0, smooth)
            store(relief, k, 0, vector(relief, k, lanes(relief)))
            store(relief, k, lanes(relief), vector(spectrum, k, 0) / smooth - 1.0)


@inline
def _texture(relief: Array, octaves: Array, energies: Array, results: Array) -> None:
    """Fill `results` with each octave's peakiness, then its likeness to two and to four frames before."""
    now = lanes(relief)
    for octave in range(OCTAVES):
        own = near = far = zeros(relief, 1, 1)
        for k in range(octaves[octave], octaves[octave + 1]):
            value = vector(relief, k, now)
            own = fma(value, value, own)
            near, far = (
                fma(value, vector(relief, k, now - 2), near),
                fma(value, vector(relief, k, now - 4), far),
            )
        share = 1 / (octaves[octave + 1] - octaves[octave])
        energy = fma(own, share, 0.01)
        store(energies, octave, 0, vector(energies, octave, now))
        store(energies, octave, now, energy)
        store(results, octave, 0, LN2 * log2(energy))
        store(results, OCTAVES + octave, 0, near * (2 * share) / (energy + vector(energies, octave, now - 2)))
        store(
            results, 2 * OCTAVES + octave, 0, far * (2 * share) / (energy + vector(energies, octave, now - 4))
        )


@inline
def _pitches(
    amplitude: Array, envelope: Array, offset: float, positions: Array, out: Array, row: int, wanted: int
) -> None:
    """Share each peak's height above the envelope between the two pitch bins nearest its refined frequency."""
    for k in range(
        _LOWEST_PEAK, _HIGHEST_PEAK
    ):  # for every bin, because a branch here could not be predicted
        left, top, right = vector(amplitude, k - 1, 0), vector(amplitude, k, 0), vector(amplitude, k + 1, 0)
        is_peak = (top > maximum(left, vector(envelope, k, 0))) & (top >= right)
        store(envelope, k, 0, is_peak & (top - vector(envelope, k, 0)))
    for k in range(_LOWEST_PEAK - 1, _HIGHEST_PEAK + 1):
        store(amplitude, k, 0, log2(vector(amplitude, k, 0)))
    for k in range(_LOWEST_PEAK, _HIGHEST_PEAK):
        below = vector(amplitude, k - 1, 0) - vector(amplitude, k, 0)
        above = vector(amplitude, k + 1, 0) - vector(amplitude, k, 0)
        store(positions, k, 0, fma(log2(k + 0.5 * (below - above) / (below + above - 1e-9)), 36.0, offset))
    # Several bins make one word of flags, so that the loop over its peaks ends less often.
    group = 64 // lanes(amplitude)
    for first in range(_LOWEST_PEAK, _HIGHEST_PEAK, group):
        found = 0
        for k in range(min(group, _HIGHEST_PEAK - first)):
            found |= (set_lanes(vector(envelope, first + k, 0) > 0) & wanted) << (k * lanes(amplitude))
        while found:
            flag, step = np.uintp(lowest_bit(found)), np.uintp(lanes(amplitude))
            at, lane = np.uintp(first) + flag // step, flag % step
            cell, block = np.int32(positions[at, lane]), np.uintp(row + np.intp(lane))
            upper = envelope[at, lane] * (positions[at, lane] - np.float32(cell))
            out[block, np.uintp(PITCH + cell)] += envelope[at, lane] - upper
            out[block, np.uintp(PITCH + cell + 1)] += upper
            found &= found - 1


@kernel
def _block_features(signal: Array, tables: Tables, scratch: Tile, out: Array) -> None:
    work, spectrum, envelope, results, relief, energies = scratch
    blocks, step = out.shape[0], lanes(signal)
    short, power = signal[HISTORY - BLOCK + _HOP :], spectrum[:SHORT_BINS]
    for first in range(0, SHORT_FRAMES * blocks, step):
        count = min(step, SHORT_FRAMES * blocks - first)
        read_frames(short, _HOP, BLOCK, first, count, work)
        powers(work[:BLOCK], tables.short, power)
        _short(power, tables, results)
        for lane in range(count):
            block, frame = (first + lane) >> 2, (first + lane) & 3
            for band in range(BANDS):
                out[block, MEL + frame * BANDS + band] = results[band, lane]
            for octave in range(OCTAVES):
                out[block, FLATNESS + frame * OCTAVES + octave] = results[BANDS + octave, lane]
    for first in range(0, blocks + _LAGS, step):
        count, lowest = min(step, blocks + _LAGS - first), max(_LAGS - first, 0)
        read_frames(signal, BLOCK, LONG_SIZE, first, count, work)
        powers(work, tables.long, spectrum)
        _relief(spectrum, envelope, relief)
        _texture(relief, tables.long_octaves, energies, results)
        for lane in range(lowest, count):
            for column in range(3 * OCTAVES):
                out[first + lane - _LAGS, TEXTURE + column] = results[column, lane]
        _pitches(
            spectrum,
            envelope,
            tables.first_bin_pitch,
            work,
            out,
            first - _LAGS,
            (1 << count) - (1 << lowest),
        )


@per_thread
def _scratch() -> tuple[Array, ...]:
    paired = aligned((LONG_BINS + OCTAVES, 2 * lane_count(np.float32)), np.float32)
    return *sheets(LONG_SIZE, LONG_BINS, LONG_BINS, BANDS + OCTAVES), paired[:LONG_BINS], paired[LONG_BINS:]


def block_features(signal: Array, tables: Tables, out: Array) -> None:
    """Fill the zeroed `out`, (blocks, COLUMNS), from float32 samples: HISTORY of them, then the blocks."""
    _block_features(signal, tables, _scratch(), out)
