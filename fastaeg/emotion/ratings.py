"""What a listening study says about its clips: ratings, means with SDs, or quadrants.

Valence and arousal lie in -1..1 with 0 neutral, valence first. Errors count rows from 0, as arrays do.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from fastaeg.arrays import Array
from fastaeg.errors import InputError

MOODS = ("happy", "anger", "sad", "calm")  # Q1 to Q4
NOMINAL_COUNT = 10  # listeners assumed behind a summary or a quadrant that states no count
MAX_SD = math.sqrt(2)  # the sample SD of two ratings at opposite ends of the scale

_SIGNS = np.array([[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]])
_QUADRANTS = {name: q for q, mood in enumerate(MOODS) for name in (mood, f"q{q + 1}")}
# A quadrant stands for a half-normal of SD 0.5 on each axis.
_QUADRANT_MEAN = 0.5 * math.sqrt(2 / math.pi)
_QUADRANT_SD = 0.5 * math.sqrt(1 - 2 / math.pi)
_MAX_UNNAMED_CLIPS = 20_000_000


def mood_of(valence: float, arousal: float) -> str:
    """Name the quadrant of a point. Zero counts as positive."""
    if arousal >= 0:
        return "happy" if valence >= 0 else "anger"
    return "calm" if valence >= 0 else "sad"


def quadrant_of(name: str) -> int | None:
    """The position in MOODS of a mood or of Q1 to Q4, in any letter case; None for other text."""
    return _QUADRANTS.get(name.strip().lower())


def number_names(names: Sequence[str]) -> tuple[tuple[str, ...], Array]:
    """The distinct names in order of first appearance, and each name's position among them."""
    positions = {name: position for position, name in enumerate(dict.fromkeys(names))}
    return tuple(positions), np.fromiter(map(positions.__getitem__, names), np.intp, len(names))


