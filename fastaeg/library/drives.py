"""Telling a deleted file from one whose drive is away.

Drives have no portable identity, and several may take turns at one mount point. So files that were seen
together on a mount point form a cohort, and a drive is there if audio of its cohort is.
"""

import os
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Mapping

from fastaeg.library.catalogue import Record

Records = Mapping[str, Record]


def witnesses(before: Records, present: Records) -> set[tuple[bytes, str | None]]:
    """The volume and cohort of each file whose audio is still on its volume, under any name."""
    held = {(record.volume, record.hash) for record in present.values() if record.hash}
    return {
        (record.volume, record.cohort) for record in before.values() if (record.volume, record.hash) in held
    }


def is_mounted(record: Record, seen: set[tuple[bytes, str | None]], home: bytes) -> bool:
    """`home` is the library's own volume, which no other drive can have replaced."""
    if record.volume == home:
        return any(volume == home for volume, _ in seen)
    return record.cohort is not None and (record.volume, record.cohort) in seen


def join_cohorts(db: sqlite3.Connection, present: Records, seen: set[tuple[bytes, str | None]]) -> None:
    """Record that the files in `present` were seen together."""
    volumes: dict[bytes, list[str]] = defaultdict(list)
    for path, record in present.items():
        volumes[record.volume].append(path)
    for volume, paths in volumes.items():
        earlier = sorted(cohort for where, cohort in seen if where == volume and cohort)
        cohort, *others = earlier or [secrets.token_hex(8)]
        db.executemany("UPDATE files SET cohort = ? WHERE cohort = ?", ((cohort, old) for old in others))
        db.executemany(
            "UPDATE files SET cohort = ? WHERE path = ?",
            ((cohort, os.fsencode(path)) for path in paths if present[path].cohort != cohort),
        )
