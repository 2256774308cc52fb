"""Descriptors of a window's mel spectrogram: balance, dynamics, modulation and pulse."""

import math
from typing import NamedTuple

from fastaeg.arrays import Array
from fastaeg.kernels.block_features import BANDS
from fastaeg.kernels.compiling import stage
from fastaeg.kernels.fft import Plan, powers
from fastaeg.kernels.series import (
    HIGHEST,
    MEAN,
    VARIANCE,
    average,
    describe,
    emit,
    emit_row,
    emit_skews,
    emit_spreads,
    lagged,
    logarithm,
    times,
)
from fastaeg.kernels.simd import lanes, load, store, total, vector, zeros
from fastaeg.kernels.spectral import Bank, apply_bank
from fastaeg.kernels.tile import Tile
from fastaeg.kernels.vmath import absolute, fma, maximum

# Onsets are compared at lags of 0.19 to 2.2 s.
FIRST_LAG, LAGS = 16, 192
# Mel bands joined into eight, and cepstral coefficients joined by how fine a ripple they describe.
EIGHT_EDGES = (0, 2, 4, 7, 11, 16, 21, 26, 32)
_SCALE_EDGES = (0, 1, 4, 10, 32)


class Tables(NamedTuple):
    five: Array  # from mel bands to the whole spectrum and four broad bands, (32, 16)
    eight: Array
    cosines: Array
    modulation: Plan
    rates: Bank
    periodicity: Plan
    tempi: Bank


@stage
def _band_powers(x: Array, frames: int, j: int, plan: Plan, bands: Bank, sheets: Tile, out: Array) -> None:
    """Sum the power spectra of a vector of columns of `x` over `bands`, into those columns of `out`."""
    work, spectrum = sheets[0][: len(plan.roots)], sheets[1][: len(plan.order) + 1]
    for t in range(len(plan.window)):
        store(work, t, 0, vector(x, t, j) if t < frames else zeros(x, 1, 1))
    powers(work, plan, spectrum)
    apply_bank(bands, spectrum, out, 0, j)


@stage
def _levels(
    mel: Array, log_mel: Array, frames: int, tables: Tables, series: Array, small: Array, out: Tile
) -> None:
    """Bring `mel` to a fixed level and take its log. Emit balance (8), dynamics (10) and band coupling (12)."""
    whole = zeros(mel, 1, 1)
    for t in range(frames):
        for j in range(0, BANDS, lanes(mel)):
            whole += vector(mel, t, j)
    gain = 1 / (total(whole) / frames + 1e-12)
    for t in range(frames):
        for j in range(0, BANDS, lanes(mel)):
            store(mel, t, j, vector(mel, t, j) * gain)
    logarithm(mel, frames, BANDS, 1e-5, log_mel)
    times(mel, tables.five, frames, series)
    describe(mel, frames, BANDS, small)
    for band in range(8):
        emit(out, math.log(average(small, MEAN, EIGHT_EDGES[band], EIGHT_EDGES[band + 1]) + 1e-5))
    logarithm(series, frames, 5, 1e-5, series)
    describe(series, frames, 5, small)
    emit_spreads(out, small, 5)
    emit_skews(out, small, 5)
    times(log_mel, tables.eight, frames, series)
    describe(series, frames, 8, small)
    for gap in (1, 3):
        lagged(series, series, 0, gap, frames, 8, small, HIGHEST)
        for band in range(8 - gap):
            low, high = small[VARIANCE, band] + 1e-6, small[VARIANCE, band + gap] + 1e-6
            emit(out, small[HIGHEST, band] / math.sqrt(low * high))


@stage
def _modulation(
    log_mel: Array, frames: int, tables: Tables, cepstra: Array, sheets: Tile, small: Array, out: Tile
) -> None:
    """Emit how fast the timbre changes (12), and its modulation by rate and scale (32)."""
    times(log_mel, tables.cosines, frames, cepstra)
    describe(cepstra, frames, BANDS, small)
    for j in range(0, 13, lanes(cepstra)):
        change = zeros(cepstra, 1, 1)
        for t in range(frames - 4):
            change += absolute(vector(cepstra, t + 4, j) - vector(cepstra, t, j))
        store(small, 0, j, change / (frames - 4))
    logarithm(small, 1, 13, 0.01, small)
    emit_row(out, small, 0, 1, 13)
    for t in range(frames):
        taper = math.sin(math.pi * (t + 0.5) / frames)
        for j in range(0, BANDS, lanes(cepstra)):
            store(cepstra, t, j, vector(cepstra, t, j) * taper)
    for j in range(0, BANDS, lanes(cepstra)):
        _band_powers(cepstra, frames, j, tables.modulation, tables.rates, sheets, small)
    rates, norm = tables.rates.weights.shape[0], frames * len(tables.modulation.roots)
    for scale in range(4):
        for rate in range(rates):
            small[rates, rate] = math.log(
                average(small, rate, _SCALE_EDGES[scale], _SCALE_EDGES[scale + 1]) / norm + 1e-4
            )
        mean = average(small, rates, 0, rates)
        for rate in range(rates):
            emit(out, small[rates, rate] - mean)


@stage
def _pulse(
    log_mel: Array,
    frames: int,
    tables: Tables,
    rise: Array,
    onsets: Array,
    sheets: Tile,
    small: Array,
    out: Tile,
) -> None:
    """Emit onset strength (10), its share by tempo (12), and how regularly it repeats (10)."""
    count = frames - 2
    for t in range(frames):
        for j in range(0, BANDS, lanes(rise)):
            store(
                rise, t, j, maximum(vector(log_mel, min(t + 2, frames - 1), j) - vector(log_mel, t, j), 0.0)
            )
    times(rise, tables.five, frames, onsets)
    describe(onsets, count, 5, small)
    for band in range(5):
        emit(out, math.log(small[MEAN, band] + 0.01))
        inverse = 1 / math.sqrt(small[VARIANCE, band] * count + 1e-6)
        for t in range(frames + 8):
            onsets[t, band] = onsets[t, band] * inverse if t < count else 0.0
    emit_skews(out, small, 5)
    _band_powers(onsets, frames, 0, tables.periodicity, tables.tempi, sheets, small)
    for tempo in range(tables.tempi.weights.shape[0]):
        emit(out, math.log(small[tempo, 0] + 0.2))
    for j in range(0, 5, lanes(onsets)):
        for lag in range(FIRST_LAG, LAGS, 8):
            sums = zeros(onsets, 8, 1)
            for t in range(count - lag):  # the rows past the window are zero
                sums = fma(load(sums, onsets, t + lag, j), vector(onsets, t, j), sums)
            store(rise, lag - FIRST_LAG, j, sums)
        for lag in range(FIRST_LAG, LAGS):
            store(rise, lag - FIRST_LAG, j, vector(rise, lag - FIRST_LAG, j) / max(1 - lag / frames, 0.4))
    describe(rise, LAGS - FIRST_LAG, 5, small)
    emit_spreads(out, small, 5)
    emit_row(out, small, HIGHEST, 0, 5)


@stage
def rhythm_descriptors(
    tall: Array, frames: int, tables: Tables, sheets: Tile, small: Array, out: Tile
) -> None:
    """Emit 106 descriptors of the mel power in `tall[0]`. `tall` is (3, 392, BANDS)."""
    _levels(tall[0], tall[1], frames, tables, tall[2], small, out)
    _modulation(tall[1], frames, tables, tall[2], sheets, small, out)
    _pulse(tall[1], frames, tables, tall[0], tall[2], sheets, small, out)
