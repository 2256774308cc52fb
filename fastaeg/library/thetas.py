"""Theta of every track, for one encoder: a dense float32 matrix cut into blobs, so that it loads in bulk.

A track's slot is its row of the matrix. Slots run from 0 without gaps.
"""

import sqlite3
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from fastaeg.arrays import Array
from fastaeg.emotion.encoder import Encoder
from fastaeg.errors import LibraryError

_DTYPE = np.dtype("<f4")
# Each commit of a scan rewrites the last chunk, and each chunk costs a search one Python step.
_CHUNK_BYTES = 2**17


class EncoderKey(NamedTuple):
    fingerprint: str
    n_components: int

    @classmethod
    def of(cls, encoder: Encoder) -> Self:
        return cls(encoder.state().fingerprint(), int(encoder.n_components))


class Thetas:
    """Valid within one transaction. `id` is None until the encoder has stored something."""

    def __init__(self, db: sqlite3.Connection, key: EncoderKey) -> None:
        self._db, self._key = db, key
        self._row_bytes = key.n_components * _DTYPE.itemsize
        self.id: int | None
        self._chunk_rows: int
        found = db.execute("SELECT id, chunk_rows FROM encoders WHERE fingerprint = ?", key[:1]).fetchone()
        self.id, self._chunk_rows = found or (None, max(_CHUNK_BYTES // self._row_bytes, 1))

    def __len__(self) -> int:
        (last,) = self._db.execute("SELECT max(slot) FROM slots WHERE encoder = ?", (self.id,)).fetchone()
        return 0 if last is None else int(last) + 1

    def slot(self, audio_hash: str) -> int | None:
        found = self._db.execute(
            "SELECT slot FROM tracks JOIN slots ON track = id WHERE hash = ? AND encoder = ?",
            (audio_hash, self.id),
        ).fetchone()
        return int(found[0]) if found else None

    def get(self, audio_hash: str) -> Array | None:
        if (slot := self.slot(audio_hash)) is None:
            return None
        number, row = divmod(slot, self._chunk_rows)
        return np.frombuffer(
            self._chunk(number), _DTYPE, self._key.n_components, row * self._row_bytes
        ).copy()

    def matrix(self) -> Array:
        """Return every theta, (slots, K)."""
        matrix = np.empty((len(self), self._key.n_components), _DTYPE)
        flat, end = matrix.reshape(-1).view(np.uint8), 0
        for (blob,) in self._db.execute(
            "SELECT theta FROM chunks WHERE encoder = ? ORDER BY number", (self.id,)
        ):
            start, end = end, end + len(blob)
            if end <= len(flat):
                flat[start:end] = np.frombuffer(blob, np.uint8)
        if end != len(flat):
            raise LibraryError("the library is damaged; export its ratings, and scan into a new one")
        return matrix

    def append(self, thetas: Mapping[int, Array]) -> None:
        """Store theta of tracks, by id, that have none yet."""
        if not thetas:
            return
        if self.id is None:
            self.id = self._db.execute(
                "INSERT INTO encoders VALUES (NULL, ?, ?, ?)", (*self._key, self._chunk_rows)
            ).lastrowid
        count, size = len(self), self._chunk_rows * self._row_bytes
        first = count // self._chunk_rows
        data = self._chunk(first) + np.array(list(thetas.values()), _DTYPE).tobytes()
        self._db.executemany(
            "INSERT INTO chunks VALUES (NULL, ?, ?, ?) "
            "ON CONFLICT (encoder, number) DO UPDATE SET theta = excluded.theta",
            ((self.id, first + at // size, data[at : at + size]) for at in range(0, len(data), size)),
        )
        self._db.executemany(
            "INSERT INTO slots VALUES (?, ?, ?)", ((self.id, *pair) for pair in enumerate(thetas, count))
        )

    def drop(self, tracks: set[int]) -> None:
        """Remove tracks, by id, and close the gaps."""
        slots = self._db.execute("SELECT track, slot FROM slots WHERE encoder = ? ORDER BY slot", (self.id,))
        matrix = self.matrix()
        kept = {track: matrix[slot] for track, slot in slots if track not in tracks}
        if len(kept) < len(matrix):
            self._db.execute("DELETE FROM slots WHERE encoder = ?", (self.id,))
            self._db.execute("DELETE FROM chunks WHERE encoder = ?", (self.id,))
            self.append(kept)

    def _chunk(self, number: int) -> bytes:
        found = self._db.execute(
            "SELECT theta FROM chunks WHERE encoder = ? AND number = ?", (self.id, number)
        ).fetchone()
        return bytes(found[0]) if found else b""
