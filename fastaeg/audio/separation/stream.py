"""Audio of any length as overlapping segments, separated side by side and faded into one another."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import soxr

from fastaeg.arrays import Array
from fastaeg.audio.separation.model import separator
from fastaeg.audio.source import Audio, AudioSource
from fastaeg.errors import AudioError
from fastaeg.parallel import batch

# In hops of 32 ms. With the transform's extra frame, a segment has 512.
SEGMENT, OVERLAP = 511, 48


class Stems(NamedTuple):
    """Float32 samples whose sum is the input. They may pass full scale."""

    vocals: Array
    accompaniment: Array
    sample_rate: int


def separate(audio: Audio, *, sample_rate: int | None = None) -> Stems:
    """Separate the singing voice from its accompaniment.

    The stems have the input's rate, and the shape of an array; a file gives (samples, channels).

    >>> vocals, accompaniment, rate = separate("examples/calm.ogg")
    """
    source = AudioSource(audio, sample_rate)
    vocals, accompaniment, rates = zip(*separate_blocks(source), strict=True)
    source.warn()
    shape = (-1, vocals[0].shape[1]) if sample_rate is None else np.shape(np.asarray(audio))
    return Stems(
        np.concatenate(vocals).reshape(shape), np.concatenate(accompaniment).reshape(shape), rates[0]
    )


def separate_blocks(source: AudioSource) -> Iterator[Stems]:
    """Yield consecutive blocks (n, channels) of both stems, in flat memory, all at one rate and width."""
    blocks = _uniform(source)
    first = next(blocks, None)
    if first is None:
        raise AudioError(f"{source.name} holds no samples")
    model = separator(source.rate)
    size, overlap = SEGMENT * model.transform.hop, OVERLAP * model.transform.hop
    fade = (np.sin(np.pi / 2 * (np.arange(overlap) + 0.5) / overlap) ** 2).astype(np.float32)[:, None]
    tail = None
    for (mixture, last), voice in batch(
        lambda segment: (segment, model.voice(segment[0])), _segments(chain([first], blocks), size, overlap)
    ):
        if tail is not None:
            voice[:overlap] = tail + fade * (voice[:overlap] - tail)
        end = len(voice) if last else size - overlap
        tail = voice[end:]
        yield Stems(voice[:end], mixture[:end] - voice[:end], source.rate)


def _segments(blocks: Iterable[Array], size: int, overlap: int) -> Iterator[tuple[Array, bool]]:
    """Each segment, channel by channel in memory, and whether it is the last."""
    segment, filled = None, 0
    for block in blocks:
        while len(block):
            if segment is None or filled == size:
                fresh = np.empty((size, block.shape[1]), np.float32, order="F")
                if segment is not None:
                    fresh[:overlap], filled = segment[-overlap:], overlap
                    yield segment, False
                segment = fresh
            count = min(len(block), size - filled)
            segment[filled : filled + count], block = block[:count], block[count:]
            filled += count
    if segment is not None:
        yield segment[:filled], True


def _uniform(source: AudioSource) -> Iterator[Array]:
    """The blocks, with the first one's rate and channels. In joined files both can change."""
    channels = 0
    for (rate, count), run in groupby(source.blocks(), key=lambda block: (block[1], block[0].shape[1])):
        channels = channels or count
        if count not in (1, channels):
            raise AudioError(
                f"{source.name} changes from {channels} to {count} channels; convert it to one layout first"
            )
        blocks: Iterable[Array] = (samples for samples, _ in run)
        if rate != source.rate:
            blocks = _resampled(blocks, soxr.ResampleStream(rate, source.rate, count), count)
        yield from (np.broadcast_to(block, (len(block), channels)) for block in blocks if len(block))


def _resampled(blocks: Iterable[Array], resampler: soxr.ResampleStream, channels: int) -> Iterator[Array]:
    for block in blocks:
        yield resampler.resample_chunk(np.ascontiguousarray(block))
    yield resampler.resample_chunk(np.empty((0, channels), np.float32), last=True)
