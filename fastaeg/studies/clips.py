"""Match the clip names in a study's table to audio files or to rows of features."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from fastaeg.arrays import Array
from fastaeg.audio.files import AUDIO_SUFFIXES, find_audio
from fastaeg.errors import InputError, TableError
from fastaeg.studies.columns import fold
from fastaeg.studies.table import clean_text

_Parts = tuple[str, ...]
# A spreadsheet turns 002 into 2, and pandas turns 2 into 2.0.
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:\.0)?")


def _parts(name: str) -> _Parts:
    return tuple(part for part in clean_text(name).replace("\\", "/").split("/") if part not in ("", "."))


def _split(parts: _Parts) -> tuple[_Parts, str]:
    """A path without its audio extension, and that extension. Any other dot belongs to the name."""
    stem, _, extension = parts[-1].rpartition(".") if parts else ("", "", "")
    if stem and f".{extension.lower()}" in AUDIO_SUFFIXES:
        return (*parts[:-1], stem), extension
    return parts, ""


def plain_spelling(text: str) -> str:
    """One spelling for the names that differ only in case, or in how a whole number is written."""
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else fold(text)


class _Index:
    """Paths by their endings, compared in one spelling."""

    def __init__(self, paths: Sequence[_Parts], spell: Callable[[str], str]) -> None:
        self._spell = spell
        self._endings: dict[_Parts, list[tuple[int, str]]] = defaultdict(list)
        self._wholes: dict[_Parts, list[tuple[int, str]]] = defaultdict(list)
        for i, path in enumerate(paths):
            for stem, extension in self._readings(path):
                self._wholes[stem].append((i, extension))
                for start in range(len(stem)):
                    self._endings[stem[start:]].append((i, extension))

    def find(self, path: _Parts) -> set[int]:
        """The paths that end in `path`, or that it ends in. Either side may lack the extension."""
        found = set()
        for stem, extension in self._readings(path):
            shorter = [hit for start in range(1, len(stem)) for hit in self._wholes.get(stem[start:], ())]
            for i, other in self._endings.get(stem, []) + shorter:
                if other == extension or not other or not extension:
                    found.add(i)
        return found

    def _readings(self, path: _Parts) -> list[tuple[_Parts, str]]:
        # In "a.wav.mp3", the name without its extension is "a.wav".
        readings = {_split(path), (path, "")}
        return [(tuple(map(self._spell, stem)), self._spell(extension)) for stem, extension in readings]


def _match(
    clips: Sequence[str], names: Sequence[str], root: _Parts, origins: Sequence[str] | None, what: str
) -> list[int]:
    """Each clip's position in `names`, which are paths below `root`. The closest spelling decides."""
    paths = [_parts(name) for name in names]
    exact = defaultdict(set)
    for i, path in enumerate(paths):
        exact[path].add(i)
    indexes: dict[Callable[[str], str], _Index] = {}

    def find(path: _Parts) -> set[int]:
        found = exact.get(path)
        for spell in (str, fold, plain_spelling):
            if found:
                return found
            if spell not in indexes:
                indexes[spell] = _Index([root + other for other in paths], spell)
            found = indexes[spell].find(path)
        return found or set()

    def describe(i: int) -> str:
        return (f"{origins[i]}: " if origins and origins[i] else "") + f"clip {clips[i]!r}"

    matches = [sorted(find(_parts(clip))) for clip in clips]
    owners: dict[int, int] = {}
    for i, found in enumerate(matches):
        if not found:
            missing = matches.count([])
            raise TableError(f"{describe(i)} matches no {what} ({missing} of {len(clips)} clips match none)")
        if len(found) > 1:
            raise TableError(
                f"{describe(i)} matches more than one {what}: {names[found[0]]!r} and {names[found[1]]!r}. "
                "Give its full name, with folder and extension"
            )
        # As two clips, one recording could land on both sides of a fold.
        if (owner := owners.setdefault(found[0], i)) != i:
            raise TableError(
                f"{describe(i)} and {describe(owner)} both match {names[found[0]]!r}. Use one name"
            )
    return list(owners)


def match_files(
    clips: Sequence[str], folder: str | os.PathLike[str], origins: Sequence[str] | None = None
) -> list[Path]:
    """The audio file below `folder` that each clip names. `origins` says where, for errors."""
    if not Path(folder).is_dir():
        raise InputError(f"{os.fspath(folder)} is not a folder")
    files = [Path(file) for file in find_audio([folder])]
    names = [file.relative_to(folder).as_posix() for file in files]
    root = _parts(os.path.abspath(folder))  # noqa: PTH100 - resolve() would rename a linked folder
    return [files[i] for i in _match(clips, names, root, origins, f"audio file in {os.fspath(folder)}")]


def match_rows(
    clips: Sequence[str], feature_clips: Sequence[str], origins: Sequence[str] | None = None
) -> Array:
    """Each clip's position in `feature_clips`, by the rules of `match_files`."""
    return np.array(_match(clips, feature_clips, (), origins, "row of features"), np.intp)


def unify_names(names: Sequence[str]) -> list[str]:
    """Give "a" and "a.mp3" the spelling that comes first, unless there is also an "a.wav"."""
    readings = [_split(_parts(name)) for name in names]
    extensions = defaultdict(set)
    for stem, extension in readings:
        if extension:
            extensions[stem].add(extension)
    first: dict[tuple[_Parts, str], str] = {}
    return [
        first.setdefault((stem, extension if len(extensions[stem]) > 1 else ""), name)
        for name, (stem, extension) in zip(names, readings, strict=True)
    ]
