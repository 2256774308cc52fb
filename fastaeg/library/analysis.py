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
        return Reading(
            source.hash, theta, source.seconds, *_title_and_artist(source.tags), tuple(source.notes)
        )
    except AudioError as error:
        return Reading(error=error.with_traceback(None))


def identify_file(path: str) -> Reading:
    """Hash a file without decoding it."""
    from fastaeg.audio.decode import identify

    try:
        _require_file(path)
        audio_hash, tags = identify(path)
        return Reading(audio_hash, None, 0.0, *_title_and_artist(tags))
    except AudioError as error:
        return Reading(error=error.with_traceback(None))


def _require_file(path: str) -> None:
    if os.path.exists(path) and not (Path(path).is_file() or Path(path).is_dir()):  # noqa: PTH110 - never raises
        raise AudioError(f"{path} is a pipe or a device; a library holds only files")


def _title_and_artist(tags: dict[str, str]) -> tuple[str | None, str | None]:
    return tags.get("title"), tags.get("artist")
