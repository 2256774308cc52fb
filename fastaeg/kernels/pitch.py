"""Descriptors of a window's spectral peaks: tuning, glides, partials and intervals."""

import math

from fastaeg.arrays import Array
from fastaeg.kernels.block_features import PITCHES
from fastaeg.kernels.compiling import stage
from fastaeg.kernels.harmony import NOTES
from fastaeg.kernels.series import MEAN, VARIANCE, average, describe, emit, lagged, times
from fastaeg.kernels.simd import lanes, store, total, vector, zeros
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import maximum, sqrt

# Wide enough that the longest lag across pitch still reads zeros.
WIDTH = 336

_REGISTER_EDGES = (0, 84, 132, 180, 262)
_PARTIALS = (21, 36, 57)  # a fifth, an octave and a twelfth, in thirds of a semitone
_INTERVALS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 19, 24)


@stage
def _root_shares(x: Array, blocks: int, columns: int, out: Array) -> None:
    for t in range(blocks):
        whole = zeros(x, 1, 1)
        for j in range(0, columns, lanes(x)):
            whole += vector(x, t, j)
        inverse = 1 / (total(whole) + 1e-6)
        for j in range(0, columns, lanes(x)):
            store(out, t, j, sqrt(vector(x, t, j) * inverse))


@stage
def _tune(
    pitch: Array, blocks: int, turns: Array, sums: Array, statistics: Array, notes: Array, out: Tile
) -> None:
    """Find the tuning, emit how well peaks keep to it (3), and gather them into `notes`."""
    times(pitch, turns, blocks, sums)
    real = imaginary = whole = 0.0
    for t in range(blocks):
        real, imaginary, whole = real + sums[t, 0], imaginary + sums[t, 1], whole + sums[t, 2]
        sums[t, 0] = math.sqrt(sums[t, 0] ** 2 + sums[t, 1] ** 2) / (sums[t, 2] + 1e-6)
    describe(sums, blocks, 1, statistics)
    emit(out, math.sqrt(real**2 + imaginary**2) / (whole + 1e-9))
    emit(out, statistics[MEAN, 0])
    emit(out, math.sqrt(statistics[VARIANCE, 0]))
    semitones = math.atan2(imaginary, real) / (2 * math.pi)
    for third in range(-2, 3):
        statistics[0, third + 2] = math.cos(math.pi * min(abs(third / 3 - semitones), 0.5)) ** 2
    for t in range(blocks):
        for j in range(0, 3 * NOTES, lanes(pitch)):
            # Two columns before a row lie the zeros that end the last one.
            smoothed = zeros(pitch, 1, 1)
            for third in range(-2, 3):
                smoothed += vector(pitch, t, j + third) * statistics[0, third + 2]
            store(statistics, 1, j, smoothed)
        for note in range(NOTES):
            notes[t, note] = statistics[1, 3 * note]


@stage
def pitch_descriptors(wide: Array, blocks: int, turns: Array, statistics: Array, out: Tile) -> None:
    """Emit 35 descriptors of the peaks in `wide[1]`, and leave the notes in `wide[0]`.

    `wide` is (5, 96, WIDTH). The columns of `turns` are the cosine and sine of each bin's tuning, and ones.
    """
    notes, root, sounding, rise, fall = wide[0], wide[1], wide[2], wide[3], wide[4]
    _tune(root, blocks, turns, rise, statistics, notes, out)
    _root_shares(notes, blocks, NOTES, sounding)
    for interval in _INTERVALS:
        lagged(sounding, sounding, 0, interval, blocks, NOTES, statistics, 0)
        emit(out, NOTES * average(statistics, 0, 0, NOTES))
    _root_shares(root, blocks, PITCHES, root)
    for t in range(blocks - 2):
        for j in range(0, PITCHES, lanes(root)):
            change = vector(root, t + 2, j) - vector(root, t, j)
            store(rise, t, j, maximum(change, 0.0))
            store(fall, t, j, maximum(0.0 - change, 0.0))
    lagged(root, root, 0, 0, blocks, PITCHES, statistics, 0)
    lagged(root, root, 2, 0, blocks - 2, PITCHES, statistics, 1)
    lagged(rise, fall, 0, 2, blocks - 2, PITCHES, statistics, 2)
    lagged(fall, rise, 0, 2, blocks - 2, PITCHES, statistics, 3)
    for register in range(4):  # how much is held, and how much slides
        begin, end = _REGISTER_EDGES[register], _REGISTER_EDGES[register + 1]
        mass = average(statistics, 0, begin, end) + 1e-5
        emit(out, average(statistics, 1, begin, end) / mass)
        emit(out, (average(statistics, 2, begin, end) + average(statistics, 3, begin, end)) / mass)
    describe(root, blocks, PITCHES, statistics)
    for gap in _PARTIALS:  # peaks that come and go together
        lagged(root, root, 0, gap, blocks, PITCHES, statistics, 0)
        for begin, end in ((0, 110), (110, 160), (160, PITCHES - gap)):
            emit(out, 100 * average(statistics, 0, begin, end))
