"""Find the audio files in folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fastaeg.errors import InputError

AUDIO_SUFFIXES = frozenset({
    ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".alac", ".ape", ".au", ".caf", ".dff", ".dsf", ".flac",
    ".m4a", ".m4b", ".mka", ".mp2", ".mp3", ".mp4", ".mpc", ".oga", ".ogg", ".opus", ".rf64", ".spx",
    ".tak", ".tta", ".w64", ".wav", ".wave", ".weba", ".webm", ".wma", ".wv",
})  # fmt: skip


def refuse_empty(path: str | os.PathLike[str]) -> None:
    """pathlib would take an empty path, such as an unset variable gives, for the current folder."""
    if not os.fspath(path):
        raise InputError("a path is empty; write . for the current folder")


def find_audio(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Yield each path that is not a folder, and the audio files under each one that is, sorted by name.

    Inside folders, hidden entries, pipes and devices are skipped. Links are followed, and each folder
    is entered once. A folder that cannot be listed and a broken link named like audio are yielded too,
    so that reading them reports the cause.
    """
    entered: set[str] = set()
    for path in paths:
        refuse_empty(path)
        if os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, this never raises
            yield from _walk(Path(path), entered)
        else:
            yield Path(path)


def _walk(folder: Path, entered: set[str]) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if real in entered:
        return
    entered.add(real)
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        path = folder / entry.name
        named_as_audio = path.suffix.lower() in AUDIO_SUFFIXES
        try:
            is_folder = entry.is_dir()
            wanted = named_as_audio and (entry.is_file() or not path.exists())
        except OSError:  # a link that loops, or that leads somewhere forbidden
            is_folder, wanted = False, named_as_audio
        if is_folder:
            yield from _walk(path, entered)
        elif wanted:
            yield path
