"""What an encoder reads: the paper's frame features, the longer-term descriptors, or a user's own table."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from fastaeg.archive import State
from fastaeg.arrays import Array
from fastaeg.audio import descriptors, features
from fastaeg.audio.framing import ANALYSIS_RATE
from fastaeg.audio.steps import Analysis, Steps
from fastaeg.errors import InputError, ModelFileError


class Inputs(Protocol):
    @property
    def width(self) -> int:
        """The number of columns that `prepare` gives."""

    def start(self) -> Analysis:
        """Begin the analysis of one stream of audio."""

    def prepare(self, rows: Array) -> Array:
        """Turn the rows of some steps into finite float32 rows."""

    def state(self) -> State: ...


def _require_same(state: State, expected: State) -> None:
    if state.settings != expected.settings:
        raise ModelFileError("its features are defined otherwise than this fastaeg's; upgrade fastaeg")


class FrameInputs:
    kind = "frames"

    def __init__(self, subset: str) -> None:
        self.subset, self._columns = subset, features.feature_columns(subset)
        self.width = self._columns.stop - self._columns.start

    def start(self) -> Analysis:
        return features.FrameAnalysis()

    def prepare(self, rows: Array) -> Array:
        return rows[:, self._columns]

    def state(self) -> State:
        framing = {"sample_rate": ANALYSIS_RATE, "frame": features.FRAME_LENGTH, "hop": features.HOP_LENGTH}
        return State(
            {"kind": self.kind, "subset": self.subset, "feature_version": features.FEATURE_VERSION} | framing,
            {},
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        _require_same(state, (inputs := cls(state.settings["subset"])).state())
        return inputs


class DescriptorInputs:
    kind = "descriptors"
    width = descriptors.COLUMNS

    def start(self) -> Analysis:
        return descriptors.DescriptorAnalysis()

    def prepare(self, rows: Array) -> Array:
        return rows

    def state(self) -> State:
        framing = {
            "sample_rate": ANALYSIS_RATE,
            "window": descriptors.WINDOW_LENGTH,
            "hop": descriptors.HOP_LENGTH,
        }
        return State({"kind": self.kind, "feature_version": descriptors.FEATURE_VERSION} | framing, {})

    @classmethod
    def from_state(cls, state: State) -> Self:
        _require_same(state, (inputs := cls()).state())
        return inputs


class TableInputs:
    """One row of the user's own features per clip. They are standardised, and a missing one is the mean."""

    kind = "table"

    def __init__(self, columns: Sequence[str], centre: Array, scale: Array) -> None:
        self.columns, self._centre, self._scale, self.width = tuple(columns), centre, scale, len(centre)

    @classmethod
    def fit(cls, rows: Array, columns: Sequence[str] | None) -> Self:
        if columns is not None and len(columns) != rows.shape[1]:
            raise InputError(f"{len(columns)} names were given for {rows.shape[1]} features")
        names = [str(name) for name in (range(rows.shape[1]) if columns is None else columns)]
        _require_once(names, names)
        present = np.ma.masked_invalid(rows)
        centre, scale = present.mean(axis=0).filled(0), present.std(axis=0).filled(0)
        scale[scale <= 1e-12 * abs(centre)] = 1
        return cls(names, centre, scale)

    def start(self) -> Analysis:
        raise InputError(
            "this model was trained on a table of features, so it cannot read audio; give it features"
        )

    def prepare(self, rows: Array) -> Array:
        if rows.shape[1] != self.width:
            raise InputError(f"this model takes {self.width} features, got {rows.shape[1]}")
        return np.asarray(np.nan_to_num((rows - self._centre) / self._scale).clip(-1e3, 1e3), np.float32)

    def state(self) -> State:
        return State(
            {"kind": self.kind, "columns": list(self.columns)}, {"centre": self._centre, "scale": self._scale}
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        columns = [str(name) for name in state.settings["columns"]]
        return cls(
            columns, state.array("centre", len(columns)), state.array("scale", len(columns), positive=True)
        )


def column_names(table: ArrayLike) -> Sequence[str] | None:
    """The labels of a DataFrame's columns."""
    return list(map(str, getattr(table, "columns", ()))) or None


def _only_numbered(names: Sequence[str]) -> bool:
    return list(names) == list(map(str, range(len(names))))


def _require_once(wanted: Sequence[str], given: Sequence[str]) -> None:
    counts = Counter(given)
    for name in wanted:
        if not counts[name]:
            raise InputError(f"the features have no column {name!r}, which the model was trained on")
        if counts[name] > 1:
            raise InputError(
                f"the features have {counts[name]} columns named {name!r}; rename or remove some"
            )


def columns_of(table: ArrayLike, names: Sequence[str] | None, wanted: Sequence[str]) -> ArrayLike:
    """Pick the `wanted` columns by `names`. Without them, by a DataFrame's labels or else by position."""
    given = list(map(str, column_names(table) or () if names is None else names))
    if names is None and (_only_numbered(given) or _only_numbered(wanted)) and not set(wanted) <= set(given):
        return table
    _require_once(wanted, given)
    if np.shape(table)[1:] != (len(given),):
        raise InputError(f"{len(given)} names were given for features of shape {np.shape(table)}")
    positions = {name: position for position, name in enumerate(given)}
    cells: Any = table.iloc if hasattr(table, "iloc") else np.asarray(table)
    return cast(ArrayLike, cells[:, [positions[name] for name in wanted]])


def table_steps(table: ArrayLike) -> list[Steps]:
    """Make each row of features, (clips, columns), the only step of a clip. NaN marks a missing value."""
    try:
        # pandas has a missing value of its own, which only it can convert.
        rows = np.array(table.astype(np.float64) if hasattr(table, "astype") else table, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"features must be an array of numbers: {error}") from error
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"features must have shape (clips, columns), got {rows.shape}")
    if (unusable := (abs(rows) > 1e100).any(axis=1) | np.isnan(rows).all(axis=1)).any():
        raise InputError(f"row {unusable.argmax()} of the features is infinite or has no value")
    return [Steps(row[None], np.zeros(1), np.ones(1)) for row in rows]
