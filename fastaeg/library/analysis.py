"""The work on one file. It touches no database, and its arguments and results can be pickled."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from fastaeg.arrays import Array
from fastaeg.audio.source import AudioSource
from fastaeg.emotion.encoder import Encoder, theta_of
from fastaeg.errors import AudioError


class Stamp(NamedTuple):
    """What shows, without opening a file, that it has not changed."""

    size: int
    mtime: float
    ctime: float

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_size, status.st_mtime, status.st_ctime)


class Reading(NamedTuple):
    """What one pass over a file found: a `hash`, or an `error`."""

    hash: str | None = None
    theta: Array | None = None
    seconds: float = 0.0
    title: str | None = None
    artist: str | None = None
    notes: tuple[str, ...] = ()
    error: AudioError | None = None


# Like the built-in `map`: results come in the order of the paths.
FileMap: TypeAlias = Callable[[Callable[[str], Reading], list[str]], Iterable[Reading]]


def analyse_file(encoder: Encoder, path: str) -> Reading:
    """Decode a file once, for both its theta and its hash."""
    source = AudioSource(path, hashed=True)
    try:
        _require_file(path)
        theta = theta_of(encoder, source).astype(np.float32)
        return Reading(source.hash, theta, source.seconds, *_title_and_artist(path), tuple(source.notes))
    except AudioError as error:
        return Reading(error=error.with_traceback(None))


def identify_file(path: str) -> Reading:
    """Hash a file without decoding it."""
    from fastaeg.audio.decode import audio_hash

    try:
        _require_file(path)
        return Reading(audio_hash(path), None, 0.0, *_title_and_artist(path))
    except AudioError as error:
        return Reading(error=error.with_traceback(None))


def _require_file(path: str) -> None:
    if os.path.exists(path) and not (Path(path).is_file() or Path(path).is_dir()):  # noqa: PTH110 - never raises
        raise AudioError(f"{path} is a pipe or a device; a library holds only files")


def _title_and_artist(path: str) -> tuple[str | None, str | None]:
    import av

    from fastaeg.audio.reader import open_parts

    options = {"protocol_whitelist": "none", "analyzeduration": "1", "max_probe_packets": "1"}
    tags: dict[str, str] = {}
    with open_parts(path, path) as (reader, *_):
        try:
            with av.open(reader, "r", container_options=options, metadata_errors="replace") as container:
                # Ogg keeps its tags on the stream.
                for found in (*(stream.metadata for stream in container.streams.audio), container.metadata):
                    tags |= {name.lower(): text for name, text in found.items()}
        except av.FFmpegError:
            pass  # the audio was read, so the track merely lacks a title
        reader.raise_failure()
    return tags.get("title"), tags.get("artist")
