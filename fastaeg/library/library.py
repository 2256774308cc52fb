"""The public face of a music library."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.audio.files import find_audio
from fastaeg.emotion.model import EmotionModel, load_model
from fastaeg.errors import AudioError, InputError
from fastaeg.library import catalogue, listeners
from fastaeg.library.analysis import FileMap, Reading, analyse_file, identify_file
from fastaeg.library.catalogue import File
from fastaeg.library.database import Database
from fastaeg.library.listeners import DEFAULT_LISTENER, Rating
from fastaeg.library.scan import Progress, Scan, ScanReport
from fastaeg.library.search import Collection, Mood, Track, point_of
from fastaeg.library.thetas import EncoderKey, Thetas
from fastaeg.parallel import batch

if TYPE_CHECKING:
    from fastaeg.library.tagging import Tagged

PathLike = str | os.PathLike[str]


class Personal(NamedTuple):
    """A model adapted to `used` ratings. The audio of the `skipped` ones could not be found."""

    model: EmotionModel
    used: int
    skipped: int


class Library:
    """Analysed tracks and listeners' ratings, in one SQLite file that is created by the first write.

    Args:
        path: the file. By default FASTAEG_LIBRARY, else library.db in the user's data folder.
        model: analyses and scores the tracks. By default the bundled one.

    Example:
        library = Library("music.db")
        library.scan("Music")
        library.rate("Music/song.mp3", 0.8, -0.2)
        for track in library.search("calm", model=library.personalize().model):
            print(track.path, track.emotion)
    """

    def __init__(self, path: PathLike | None = None, model: EmotionModel | None = None) -> None:
        self._database, self._model = Database(path), _checked(model)
        self.path = self._database.path

    @cached_property
    def model(self) -> EmotionModel:
        return load_model() if self._model is None else self._model

    def scan(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        retry_failed: bool = False,
        prune: bool = False,
        map_files: FileMap | None = None,
        progress: Progress | None = None,
    ) -> ScanReport:
        """Analyse what is new in folders or files. `prune` drops the tracks deleted from them.

        `map_files(function, paths)` must give results in order, as `map` does. The function can be pickled.
        """
        map_files = map_files or partial(batch, warm_up=self.model.encoder_.warm_up)
        return Scan(self._database, self.model.encoder_, map_files, progress).run(
            self._roots(paths), retry_failed, prune
        )

    def forget(self, paths: PathLike | Iterable[PathLike]) -> int:
        """Drop the files at or below `paths`, present or not, and return their number. Ratings stay."""
        roots = self._roots(paths)
        roots += [os.path.realpath(root) for root in roots if os.path.isdir(root)]  # noqa: PTH112 - never raises
        with self._database.writing() as db:
            thetas = Thetas(db, self._key)
            known = {path for root in roots for path, _ in catalogue.records(thetas, db, root)}
            catalogue.drop_files(db, known)
            catalogue.drop_unused_tracks(db)
        return len(known)

    def tag(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        remove: bool = False,
        dry_run: bool = False,
        model: EmotionModel | None = None,
        progress: Callable[[Iterable[Any], int, str], Iterable[Any]] | None = None,
    ) -> list["Tagged"]:
        """Scan folders or files and write their scores into their tags, or `remove` those tags.

        `dry_run` changes neither the files nor the library. `model` may be a personalised one.
        """
        from fastaeg.library.tagging import Tagging

        roots, model = self._roots(paths), _checked(model) or self.model
        if not (names := list(dict.fromkeys(map(str, find_audio(roots))))):
            raise InputError(f"there are no audio files in {', '.join(roots)}")
        problems = []
        if not (remove or dry_run):
            problems = (
                Library(self.path, model).scan(filter(os.path.exists, roots), progress=progress).problems
            )
        failures = {problem.path: problem for problem in problems if problem.status != "ok"}
        results = Tagging(self._database, None if remove else model, failures, dry_run).run(names)
        return list(results if progress is None else progress(results, len(names), "Tagging"))

    def count_unanalysed(self) -> int:
        """Return how many tracks only another encoder has analysed. A scan brings them back."""
        with self._database.reading() as db:
            return catalogue.count_unanalysed(Thetas(db, self._key), db)

    def tracks(self, *, model: EmotionModel | None = None) -> list[Track]:
        """Return every analysed file, by path; copies share a `hash`. `model` may be a personalised one."""
        with self._database.reading() as db:
            return list(Collection(db, _checked(model) or self.model).all())

    def search(
        self,
        mood: Mood | None = None,
        *,
        like: PathLike | None = None,
        to: Mood | None = None,
        n: int = 10,
        model: EmotionModel | None = None,
    ) -> list[Track]:
        """Return the `n` best tracks for mood words, for (valence, arousal), or `like` a file.

        With `to`, the tracks lead gradually from there to that mood. `model` may be a personalised one.
        """
        if (mood is None) == (like is None):
            raise InputError("search by one of these: mood words, valence and arousal, or a file like it")
        if not isinstance(n, int | np.integer) or n < 1:
            raise InputError(f"n must be a whole number, 1 or more; got {n!r}")
        model, end = _checked(model) or self.model, None if to is None else point_of(to)
        example = None if like is None else Library(self.path, model)._read([os.fspath(like)])[0][1]
        with self._database.reading() as db:
            collection = Collection(db, model)
            if example is None:
                assert mood is not None
                start = point_of(mood)
                return collection.near(start, n) if end is None else collection.between(start, end, n)
            assert example.theta is not None and example.hash is not None
            if end is None:
                return collection.like(example.theta, example.hash, n)
            return collection.between(model.aeg_.predict(example.theta)[0][0], end, n)

    def rate(
        self, path: PathLike, valence: float, arousal: float, *, listener: str = DEFAULT_LISTENER
    ) -> None:
        """Store a rating in -1..1, in place of the listener's earlier one of the same audio."""
        self.add_ratings([Rating(listener, valence, arousal, os.fspath(path))])

    def add_ratings(self, ratings: Sequence[Rating]) -> None:
        """Store all of the ratings or, if one is bad, none. Rated files join the library."""
        for rating in ratings:
            rating.check()
        paths = list(dict.fromkeys(r.path for r in ratings if r.hash is None and r.path))
        read = dict(zip(paths, self._read(paths), strict=True))
        with self._database.writing() as db:
            if read:
                catalogue.store(db, self._key, read.values())
            for rating in ratings:
                if rating.hash is None and rating.path:
                    file, reading = read[rating.path]
                    rating = rating._replace(path=file.path, hash=reading.hash)
                listeners.store(db, rating)

    def withdraw(self, audio: PathLike, *, listener: str = DEFAULT_LISTENER) -> None:
        """Remove a rating. `audio` is a file, the path that a rated file had, or a hash."""
        name, ratings = os.fspath(audio), self.ratings(listener)
        found = identify_file(name).hash or name
        rated = [r for r in ratings if r.hash == found]
        if not rated and not Path(name).exists():
            last_path = self._roots(name)[0]
            rated = [r for r in ratings if r.path == last_path]
        if not rated:
            raise InputError(f"{listener!r} has not rated {name}")
        if len(rated) > 1:
            hashes = ", ".join(str(rating.hash) for rating in rated)
            raise InputError(f"several rated tracks had the path {name}; name one by its hash: {hashes}")
        with self._database.writing() as db:
            listeners.withdraw(db, listener, str(rated[0].hash))

    def ratings(self, listener: str | None = None) -> list[Rating]:
        """Return one listener's ratings, or everyone's."""
        with self._database.reading() as db:
            return listeners.load(db, listener)

    def personalize(self, listener: str = DEFAULT_LISTENER) -> Personal:
        """Adapt the model to a listener, first analysing rated audio that is new to its encoder."""
        ratings = self.ratings(listener)
        thetas = self._stored_thetas(ratings)
        if lacking := [rating for rating, theta in zip(ratings, thetas, strict=True) if theta is None]:
            self._recover(lacking)
            thetas = self._stored_thetas(ratings)
        used = [(t, (r.valence, r.arousal)) for r, t in zip(ratings, thetas, strict=True) if t is not None]
        model = self.model.adapted(*map(np.array, zip(*used, strict=True))) if used else self.model
        return Personal(model, len(used), len(ratings) - len(used))

    @cached_property
    def _key(self) -> EncoderKey:
        return EncoderKey.of(self.model.encoder_)

    def _stored_thetas(self, ratings: list[Rating]) -> list[Array | None]:
        with self._database.reading() as db:
            thetas = Thetas(db, self._key)
            return [thetas.get(str(rating.hash)) for rating in ratings]

    def _recover(self, ratings: list[Rating]) -> None:
        with self._database.reading() as db:
            places = [(r.hash, [*catalogue.paths_of(db, str(r.hash)), r.path]) for r in ratings]
        encoder = self.model.encoder_

        def recover(place: tuple[str | None, list[str | None]]) -> tuple[File, Reading] | None:
            audio_hash, paths = place
            for path in filter(None, dict.fromkeys(paths)):
                if identify_file(path).hash == audio_hash:
                    file = _describe(self._roots(path)[0])
                    if (reading := analyse_file(encoder, path)).hash == audio_hash:
                        return file, reading
            return None

        if found := list(filter(None, batch(recover, places))):
            with self._database.writing() as db:
                catalogue.store(db, self._key, found)

    def _read(self, paths: list[str]) -> list[tuple[File, Reading]]:
        """Analyse files without storing them, and raise for the first that has no theta."""
        if not paths:
            return []
        results = []
        with self._database.reading() as db:
            files = [_describe(catalogue.canonical(db, path)) for path in paths]
            thetas = Thetas(db, self._key)
            stored = [catalogue.stored_reading(thetas, db, file) for file in files]
        new = [path for path, reading in zip(paths, stored, strict=True) if reading is None]
        fresh = batch(partial(analyse_file, self.model.encoder_), new)
        for file, known in zip(files, stored, strict=True):
            reading = known or next(fresh)
            if reading.error is not None:
                raise reading.error
            results.append((file, reading))
        return results

    def _roots(self, paths: PathLike | Iterable[PathLike]) -> list[str]:
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        with self._database.reading() as db:
            return list(dict.fromkeys(catalogue.canonical(db, path) for path in given))


def _checked(model: EmotionModel | None) -> EmotionModel | None:
    if model is not None and not isinstance(model, EmotionModel):
        raise InputError(
            "model must be an EmotionModel, such as load_model('paper') or personalize().model; "
            f"got {type(model).__name__}"
        )
    return model


def _describe(path: str) -> File:
    try:
        return catalogue.describe(path, Path(path).stat(), {})
    except OSError as error:
        raise AudioError(f"cannot read {path}: {error.strerror}") from error
