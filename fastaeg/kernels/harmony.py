"""Descriptors of a window's notes: mode, chords and their movement. None depends on the key."""

import math
from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.compiling import stage
from fastaeg.kernels.series import emit, times
from fastaeg.kernels.simd import lanes, store, vector, zeros
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import maximum, sqrt

NOTES = 84
_MARGIN = 32
# The rows of the array of single profiles.
_OVERALL, _BASS, _MELODY, _KEY, _TONIC, _MAJOR, _MINOR, _RESULT = range(8)


class Tables(NamedTuple):
    registers: Array  # the weight of each note in the middle voices, the bass and the melody, (3, 96)
    templates: Array  # columns: 12 major keys, 12 minor keys, 12 major triads, 12 minor triads, (12, 48)


@stage
def _share(x: Array, row: int, begin: int, end: int, floor: float) -> None:
    for j in range(begin, end):
        floor += x[row, j]
    for j in range(begin, end):
        x[row, j] *= 1 / floor


@stage
def _standardise(x: Array, row: int) -> None:
    """Centre and scale a chroma, so that a dot product is a correlation."""
    mean, squares = 0.0, 1e-6
    for c in range(12):
        mean += x[row, c] / 12
    for c in range(12):
        squares += (x[row, c] - mean) ** 2
    for c in range(12):
        x[row, c] = (x[row, c] - mean) * (1 / math.sqrt(squares))


@stage
def _soften(x: Array, row: int, begin: int, weight: float, out: Array, major: int, minor: int) -> None:
    """Add a sharp softmax over 24 correlations to two rows of `out`."""
    for j in range(begin, begin + 24):
        x[row, j] = math.exp(np.float32(10) * x[row, j])
    _share(x, row, begin, begin + 24, 0.0)
    for c in range(12):
        out[major, c] += weight * x[row, begin + c]
        out[minor, c] += weight * x[row, begin + 12 + c]


@stage
def _by_interval(a: Array, b: Array, rows: int, out: Array) -> None:
    """Set `out[_RESULT, k]` to the mean over rows of the sum over pitch classes c of a[c] * b[c + k]."""
    for k in range(12):
        whole = 0.0
        for c in range(12):
            above, column = np.uintp((c + k) % 12), np.float32(0)
            for t in range(rows):
                column += a[t, c] * b[t, above]
            whole += float(column)
        out[_RESULT, k] = whole / rows


@stage
def _emit_intervals(
    out: Tile, a: Array, b: Array, rows: int, profiles: Array, begin: int, end: int, root: bool
) -> None:
    _by_interval(a, b, rows, profiles)
    for k in range(begin, end):
        emit(out, math.sqrt(profiles[_RESULT, k]) if root else profiles[_RESULT, k])


@stage
def _emit_mode(out: Tile, strengths: Array, rows: int) -> None:
    clarity = mode = 0.0
    for t in range(rows):
        major = minor = np.float32(-1)
        for key in range(12):
            major, minor = max(major, strengths[t, key]), max(minor, strengths[t, 12 + key])
        clarity, mode = clarity + float(max(major, minor)), mode + float(major - minor)
    emit(out, clarity / rows)
    emit(out, mode / rows)


