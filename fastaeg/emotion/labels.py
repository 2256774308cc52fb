"""Class labels of songs, checked, and their division into folds."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from fastaeg.arrays import Array
from fastaeg.emotion.copies import joined_groups
from fastaeg.errors import InputError

Label: TypeAlias = str | int

# One song to hold out and two to learn from.
FEWEST_SONGS = 3


def _listed(values: Iterable[object], count: int, name: str) -> list[object]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list with one entry for each song, got {values!r}")
    found = [value.item() if isinstance(value, np.generic) else value for value in values]
    if len(found) != count:
        raise InputError(f"there are {count} songs but {len(found)} {name}")
    for position, value in enumerate(found):
        if value is None or not isinstance(value, Hashable) or (isinstance(value, float) and np.isnan(value)):
            raise InputError(f"{name}[{position}] is {value!r}, but every song needs exactly one")
    return found


class Labelling(NamedTuple):
    """The sorted classes, and each song's class number and group number."""

    classes: tuple[Label, ...]
    numbers: Array
    groups: Array

    @classmethod
    def of(cls, labels: Iterable[Label], groups: Iterable[Hashable] | None, count: int) -> Self:
        """Check the labels of `count` songs. Without `groups`, each song is its own."""
        values = _listed(labels, count, "labels")
        if not any(all(isinstance(value, kind) for value in values) for kind in (str, int)):
            kinds = " and ".join(sorted({type(value).__name__ for value in values}))
            raise InputError(f"labels must be all strings or all whole numbers, got {kinds}")
        classes, numbers = np.unique(np.array(values, object), return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"a classifier needs two classes or more, but the labels are {classes.tolist()}")
        seen: dict[object, int] = {}
        names = range(count) if groups is None else _listed(groups, count, "groups")
        numbered = np.array([seen.setdefault(name, len(seen)) for name in names])
        return cls(tuple(classes), numbers, numbered)

    def take(self, songs: Array | list[int]) -> "Labelling":
        return Labelling(self.classes, self.numbers[songs], self.groups[songs])

    def with_copies_grouped(self, songs: Sequence[Array]) -> "Labelling":
        return self._replace(groups=joined_groups(songs, self.groups))

    def require(self, fewest: int, purpose: str) -> int:
        """Return how many groups the rarest class has, or name every class with fewer than `fewest`."""
        counts = np.array([len(set(self.groups[self.numbers == n])) for n in range(len(self.classes))])
        if rare := [f"{self.classes[n]!r} has {counts[n]}" for n in np.flatnonzero(counts < fewest)]:
            unit = (
                "songs"
                if len(set(self.groups)) == len(self.groups)
                else "groups of songs (copies of a song form one)"
            )
            raise InputError(f"{purpose} needs {fewest} {unit} or more in each class, but {', '.join(rare)}")
        return int(counts.min())

    def folds(self, count: int, random_state: int | None) -> Array:
        """Deal whole groups into folds, each to the fold that has least of its classes."""
        group = np.unique(self.groups, return_inverse=True)[1]
        shares = np.zeros((group.max() + 1, len(self.classes)))
        np.add.at(shares, (group, self.numbers), 1 / np.bincount(self.numbers)[self.numbers])
        filled, fold = np.zeros((count, len(self.classes))), np.empty(len(shares), np.intp)
        shuffled = np.random.default_rng(random_state).permutation(len(shares))
        for index in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
            fold[index] = np.lexsort((filled.sum(axis=1), filled @ shares[index]))[0]
            filled[fold[index]] += shares[index]
        for n in np.flatnonzero((filled > 0).sum(axis=0) < 2):
            raise InputError(f"the songs of {self.classes[n]!r} fall in one fold; give it more groups")
        return np.asarray(fold[group])
