"""The default encoder's descriptors of rhythm, modulation, harmony and texture, from a stream.

Silent blocks are dropped, and a long silence ends a passage. Windows of 4.5 s start every 2.2 s of a passage,
and each stands for the blocks at its middle; the first and the last also stand for the passage's ends.
Every descriptor is a ratio to the level of its own frame or window, so gain cancels.
"""

from copy import copy
from functools import cache

import numpy as np

from fastaeg.arrays import Array
from fastaeg.audio.features import cosine_basis, transpositions, triangles
from fastaeg.audio.framing import ANALYSIS_RATE, SILENCE_RMS, Framer
from fastaeg.audio.steps import Steps, join
from fastaeg.kernels import block_features, descriptors, fft, harmony, rhythm
from fastaeg.kernels.block_features import BLOCK, HISTORY, LONG_BINS, LONG_SIZE, PITCHES, SHORT_BINS
from fastaeg.kernels.buffers import padded
from fastaeg.kernels.descriptors import COLUMNS as COLUMNS
from fastaeg.kernels.spectral import bank
from fastaeg.parallel import spread

# Stored in model files. Raise it whenever a descriptor's definition changes.
FEATURE_VERSION = 1

_WINDOW, _HOP, _PAUSE, _LONG_PAUSE = descriptors.BLOCKS, 48, 43, 430  # in blocks
WINDOW_LENGTH, HOP_LENGTH = _WINDOW * BLOCK, _HOP * BLOCK
_BLOCK_SECONDS = BLOCK / ANALYSIS_RATE
# Blocks for each thread to take. With the four frames of history that each part repeats, they fill whole vectors.
_PART = 76
_OCTAVE_HZ = [30, 200, 400, 800, 1600, 3200, 5500, 8000]
# Krumhansl and Kessler's major and minor key profiles, then the two triads.
_TEMPLATES = [
    [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88],
    [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17],
    [1, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0],
    [1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0],
]
_ONES = np.ones(BLOCK, np.float32)
_NO_STEPS = Steps(np.empty((0, COLUMNS), np.float32), np.empty(0), np.empty(0))


def _boxes(edges: Array, values: Array) -> Array:
    """Return (len(edges) - 1, len(values)): 1 where the value lies between two neighbouring edges."""
    return np.asarray((values >= edges[:-1, None]) & (values < edges[1:, None]), float)


def _band_means(*edge_lists: tuple[int, ...]) -> Array:
    members = np.vstack([_boxes(np.array(edges), np.arange(32)) for edges in edge_lists])
    return padded(members.T / members.sum(axis=1), (32, 16), np.float32)


@cache
def _block_tables() -> block_features.Tables:
    short_hz, long_hz = (
        np.arange(SHORT_BINS) * ANALYSIS_RATE / BLOCK,
        np.arange(LONG_BINS) * ANALYSIS_RATE / LONG_SIZE,
    )
    mel_edges = 700 * np.expm1(np.linspace(np.log1p(20 / 700), np.log1p(8000 / 700), 34))
    return block_features.Tables(
        short=fft.plan(np.hanning(BLOCK + 1)[:-1], BLOCK),
        long=fft.plan(np.hanning(LONG_SIZE + 1)[:-1], LONG_SIZE),
        mel=bank(triangles(mel_edges, short_hz)),
        short_octaves=short_hz.searchsorted(_OCTAVE_HZ),
        long_octaves=long_hz.searchsorted(_OCTAVE_HZ),
        first_bin_pitch=float(3 * (45 + 12 * np.log2(long_hz[1] / 440))),
    )


@cache
def _window_tables() -> descriptors.Tables:
    frame_rate, frames = ANALYSIS_RATE / 256, 4 * _WINDOW
    rates = _boxes(np.array([0.2, 0.7, 1.4, 2.8, 4.5, 7, 11, 20, 43]), np.arange(257) * frame_rate / 512)
    tempi = _boxes(0.7 * 2 ** (np.arange(13) / 3), np.arange(513) * frame_rate / 1024)
    cosines = cosine_basis(np.arange(32), 32)
    registers = np.exp(-0.5 * ((np.arange(24, 108) - [[64], [40], [68]]) / [[14], [7], [10]]) ** 2)
    turn = 2 * np.pi * np.arange(PITCHES) / 3
    return descriptors.Tables(
        rhythm.Tables(
            five=_band_means((0, 32), (0, 3, 11, 21, 32)),
            eight=_band_means(rhythm.EIGHT_EDGES),
            cosines=padded(cosines.T / np.linalg.norm(cosines, axis=1), (32, 32), np.float32),
            modulation=fft.plan(np.ones(frames), 512),
            rates=bank(rates),
            periodicity=fft.plan(np.ones(frames), 1024),
            tempi=bank(tempi),
        ),
        harmony.Tables(
            padded(registers, (3, 96), np.float32),
            padded(transpositions(np.array(_TEMPLATES)).T, (12, 48), np.float32),
        ),
        turns=padded(
            np.column_stack([np.cos(turn), np.sin(turn), np.ones(PITCHES)]), (PITCHES, 16), np.float32
        ),
    )


