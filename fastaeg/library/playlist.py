"""M3U8 playlists."""

import os
from collections.abc import Iterable
from pathlib import Path

from fastaeg.library.search import Track


def m3u8(tracks: Iterable[Track], folder: str | os.PathLike[str]) -> str:
    """Return the text of a playlist that will be saved in `folder`."""
    lines, start = ["#EXTM3U"], os.path.realpath(folder)
    for track in tracks:
        label = " - ".join(filter(None, (track.artist, track.title or Path(track.path).stem)))
        label = "".join(c if c.isprintable() else " " for c in label)
        lines += [f"#EXTINF:{round(track.seconds)},{label}", _entry(Path(track.path), start)]
    return "\n".join(lines) + "\n"


def _entry(path: Path, start: str) -> str:
    entry = os.path.relpath(path, start) if path.anchor == Path(start).anchor else str(path)
    if entry != entry.rstrip() or any(
        c < " " or c in "\x85\u2028\u2029" or "\ud800" <= c <= "\udfff" for c in entry
    ):
        return path.as_uri()  # M3U has no other way to escape
    # Players would take these for a comment, an option or a protocol, or would trim them.
    ambiguous = entry[0] in "#-" or entry[0].isspace() or (":" in entry and not Path(entry).is_absolute())
    return os.curdir + os.sep + entry if ambiguous else entry
