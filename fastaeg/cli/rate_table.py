"""The table of `fastaeg rate --from`: whose ratings it holds, and of which audio."""

from pathlib import Path

from fastaeg.errors import TableError
from fastaeg.library.listeners import DEFAULT_LISTENER, HASH, Rating, key_of
from fastaeg.studies.clips import match_files
from fastaeg.studies.columns import Columns, open_tables
from fastaeg.studies.rating_tables import RATING_ROLES, ratings_in
from fastaeg.studies.table import clean_text


def read_listener_table(
    table: Path, folder: Path, listener: str | None, scale: tuple[float, float] | None, named: dict[str, str]
) -> list[Rating]:
    """Return the rows of `listener`, or everyone's. Clips are looked for in `folder`."""
    (columns,) = open_tables(table, RATING_ROLES, named, None)
    hashes = None if "clip" in named else next(iter(columns.called("hash")), None)
    hints = {} if hashes is None else _paths_by_hash(columns, hashes)
    if hashes is None or not hints:
        read = ratings_in([columns], scale)
    else:
        if columns.find("clip") is None:
            columns.named["clip"] = [hashes]
        # A table of hashes was written by fastaeg, so its scale is in no doubt.
        read = ratings_in([columns], scale or (-1.0, 1.0), hashes)
    if not read.individual.all():
        raise TableError(f"{table} holds quadrants or means of many ratings, not a listener's own ratings")
    own = DEFAULT_LISTENER if listener is None else listener
    names = [name or own for name in read.listeners or [own] * len(read.values)]
    rows = [row for row, name in enumerate(names) if listener is None or key_of(name) == key_of(listener)]
    if not rows:
        raise TableError(
            f"{table} has no rating by {listener!r}; without --listener, all its rows are stored"
        )
    origins = {read.clips[i]: read.origins[i] if read.origins else "" for i in read.clip_index[rows]}
    files = _find_files({clip: at for clip, at in origins.items() if clip not in hints}, folder)

    def identity(clip: str) -> tuple[str | None, str | None]:
        if clip in files:
            return files[clip], None
        return str((folder / hints[clip]).absolute()) if hints.get(clip) else None, clip

    return [
        Rating(names[row], valence, arousal, *identity(read.clips[read.clip_index[row]]))
        for row, (valence, arousal) in zip(rows, read.values[rows].tolist(), strict=True)
    ]


def _paths_by_hash(columns: Columns, hashes: int) -> dict[str, str]:
    """The path beside each of fastaeg's hashes. It is empty if the column holds other things."""
    paths, found, malformed = columns.find("clip"), {}, []
    for row, cells in columns.table.rows():
        if HASH.fullmatch(given := clean_text(cells[hashes])):
            found[given] = "" if paths is None else clean_text(cells[paths])
        elif given:
            malformed.append((row, given))
    if malformed and (found or paths is None):
        row, given = malformed[0]
        raise TableError(
            f"{columns.table.where(row, hashes)}: {given[:80]!r} is not a hash of 32 hexadecimal digits. "
            "Empty the cell to find the audio by its path"
        )
    return found


def _find_files(origins: dict[str, str], folder: Path) -> dict[str, str]:
    """Each clip's file: its path as it stands, else the closest name below `folder`. Hashes need none."""
    paths = {clip: str(folder / clip) for clip in origins if (folder / clip).is_file()}
    if rest := [clip for clip in origins if clip not in paths and not HASH.fullmatch(clip)]:
        paths |= zip(rest, map(str, match_files(rest, folder, [origins[clip] for clip in rest])), strict=True)
    return paths
