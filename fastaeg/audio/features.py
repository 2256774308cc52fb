"""The 70 frame features of Wang et al. (2012): their tables, and their extraction from a stream."""

from copy import copy
from functools import cache

import numpy as np

from fastaeg.arrays import Array
from fastaeg.audio.framing import ANALYSIS_RATE, SILENCE_RMS, Framer
from fastaeg.audio.source import Audio, AudioSource
from fastaeg.audio.steps import Steps, analyse
from fastaeg.errors import InputError, ShortAudioError
from fastaeg.kernels import fft
from fastaeg.kernels import frame_features as kernel
from fastaeg.kernels.spectral import bank
from fastaeg.parallel import row_blocks, spread

# Stored in model files. Raise it whenever a feature's definition changes.
FEATURE_VERSION = 1

FRAME_LENGTH, HOP_LENGTH, FFT_SIZE = 1103, 552, 2048
FEATURE_SETS = {"all": slice(0, 70), "mfcc": slice(14, 53)}
FEATURE_NAMES = (
    *("rms", "centroid", "spread", "skewness", "kurtosis", "entropy", "flatness", "rolloff85", "rolloff95"),
    *("brightness", "roughness", "irregularity", "zero_crossing_rate", "flux"),
    *(f"{name}_{r}" for name in ("mfcc", "delta_mfcc", "delta2_mfcc") for r in range(1, 14)),
    *("key_clarity", "mode", "hcdf", *(f"chroma_{c}" for c in range(12)), "chroma_peak", "chroma_centroid"),
)

# Gomez's key profiles, from the tonic up.
KEY_PROFILES = np.array([
    1.5613065, 0.8396335, 1.1928631, 0.7586183, 1.4157163, 1.0300167,  # major
    0.8755927, 1.5361037, 0.8414726, 1.2140957, 0.7235162, 1.1331003,
    1.6221608, 0.8027398, 1.1587429, 1.3813450, 0.9794650, 1.0486370,  # minor
    0.8594993, 1.5466226, 1.0522966, 1.0178991, 1.1277556, 0.9861935,
]).reshape(2, 12)  # fmt: skip
_STEP_LENGTH = FRAME_LENGTH + 2 * kernel.CONTEXT * HOP_LENGTH
# Understated, so that blocks are long beside the frames of context that each computes again.
_FRAME_COST = 40_000


def triangles(edges: Array, frequencies: Array) -> Array:
    """Return filters of height 1, one on each three consecutive edges, as (filters, frequencies)."""
    low, middle, high = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    return np.asarray(
        np.minimum((frequencies - low) / (middle - low), (high - frequencies) / (high - middle)).clip(0)
    )


def cosine_basis(orders: Array, size: int) -> Array:
    """Return the unscaled rows of a type-II discrete cosine transform."""
    return np.asarray(np.cos(np.pi * np.outer(orders, np.arange(size) + 0.5) / size))


def transpositions(profiles: Array) -> Array:
    """Return each pitch-class profile on all 12 tonics, as rows of zero mean and unit length."""
    centred = profiles - profiles.mean(axis=1, keepdims=True)
    return np.array([np.roll(row / np.linalg.norm(row), tonic) for row in centred for tonic in range(12)])


@cache
def _tables() -> kernel.Tables:
    linear = 133.3333 + 66.66666666 * np.arange(13)
    edges = np.concatenate([linear, linear[-1] * 1.0711703 ** np.arange(1, 30)])
    mel = (
        triangles(edges, np.arange(FFT_SIZE // 2 + 1) * ANALYSIS_RATE / FFT_SIZE)
        * 2
        / (edges[2:] - edges[:-2])[:, None]
    )
    # Harte's tonal centroid: the circles of fifths, minor thirds and major thirds.
    angles, radii = np.pi * np.outer([7 / 6, 3 / 2, 2 / 3], np.arange(12)), np.array([[1], [1], [0.5]])
    return kernel.Tables(
        plan=fft.plan(np.hamming(FRAME_LENGTH), FFT_SIZE),
        hop=HOP_LENGTH,
        sample_rate=float(ANALYSIS_RATE),
        mel=bank(mel),
        cosines=bank(np.sqrt(2 / 40) * cosine_basis(np.arange(1, 14), 40)),
        keys=bank(transpositions(KEY_PROFILES)),
        tonal=bank(np.concatenate([radii * np.sin(angles), radii * np.cos(angles)])),
    )


def feature_columns(features: str) -> slice:
    if features not in FEATURE_SETS:
        raise InputError(f"features must be 'all' (70 columns) or 'mfcc' (39), got {features!r}")
    return FEATURE_SETS[features]


class FrameAnalysis:
    """An `Analysis` whose steps are 50 ms frames, every 25 ms, that have four neighbours on each side."""

    highest_hz = ANALYSIS_RATE / 2

    def __init__(self) -> None:
        self._framer = Framer(_STEP_LENGTH, HOP_LENGTH)

    def push(self, samples: Array) -> Steps:
        return self._steps(self._framer, samples)

    def ending(self, samples: Array) -> Steps:
        return self._steps(copy(self._framer), samples)

    @staticmethod
    def _steps(framer: Framer, samples: Array) -> Steps:
        signal, count = framer.push(samples)
        rows = np.empty((count, kernel.COLUMNS), np.float32)

        def extract(at: slice) -> Array:
            return kernel.frame_features(signal[at.start * HOP_LENGTH :], _tables(), rows[at])

        levels = np.concatenate(spread(extract, row_blocks(count, _FRAME_COST))) if count else np.empty(0)
        starts = np.arange(framer.emitted - count, framer.emitted) * HOP_LENGTH
        weights = (levels >= SILENCE_RMS) * (HOP_LENGTH / ANALYSIS_RATE)
        return Steps(rows, (starts + _STEP_LENGTH / 2) / ANALYSIS_RATE, weights)


def frame_features(audio: Audio, *, sample_rate: int | None = None, features: str = "all") -> Array:
    """Return the paper's features, as float32 shaped (frames, 70), or (frames, 39) with `features="mfcc"`.

    Frames last 50 ms and start every 25 ms. The first and last four, which lack the neighbours that their
    differences need, are left out. `fastaeg.audio.features.FEATURE_NAMES` names the 70 columns.

    >>> frame_features("examples/calm.ogg").shape[1]
    70
    """
    columns, source = feature_columns(features), AudioSource(audio, sample_rate)
    rows = np.concatenate([steps.rows[:, columns] for steps in analyse(source, FrameAnalysis)])
    source.warn()
    if not len(rows):
        needed = _STEP_LENGTH / ANALYSIS_RATE
        raise ShortAudioError(
            f"{source.name} lasts {source.seconds:.3f} s; frame features need {needed:.3f} s"
        )
    return rows
