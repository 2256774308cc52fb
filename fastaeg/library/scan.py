"""Bring the library up to date with folders, saving as it goes."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeAlias

from fastaeg.audio.files import find_audio
from fastaeg.emotion.encoder import Encoder
from fastaeg.errors import InputError
from fastaeg.library import catalogue, drives
from fastaeg.library.analysis import FileMap, Reading, Stamp, analyse_file, identify_file
from fastaeg.library.catalogue import File, Record
from fastaeg.library.database import Database
from fastaeg.library.thetas import EncoderKey, Thetas

# Called with the results to come, their number and a label. It passes the results on.
Progress: TypeAlias = Callable[[Iterable[Reading], int, str], Iterable[Reading]]

COMMIT_SECONDS = 1.0
# Finished results are saved before the wait for a file this large.
_SLOW_FILE_BYTES = 2**25


class Problem(NamedTuple):
    """`status` is "silent", "too_short" or "error"; or "ok" for a file that was analysed despite damage."""

    path: str
    status: str
    message: str


@dataclass
class ScanReport:
    """Numbers of files. `recognised` ones were moved, copied or retagged, and needed no analysis.

    `missing` files are gone but still listed; `offline` ones are on a drive that seems to be unmounted.
    `problems` includes the failures of earlier scans.
    """

    analysed: int = 0
    recognised: int = 0
    unchanged: int = 0
    pruned: int = 0
    missing: int = 0
    offline: int = 0
    problems: list[Problem] = field(default_factory=list)


class Scan:
    def __init__(
        self, database: Database, encoder: Encoder, map_files: FileMap, progress: Progress | None
    ) -> None:
        self._database, self._encoder, self._key = database, encoder, EncoderKey.of(encoder)
        self._map, self._progress = map_files, progress
        self._report = ScanReport()
        self._known: dict[str, Record] = {}
        # The hash now at each path that exists.
        self._present: dict[str, str | None] = {}

    def run(self, roots: list[str], retry_failed: bool, prune: bool) -> ScanReport:
        with self._database.reading() as db:
            thetas = Thetas(db, self._key)
            below = {root: dict(catalogue.records(thetas, db, root)) for root in roots}
        for root, known in below.items():
            if not known and _is_gone(root):
                raise InputError(f"{root} does not exist")
            self._known |= known
        waiting = list(self._changed(roots, retry_failed))
        gone = {path for path in self._known if path not in self._present and _is_gone(path)}
        suspects = self._suspects(waiting, any(self._known[path].analysed for path in gone))
        recognised = self._read(identify_file, suspects, "Recognising")
        rest = [file for file in waiting if file.path not in recognised]
        self._report.recognised = len(recognised)
        self._report.analysed = len(self._read(partial(analyse_file, self._encoder), rest, "Analysing"))
        if waiting or gone or prune or any(record.cohort is None for record in self._known.values()):
            self._settle(gone, recognised, below, prune)
        self._report.problems.sort()
        return self._report

    def _changed(self, roots: list[str], retry_failed: bool) -> Iterator[File]:
        volumes: dict[int, str] = {}
        for path in dict.fromkeys(map(str, find_audio(root for root in roots if not _is_gone(root)))):
            record = self._known.get(path)
            try:
                status = os.stat(path)  # noqa: PTH116 - a Path for each file would slow a rescan
            except OSError as error:
                if record is None or not _is_gone(path):
                    self._report.problems.append(
                        Problem(path, "error", f"cannot read {path}: {error.strerror}")
                    )
                continue
            if stat.S_ISDIR(status.st_mode):
                self._report.problems.append(Problem(path, "error", f"cannot list the folder {path}"))
                continue
            self._present[path] = None
            if record is not None and record.stamp == Stamp.of(status):
                if record.analysed:
                    self._present[path] = record.hash
                    self._report.unchanged += 1
                    continue
                if record.hash is None and not retry_failed:
                    self._report.problems.append(Problem(path, record.status, record.message))
                    continue
            yield catalogue.describe(path, status, volumes)

    def _suspects(self, waiting: list[File], any_gone: bool) -> list[File]:
        """The files worth a pass for the hash alone, because their audio may be known."""
        with self._database.reading() as db:
            if not len(Thetas(db, self._key)):
                return []
            return [
                file
                for file in waiting
                if (
                    self._known[file.path].analysed
                    if file.path in self._known
                    else any_gone or catalogue.resembles_known(db, file.stamp)
                )
            ]

    def _read(self, function: Callable[[str], Reading], files: list[File], label: str) -> set[str]:
        """Run `function` on the files and store the results. Return the paths that now have theta."""
        done: set[str] = set()
        if not files:
            return done
        readings = self._map(function, [file.path for file in files])
        if self._progress is not None:
            readings = self._progress(readings, len(files), label)
        pending: list[tuple[File, Reading]] = []
        due = time.monotonic() + COMMIT_SECONDS
        try:
            for following, (file, reading) in enumerate(zip(files, readings, strict=True), 1):
                # Analysis, which comes next, reports what the hash pass could not read.
                if reading.error is None or function is not identify_file:
                    pending.append((file, reading))
                slow = following < len(files) and files[following].stamp.size > _SLOW_FILE_BYTES
                if time.monotonic() >= due or (slow and function is not identify_file):
                    ready, pending = pending, []
                    done |= self._commit(ready)
                    due = time.monotonic() + COMMIT_SECONDS
        finally:
            done |= self._commit(pending)
        return done

    def _commit(self, results: list[tuple[File, Reading]]) -> set[str]:
        done: set[str] = set()
        if not results:
            return done
        with self._database.writing() as db:
            # A drive pulled out during the scan is no fault of its files, so that failure is not recorded.
            lasting = (pair for pair in results if pair[1].error is None or not _is_gone(pair[0].path))
            left = catalogue.store(db, self._key, lasting)
        for file, reading in results:
            if reading.error is not None:
                self._report.problems.append(Problem(file.path, reading.error.status, str(reading.error)))
            elif file.path not in left:
                done.add(file.path)
                self._present[file.path] = reading.hash
                self._report.problems += (Problem(file.path, "ok", note) for note in reading.notes)
        return done

    def _settle(
        self, gone: set[str], recognised: set[str], below: dict[str, dict[str, Record]], prune: bool
    ) -> None:
        """Drop the old paths of moved files and, with `prune`, deleted ones, unless their drive is away."""
        home = os.fsencode(catalogue.volume_of(self._database.path))
        deleted: set[str] = set()
        with self._database.writing() as db:
            for root, known in below.items():
                records = catalogue.records(Thetas(db, self._key), db, root)
                present = {path: record for path, record in records if path in self._present}
                seen = drives.witnesses(known, present)
                deleted |= {p for p in gone & known.keys() if drives.is_mounted(known[p], seen, home)}
                drives.join_cohorts(db, present, seen)
            hashes = set(self._present.values()) - {None}
            moved = {path for path in deleted if self._known[path].hash in hashes}
            # These may lie outside the roots, as when a root itself was renamed.
            moved |= {
                p for path in recognised for p in catalogue.copies_on_drive(db, path, home) if _is_gone(p)
            }
            deleted |= moved
            catalogue.drop_files(db, filter(_is_gone, deleted if prune else moved))
            if prune:
                catalogue.drop_unused_tracks(db)
        self._report.offline = len(gone - deleted)
        self._report.pruned = len(deleted - moved) if prune else 0
        self._report.missing = len(deleted - moved) - self._report.pruned


def _is_gone(path: str) -> bool:
    try:
        os.stat(path)  # noqa: PTH116
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
