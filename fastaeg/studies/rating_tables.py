"""Tables of ratings and of class labels. docs/tables.md describes the formats."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastaeg.arrays import Array
from fastaeg.emotion.ratings import MAX_SD, MOODS, NOMINAL_COUNT, Ratings, number_names, quadrant_of
from fastaeg.errors import InputError, TableError
from fastaeg.studies.clips import plain_spelling, unify_names
from fastaeg.studies.columns import Columns, Paths, fold, open_tables
from fastaeg.studies.decimals import NumberReader
from fastaeg.studies.feature_tables import read_features
from fastaeg.studies.table import clean_text

__all__ = ["Labels", "read_features", "read_labels", "read_ratings"]

_AXES = ("valence", "arousal")
_SDS = ("valence_sd", "arousal_sd")
RATING_ROLES = ("clip", *_AXES, *_SDS, "count", "listener", "quadrant")
# So many rows with no negative value are likelier on 0..1 than on -1..1.
_ROWS_TO_DOUBT_THE_SCALE = 20


class _Cells:
    """One table's cells by role."""

    def __init__(self, columns: Columns, roles: Mapping[str, int | None]) -> None:
        found = {"clip": columns.require("clip"), **roles}
        if "group" in columns.named:
            found["group"] = columns.require("group")
        self.table = columns.table
        self.roles = {role: column for role, column in found.items() if column is not None}
        self.rows, self._cells = self.table.columns(list(self.roles.values()))
        if "identity" in self.roles:
            pairs = zip(self._cells[self.roles["identity"]], self._cells[self.roles["clip"]], strict=True)
            self._cells[self.roles["clip"]] = [given if clean_text(given) else name for given, name in pairs]
        self.table.refuse_totals(self.rows[-1], clean_text(self._cells[self.roles["clip"]][-1]))
        self.reader = NumberReader(self.table.delimiter)

    def where(self, role: str, i: int) -> str:
        return self.table.where(self.rows[i], self.roles[role])

    def require(self, valid: Array, role: str, problem: str) -> None:
        if not valid.all():
            i = int(np.argmin(valid))
            raise TableError(f"{self.where(role, i)}: {self._cells[self.roles[role]][i][:80]!r} {problem}")

    def texts(self, role: str) -> list[str]:
        distinct, index = number_names(self._cells[self.roles[role]])
        cleaned = np.array([clean_text(cell) for cell in distinct], object)[index]
        if role != "listener":
            self.require(cleaned != "", role, f"is empty, but every row needs a {role}")
        return list(cleaned)

    def numbers(self, role: str, missing: Array | float = math.nan) -> Array:
        values = self.reader.read(self._cells[self.roles[role]], partial(self.where, role))
        values = np.where(np.isnan(values), missing, values)
        self.require(~np.isnan(values), role, "is a missing value. Fill it in or delete the row")
        return values


class _Study:
    """The clips that one or more tables name, row after row."""

    def __init__(self, tables: Sequence[_Cells]) -> None:
        self._tables = tables
        self._starts = np.cumsum([0] + [len(cells.rows) for cells in tables])
        names, index = number_names([name for cells in tables for name in cells.texts("clip")])
        self.clips, merged = number_names(unify_names(names))
        self.clip_index = merged[index]
        self._first_rows = np.unique(self.clip_index, return_index=True)[1]
        self.origins = tuple(self._where(self._first_rows))

    def keywords(self, role: str) -> tuple[str, ...] | None:
        """Each row's text, spelled as it first appears; None if no table has the column."""
        if not any(role in cells.roles for cells in self._tables):
            return None
        texts = [t for c in self._tables for t in (c.texts(role) if role in c.roles else [""] * len(c.rows))]
        first: dict[str, str] = {}
        # Listeners 007 and 7 may be two people, whereas joining two groups can do no harm.
        spell = fold if role == "listener" else plain_spelling
        spellings = {text: first.setdefault(spell(text), text) for text in dict.fromkeys(texts)}
        return tuple(map(spellings.__getitem__, texts))

    def per_clip(self, role: str) -> tuple[str, ...] | None:
        """Each clip's text, on which its rows must agree."""
        texts = self.keywords(role)
        if texts is None:
            return None
        index = number_names(texts)[1]
        first = self._first_rows[self.clip_index]
        for row in np.flatnonzero(index != index[first])[:1]:
            here, there = self._where(np.array([row, first[row]]))
            raise TableError(
                f"{here}: clip {self.clips[self.clip_index[row]]!r} has the {role} {texts[row]!r}, "
                f"but {texts[first[row]]!r} in {there}"
            )
        return tuple(texts[row] for row in self._first_rows)

    def _where(self, rows: Array) -> Iterator[str]:
        tables = np.searchsorted(self._starts, rows, side="right") - 1
        for table, i in zip(tables.tolist(), (rows - self._starts[tables]).tolist(), strict=True):
            yield self._tables[table].table.where(self._tables[table].rows[i])


def read_ratings(
    paths: Paths,
    *,
    scale: tuple[float, float] | None = None,
    columns: Mapping[str, str] | None = None,
    group: str | None = None,
) -> Ratings:
    """Read one or more CSV or TSV tables of individual ratings, clip means or quadrants.

    Args:
        paths: a table, or several. Rows that name the same clip are merged across them.
        scale: the lowest and highest possible rating, which become -1 and 1. Needed unless it is -1..1.
        columns: header names for the roles clip, valence, arousal, valence_sd, arousal_sd, count,
            listener and quadrant, where the usual names do not apply.
        group: the column that gives each clip's group, such as its artist.

    Example:
        ratings = read_ratings("study.csv", scale=(1, 9), columns={"valence": "Pleasantness"})
    """
    return ratings_in(open_tables(paths, RATING_ROLES, columns, group), scale)


