"""The recordings that remixes are made from, at 16 kHz, divided into fitting and validation parts."""

import csv
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from benchmarks import corpora
from fastaeg.arrays import Array

from .effects import RATE

VALIDATION_SINGERS = frozenset({"ariel", "bug"})
VALIDATION_ARTIST_STRIDE = 12
LABEL_HOP = RATE // 50


class Karaoke(NamedTuple):
    """A MIR-1K clip. Each field has one value a sample; pitch is a MIDI number, 0 where unvoiced."""

    voice: Array
    backing: Array
    pitch: Array


def read_karaoke(clip: corpora.SungClip) -> Karaoke:
    backing, voice = np.ascontiguousarray(soundfile.read(clip.path, dtype="float32")[0].T)
    labels = np.loadtxt(clip.pitch_path, dtype=np.float32)
    # The first label is centred one hop into the clip.
    nearest = np.clip((np.arange(len(voice)) - LABEL_HOP // 2) // LABEL_HOP, 0, len(labels) - 1)
    return Karaoke(voice, backing, labels[nearest])


def read_instrumental(clip: corpora.RatedClip) -> Array:
    """A MUSIFEAST clip as (2, samples)."""
    audio, rate = soundfile.read(clip.path, dtype="float32", always_2d=True)
    return soxr.resample(audio, rate, RATE).T[[0, -1]]


def karaoke(*, validation: bool) -> list[Karaoke]:
    clips = corpora.mir1k("train")
    return [read_karaoke(clip) for clip in clips if (clip.singer in VALIDATION_SINGERS) == validation]


def without_vocalisation(clips: list[corpora.RatedClip]) -> list[corpora.RatedClip]:
    """A quarter of MUSIFEAST has wordless singing or shouts, which must not pass for accompaniment."""
    with clips[0].path.with_name("_MUSIFEAST17_metadata.csv").open(encoding="utf-8-sig", newline="") as file:
        clean = {row["CLIP_NAME"] for row in csv.DictReader(file) if row["VOCALISATION"] == "no"}
    return [clip for clip in clips if clip.clip in clean]


def instrumentals(*, validation: bool) -> list[Array]:
    return [
        read_instrumental(clip)
        for clip in without_vocalisation(corpora.musifeast("train"))
        if (clip.artist_id % VALIDATION_ARTIST_STRIDE == 0) == validation
    ]
