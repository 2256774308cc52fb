"""Which column plays which role, from the header's names or from the user's word."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from fastaeg.errors import InputError, TableError
from fastaeg.studies.table import Table, clean_text

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_MEAN = "(mean|average|avg|m)"
_SD = "(sd|std|stdev|stddev|standarddeviation)"
_PEOPLE = "(listener|worker|participant|subject|rater|annotator|user|respondent)"
# Patterns for a name's letters and digits. A role's later patterns count only if the earlier find nothing.
_NAMES = {
    "clip": ["(clip|song|track|music|audio|stimulus|excerpt|piece|file|path)(id|file)?(name|path)?"],
    "valence": [f"{_MEAN}?valence(rating|score)?{_MEAN}?"],
    "arousal": [f"{_MEAN}?arousal(rating|score)?{_MEAN}?"],
    "valence_sd": [f"{_SD}valence|valence(rating|score)?{_SD}"],
    "arousal_sd": [f"{_SD}arousal|arousal(rating|score)?{_SD}"],
    "count": [f"n|count|(n|num|numberof)(rating|{_PEOPLE})s|(rating|{_PEOPLE})s?count"],
    "listener": [f"{_PEOPLE}(id|name)?"],
    "quadrant": ["quadrant", "mood|emotion"],
    "label": ["label|class|category", "mood|emotion", "quadrant"],
}
_PATTERNS = {role: [re.compile(pattern) for pattern in patterns] for role, patterns in _NAMES.items()}
_VAGUE_CLIP_NAMES = ("", "id", "name", "title")
_STATED_RANGE = re.compile(r"[(\[](?:[\W\d]|to)*[)\]]")  # as in "Valence (1-9)"
_MAX_NAME = 200


def fold(text: str) -> str:
    """Text without the differences of letter case and character width."""
    return unicodedata.normalize("NFKC", text).casefold()


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, _STATED_RANGE.sub("", fold(name[:_MAX_NAME]))))


def holds_answers(name: str, named: Mapping[str, str]) -> bool:
    """Whether a column of this name is likely to be what a study rated. `named` is as in `Columns`."""
    given = {_key(header) for role, header in named.items() if role not in ("clip", "listener", "count")}
    key = _key(name)
    return key in given or "valence" in key or "arousal" in key or key == "quadrant"


class Columns:
    """A table with the roles of its columns. `named` maps roles to the header names that the user gave."""

    def __init__(self, path: str | os.PathLike[str], roles: Sequence[str], named: Mapping[str, str]) -> None:
        patterns = [pattern for role in roles for pattern in _NAMES[role]]
        known = re.compile("|".join(patterns + [re.escape(_key(name)) for name in named.values()]))
        self._known = known

        def count_known(cells: list[str]) -> int:
            keys = {_key(cell) for cell in cells if any(map(str.isalpha, cell))}
            return sum(1 for key in keys if key and known.fullmatch(key))

        self.table = Table(path, count_known)
        self._keys = [_key(name) for name in self.table.header]
        self.named = {role: found for role, name in named.items() if (found := self.called(name))}

    def candidates(self, role: str) -> Iterator[list[int]]:
        """The columns that may play `role`, in sets from the likeliest down."""
        if role in self.named:
            yield self.named[role]
            return
        taken = {columns[0] for other, columns in self.named.items() if other != "group"}
        for pattern in _PATTERNS[role]:
            if found := [i for i, key in enumerate(self._keys) if i not in taken and pattern.fullmatch(key)]:
                yield found

    def find(self, role: str) -> int | None:
        """The column that plays `role`, if any. Two are an error."""
        found = next(self.candidates(role), [])
        if len(found) > 1:
            raise self.ambiguity(role, found)
        return found[0] if found else None

    def require(self, role: str) -> int:
        """The column that plays `role`."""
        column = self.find(role)
        if column is None and role == "clip":
            # "id" may number rows or listeners, so it counts only if nothing else can name the clips.
            named = {columns[0] for columns in self.named.values()}
            spare = [
                i for i, key in enumerate(self._keys) if not self._known.fullmatch(key) and i not in named
            ]
            column = spare[0] if len(spare) == 1 and self._keys[spare[0]] in _VAGUE_CLIP_NAMES else None
        if column is None:
            raise TableError(f"{self.describe()} has no {role} column. Name it with --columns {role}=NAME")
        return column

    def ambiguity(self, role: str, found: Sequence[int]) -> TableError:
        """The error for several columns that could play one role."""
        names = " or ".join(repr(self.table.header[i]) for i in found)
        return TableError(
            f"{self.table.where(self.table.header_row)}: the {role} column could be {names}. "
            f"Rename one, or choose with --columns {role}=NAME"
        )

    def describe(self) -> str:
        """The header, for an error."""
        header = self.table.header
        names = ", ".join(repr(name[:40]) for name in header[:20]) + (", ..." if len(header) > 20 else "")
        return f"{self.table.where(self.table.header_row)}: the header ({names})"

    def called(self, name: str) -> list[int]:
        """The columns with this name, spelled exactly or else loosely."""
        exact = [i for i, text in enumerate(self.table.header) if text == clean_text(name)]
        return exact or [i for i, key in enumerate(self._keys) if key and key == _key(name)]


def open_tables(
    paths: Paths, roles: Sequence[str], columns: Mapping[str, str] | None, group: str | None
) -> list[Columns]:
    """Open each table. A name in `columns` must occur in one of them, and `group` in all."""
    if hasattr(paths, "columns"):
        raise InputError(
            "tables are read from files; for a DataFrame, use Ratings.from_points or from_moments"
        )
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not files:
        raise InputError("no table was given")
    named = dict(columns or {})
    for role, name in named.items():
        if role not in roles:
            raise InputError(f"columns: {role!r} is not one of the roles {', '.join(roles)}")
        if sum(fold(other) == fold(name) for other in named.values()) > 1:
            raise InputError(f"columns: {name!r} is given for two roles")
    if group is not None:
        named["group"] = group
    tables = [Columns(path, roles, named) for path in files]
    real = [Path(path).resolve() for path in files]
    for i, table in enumerate(tables):
        if real[i] in real[:i]:
            raise TableError(f"{table.table.path} is given twice, which would count its rows twice")
        for role, name in named.items():
            if not any(role in other.named for other in ([table] if role == "group" else tables)):
                raise TableError(f"{table.describe()} has no column {name!r}, which was named as the {role}")
    return tables
