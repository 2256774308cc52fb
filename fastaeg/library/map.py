"""The library as one self-contained web page. page/tracks.js reads the data that is packed here."""

import json
import os
import zlib
from base64 import b64encode
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

import numpy as np

from fastaeg.library.search import Track

# The page draws from the numbers alone, and unpacks a block of names when it needs one.
_BLOCK_TRACKS = 500
_UNIT = 10_000


def map_page(tracks: Iterable[Track], folder: str | os.PathLike[str], listener: str | None = None) -> str:
    """Return the text of a page that will be saved in `folder`. Copies of a track appear once."""
    distinct: dict[str, Track] = {}
    for track in tracks:
        if track.hash not in distinct or not os.path.exists(distinct[track.hash].path):  # noqa: PTH110
            distinct[track.hash] = track
    start = os.path.realpath(folder)
    names = [_names(track, start) for track in distinct.values()]
    emotions = (track.emotion for track in distinct.values())
    numbers = np.array([(e.valence, e.arousal, e.valence_sd, e.arousal_sd, e.correlation) for e in emotions])
    lines = [
        json.dumps({"listener": listener, "blockTracks": _BLOCK_TRACKS, "unit": _UNIT}).encode(),
        np.rint(_UNIT * numbers.clip(-3, 3)).astype("<i2").tobytes(),
        *(
            zlib.compress(json.dumps(list(zip(*names[at : at + _BLOCK_TRACKS], strict=True))).encode())
            for at in range(0, len(names), _BLOCK_TRACKS)
        ),
    ]
    # In Base64, no title can be taken for markup.
    data = "\n".join(f'<script type="text/plain">{b64encode(line).decode()}</script>' for line in lines)
    script = "\n".join(map(_source, ("tracks.js", "plane.js", "controls.js")))
    return Template(_source("map.html")).substitute(style=_source("map.css"), data=data, script=script)


def _names(track: Track, start: str) -> tuple[str, ...]:
    path = Path(track.path)
    if path.anchor == Path(start).anchor:
        url = quote(os.fsencode(os.path.relpath(path, start).replace(os.sep, "/")))
    else:
        url = path.as_uri()
    texts = (track.title or path.stem, track.artist or "", path.parent.name)
    return track.hash, url, *(text.encode(errors="replace").decode() for text in texts)


def _source(name: str) -> str:
    return (files("fastaeg.library") / "page" / name).read_text("utf-8")
