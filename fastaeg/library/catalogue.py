"""Which file holds which track. Paths are stored as the operating system's bytes, so any name survives."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fastaeg.audio.files import refuse_empty
from fastaeg.library.analysis import Reading, Stamp
from fastaeg.library.thetas import EncoderKey, Thetas

_BELOW = "path = ? OR (path >= ? AND path < ?)"


class File(NamedTuple):
    """A file as it was just before it was read. `volume` is the mount point of its drive."""

    path: str
    stamp: Stamp
    volume: str


class Record(NamedTuple):
    """A file as the library knows it. `analysed` is whether the current encoder has its theta."""

    stamp: Stamp
    volume: bytes
    cohort: str | None
    hash: str | None
    status: str
    message: str
    analysed: bool


def canonical(db: sqlite3.Connection, path: str | os.PathLike[str]) -> str:
    """One spelling for a path: without links to folders, unless a scan came to its files through them."""
    refuse_empty(path)
    given, whole = Path(path), os.path.isdir(path)  # noqa: PTH112 - never raises
    real = os.path.realpath(given) if whole else str(Path(os.path.realpath(given.parent), given.name))
    linked = os.path.abspath(given)  # noqa: PTH100 - resolve() would follow the links
    is_alias = linked != real and os.path.realpath(linked) == os.path.realpath(real)
    if is_alias and db.execute(f"SELECT 1 FROM files WHERE {_BELOW}", _span(linked)).fetchone():
        return linked
    return real


def _span(root: str) -> tuple[bytes, bytes, bytes]:
    folder = os.fsencode(root.rstrip(os.sep) + os.sep)
    return os.fsencode(root), folder, folder[:-1] + bytes([folder[-1] + 1])


def volume_of(path: str | os.PathLike[str]) -> str:
    real = Path(os.path.realpath(path))
    return str(next(filter(os.path.ismount, real.parents), real.anchor))


def describe(path: str, status: os.stat_result, volumes: dict[int, str]) -> File:
    """`volumes` remembers each device's mount point from call to call."""
    if status.st_dev not in volumes:
        volumes[status.st_dev] = volume_of(path)
    return File(path, Stamp.of(status), volumes[status.st_dev])


def records(thetas: Thetas, db: sqlite3.Connection, root: str) -> Iterator[tuple[str, Record]]:
    """Yield the known files at or below `root`."""
    rows = db.execute(
        f"""SELECT path, size, mtime, ctime, volume, cohort, hash, status, message, slot IS NOT NULL
        FROM files LEFT JOIN tracks ON id = files.track
        LEFT JOIN slots ON slots.track = files.track AND encoder = ? WHERE {_BELOW}""",
        (thetas.id, *_span(root)),
    )
    for row in rows:
        yield os.fsdecode(row[0]), Record(Stamp(*row[1:4]), *row[4:])


def stored_reading(thetas: Thetas, db: sqlite3.Connection, file: File) -> Reading | None:
    """What analysing the file would find, if it is unchanged and has theta."""
    found = db.execute(
        """SELECT hash, seconds, title, artist FROM files JOIN tracks ON id = track
        WHERE path = ? AND size = ? AND mtime = ? AND ctime = ?""",
        (os.fsencode(file.path), *file.stamp),
    ).fetchone()
    theta = thetas.get(found[0]) if found else None
    return None if theta is None else Reading(found[0], theta, *found[1:])


def resembles_known(db: sqlite3.Connection, stamp: Stamp) -> bool:
    """Whether a known file has this size and time, as after a move."""
    query = "SELECT 1 FROM files WHERE size = ? AND mtime = ?"
    return db.execute(query, (stamp.size, stamp.mtime)).fetchone() is not None


