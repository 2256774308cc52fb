"""Decode audio files with PyAV, and identify them by their audio packets."""

import hashlib
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import av
import numpy as np
from av.audio.codeccontext import AudioCodecContext
from av.audio.frame import format_dtypes
from av.audio.stream import AudioStream
from av.container import InputContainer

from fastaeg.arrays import Array
from fastaeg.audio.reader import BUFFER_BYTES, Reader, open_parts
from fastaeg.audio.samples import MIN_RATE, block_samples
from fastaeg.errors import AudioError

# Without protocols, a playlist that is named like audio cannot open the files or addresses it lists.
# FFmpeg searches PCM for disguised DTS; its default of 32 packets takes longer than decoding a short file.
_FILE_OPTIONS = {"protocol_whitelist": "none", "max_probe_packets": "3"}
_PIPE_OPTIONS = _FILE_OPTIONS | {"analyzeduration": "1", "max_probe_packets": "1"}
_PIPE_BLOCK_SECONDS = 0.1
# Opening a file would otherwise unpack its cover art.
_NO_PICTURES = {"max_pixels": "1"}
# PyAV 19 always reads tags this way, and has no such argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}

# Formats that state their true length, and the seconds by which codec padding can make it differ.
_LENGTH_SLACK = {"flac": 0.001, "aiff": 0.25, "ogg": 0.25, "mov": 0.25, "mp3": 0.25}

# Freeing one large block teaches glibc's allocator to keep its memory. Otherwise every block of audio
# would be mapped and paged in afresh, which costs a tenth of the decoding time.
np.empty(24 << 20, np.uint8)


class Decoder:
    """One pass over a file or pipe. What was skipped or missing is added to `notes`."""

    def __init__(
        self, audio: str | os.PathLike[str] | BinaryIO, name: str, notes: list[str], *, hashed: bool = False
    ) -> None:
        self._audio, self._name, self._notes = audio, name, notes
        self._digest = hashlib.sha256() if hashed else None
        self._damaged = 0
        self.tags: dict[str, str] = {}  # of the first part, by lower-case name

    @property
    def hash(self) -> str | None:
        """The hash of the packets read so far, if one was asked for."""
        return self._digest.hexdigest()[:32] if self._digest else None

    def blocks(self) -> Iterator[tuple[Array, int]]:
        """Yield (samples, rate), with samples shaped (n, channels) in the codec's own dtype, unchecked."""
        total = 0.0
        for reader, container, stream in self._streams():
            seconds = 0.0
            for frame in self._gather(reader, container, stream):
                seconds += frame.samples / frame.sample_rate
                yield _samples(frame), frame.rate
            if reader.seekable():
                self._check_length(container, stream, seconds)
            elif not seconds and container.format.name.startswith("mov"):
                reader.raise_failure()
                raise AudioError(f"{self._name} is an MP4 with its index at the end; pass a file, not a pipe")
            total += seconds
        if not total:
            raise AudioError(f"{self._name} holds no audio that can be decoded")
        if self._damaged:
            self._notes.append(f"skipped {self._damaged} damaged packet{'s' * (self._damaged > 1)}")

    def read_packets(self) -> None:
        """Pass over the input without decoding it."""
        sizes = (packet.size for _, file, stream in self._streams() for packet in self._packets(file, stream))
        if not sum(sizes):
            raise AudioError(f"{self._name} holds no audio")

    def _streams(self) -> Iterator[tuple[Reader, InputContainer, AudioStream]]:
        with open_parts(self._audio, self._name) as readers:
            for index, reader in enumerate(readers):
                try:
                    container, stream = _open(reader, self._name)
                except AudioError:
                    if len(readers) == 1:
                        raise
                    self._notes.append(f"skipped part {index + 1} of {len(readers)}, which cannot be read")
                    continue
                if not index:
                    self.tags = _tags(container, stream)
                with container:
                    yield reader, container, stream
                reader.raise_failure()

    def _packets(self, container: InputContainer, stream: AudioStream) -> "Iterator[av.Packet[AudioStream]]":
        digest = self._digest
        try:
            if digest is None:
                yield from container.demux(stream)
                return
            # The same PCM bytes at another rate are other audio.
            digest.update(f"{stream.codec_context.sample_rate} {stream.codec_context.channels}".encode())
            for packet in container.demux(stream):
                if packet.size:
                    digest.update(packet)
                yield packet
        except av.FFmpegError as error:
            self._notes.append(f"only the start was read; the rest cannot be ({error.strerror})")

    def _gather(
        self, reader: Reader, container: InputContainer, stream: AudioStream
    ) -> Iterator[av.AudioFrame]:
        """Decode, and join the codec's small frames into blocks. This loop runs once per packet."""
        codec = _codec(reader, stream)
        decode = codec.decode
        size = block_samples(codec.channels)
        if not reader.seekable():
            size = int(max(codec.sample_rate, MIN_RATE) * _PIPE_BLOCK_SECONDS)
        fifo = av.AudioFifo()
        for packet in self._packets(container, stream):
            try:
                frames = decode(packet)
            except av.FFmpegError:
                self._damaged += 1
                continue
            for frame in frames:
                frame.pts = None  # the FIFO refuses gaps in time
                try:
                    fifo.write(frame)
                except ValueError:  # the rate, layout or sample format changed
                    yield from fifo.read_many(size, partial=True)
                    fifo = av.AudioFifo()
                    fifo.write(frame)
            if fifo.samples >= size:
                yield from fifo.read_many(size)
        yield from fifo.read_many(size, partial=True)

    def _check_length(self, container: InputContainer, stream: AudioStream, seconds: float) -> None:
        """Note audio that was cut off, or that the demuxer dropped without an error."""
        kind = container.format.name.partition(",")[0]
        # An mp3's length is a guess unless it has a Xing header, which shows as an encoder delay.
        if kind not in _LENGTH_SLACK or (kind == "mp3" and not stream.start_time):
            return
        stated = float((stream.duration or 0) * (stream.time_base or 0))
        if seconds < stated - _LENGTH_SLACK[kind]:
            self._notes.append(f"cut short or damaged: read {seconds:.2f} s of a stated {stated:.2f} s")


