"""Tag many files with the library's scores, and keep the library in step with them."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fastaeg.emotion.model import EmotionModel
from fastaeg.emotion.result import Emotion
from fastaeg.errors import AudioError
from fastaeg.library import catalogue, tags
from fastaeg.library.analysis import Stamp, analyse_file
from fastaeg.library.database import Database
from fastaeg.library.scan import COMMIT_SECONDS, Problem
from fastaeg.library.thetas import EncoderKey, Thetas
from fastaeg.parallel import batch

_DRAFTS = ".fastaeg-" + "[0-9a-f]" * 12 + ".*"
_ABANDONED_SECONDS = 3600


class Tagged(NamedTuple):
    """`status` is as in a scan. `changed` is whether the file was rewritten, or in a dry run would be."""

    path: str
    status: str
    changed: bool = False
    emotion: Emotion | None = None
    message: str = ""


class Tagging:
    """Without a model, the tags are removed. `failures` are files that a scan has just given up on."""

    def __init__(
        self, database: Database, model: EmotionModel | None, failures: Mapping[str, Problem], dry_run: bool
    ) -> None:
        self._database, self._model, self._failures, self._dry_run = database, model, failures, dry_run
        self._key = None if model is None else EncoderKey.of(model.encoder_)

    def run(self, paths: Iterable[str]) -> Iterator[Tagged]:
        """Yield one result for each file, under the first of its names."""
        names: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            names[os.path.realpath(path)].append(path)
        if not self._dry_run:
            for folder in {Path(real).parent for real in names}:
                _remove_abandoned_drafts(folder)
        results = batch(self._tag, [aliases[0] for aliases in names.values()])
        pending: list[tuple[str, Stamp, Stamp]] = []
        due = time.monotonic() + COMMIT_SECONDS
        try:
            for aliases, (result, stamps) in zip(names.values(), results, strict=True):
                if stamps is not None:
                    pending += ((path, *stamps) for path in aliases)
                if time.monotonic() >= due:
                    ready, pending, due = pending, [], time.monotonic() + COMMIT_SECONDS
                    self._restamp(ready)
                yield result
        finally:
            self._restamp(pending)

    def _tag(self, path: str) -> tuple[Tagged, tuple[Stamp, Stamp] | None]:
        """The result, and the stamps before and after if the file was rewritten."""
        if path in self._failures:
            return Tagged(path, self._failures[path].status, message=self._failures[path].message), None
        try:
            before = Stamp.of(Path(path).stat())
            emotion, audio_hash = self._score(path, before)
            values = {} if emotion is None else tags.values_of(emotion)
            changed = tags.write_tags(path, values, audio_hash, dry_run=self._dry_run)
            stamps = (before, Stamp.of(Path(path).stat())) if changed and not self._dry_run else None
        except AudioError as error:
            return Tagged(path, error.status, message=str(error)), None
        except OSError as error:
            if error.errno is None:  # the library's own failure, which is no fault of this file
                raise
            return Tagged(path, "error", message=f"cannot read {path}: {error.strerror}"), None
        return Tagged(path, "ok", changed, emotion), stamps

    def _score(self, path: str, stamp: Stamp) -> tuple[Emotion | None, str | None]:
        if self._model is None or self._key is None:
            return None, None
        with self._database.reading() as db:
            stored = catalogue.stored_reading(Thetas(db, self._key), db, catalogue.File(path, stamp, ""))
        reading = stored or analyse_file(self._model.encoder_, path)
        if reading.error is not None:
            raise reading.error
        assert reading.theta is not None
        return self._model.emotion_of(reading.theta), reading.hash

    def _restamp(self, changes: list[tuple[str, Stamp, Stamp]]) -> None:
        """Spare the next scan from opening these files. After a kill, it recognises them by their hash."""
        if changes and self._database.path.exists():
            with self._database.writing() as db:
                catalogue.restamp(db, changes)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A kill leaves a hidden copy of the file behind."""
    with suppress(OSError):
        for draft in folder.glob(_DRAFTS):
            if time.time() - draft.stat().st_ctime > _ABANDONED_SECONDS:
                draft.unlink()