def valence_first(pairs: ArrayLike) -> ArrayLike:
    """Exchange the columns of a DataFrame whose names say that arousal comes first."""
    names = [str(name).lower() for name in getattr(pairs, "columns", ())]
    exchanged = len(names) == 2 and "arousal" in names[0] and "valence" in names[1]
    return np.asarray(pairs)[:, ::-1] if exchanged else pairs


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """One row for each thing a study said. Build it with `read_ratings` or a `from_` method.

    Attributes:
        clips: unique clip names.
        clip_index: (n,) each row's position in `clips`.
        values: (n, 2) a rating, a clip's mean, or a quadrant's signs.
        sds: (n, 2) a summary's standard deviations; zero in other rows.
        counts: (n,) the listeners behind each row.
        censored: (n,) true where only the quadrant is known.
        listeners: who gave each row ("" if unknown), or None.
        groups: each clip's group for grouped folds, or None.
        origins: the file and row that first named each clip, or None.
    """

    clips: tuple[str, ...]
    clip_index: Array
    values: Array
    sds: Array
    counts: Array
    censored: Array
    listeners: tuple[str, ...] | None = None
    groups: tuple[str, ...] | None = None
    origins: tuple[str, ...] | None = None

    @classmethod
    def from_points(
        cls,
        values: ArrayLike,
        clip_index: ArrayLike | None = None,
        *,
        clips: Iterable[str] | None = None,
        listeners: Iterable[str] | None = None,
    ) -> "Ratings":
        """Individual ratings, shaped (n, 2).

        `clip_index` gives each row's position in `clips`. Without it `clips` holds one name per row,
        which may repeat; without both, each row is a clip. Unnamed clips are called "0", "1" and so on.
        """
        values = _pairs(values, "ratings", -1.0, 1.0)
        n = len(values)
        names, index = _name_clips(n, clip_index, clips)
        people = None if listeners is None else _per_row(listeners, n, "listeners")
        return cls(names, index, values, np.zeros((n, 2)), np.ones(n), np.zeros(n, bool), people)

    @classmethod
    def from_moments(
        cls,
        means: ArrayLike,
        sds: ArrayLike,
        *,
        counts: ArrayLike | None = None,
        clips: Iterable[str] | None = None,
    ) -> "Ratings":
        """Means and SDs, each (n, 2), of `counts` listeners: one number or one per row, by default 10."""
        means, sds = _pairs(means, "means", -1.0, 1.0), _pairs(sds, "sds", 0.0, MAX_SD)
        n = len(means)
        counts = _floats(NOMINAL_COUNT if counts is None else counts, "counts")
        counts = np.full(n, counts) if counts.ndim == 0 else counts
        if len(sds) != n or counts.shape != (n,):
            raise InputError(f"{n} means need as many sds and counts, got {len(sds)} and {counts.shape}")
        _require(np.isfinite(counts) & (counts >= 1), counts, "counts must be 1 or more")
        return cls(*_name_clips(n, None, clips), means, sds, counts, np.zeros(n, bool))

    @classmethod
    def from_quadrants(cls, moods: Iterable[str], *, clips: Iterable[str] | None = None) -> "Ratings":
        """Quadrants, each named happy, anger, sad, calm or Q1 to Q4."""
        names, index = number_names([str(mood) for mood in moods])
        quadrants = [quadrant_of(name) for name in names]
        if None in quadrants:
            unknown = quadrants.index(None)
            raise InputError(
                f"moods must be {', '.join(MOODS)} or Q1 to Q4, "
                f"but row {np.argmax(index == unknown)} is {names[unknown]!r}"
            )
        summary = cls.from_moments(_SIGNS[np.array(quadrants, np.intp)[index]], np.zeros((len(index), 2)))
        names, index = _name_clips(len(index), None, clips)
        return replace(summary, clips=names, clip_index=index, censored=np.ones(len(index), bool))

    @classmethod
    def concatenate(cls, parts: Sequence["Ratings"]) -> "Ratings":
        """All rows of `parts`, in order. Clips with the same name become one clip."""
        if not parts:
            raise InputError("there are no ratings to concatenate")
        clips, index = number_names([clip for part in parts for clip in part.clips])
        starts = np.cumsum([0] + [part.n_clips for part in parts[:-1]])
        listeners = None
        if any(part.listeners is not None for part in parts):
            listeners = tuple(name for part in parts for name in part.listeners or ("",) * len(part))
        origins: dict[str, str] = {}
        for part in reversed(parts):
            origins.update(zip(part.clips, part.origins or (), strict=False))
        return cls(
            clips,
            index[np.concatenate([p.clip_index + start for p, start in zip(parts, starts, strict=True)])],
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.sds for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.censored for part in parts]),
            listeners,
            _merge_groups(parts, clips),
            tuple(origins.get(clip, "") for clip in clips) if origins else None,
        )

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Ratings: {len(self)} rows on {self.n_clips} clips>"

    @property
    def n_clips(self) -> int:
        return len(self.clips)

    @property
    def individual(self) -> Array:
        """(n,) true where a row is one listener's own rating."""
        return np.asarray((self.counts == 1) & ~self.censored & ~self.sds.any(axis=1))

    def take_rows(self, rows: ArrayLike) -> "Ratings":
        """The rows picked by a mask or by indices. The clip list stays, so some clips may have no row."""
        rows = _positions(rows, len(self), "rows")
        return replace(
            self,
            clip_index=self.clip_index[rows],
            values=self.values[rows],
            sds=self.sds[rows],
            counts=self.counts[rows],
            censored=self.censored[rows],
            listeners=_pick(self.listeners, rows),
        )

    def take_clips(self, indices: ArrayLike) -> "Ratings":
        """These clips with their rows, renumbered so that the result lines up with `theta[indices]`."""
        indices = _positions(indices, self.n_clips, "clips")
        renumbered = np.full(self.n_clips, -1, np.intp)
        renumbered[indices] = np.arange(len(indices))
        _require(renumbered[indices] == np.arange(len(indices)), indices, "a clip can be taken only once")
        kept = self.take_rows(renumbered[self.clip_index] >= 0)
        return replace(
            kept,
            clips=_pick(self.clips, indices) or (),
            clip_index=renumbered[kept.clip_index],
            groups=_pick(self.groups, indices),
            origins=_pick(self.origins, indices),
        )

    def points(self) -> tuple[Array, Array, Array]:
        """Points (m, 2), weights (m,) and clip indices (m,) for EM, sorted by clip.

        A rating is one point of weight 1. A summary or a quadrant is the four points mean +- SD,
        which have its moments and share its count.
        """
        centres, spreads = self._row_moments()
        sizes = np.where(spreads.any(axis=1) | (self.counts != 1), 4, 1)
        order = np.argsort(self.clip_index, kind="stable")
        rows = np.repeat(order, sizes[order])
        # Any four consecutive positions visit every corner.
        corners = _SIGNS[np.arange(len(rows)) % 4]
        return centres[rows] + corners * spreads[rows], (self.counts / sizes)[rows], self.clip_index[rows]

    def clip_moments(self) -> tuple[Array, Array]:
        """Each clip's mean (clips, 2) and covariance (clips, 2, 2), divided by its total weight.

        These are the moments of `points()`. A clip with no row gets NaN.
        """
        totals = np.bincount(self.clip_index, self.counts, self.n_clips)
        totals = np.where(totals > 0, totals, np.nan)

        def average(quantity: Array) -> Array:
            result: Array = np.bincount(self.clip_index, self.counts * quantity, self.n_clips) / totals
            return result

        centres, spreads = self._row_moments()
        means = np.column_stack([average(axis) for axis in centres.T])
        offsets = centres - means[self.clip_index]
        valence, arousal = (average(axis) for axis in (offsets**2 + spreads**2).T)
        cross = average(offsets[:, 0] * offsets[:, 1])
        return means, np.column_stack([valence, cross, cross, arousal]).reshape(-1, 2, 2)

    def _row_moments(self) -> tuple[Array, Array]:
        censored = self.censored[:, None]
        return self.values * np.where(censored, _QUADRANT_MEAN, 1), np.where(censored, _QUADRANT_SD, self.sds)


