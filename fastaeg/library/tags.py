"""fastaeg's tags in an audio file. They are changed in a copy, which is checked before it takes over."""

import math
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fastaeg.atomic import replacing
from fastaeg.errors import AudioError, MissingExtraError

try:
    import mediafile
    from mutagen.id3 import ID3, TXXX
except ImportError as error:
    raise MissingExtraError("Tagging", "tags") from error

if TYPE_CHECKING:
    from fastaeg.emotion.result import Emotion

Values: TypeAlias = Mapping[str, float | str]

PLACES = 3
# More than the stretch at a file's end in which mutagen looks for ID3v1.
_ID3V1_COVER = 256


def _styles(name: str) -> list[Any]:
    return [
        mediafile.MP3DescStorageStyle(name, float_places=PLACES),
        mediafile.MP4StorageStyle(f"----:com.apple.iTunes:{name}", float_places=PLACES),
        mediafile.StorageStyle(name, float_places=PLACES),
        mediafile.ASFStorageStyle(name, float_places=PLACES),
    ]


class _ScoreField(mediafile.MediaField):  # type: ignore[misc]
    """Text that is no score reads as missing, where mediafile would make it 0, which means neutral."""

    def __get__(self, media: Any, owner: object = None) -> float | None:
        try:
            value = float(super().__get__(media, owner))
        except (TypeError, ValueError):
            value = math.nan
        return value if -1 <= value <= 1 else None


FIELDS = {
    "fastaeg_valence": _ScoreField(*_styles("FASTAEG_VALENCE")),
    "fastaeg_arousal": _ScoreField(*_styles("FASTAEG_AROUSAL")),
    "fastaeg_mood": mediafile.MediaField(*_styles("FASTAEG_MOOD")),
}


def values_of(emotion: "Emotion") -> Values:
    scores = (round(value, PLACES) + 0.0 for value in (emotion.valence, emotion.arousal))  # never -0
    return dict(zip(FIELDS, (*scores, emotion.mood), strict=True))


def read_tags(path: str | os.PathLike[str]) -> Values:
    """Return those of fastaeg's tags that the file has."""
    with _explained(path):
        return _ours(_open(path))


def write_tags(path: str, values: Values, audio_hash: str | None = None, *, dry_run: bool = False) -> bool:
    """Make `values` the file's only fastaeg tags, and return whether that changes it.

    `audio_hash` is the audio that the values describe. If this raises `AudioError`, the file is as it was.
    """
    with _explained(path):
        status, media = Path(path).stat(), _open(path)
        if _ours(media) == values and (values or not any(map(_is_ours, media.mgfile.keys()))):
            return False
        if obstacle := _obstacle(path, status, media):
            raise AudioError(f"cannot tag {path}: {obstacle}")
        if dry_run:
            return True
        with replacing(path) as draft:
            draft.touch(0o600)
            shutil.copyfile(path, draft)
            _save(draft, values)
            _copy_attributes(path, status, draft)
            if fault := _fault(path, media, draft, values, audio_hash):
                raise AudioError(f"cannot tag {path}: {fault}")
            if Path(path).stat().st_ctime_ns != status.st_ctime_ns:
                raise AudioError(f"cannot tag {path}: another program is changing it; try again")
    return True


@contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except mediafile.FileTypeError as error:
        raise AudioError(f"cannot tag {path}: its format is not one that takes fastaeg's tags") from error
    except (mediafile.UnreadableFileError, OSError) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "message", error)
        raise AudioError(f"cannot tag {path}: {cause}") from error


def _open(path: str | os.PathLike[str]) -> Any:
    if not stat.S_ISREG(Path(path).stat().st_mode):  # opening a pipe could wait for ever
        raise AudioError(f"cannot tag {path}: it is not a regular file")
    return mediafile.MediaFile(os.fspath(path))


def _ours(media: Any) -> Values:
    return {name: value for name, field in FIELDS.items() if (value := field.__get__(media)) is not None}


def _is_ours(key: str) -> bool:
    return key.rpartition(":")[2].lower() in FIELDS


def _others(media: Any) -> dict[str, Any]:
    tags = media.mgfile.tags
    if isinstance(tags, ID3):
        # An empty text frame is the same as none. A frame's own == looks only at its text or data.
        return {key: repr(frame) for key, frame in tags.items() if not _is_ours(key) and str(frame)}
    return {key: value for key, value in tags.items() if not _is_ours(key)}


def _obstacle(path: str, status: os.stat_result, media: Any) -> str | None:
    if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
        return "it is read-only"
    if not os.access(Path(path).resolve().parent, os.W_OK):
        return "its folder is read-only, and a safe rewrite needs a copy there"
    if status.st_nlink > 1:
        return f"it has {status.st_nlink} hard links, which a safe rewrite would separate"
    if isinstance(tags := media.mgfile.tags, ID3) and tags.version[:2] == (2, 2):
        return "its ID3v2.2 tags cannot be rewritten as they are; convert them to ID3v2.3 in a tag editor"
    # mutagen reads bad bytes in Vorbis comments as this character, and would save that.
    if media.type in ("flac", "ogg", "opus") and any("\ufffd" in text for _, text in tags):
        return "one of its tags is not valid UTF-8 and would be lost; correct it in a tag editor"
    return None


def _save(draft: Path, values: Values) -> None:
    media, options = _open(draft), dict[str, int | None]()
    if is_id3 := isinstance(tags := media.mgfile.tags, ID3):
        if had_id3v2 := tags.size > 0:
            # Frames that mutagen is not told about are saved byte for byte.
            media.mgfile = type(media.mgfile)(
                draft, known_frames={"TXXX": TXXX}, translate=False, load_v1=False
            )
        else:
            # Players prefer ID3v2, so a new one repeats what ID3v1 says.
            tags.update_to_v23()
        options = {"v2_version": media.mgfile.tags.version[1] if had_id3v2 else 3, "v23_sep": None}
    for name, field in FIELDS.items():
        if name in values:
            field.__set__(media, values[name])
        else:
            field.__delete__(media)
    # mutagen rewrites or removes any ID3v1 tag that it finds, so hide it behind zeros.
    cover = _ID3V1_COVER if is_id3 and media.type == "mp3" else 0
    os.truncate(draft, draft.stat().st_size + cover)
    media.save(**options)
    os.truncate(draft, draft.stat().st_size - cover)


def _copy_attributes(path: str, status: os.stat_result, draft: Path) -> None:
    new = draft.stat()
    if (new.st_uid, new.st_gid) != (status.st_uid, status.st_gid):
        try:
            os.chown(draft, status.st_uid, status.st_gid)
        except PermissionError as error:
            raise AudioError(f"cannot tag {path}: it would lose its owner or group") from error
    shutil.copystat(path, draft)
    os.utime(draft)  # players and backups notice new tags by the time


def _fault(path: str, before: Any, draft: Path, values: Values, audio_hash: str | None) -> str | None:
    from fastaeg.audio import decode

    after = _open(draft)
    if _ours(after) != values:
        return "the new tags did not read back"
    if _others(after) != _others(before):
        return "its other tags would not stay as they are; save it once in a tag editor"
    expected = audio_hash or decode.audio_hash(path)
    try:
        return None if decode.audio_hash(draft) == expected else "its audio would not stay as it is"
    except AudioError:
        return "its audio would become unreadable"
