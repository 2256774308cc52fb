"""The beets plug-in: valence, arousal and mood as typed fields.

They are not media fields, which `beet update` would reset whenever a file lacks the tags. Instead they join
the tags each time that beets writes a file.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

from beets import ui
from beets.dbcore import query, types
from beets.exceptions import UserError
from beets.plugins import BeetsPlugin
from mediafile import MediaFile

from fastaeg.errors import AudioError, FastaegError
from fastaeg.library import tags
from fastaeg.parallel import batch

if TYPE_CHECKING:
    from beets.importer import ImportSession, ImportTask
    from beets.library import Item, Library

    from fastaeg.emotion.model import EmotionModel


class _ScoreQuery(query.NumericQuery):
    def match(self, obj: Any) -> bool:
        return obj.get(self.field_name) is not None and super().match(obj)


class _Score(types.NullFloat):
    """A missing score is neither 0, which means neutral, nor inside any range."""

    query = _ScoreQuery

    def format(self, value: float | None) -> str:
        return "" if value is None else super().format(value)


class FastaegPlugin(BeetsPlugin):
    item_types: ClassVar[dict[str, types.Type]] = {
        "fastaeg_valence": _Score(tags.PLACES),
        "fastaeg_arousal": _Score(tags.PLACES),
        "fastaeg_mood": types.STRING,
    }

    def __init__(self) -> None:
        super().__init__()
        self.config.add({"auto": True, "model": "default", "listener": None, "library": None})
        for name, field in tags.FIELDS.items():
            if name not in vars(MediaFile):
                MediaFile.add_field(name, field)
        self.register_listener("write", self._add_tags)
        if self.config["auto"].get(bool):
            self.import_stages = [self._imported]
            # A wrong setting should stop an import before it has added anything.
            self.register_listener("import_begin", self._check_model)

    def commands(self) -> list[ui.Subcommand]:
        command = ui.Subcommand("fastaeg", help="score the valence and arousal of music")
        option = command.parser.add_option
        option("-f", "--force", action="store_true", help="analyse tracks that already have scores")
        option("-w", "--write", action="store_true", help="write tags, also of tracks scored earlier")
        option("-W", "--nowrite", action="store_false", dest="write", help="write no tags")
        command.func = self._command
        return [command]

    @cached_property
    def _model(self) -> EmotionModel:
        from fastaeg.emotion.model import load_model
        from fastaeg.library.library import Library

        name, listener, library = (self.config[key] for key in ("model", "listener", "library"))
        try:
            model = load_model(os.path.expanduser(name.as_str()))  # noqa: PTH111 - may be a name, not a path
            if listener.get() is None:
                return model
            opened = Library(library.as_filename() if library.get() else None, model)
            return opened.personalize(str(listener.get())).model
        except FastaegError as error:
            raise UserError(f"fastaeg: {error}") from error

    def _check_model(self, session: ImportSession) -> None:
        _ = self._model

    def _command(self, lib: Library, options: Any, arguments: list[str]) -> None:
        self._score(
            list(lib.items(arguments)), bool(options.force), ui.should_write(options.write), options.write
        )

    def _imported(self, session: ImportSession, task: ImportTask) -> None:
        self._score(task.imported_items())

    def _score(
        self, items: Sequence[Item], force: bool = False, write: bool = False, write_all: bool = False
    ) -> None:
        waiting = []
        for item in items:
            if force or len(_values(item)) < len(tags.FIELDS):
                waiting.append(item)
            elif write_all:
                item.try_sync(write=True, move=False)
        # beets completes a path from a context variable, which worker threads do not have.
        paths = [os.fsdecode(item.path) for item in waiting]
        for item, found in zip(waiting, batch(partial(_analyse, self._model, force), paths), strict=True):
            if isinstance(found, AudioError):
                self._log.warning("{}", str(found))
                continue
            self._log.debug("{}: {}", item, found)
            item.update(found)
            item.try_sync(write=write, move=False)

    def _add_tags(self, item: Item, path: bytes, tags: dict[str, Any]) -> None:
        tags.update(_values(item))


def _values(item: Item) -> tags.Values:
    return {name: value for name in tags.FIELDS if (value := item.get(name)) not in (None, "")}


def _analyse(model: EmotionModel, force: bool, path: str) -> tags.Values | AudioError:
    """The scores in the file's tags if it has them all, else those of its audio."""
    with suppress(AudioError):
        if not force and len(found := tags.read_tags(path)) == len(tags.FIELDS):
            return found
    try:
        return tags.values_of(model.predict(path))
    except AudioError as error:
        return error
