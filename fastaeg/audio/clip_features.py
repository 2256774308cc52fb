"""The 84 clip features of Xu et al. (2014), of a song and of its separated sources, in flat memory."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.audio.features import cosine_basis, triangles
from fastaeg.audio.framing import SILENCE_RMS
from fastaeg.audio.source import Audio, AudioSource, MonoResampler
from fastaeg.errors import ShortAudioError
from fastaeg.kernels import clip_features as kernel
from fastaeg.kernels import fft
from fastaeg.kernels.spectral import bank

# Stored in classifiers. Raise it whenever a feature, or `emotion.svm.invariants`, changes.
FEATURE_VERSION = 1

RATE, WINDOW, MEL_BANDS = 16000, 512, 23
CLIP_LENGTH = 15 * RATE
SOURCES = ("mixture", "voice", "accompaniment")

_MEASUREMENTS = (
    *(f"mfcc_{r}" for r in range(13)),
    *(f"lpc_{m}" for m in range(1, 11)),
    *("centroid", "rolloff", "flux", "variability", "zero_crossings", "compactness", "rms", "low_energy"),
    *(f"moment_{order}" for order in range(5)),
)
FEATURE_NAMES = (
    *(f"{name}_{statistic}" for statistic in ("mean", "sd") for name in _MEASUREMENTS),
    *(f"chroma_{c}" for c in range(12)),
)
# An ending shorter than this does not get a clip of its own.
_SHORTEST_TAIL = RATE


class Clip(NamedTuple):
    """The features of each source, (sources, 84), and the seconds of the mixture that are not silent."""

    features: Array
    sound: float


@cache
def tables() -> kernel.Tables:
    edges = np.geomspace(700 + 133.3334, 700 + RATE / 2, MEL_BANDS + 2) - 700  # even steps in mel
    return kernel.Tables(
        plan=fft.plan(np.hanning(WINDOW + 1)[:-1] / WINDOW, WINDOW),
        mel=bank(triangles(edges, np.arange(WINDOW // 2) * RATE / WINDOW)),
        cosines=bank(np.log(10) * cosine_basis(np.arange(13), MEL_BANDS)),
        chroma_plan=fft.plan(np.hamming(2 * WINDOW), 2 * WINDOW),
        chroma_bin_hz=RATE / (2 * WINDOW),
    )


def describe(signals: Array) -> Clip:
    """Summarise float32 signals, (sources, samples), over the windows where the first is not silent."""
    measured = np.array([kernel.measure(signal, tables()) for signal in signals], np.float64)
    audible = measured[0, kernel.DEVIATION] >= SILENCE_RMS
    counted = np.tile(audible, (kernel.DEVIATION, 1))
    counted[kernel.FLUX, :1] = counted[kernel.LOW_ENERGY, : kernel.HISTORY - 1] = False
    values, counts = measured[:, : kernel.DEVIATION], counted.sum(axis=1)
    if len(audible) < kernel.HISTORY and audible.any():
        # So short a clip is its own history.
        rms = values[:, kernel.RMS]
        values[:, kernel.LOW_ENERGY, 0] = (rms < rms.mean(axis=1, keepdims=True)).mean(axis=1)
        counted[kernel.LOW_ENERGY, 0], counts[kernel.LOW_ENERGY] = True, 1
    means = np.vecdot(values, counted) / np.maximum(counts, 1)
    values -= means[..., None]
    deviations = np.sqrt(np.vecdot(values * values, counted) / np.maximum(counts - 1, 1))
    pairs = audible[:-1:2] & audible[1::2]
    chroma = [kernel.chroma(signal, tables()) @ pairs / max(pairs.sum(), 1) for signal in signals]
    features = np.concatenate([means, deviations, chroma], axis=1, dtype=np.float32)
    return Clip(features, float(audible.sum()) * WINDOW / RATE)


def clips(source: AudioSource, *, separated: bool) -> Iterator[Clip]:
    """Yield each clip of the mixture alone or, if `separated`, of all `SOURCES`."""
    blocks = _mono_sources(source) if separated else (block[None] for block in source.mono(RATE))
    return map(describe, _cut(blocks))


def _cut(blocks: Iterable[Array]) -> Iterator[Array]:
    """Consecutive clips. The last ends with the audio, so only a short song gives a short clip."""
    held: list[Array] = []
    length, skip = 0, 0  # the clip before is held too, for the last one to reach back into
    for block in blocks:
        held.append(block)
        length += block.shape[1]
        while length >= skip + CLIP_LENGTH:
            signals = (np.concatenate(held, axis=1) if len(held) > 1 else held[0])[:, skip:]
            yield signals[:, :CLIP_LENGTH]
            held, length, skip = [signals], signals.shape[1], CLIP_LENGTH
    if length >= (CLIP_LENGTH + _SHORTEST_TAIL if skip else WINDOW):
        yield np.concatenate(held, axis=1)[:, -CLIP_LENGTH:]


class _Narrowed(AudioSource):
    """A source that asks to be separated at `RATE`, which is far cheaper and loses nothing measured here."""

    def __init__(self, source: AudioSource) -> None:
        self.name, self.rate, self._source = source.name, RATE, source

    def blocks(self) -> Iterator[tuple[Array, int]]:
        return self._source.blocks()


def _mono_sources(source: AudioSource) -> Iterator[Array]:
    from fastaeg.audio.separation import separate_blocks  # the mixture alone needs no SciPy

    mixers = [MonoResampler(RATE, RATE) for _ in SOURCES]
    for voice, accompaniment, _ in separate_blocks(_Narrowed(source)):
        parts = voice + accompaniment, voice, accompaniment
        yield np.stack([mixer.push_samples(part) for mixer, part in zip(mixers, parts, strict=True)])
    yield np.stack([mixer.flush() for mixer in mixers])


def clip_features(audio: Audio, *, sample_rate: int | None = None) -> Array:
    """Return the 84 features of each clip, as float32 shaped (clips, 84).

    Clips last 15 s; the last reaches back to end with the audio. Shorter audio is one clip, and a silent
    clip is all zeros. `fastaeg.audio.clip_features.FEATURE_NAMES` names the columns.

    >>> clip_features("examples/calm.ogg").shape[1]
    84
    """
    source = AudioSource(audio, sample_rate)
    rows = [clip.features for clip in clips(source, separated=False)]
    source.warn()
    if not rows:
        raise ShortAudioError(
            f"{source.name} lasts {source.seconds:.3f} s; clip features need {WINDOW / RATE:.3f} s"
        )
    return np.concatenate(rows)