@stage
def _fold(
    notes: Array, blocks: int, registers: Array, voices: Array, chroma: Array, pair: Array, profiles: Array
) -> None:
    """Fill `chroma` for each block, and add up the profiles of all voices, the bass and the melody."""
    for j in range(_MARGIN):
        voices[3, j] = 0
    for t in range(blocks):
        for j in range(0, NOTES, lanes(notes)):
            # Third and fifth harmonics would make every note a major triad. Row 3 has zeros to their left.
            note = vector(notes, t, j)
            store(voices, 3, _MARGIN + j, note)
            own = note - 0.4 * vector(voices, 3, _MARGIN + j - 19) - 0.2 * vector(voices, 3, _MARGIN + j - 28)
            high = note * vector(registers, 2, j)
            store(voices, 0, j, (sqrt(maximum(own, 0.0) + 0.003) - 0.003**0.5) * vector(registers, 0, j))
            store(voices, 1, j, note * vector(registers, 1, j))
            store(voices, 2, j, high * high * high * high)
        for c in range(0, 12, lanes(notes)):
            middle = bass = melody = zeros(notes, 1, 1)
            for j in range(c, c + NOTES, 12):
                middle, bass, melody = (
                    middle + vector(voices, 0, j),
                    bass + vector(voices, 1, j),
                    melody + vector(voices, 2, j),
                )
            store(chroma, t, c, middle)
            store(pair, 0, c, bass * bass)
            store(pair, 1, c, melody)
        _share(chroma, t, 0, 12, 1e-3)
        _share(pair, 0, 0, 12, 1e-3)
        _share(pair, 1, 0, 12, 1e-12)
        for c in range(12):
            profiles[_OVERALL, c] += chroma[t, c] / blocks
            profiles[_BASS, c] += pair[0, c] / blocks
            profiles[_MELODY, c] += pair[1, c] / blocks


@stage
def harmony_descriptors(
    notes: Array, blocks: int, tables: Tables, voices: Array, scratch: Array, out: Tile
) -> None:
    """Emit 82 descriptors of the amplitudes of MIDI notes 24 to 107.

    `voices`, (4, 128), and `scratch`, (4, 96, 48), are working space.
    """
    chroma, local, strengths, profiles = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(_RESULT):
        for c in range(12):
            profiles[row, c] = 0
    _fold(notes, blocks, tables.registers, voices, chroma, local, profiles)
    concentration = 0.01
    for c in range(12):
        concentration += profiles[_OVERALL, c] ** 2
        profiles[_KEY, c] = profiles[_OVERALL, c] + 0.3 * profiles[_BASS, c]
    emit(out, math.log(concentration))
    _standardise(profiles, _OVERALL)
    _standardise(profiles, _KEY)
    times(profiles, tables.templates, 8, strengths)
    _emit_mode(out, strengths, 1)
    _soften(strengths, _KEY, 0, 1.0, profiles, _TONIC, _TONIC)
    spans = blocks // 2 - 1  # of four blocks, every two
    for t in range(spans):
        for c in range(12):
            local[t, c] = (
                chroma[2 * t, c] + chroma[2 * t + 1, c] + chroma[2 * t + 2, c] + chroma[2 * t + 3, c]
            ) / 4
        _standardise(local, t)
    times(local, tables.templates, spans, strengths)
    _emit_mode(out, strengths, spans)
    for t in range(spans):
        _soften(strengths, t, 24, 1 / spans, profiles, _MAJOR, _MINOR)
    _emit_intervals(out, local, local, spans, profiles, 1, 7, False)
    for a, b, begin, end, root in (
        (_OVERALL, _OVERALL, 1, 7, 0),  # consonance
        (_BASS, _OVERALL, 0, 12, 0),  # what sounds over the bass
        (_TONIC, _MELODY, 0, 12, 1),  # the melody's scale degrees
        (_MAJOR, _MAJOR, 0, 7, 1),  # which chords share the window
        (_MINOR, _MINOR, 0, 7, 1),
        (_MAJOR, _MINOR, 0, 12, 1),
    ):
        _emit_intervals(out, profiles[a:], profiles[b:], 1, profiles, begin, end, root == 1)
    for lag in (1, 2, 4, 8):  # how long harmonies last
        _emit_intervals(out, local, local[lag:], spans - lag, profiles, 0, 1, False)
    for t in range(spans - 2):  # by which intervals voices move
        for c in range(12):
            change = local[t + 2, c] - local[t, c]
            chroma[t, c], strengths[t, c] = max(-change, 0), max(change, 0)
    _by_interval(chroma, strengths, spans - 2, profiles)
    _share(profiles, _RESULT, 1, 12, 1e-6)
    for k in range(1, 12):
        emit(out, profiles[_RESULT, k])