def identify(path: str | os.PathLike[str]) -> tuple[str, dict[str, str]]:
    """Return a file's `audio_hash` and its tags, without decoding it."""
    decoder = Decoder(path, os.fspath(path), [], hashed=True)
    decoder.read_packets()
    assert decoder.hash is not None
    return decoder.hash, decoder.tags


def audio_hash(path: str | os.PathLike[str]) -> str:
    """Identify a file's audio. Tags, cover art and the file's name play no part."""
    return identify(path)[0]


def _open(reader: Reader, name: str) -> tuple[InputContainer, AudioStream]:
    if not reader.magic:
        raise AudioError(f"{name} is empty")
    options = _FILE_OPTIONS if reader.seekable() else _PIPE_OPTIONS
    # Left to guess, FFmpeg tries every format on the tag's cover art, which can take longer than decoding.
    kind = "mp3" if reader.starts_as_tagged_mp3() else None
    try:
        container = av.open(reader, "r", kind, _NO_PICTURES, options, buffer_size=BUFFER_BYTES, **_ANY_TAGS)
    except av.FFmpegError as error:
        reader.raise_failure()
        raise AudioError(f"{name} is not audio in a known format, or its header is damaged") from error
    stream = container.streams.best("audio")
    if not isinstance(stream, AudioStream) or stream.codec_context is None:
        container.close()
        reader.raise_failure()
        raise AudioError(f"{name} holds no audio that can be decoded")
    return container, stream


def _tags(container: InputContainer, stream: AudioStream) -> dict[str, str]:
    found = stream.metadata | container.metadata  # Ogg keeps its tags on the stream
    return {
        name.lower(): text.encode(errors="surrogateescape").decode(errors="replace")
        for name, text in found.items()
    }


def _samples(frame: av.AudioFrame) -> Array:
    if frame.format.name not in format_dtypes:  # 64-bit integers, of which PyAV makes no array
        (frame,) = av.AudioResampler("flt").resample(frame)
    planes = frame.to_ndarray()
    return planes.T if frame.format.is_planar else planes.reshape(frame.samples, -1)


def _codec(reader: Reader, stream: AudioStream) -> AudioCodecContext:
    codec = stream.codec_context
    if reader.magic != b"RIFX" or not codec.name.endswith("le"):
        return codec
    # FFmpeg parses big-endian WAV, but then picks the little-endian decoder.
    swapped = av.CodecContext.create(codec.name.removesuffix("le") + "be", "r")
    assert isinstance(swapped, AudioCodecContext)
    swapped.sample_rate, swapped.layout = codec.sample_rate, codec.layout
    return swapped