def ratings_in(
    opened: Sequence[Columns], scale: tuple[float, float] | None, identity: int | None = None
) -> Ratings:
    """`read_ratings` of open tables. Where the column `identity` is filled, it takes the place of the clip."""
    ends = _check_scale(scale)
    tables = [_Cells(table, _rating_roles(table) | {"identity": identity}) for table in opened]
    parts = [_read_quadrants(c) if "quadrant" in c.roles else _read_scores(c, ends) for c in tables]
    values, sds, counts, censored = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    scores = values[~censored]
    if scale is None and len(scores) >= _ROWS_TO_DOUBT_THE_SCALE and scores.min() >= 0:
        raise TableError(
            f"{tables[0].table.path}: no rating is negative, so the scale may be 0..1 or -1..1. "
            "State it with --scale 0:1 or --scale=-1:1"
        )
    study = _Study(tables)
    ratings = Ratings(study.clips, study.clip_index, values, sds, counts, censored, origins=study.origins)
    return replace(ratings, listeners=study.keywords("listener"), groups=study.per_clip("group"))


def _check_scale(scale: tuple[float, float] | None) -> tuple[float, float] | None:
    if scale is None:
        return None
    try:
        low, high = np.array(scale, np.float64).tolist()
        if 0 < high - low < math.inf:
            return low, high
    except (TypeError, ValueError):
        pass
    raise InputError(f"scale must be the lowest and the highest rating, such as (1, 9), got {scale!r}")


def _rating_roles(columns: Columns) -> dict[str, int | None]:
    roles = {"listener": columns.find("listener")}
    scored = any(next(columns.candidates(axis), None) for axis in _AXES)
    if "quadrant" in columns.named or (not scored and columns.find("quadrant") is not None):
        roles["quadrant"] = columns.require("quadrant")
    else:
        roles |= {axis: columns.require(axis) for axis in _AXES}
        if any(columns.find(role) is not None for role in _SDS):
            roles |= {role: columns.require(role) for role in _SDS}
    # Beside a listener, "n" counts something else, such as trials.
    if roles["listener"] is None or "count" in columns.named:
        roles["count"] = columns.find("count")
    return roles


def _read_counts(cells: _Cells, summary: bool) -> Array:
    if "count" not in cells.roles:
        return np.full(len(cells.rows), NOMINAL_COUNT if summary and "listener" not in cells.roles else 1.0)
    counts = cells.numbers("count")
    cells.require(counts >= 1, "count", "is not a number of listeners, which is 1 or more")
    return counts


def _read_quadrants(cells: _Cells) -> tuple[Array, Array, Array, Array]:
    moods = [fold(text) for text in cells.texts("quadrant")]
    known = np.array([quadrant_of(mood) is not None for mood in moods])
    cells.require(known, "quadrant", f"is not a quadrant: {', '.join(MOODS)} or Q1 to Q4")
    ratings = Ratings.from_quadrants(moods)
    return ratings.values, ratings.sds, _read_counts(cells, summary=True), ratings.censored


def _read_scores(cells: _Cells, scale: tuple[float, float] | None) -> tuple[Array, Array, Array, Array]:
    low, high = scale or (-1.0, 1.0)
    half = (high - low) / 2
    advice = "" if scale else ". State the table's scale, as in --scale 1:9"
    summary = _SDS[0] in cells.roles
    counts = _read_counts(cells, summary)
    values, sds = np.zeros((2, len(counts), 2))
    for axis, (role, sd_role) in enumerate(zip(_AXES, _SDS, strict=True)):
        scores = cells.numbers(role)
        cells.require((scores >= low) & (scores <= high), role, f"is off the scale {low:g}..{high:g}{advice}")
        values[:, axis] = (scores - low) / half - 1 if (low, high) != (-1, 1) else scores
        if summary:
            # One rating has no SD, and statistics programs leave its cell empty.
            sds[:, axis] = cells.numbers(sd_role, missing=np.where(counts == 1, 0, np.nan)) / half
            # The margin admits an SD that was rounded up.
            possible = (sds[:, axis] >= 0) & (sds[:, axis] <= 1.01 * MAX_SD)
            cells.require(possible, sd_role, f"cannot be an SD on the scale {low:g}..{high:g}{advice}")
    cells.reader.check_marks()
    return values, sds, counts, np.zeros(len(counts), bool)


@dataclass(frozen=True)
class Labels:
    """Each clip's name, label, group and first row. It unpacks as `clips, labels, groups`."""

    clips: tuple[str, ...]
    labels: tuple[str, ...]
    groups: tuple[str, ...] | None
    origins: tuple[str, ...]

    def __iter__(self) -> Iterator[tuple[str, ...] | None]:
        return iter((self.clips, self.labels, self.groups))


def read_labels(
    paths: Paths, *, columns: Mapping[str, str] | None = None, group: str | None = None
) -> Labels:
    """Read one class label per clip from one or more tables. `columns` may name the clip and the label."""
    tables = open_tables(paths, ("clip", "label"), columns, group)
    study = _Study([_Cells(table, {"label": _label_column(table)}) for table in tables])
    return Labels(study.clips, study.per_clip("label") or (), study.per_clip("group"), study.origins)


def _label_column(columns: Columns) -> int:
    """Of several columns that may hold the labels, the first serves if all divide the rows alike."""
    found = [column for tier in columns.candidates("label") for column in tier]
    if len(found) < 2:
        return columns.require("label")
    cells = columns.table.columns(found)[1].values()
    first, *others = (number_names([fold(clean_text(cell)) for cell in column])[1] for column in cells)
    if not all(np.array_equal(first, other) for other in others):
        raise columns.ambiguity("label", found)
    return found[0]
