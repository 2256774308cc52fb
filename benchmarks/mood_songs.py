"""4Q as the mood classifier sees it. Separating is slow, so features are kept in $FASTAEG_CORPORA/4q."""

import hashlib

import numpy as np

from benchmarks.corpora import Split, four_q
from fastaeg.arrays import Array
from fastaeg.atomic import replacing
from fastaeg.audio.clip_features import FEATURE_VERSION
from fastaeg.audio.separation.prior import WEIGHTS
from fastaeg.audio.source import AudioSource
from fastaeg.emotion.classifier import extract
from fastaeg.emotion.labels import Labelling
from fastaeg.errors import AudioError


def prior_fingerprint() -> str:
    return hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()[:16]


def songs_of(split: Split) -> tuple[list[Array], Labelling]:
    """Return each song's features, and the moods grouped by artist."""
    clips = four_q(split)
    folder = clips[0].path.parents[2] / f"clip-features-{FEATURE_VERSION}-{prior_fingerprint()}"
    folder.mkdir(exist_ok=True)
    kept = {clip.path: folder / f"{clip.clip}.npy" for clip in clips}
    missing = [audio for audio, path in kept.items() if not path.exists()]
    for audio, song in zip(missing, extract(list(map(AudioSource, missing))), strict=True):
        if isinstance(song, AudioError):
            raise song
        with replacing(kept[audio]) as draft, draft.open("wb") as file:
            np.save(file, song)
    labelling = Labelling.of([clip.mood for clip in clips], [clip.artist_id for clip in clips], len(clips))
    return [np.load(path) for path in kept.values()], labelling
