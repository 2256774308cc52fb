"""Files, pipes and arrays as one stream of checked sample blocks, in flat memory.

Audio has 1 to 64 channels and a rate from 1 kHz to 768 kHz. Anything beyond that is refused.
"""

import io
import math
import os
import warnings
from collections.abc import Iterator
from itertools import groupby
from typing import BinaryIO, TypeAlias, cast

import numpy as np
import soxr
from numpy.typing import ArrayLike

from fastaeg.arrays import Array
from fastaeg.audio.mono import MonoResampler
from fastaeg.audio.samples import as_columns, as_rate, as_samples, block_samples
from fastaeg.errors import AudioError, AudioWarning

__all__ = ["Audio", "AudioSource", "MonoResampler", "as_samples", "load_audio"]

Audio: TypeAlias = str | os.PathLike[str] | ArrayLike | BinaryIO

# Wide stereo effects cancel for a moment in ordinary music, which is not worth a note.
_NOTED_INVERTED_SHARE = 0.25


class AudioSource:
    """A path, a binary file object, or an array shaped (samples,) or (samples, channels) with its rate.

    A file is opened when `blocks` or `mono` is iterated. Each pass sets these anew:

    - `seconds`: the length read so far, by counting samples.
    - `rate`: the rate in Hz of the first block.
    - `notes`: what was skipped, missing or repaired.
    - `tags`: a file's tags, by lower-case name.
    - `hash`: with `hashed=True`, a file's `audio_hash` once it is read to the end; otherwise None.
    """

    def __init__(self, audio: Audio, sample_rate: int | None = None, *, hashed: bool = False) -> None:
        self.notes: list[str] = []
        self.seconds = 0.0
        self.rate = 0
        self.hash: str | None = None
        self.tags: dict[str, str] = {}
        self._hashed = hashed
        self._audio: str | BinaryIO | Array
        if isinstance(audio, str | os.PathLike):
            self._audio = self.name = os.fsdecode(audio)
        elif hasattr(audio, "read"):
            name = getattr(audio, "name", None)
            self._audio, self.name = (
                cast(BinaryIO, audio),
                name if isinstance(name, str) else "the audio stream",
            )
            if isinstance(audio, io.TextIOBase):
                raise AudioError(f"{self.name} is open as text; open it with mode 'rb'")
        else:
            self.name = "the audio array"
            self._audio = as_columns(audio, self.name)
            if not len(self._audio):
                raise AudioError(f"{self.name} is empty")
            if sample_rate is None:
                raise AudioError(f"{self.name} needs sample_rate=, in Hz")
            self.rate = as_rate(sample_rate, self.name)
            return
        if sample_rate is not None:
            raise AudioError(f"{self.name} states its own sample rate; sample_rate= is only for arrays")

    def blocks(self) -> Iterator[tuple[Array, int]]:
        """Yield (samples, rate): float32 shaped (n, channels), at the native rate, in any memory order.

        The rate and the number of channels can change from block to block, as in joined files.
        """
        self.notes.clear()
        self.seconds, self.hash = 0.0, None
        for rate, run in groupby(self._unchecked_blocks(), key=lambda block: block[1]):
            as_rate(rate, self.name)
            start, count = self.seconds, 0
            if not start:
                self.rate = rate
            for block, _ in run:
                count += len(block)
                self.seconds = start + count / rate
                yield as_samples(block, self.name), rate

    def mono(self, rate: int | None = None, highest_hz: float = math.inf) -> Iterator[Array]:
        """Yield the channel mean as C-contiguous float32 blocks, at `rate` or else the first block's.

        `highest_hz` is that of `MonoResampler`.
        """
        inverted = 0.0
        for rate_in, run in groupby(self.blocks(), key=lambda block: block[1]):
            resampler = MonoResampler(rate_in, self.rate if rate is None else rate, highest_hz)
            for samples, _ in run:
                if len(ready := resampler.push_samples(samples)):
                    yield ready
            if len(ready := resampler.flush()):
                yield ready
            inverted += resampler.inverted_seconds
        if inverted > _NOTED_INVERTED_SHARE * self.seconds:
            self.notes.append(f"the channels cancel for {inverted:.1f} s, so the opposed ones were inverted")

    def warn(self) -> None:
        """Raise each note as an `AudioWarning`."""
        for note in self.notes:
            warnings.warn(f"{self.name}: {note}", AudioWarning, stacklevel=3)

    def _unchecked_blocks(self) -> Iterator[tuple[Array, int]]:
        if isinstance(self._audio, np.ndarray):
            size = block_samples(self._audio.shape[1])
            for start in range(0, len(self._audio), size):
                yield self._audio[start : start + size], self.rate
            return
        from fastaeg.audio.decode import Decoder  # arrays need no PyAV

        decoder = Decoder(self._audio, self.name, self.notes, hashed=self._hashed)
        yield from decoder.blocks()
        self.hash, self.tags = decoder.hash, decoder.tags


def load_audio(
    path: str | os.PathLike[str] | BinaryIO, *, sample_rate: int | None = None, mono: bool = True
) -> tuple[Array, int]:
    """Read a whole audio file, and return (samples, rate).

    Samples are float32, shaped (n,) if `mono` and (n, channels) if not. They are resampled to
    `sample_rate` if one is given. Damage that can be skipped gives an `AudioWarning`.

    >>> samples, rate = load_audio("examples/calm.ogg", sample_rate=22050)
    """
    source = AudioSource(path)
    rate = None if sample_rate is None else as_rate(sample_rate, "the output")
    parts = list(source.mono(rate)) if mono else _channel_parts(source, rate)
    source.warn()
    return np.concatenate(parts or [np.empty(0, np.float32)]), rate or source.rate


def _channel_parts(source: AudioSource, rate: int | None) -> list[Array]:
    """The stretches of one rate and layout, all brought to one rate and the most channels."""
    parts = []
    for (rate_in, _), run in groupby(source.blocks(), key=lambda block: (block[1], block[0].shape[1])):
        part, rate_out = np.concatenate([samples for samples, _ in run]), rate or source.rate
        parts.append(part if rate_in == rate_out else soxr.resample(part, rate_in, rate_out))
    counts = {part.shape[1] for part in parts}
    if len(counts - {1}) > 1:
        raise AudioError(f"{source.name} changes between {sorted(counts)} channels; load it with mono=True")
    return [np.broadcast_to(part, (len(part), max(counts))) for part in parts]
