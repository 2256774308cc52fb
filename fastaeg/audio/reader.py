"""The bytes that FFmpeg is allowed to see: one file or pipe, cut into parts that it can open."""

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from fastaeg.errors import AudioError

BUFFER_BYTES = 2**18

_OGG_FIRST_PAGE = b"OggS\0\2" + bytes(8)  # version 0, the start-of-stream flag, position 0
_OGG_HEADER_BYTES = 27
_ID3V1_BYTES = 128
_ID3V2_HEADER_BYTES = 10
_APE_FOOTER = struct.Struct("<8s4xI4xI8x")


class Reader:
    """A pipe, or the bytes of a file in `span`, as a file object for PyAV.

    PyAV prints or drops an exception raised in a callback, Ctrl-C included. Here it ends the input instead,
    and waits for `raise_failure`.
    """

    def __init__(self, file: BinaryIO, span: range | None = None) -> None:
        self._file, self._span, self._position = file, span, 0
        self._failure: BaseException | None = None
        self._unread = b""
        while len(self._unread) < 4 and (more := self._fetch(4 - len(self._unread))):
            self._unread += more
        self.magic = self._unread
        if span is not None:
            self._unread, self._position = b"", 0
        self.raise_failure()

    def starts_as_tagged_mp3(self) -> bool:
        """Whether a file opens with an ID3v2 tag, and a frame of MPEG layer 3 directly follows that."""
        if self._span is None or not self.magic.startswith(b"ID3"):
            return False
        header = self._fetch(_ID3V2_HEADER_BYTES)
        self._position += sum(byte << 7 * place for place, byte in enumerate(reversed(header[6:])))
        frame, self._position = int.from_bytes(self._fetch(2)), 0
        return frame & 0xFFE6 == 0xFFE2

    def read(self, size: int) -> bytes:
        if self._unread:
            data, self._unread = self._unread[:size], self._unread[size:]
            return data
        return self._fetch(size)

    def seekable(self) -> bool:
        return self._span is not None

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, len(self._span or ()))[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure

    def _fetch(self, size: int) -> bytes:
        if self._failure is not None:
            return b""
        try:
            if self._span is None:
                # `read` would wait for a full buffer.
                return bytes(getattr(self._file, "read1", self._file.read)(size))
            wanted = self._span[self._position : self._position + size]
            self._file.seek(wanted.start)
            data = self._file.read(len(wanted))
        except BaseException as error:
            self._failure = error
            return b""
        self._position += len(data)
        return data


@contextmanager
def open_parts(audio: str | os.PathLike[str] | BinaryIO, name: str) -> Iterator[list[Reader]]:
    """A reader for each link of a chained Ogg file, or one for any other input.

    A file object is read from its position, and is left open.
    """
    try:
        if isinstance(audio, str | os.PathLike):
            with _open_regular(Path(audio), name) as file:
                yield _parts(file)
        else:
            yield _parts(audio)
    except OSError as error:
        raise AudioError(f"{name} cannot be read: {error.strerror or error}") from error


def _open_regular(path: Path, name: str) -> BinaryIO:
    try:
        mode = path.stat().st_mode
    except ValueError as error:
        raise AudioError(f"{name!r} is not a valid file name") from error
    if stat.S_ISDIR(mode):
        os.scandir(path).close()  # a folder that cannot be listed should say so
        raise AudioError(f"{name} is a folder, not an audio file")
    if not stat.S_ISREG(mode):  # opening one could wait for ever
        raise AudioError(f"{name} is a pipe or device, not an audio file")
    return path.open("rb")


def _parts(file: BinaryIO) -> list[Reader]:
    if not (hasattr(file, "seekable") and file.seekable()):
        return [Reader(file)]
    start = file.tell()
    file.seek(0, os.SEEK_END)
    end = file.tell()
    whole = Reader(file, range(start, end))
    if whole.magic.startswith((b"ID3", b"\xff", b"fLaC")):
        return [Reader(file, range(start, _before_end_tags(file, start, end)))]
    if whole.magic != b"OggS":
        return [whole]
    return [Reader(file, range(*link)) for link in pairwise([start, *_later_ogg_links(file, start), end])]


def _before_end_tags(file: BinaryIO, start: int, end: int) -> int:
    """Where mp3 or FLAC audio ends. FFmpeg would take ID3v1 and APEv2 tags behind it for packets."""
    if end - _ID3V1_BYTES > start:
        file.seek(end - _ID3V1_BYTES)
        if file.read(3) == b"TAG":
            end -= _ID3V1_BYTES
    if end - _APE_FOOTER.size > start:
        file.seek(end - _APE_FOOTER.size)
        magic, size, flags = _APE_FOOTER.unpack(file.read(_APE_FOOTER.size))
        size += _APE_FOOTER.size * (flags >> 31)  # the top bit says that the tag has a header too
        if magic == b"APETAGEX" and end - size > start:
            end -= size
    return end


def _later_ogg_links(file: BinaryIO, start: int) -> Iterator[int]:
    """The offsets of all links but the first. FFmpeg stops where a chain changes its rate or codec."""
    page_end = position = start
    while True:
        file.seek(position)
        chunk = file.read(BUFFER_BYTES)
        found = chunk.find(_OGG_FIRST_PAGE)
        if found < 0:
            if len(chunk) <= len(_OGG_FIRST_PAGE):
                return
            position += len(chunk) - len(_OGG_FIRST_PAGE)
            continue
        position += found
        if position != page_end:  # first pages in a row are the streams of one link, such as video and audio
            yield position
        file.seek(position + _OGG_HEADER_BYTES - 1)
        segments = int.from_bytes(file.read(1))
        page_end = position = position + _OGG_HEADER_BYTES + segments + sum(file.read(segments))
