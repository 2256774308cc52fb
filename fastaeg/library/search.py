"""From stored thetas to tracks: all of them, the best for a query, or a path between two moods."""

import math
import os
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastaeg.arrays import Array
from fastaeg.emotion import retrieval
from fastaeg.emotion.model import EmotionModel
from fastaeg.emotion.result import Emotion
from fastaeg.errors import InputError
from fastaeg.library.thetas import EncoderKey, Thetas

Mood: TypeAlias = str | Sequence[float]

# Each word's direction in degrees from positive valence towards positive arousal, as on the circumplex.
_MOOD_ANGLES = {
    "pleasant": 0, "cheerful": 25, "happy": 45, "excited": 65, "energetic": 90, "tense": 115, "anger": 135,
    "angry": 135, "dark": 180, "sad": 225, "gloomy": 225, "sleepy": 270, "relaxed": 300, "calm": 315,
    "peaceful": 315, "content": 340,
}  # fmt: skip
_MOOD_RADIUS = 0.7
_LISTING_ROWS = 4096


class Track(NamedTuple):
    """One file of a track. `title` and `artist` are its tags at the last scan, if it had them."""

    path: str
    hash: str
    title: str | None
    artist: str | None
    seconds: float
    emotion: Emotion


def point_of(mood: Mood) -> Array:
    """Return (valence, arousal) of such a pair, or of mood words, which are averaged."""
    if not isinstance(mood, str):
        if np.shape(mood) != (2,) or not all(isinstance(value, Real) and -1 <= value <= 1 for value in mood):
            raise InputError(
                f"a mood is a string of words, or valence and arousal as two numbers in -1..1; got {mood!r}"
            )
        return np.array(mood, np.float64)
    angles = []
    for word in mood.casefold().replace(",", " ").split() or [mood]:
        if word not in _MOOD_ANGLES:
            raise InputError(f"{word!r} is not one of the mood words: {', '.join(sorted(_MOOD_ANGLES))}")
        angles.append(math.radians(_MOOD_ANGLES[word]))
    return np.asarray(_MOOD_RADIUS * np.mean([np.cos(angles), np.sin(angles)], axis=1))


class Collection:
    """The tracks that one model's encoder has analysed. Valid within one transaction.

    A slot can lack a file: a rated track keeps its theta after its file is pruned.
    """

    def __init__(self, db: sqlite3.Connection, model: EmotionModel) -> None:
        self._db, self._model = db, model
        self._thetas = Thetas(db, EncoderKey.of(model.encoder_))
        self._matrix = self._thetas.matrix()

    def all(self) -> Iterator[Track]:
        cursor = self._db.execute(
            """SELECT slot, path, hash, title, artist, seconds FROM files JOIN tracks ON id = files.track
            JOIN slots ON slots.track = id AND encoder = ? ORDER BY path""",
            (self._thetas.id,),
        )
        while rows := cursor.fetchmany(_LISTING_ROWS):
            means, covariances = self._model.aeg_.predict(self._matrix[[row[0] for row in rows]])
            for row, mean, covariance in zip(rows, means.clip(-1, 1).tolist(), covariances, strict=True):
                yield _as_track(row[1:], Emotion(mean[0], mean[1], covariance))

    def near(self, point: Array, n: int) -> list[Track]:
        return self._best(point, n, None)

    def like(self, theta: Array, audio_hash: str, n: int) -> list[Track]:
        return self._best(retrieval.Example(theta), n, self._thetas.slot(audio_hash))

    def between(self, start: Array, end: Array, n: int) -> list[Track]:
        """The nearest unused track to each of `n` evenly spaced points, in order along the line."""
        means = self._matrix @ self._model.aeg_.means_.astype(np.float32)
        valence, arousal = np.ascontiguousarray(means.T)
        chosen: list[Track] = []
        for goal_valence, goal_arousal in np.linspace(start, end, min(n, len(means))).tolist():
            distances, track = (valence - goal_valence) ** 2 + (arousal - goal_arousal) ** 2, None
            while track is None and distances[slot := int(distances.argmin())] < np.inf:
                distances[slot] = valence[slot] = np.inf
                track = self._track(slot)
            if track is not None:
                chosen.append(track)
        return sorted(chosen, key=lambda t: (end - start) @ (t.emotion.valence, t.emotion.arousal))

    def _best(self, query: retrieval.Query, n: int, excluded: int | None) -> list[Track]:
        tracks: list[Track] = []
        asked = 0
        while len(tracks) < n and asked < len(self._matrix):
            asked = min(max(2 * n + 16, 8 * asked), len(self._matrix))
            slots = retrieval.search(self._matrix, self._model.aeg_, query, n=asked)[0].tolist()
            tracks = list(islice(filter(None, (self._track(slot) for slot in slots if slot != excluded)), n))
        return tracks

    def _track(self, slot: int) -> Track | None:
        rows = self._db.execute(
            """SELECT path, hash, title, artist, seconds FROM slots JOIN tracks ON id = slots.track
            JOIN files ON files.track = id WHERE encoder = ? AND slot = ? ORDER BY path""",
            (self._thetas.id, slot),
        ).fetchall()
        if not rows:
            return None
        row = next((row for row in rows if os.path.exists(row[0])), rows[0])  # noqa: PTH110 - bytes
        return _as_track(row, self._model.emotion_of(self._matrix[slot]))


def _as_track(row: Sequence[Any], emotion: Emotion) -> Track:
    path, audio_hash, title, artist, seconds = row
    return Track(os.fsdecode(path), audio_hash, title, artist, seconds, emotion)
