"""Listeners' ratings in the library. They are keyed by the audio's hash, and by no model or path."""

import csv
import os
import re
import sqlite3
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple, TextIO

from fastaeg.csvtext import protect
from fastaeg.errors import InputError
from fastaeg.library.catalogue import paths_of

DEFAULT_LISTENER = "me"
HASH = re.compile("[0-9a-f]{32}")


class Rating(NamedTuple):
    """One listener's rating, in -1..1, of the audio with `hash`; or, without a hash, of the file `path`."""

    listener: str
    valence: float
    arousal: float
    path: str | None = None
    hash: str | None = None

    def check(self) -> None:
        key_of(self.listener)
        if not (HASH.fullmatch(self.hash) if self.hash is not None else self.path):
            raise InputError(f"a rating needs a path, or a hash of 32 hexadecimal digits; got {self.hash!r}")
        for axis, value in (("valence", self.valence), ("arousal", self.arousal)):
            if not -1 <= value <= 1:
                raise InputError(f"the {axis} of {self.path or self.hash} must lie in -1..1, got {value}")


def key_of(listener: str) -> str:
    """Names that differ only in case or in outer spaces are one listener."""
    if not isinstance(listener, str) or not listener.strip() or not listener.isprintable():
        raise InputError(f"a listener's name must be printable text, got {listener!r}")
    return unicodedata.normalize("NFKC", listener).casefold().strip()


def store(db: sqlite3.Connection, rating: Rating) -> None:
    key = key_of(rating.listener)
    db.execute("INSERT OR IGNORE INTO listeners VALUES (NULL, ?, ?)", (key, rating.listener.strip()))
    known = rating.path or next(iter(paths_of(db, str(rating.hash))), None)
    path = os.fsencode(known) if known else None
    db.execute(
        """INSERT INTO ratings (listener, hash, valence, arousal, path)
        SELECT id, ?, ?, ?, ? FROM listeners WHERE key = ?
        ON CONFLICT (listener, hash) DO UPDATE SET valence = excluded.valence, arousal = excluded.arousal,
        path = coalesce(excluded.path, path), time = CURRENT_TIMESTAMP""",
        (rating.hash, float(rating.valence), float(rating.arousal), path, key),
    )


def withdraw(db: sqlite3.Connection, listener: str, audio_hash: str) -> None:
    db.execute("DELETE FROM ratings WHERE listener = ? AND hash = ?", (_id_of(db, listener), audio_hash))


def load(db: sqlite3.Connection, listener: str | None) -> list[Rating]:
    """One listener's ratings or everyone's, each with a current path of its audio, else the last known."""
    rows = db.execute(
        """SELECT name, valence, arousal, coalesce(
            (SELECT files.path FROM tracks JOIN files ON track = tracks.id WHERE tracks.hash = ratings.hash
            AND files.path = ratings.path),
            (SELECT files.path FROM tracks JOIN files ON track = tracks.id WHERE tracks.hash = ratings.hash),
            ratings.path), hash
        FROM ratings JOIN listeners ON id = listener WHERE :id IS NULL OR id = :id ORDER BY key, hash""",
        {"id": None if listener is None else _id_of(db, listener)},
    )
    return [Rating(name, v, a, path and os.fsdecode(path), hashed) for name, v, a, path, hashed in rows]


def write_csv(ratings: Iterable[Rating], file: TextIO) -> None:
    """Write the table that `fastaeg rate --from` reads back exactly."""
    writer = csv.writer(file)
    writer.writerow(("listener", "hash", "path", "valence", "arousal"))
    for rating in ratings:
        # The hash identifies the audio, so a name that is not text can lose its odd characters.
        path = "".join(c if c.isprintable() else "\ufffd" for c in rating.path or "")
        writer.writerow(
            (protect(rating.listener), rating.hash, protect(path), rating.valence, rating.arousal)
        )


def _id_of(db: sqlite3.Connection, listener: str) -> int:
    found = db.execute("SELECT id FROM listeners WHERE key = ?", (key_of(listener),)).fetchone()
    if found is None:
        names = ", ".join(repr(name) for (name,) in db.execute("SELECT name FROM listeners LIMIT 20"))
        raise InputError(
            f"the listener {listener!r} is unknown; "
            + (f"the library has {names}" if names else "add ratings with `fastaeg rate`")
        )
    return int(found[0])