def copies_on_drive(db: sqlite3.Connection, path: str, home: bytes) -> list[str]:
    """Other paths of this file's audio that are certain to be on its drive. See `drives.is_mounted` for `home`."""
    # A copy on another drive has another change time, while renaming a folder keeps those of its files.
    rows = db.execute(
        """SELECT other.path FROM files AS this JOIN files AS other USING (track, volume)
        WHERE this.path = ? AND other.path != this.path AND (volume = ? OR other.ctime = this.ctime)""",
        (os.fsencode(path), home),
    )
    return [os.fsdecode(other) for (other,) in rows]


def paths_of(db: sqlite3.Connection, audio_hash: str) -> list[str]:
    rows = db.execute("SELECT path FROM tracks JOIN files ON track = id WHERE hash = ?", (audio_hash,))
    return [os.fsdecode(path) for (path,) in rows]


def store(db: sqlite3.Connection, key: EncoderKey, results: Iterable[tuple[File, Reading]]) -> set[str]:
    """Record files and their tracks. Return the paths left out because they need analysis after all."""
    thetas, new, left = Thetas(db, key), {}, set()
    for file, reading in results:
        track, status, message = None, "ok", "; ".join(reading.notes)
        if reading.hash is None:
            assert reading.error is not None
            # SQLite's text cannot hold the undecodable bytes of a name.
            status = reading.error.status
            message = str(reading.error).encode(errors="backslashreplace").decode()
        else:
            analysed = thetas.slot(reading.hash) is not None
            if not analysed and reading.theta is None:
                left.add(file.path)
                continue
            db.execute("INSERT OR IGNORE INTO tracks VALUES (NULL, ?, ?)", (reading.hash, reading.seconds))
            (track,) = db.execute("SELECT id FROM tracks WHERE hash = ?", (reading.hash,)).fetchone()
            if not analysed and reading.theta is not None:
                new[track] = reading.theta
        place = (os.fsencode(file.path), *file.stamp, os.fsencode(file.volume))
        db.execute(
            "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            (*place, track, status, message, reading.title, reading.artist),
        )
    thetas.append(new)
    return left


def restamp(db: sqlite3.Connection, changes: Iterable[tuple[str, Stamp, Stamp]]) -> None:
    """Record (path, stamp before, stamp after) of files whose audio has not changed."""
    db.executemany(
        "UPDATE files SET (size, mtime, ctime) = (?, ?, ?) WHERE (path, size, mtime, ctime) = (?, ?, ?, ?)",
        ((*after, os.fsencode(path), *before) for path, before, after in changes),
    )


def drop_files(db: sqlite3.Connection, paths: Iterable[str]) -> None:
    """A rating keeps the last path of its audio, by which it can be withdrawn."""
    rows = [(os.fsencode(path),) for path in paths]
    rated = db.execute(
        "SELECT DISTINCT files.path, hash FROM ratings JOIN tracks USING (hash) JOIN files ON track = id"
    )
    dropped = set(rows)
    db.executemany(
        "UPDATE ratings SET path = ? WHERE hash = ?", [pair for pair in rated if pair[:1] in dropped]
    )
    db.executemany("DELETE FROM files WHERE path = ?", rows)


def drop_unused_tracks(db: sqlite3.Connection) -> None:
    """Remove the tracks that have neither a file nor a rating."""
    rows = db.execute(
        """SELECT id FROM tracks WHERE NOT EXISTS (SELECT 1 FROM files WHERE track = id)
        AND hash NOT IN (SELECT hash FROM ratings)"""
    ).fetchall()
    if rows:
        for key in db.execute("SELECT fingerprint, n_components FROM encoders").fetchall():
            Thetas(db, EncoderKey(*key)).drop({track for (track,) in rows})
        db.executemany("DELETE FROM tracks WHERE id = ?", rows)


def count_unanalysed(thetas: Thetas, db: sqlite3.Connection) -> int:
    """How many tracks have a file, but theta only from another encoder."""
    if db.execute("SELECT count(*) FROM tracks").fetchone()[0] == len(thetas):
        return 0
    query = """SELECT count(DISTINCT track) FROM files WHERE track IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM slots WHERE slots.track = files.track AND encoder = ?)"""
    return int(db.execute(query, (thetas.id,)).fetchone()[0])