def _require(valid: Array, values: Array, rule: str) -> None:
    if not valid.all():
        row = np.nonzero(~valid)[0][0]
        raise InputError(f"{rule}, but row {row} is {values[row].tolist()}")


def _floats(values: ArrayLike, name: str) -> Array:
    try:
        return np.array(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def _pairs(values: ArrayLike, name: str, low: float, high: float) -> Array:
    pairs = _floats(valence_first(values), name)
    pairs = pairs.reshape(0, 2) if pairs.shape == (0,) else pairs
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(f"{name} must have shape (n, 2), valence first, got {pairs.shape}")
    _require((pairs >= low) & (pairs <= high), pairs, f"{name} must be numbers in {low:.3g}..{high:.3g}")
    return pairs


def _per_row(names: Iterable[str], n: int, what: str) -> tuple[str, ...]:
    texts = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(texts) != n:
        raise InputError(f"{what} must hold one name for each of the {n} rows, got {len(texts)}")
    return texts


def _indices(values: ArrayLike, size: int, what: str) -> Array:
    index = np.asarray(values)
    if index.ndim != 1 or (index.size and index.dtype.kind not in "iu"):
        raise InputError(f"{what} must be a 1-D array of integers, got {index.dtype} of shape {index.shape}")
    _require((index >= 0) & (index < size), index, f"{what} must lie in 0..{size - 1}")
    return index.astype(np.intp)


def _positions(selection: ArrayLike, size: int, what: str) -> Array:
    chosen = np.asarray(selection)
    if chosen.dtype == bool and chosen.shape != (size,):
        raise InputError(f"a mask of {what} must have shape ({size},), got {chosen.shape}")
    return np.flatnonzero(chosen) if chosen.dtype == bool else _indices(chosen, size, what)


def _pick(texts: tuple[str, ...] | None, indices: Array) -> tuple[str, ...] | None:
    return None if texts is None else tuple(map(texts.__getitem__, indices.tolist()))


def _name_clips(
    n: int, clip_index: ArrayLike | None, clips: Iterable[str] | None
) -> tuple[tuple[str, ...], Array]:
    if clip_index is None and clips is not None:
        return number_names(_per_row(clips, n, "clips"))
    names = None if clips is None else tuple(map(str, clips))
    size = max(n, _MAX_UNNAMED_CLIPS) if names is None else len(names)
    index = _indices(np.arange(n) if clip_index is None else clip_index, size, "clip_index")
    if len(index) != n:
        raise InputError(f"clip_index must hold one entry for each of the {n} ratings, got {len(index)}")
    if names is None:
        return tuple(map(str, range(index.max(initial=-1) + 1))), index
    _require(number_names(names)[1] == np.arange(size), np.array(names, object)[:, None], "clips must differ")
    return names, index


def _merge_groups(parts: Sequence[Ratings], clips: tuple[str, ...]) -> tuple[str, ...] | None:
    """A missing or second group is refused, because it would leak a clip's kin across folds."""
    groups: dict[str, str] = {}
    for part in parts:
        for clip, group in zip(part.clips, part.groups or (), strict=False):
            if groups.setdefault(clip, group) != group:
                raise InputError(f"clip {clip!r} is in two groups, {groups[clip]!r} and {group!r}")
    if groups and len(groups) < len(clips):
        raise InputError(f"clip {next(c for c in clips if c not in groups)!r} has no group, but others have")
    return tuple(groups[clip] for clip in clips) if groups else None
