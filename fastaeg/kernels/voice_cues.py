"""What the voice prior reads in a spectrogram. Arrays are float32, frames first."""

import math

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels.compiling import inline, kernel
from fastaeg.kernels.simd import load, store, vector, width, zeros
from fastaeg.kernels.vmath import LN2, fma, log2

MEAN_REACH, CONTRAST_REACH = 32, 8
LEVEL, CONTRAST, NOVELTY, STEADINESS, WIDTH = range(5)
_FLOOR = 1e-5


@inline
def energy(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@kernel
def polar(left: Array, right: Array, power: Array, planes: Array, phase: Array) -> None:
    """From two spectra, fill the mean `power`, the mid's damped `phase`, and the level and width planes.

    The level is left as a ratio, for `contrasts`.
    """
    frames, bins = planes.shape[0], planes.shape[2]
    half = np.float32(0.5)
    for t in range(frames):
        total = 0.0
        for f in range(bins):
            total += 0.5 * (energy(left[t, f]) + energy(right[t, f]))
        power[t] = total / bins
    for t in range(frames):
        first, last = max(t - MEAN_REACH, 0), min(t + MEAN_REACH + 1, frames)
        total = 0.0
        for u in range(first, last):
            total += power[u]
        loudness = np.float32(total / (last - first) + 1e-20)
        floor = np.float32(_FLOOR) * loudness
        for f in range(bins):
            mid = (left[t, f] + right[t, f]) * half
            centre, side = energy(mid) + floor, energy((left[t, f] - right[t, f]) * half)
            planes[t, LEVEL, f] = (centre + side) / loudness
            planes[t, WIDTH, f] = math.sqrt(side / (centre + side)) / half
            phase[t, f] = mid * (np.float32(1) / math.sqrt(centre))


@kernel
def contrasts(phase: Array, line: Array, weights: Array, planes: Array) -> None:
    """Finish the five planes. `line` is zeros with margins; `weights` is 1 / the bins in each mean."""
    frames, bins = planes.shape[0], planes.shape[2]
    tile = zeros(line, 1, 4)
    for t in range(frames):
        for f in range(0, bins, width(tile)):
            store(planes[t], LEVEL, f, fma(log2(load(tile, planes[t], LEVEL, f)), LN2 / 4, 1.0))
    for t in range(frames):
        first, last = max(t - MEAN_REACH, 0), min(t + MEAN_REACH + 1, frames)
        for f in range(0, bins, width(vector(line, 0, 0))):
            store(line, 0, CONTRAST_REACH + f, vector(planes[t], LEVEL, f))
        for f in range(0, bins, width(tile)):
            level, across, along = load(tile, planes[t], LEVEL, f), tile, tile
            for g in range(2 * CONTRAST_REACH + 1):
                across += load(tile, line, 0, f + g)
            for u in range(first, last):
                along += load(tile, planes[u], LEVEL, f)
            store(planes[t], CONTRAST, f, (level - across * load(tile, weights, 0, f)) * 2.0)
            store(planes[t], NOVELTY, f, (level - along * (1 / (last - first))) * 2.0)
        if 0 < t < frames - 1:
            for f in range(bins):
                back = phase[t, f].conjugate()
                planes[t, STEADINESS, f] = (phase[t + 1, f] * back * back * phase[t - 1, f]).real


@kernel
def harmonic_stack(
    planes: Array, bank: tuple[Array, Array], starts: Array, logs: Array, stack: Array
) -> None:
    """Fill `logs` (frames, 5, steps) through a sparse bank, then `stack` from `logs`.

    The bank is each step's span of bins, and its weights. `stack[t, p, c]` is `logs[t].flat[starts[c] + p]`.
    """
    (spans, weights), steps = bank, logs.shape[2]
    for t in range(planes.shape[0]):
        for step in range(spans.shape[0]):
            a = b = c = d = e = np.float32(0)
            for f in range(spans[step, 0], spans[step, 1]):
                w, cues = weights[step, f], planes[t, :, f]
                a, b, c, d, e = (
                    a + w * cues[0],
                    b + w * cues[1],
                    c + w * cues[2],
                    d + w * cues[3],
                    e + w * cues[4],
                )
            for plane, value in enumerate((a, b, c, d, e)):
                logs[t, plane, step] = value
        for channel in range(starts.shape[0]):
            line = logs[t, starts[channel] // steps, starts[channel] % steps :]
            for p in range(stack.shape[1]):
                stack[t, p, channel] = line[p]