def _variances(blocks: Array) -> Array:
    deviations = blocks - blocks[:, :1]  # so that a constant offset does not cancel the sums
    return np.asarray(np.vecdot(deviations, deviations) / BLOCK - (np.vecdot(deviations, _ONES) / BLOCK) ** 2)


class DescriptorAnalysis:
    """An `Analysis` whose steps are windows. Its state is only ever replaced, so a shallow copy is a fork."""

    highest_hz: float = _OCTAVE_HZ[-1]

    def __init__(self) -> None:
        self._framer = Framer(BLOCK, BLOCK)
        self._last_sound = -1  # the number of the last block that was not silent
        self._start_passage()

    def _start_passage(self) -> None:
        self._history = np.zeros(HISTORY, np.float32)
        self._features = np.empty((0, block_features.COLUMNS), np.float32)
        self._next = 0  # the row of `_features` at which the next window starts
        self._uncovered = np.empty(0, np.intp)  # the numbers of the blocks that no step stands for yet

    def push(self, samples: Array) -> Steps:
        signal, count = self._framer.push(samples)
        if not count:
            return _NO_STEPS
        blocks, first = signal[: count * BLOCK].reshape(count, BLOCK), self._framer.emitted - count
        numbers, parts = first + np.flatnonzero(_variances(blocks) >= SILENCE_RMS**2), []
        gaps, begin = numbers - np.concatenate([[self._last_sound], numbers[:-1]]), 0
        for end in np.flatnonzero(gaps > _PAUSE).tolist():
            parts.append(self._extend(blocks, first, numbers[begin:end]))
            if self._ends_passage(gaps[end]):
                parts.append(self._end_passage())
            begin = end
        parts.append(self._extend(blocks, first, numbers[begin:]))
        if self._ends_passage(self._framer.emitted - self._last_sound):
            # A silent step tells the reader how far time has come.
            now = np.array([self._framer.emitted * _BLOCK_SECONDS])
            parts += [self._end_passage(), Steps(np.zeros((1, COLUMNS), np.float32), now, np.zeros(1))]
        return join(parts)

    def ending(self, samples: Array) -> Steps:
        fork = copy(self)
        fork._framer = copy(self._framer)
        return join([fork.push(samples), fork._end_passage()])

    def _extend(self, blocks: Array, first: int, numbers: Array) -> Steps:
        """Add the blocks with these numbers to the passage, and return the steps of the windows they complete."""
        if not len(numbers):
            return _NO_STEPS
        sound = blocks if len(numbers) == len(blocks) else blocks[numbers - first]
        signal, held = np.concatenate([self._history, sound.ravel()]), len(self._features)
        features = np.zeros((held + len(numbers), block_features.COLUMNS), np.float32)
        features[:held] = self._features

        def extract(at: int) -> None:
            block_features.block_features(
                signal[at * BLOCK :], _block_tables(), features[held + at :][:_PART]
            )

        spread(extract, range(0, len(numbers), _PART))
        self._history, self._last_sound = signal[-HISTORY:].copy(), int(numbers[-1])
        self._uncovered, parts = np.concatenate([self._uncovered, numbers]), [_NO_STEPS]
        while (end := self._next + _WINDOW) <= len(features):
            later = len(features) - end + (_WINDOW - _HOP) // 2
            parts.append(self._step(features[self._next : end], len(self._uncovered) - later))
            self._next += _HOP
        self._features = features[-_WINDOW:]
        self._next -= len(features) - len(self._features)
        return join(parts)

    def _ends_passage(self, gap: int) -> bool:
        """A lone note is too short to describe, so it waits longer for the next."""
        return gap > (_LONG_PAUSE if 0 < len(self._features) < _PAUSE else _PAUSE)

    def _end_passage(self) -> Steps:
        steps = self._step(self._features, len(self._uncovered)) if len(self._uncovered) else _NO_STEPS
        self._start_passage()
        return steps

    def _step(self, window: Array, count: int) -> Steps:
        """Describe a window that stands for the next `count` blocks: one step for each unbroken run of them."""
        numbers, self._uncovered = self._uncovered[:count], self._uncovered[count:]
        row = np.empty((1, COLUMNS), np.float32)
        descriptors.descriptors(window, _window_tables(), row[0])
        edges = np.array([0, *np.flatnonzero(numbers[1:] - numbers[:-1] > 1) + 1, count])
        lengths = edges[1:] - edges[:-1]
        return Steps(
            row.repeat(len(lengths), axis=0),
            (numbers[edges[:-1]] + lengths / 2) * _BLOCK_SECONDS,
            lengths * _BLOCK_SECONDS,
        )
