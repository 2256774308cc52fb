"""The library file: where it is, its schema, and transactions on it. docs/library.md describes the format."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fastaeg.errors import LibraryError

APPLICATION_ID = int.from_bytes(b"FAEG")
FORMAT_VERSION = 1

_WAIT_SECONDS = 120
_SCHEMA = (
    "CREATE TABLE tracks (id INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, seconds REAL NOT NULL)",
    """CREATE TABLE files (
        path BLOB PRIMARY KEY, size INTEGER NOT NULL, mtime REAL NOT NULL, ctime REAL NOT NULL,
        volume BLOB NOT NULL, track INTEGER REFERENCES tracks, status TEXT NOT NULL, message TEXT NOT NULL,
        title TEXT, artist TEXT, cohort TEXT) WITHOUT ROWID""",
    "CREATE INDEX files_by_track ON files (track)",
    "CREATE INDEX files_by_size ON files (size, mtime)",
    """CREATE TABLE encoders (
        id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE, n_components INTEGER NOT NULL,
        chunk_rows INTEGER NOT NULL)""",
    """CREATE TABLE slots (
        encoder INTEGER NOT NULL REFERENCES encoders, slot INTEGER NOT NULL,
        track INTEGER NOT NULL REFERENCES tracks, PRIMARY KEY (encoder, slot), UNIQUE (track, encoder)
        ) WITHOUT ROWID""",
    """CREATE TABLE chunks (
        id INTEGER PRIMARY KEY, encoder INTEGER NOT NULL REFERENCES encoders, number INTEGER NOT NULL,
        theta BLOB NOT NULL, UNIQUE (encoder, number))""",
    "CREATE TABLE listeners (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL)",
    """CREATE TABLE ratings (
        listener INTEGER NOT NULL REFERENCES listeners, hash TEXT NOT NULL,
        valence REAL NOT NULL CHECK (valence BETWEEN -1 AND 1),
        arousal REAL NOT NULL CHECK (arousal BETWEEN -1 AND 1),
        path BLOB, time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        PRIMARY KEY (listener, hash)) WITHOUT ROWID""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


def default_path() -> Path:
    if setting := os.environ.get("FASTAEG_LIBRARY"):
        return Path(setting)
    from platformdirs import user_data_path

    return user_data_path("fastaeg", appauthor=False) / "library.db"


class Database:
    """Each transaction has its own connection, so threads and processes can share one `Database`."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        # Path.expanduser raises for a name such as ~lib.db.
        self.path = Path(os.path.expanduser(default_path() if path is None else path)).absolute()  # noqa: PTH111
        with self.reading():
            pass

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. A library that was never written reads as empty, and is not created."""
        if self.path.exists():
            with self._transaction("BEGIN") as db:
                if self._has_schema(db):
                    yield db
                    return
        with closing(sqlite3.connect(":memory:")) as db:
            _create(db)
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Changes that are all on the disk when the block ends, or none if it raises."""
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with self._transaction("BEGIN IMMEDIATE") as db:
            if not self._has_schema(db):
                _create(db)
            yield db

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        if self.path.exists() and not self.path.is_file():
            raise LibraryError(f"the library {self.path} is not a file; name one, such as library.db")
        try:
            with closing(sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None)) as db:
                # Large pages make theta load in few reads. EXTRA also syncs the journal's removal.
                db.executescript(
                    "PRAGMA page_size = 16384; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
                    "PRAGMA foreign_keys = ON"
                )
                db.execute(begin)
                yield db
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise LibraryError(f"cannot use the library {self.path}: {error}") from error

    def _has_schema(self, db: sqlite3.Connection) -> bool:
        application, version = (
            db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
        if application == version == 0 and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            return False
        if application != APPLICATION_ID:
            raise LibraryError(f"{self.path} is another program's database, not a fastaeg library")
        if version > FORMAT_VERSION:
            raise LibraryError(
                f"the library {self.path} has format {version}, and this fastaeg reads up to "
                f"{FORMAT_VERSION}; upgrade fastaeg"
            )
        return True


def _create(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        db.execute(statement)
