"""Tables with one row of features or embeddings per clip."""

import math
import os
import re
from itertools import compress, islice

import numpy as np

from fastaeg.arrays import Array
from fastaeg.errors import TableError
from fastaeg.studies.columns import Columns, fold
from fastaeg.studies.decimals import NumberReader, parse_number
from fastaeg.studies.table import Table, clean_text

_ROWS_TO_TELL_TEXT = 50
_IDENTIFIER = re.compile(r"|unnamed: ?0|index|name|title|(.*[ _.])?id")
_BAD_NUMBER = re.compile(r"[-+]?(inf(inity)?|[\d.,]+ \S+)|#\S+[!?]", re.IGNORECASE)  # -inf, 3 dB, #DIV/0!


def read_features(path: str | os.PathLike[str]) -> tuple[tuple[str, ...], tuple[str, ...], Array]:
    """Read one row of numbers per clip: clip names, column names and a float64 matrix (clips, columns).

    Missing values are NaN. Columns of text or of ids, and rows with no value, are left out.
    """
    columns = Columns(path, ("clip",), {})
    table = columns.table
    texts = _text_columns(table)
    ids = [i for i, name in enumerate(table.header) if _IDENTIFIER.fullmatch(fold(name))]
    keys = next(columns.candidates("clip"), None) or sorted({*texts, *ids})
    if len(keys) != 1:
        raise TableError(f"{columns.describe()} must have exactly one column that is named like 'clip'")
    wanted = sorted(set(range(len(table.header))) - {*keys, *texts, *ids})
    if not wanted:
        raise TableError(f"{columns.describe()} has no column of numbers")
    names = tuple(table.header[i] for i in wanted)
    # Embeddings often number their columns. Any other row of numbers is data.
    numbered = all(name.isdecimal() for name in names) and set(np.diff([int(name) for name in names])) <= {1}
    if not numbered and all(parse_number(name) is not None for name in names):
        raise TableError(f"{columns.describe()} looks like data. Add a row that names every column")
    reader = NumberReader(table.delimiter)
    first_rows: dict[str, int] = {}
    vectors = []
    for row, cells in table.rows():
        clip = clean_text(cells[keys[0]])
        if not clip:
            raise TableError(f"{table.where(row, keys[0])} is empty, but every row needs a clip")
        if first_rows.setdefault(clip, row) != row:
            raise TableError(
                f"{table.where(row)}: clip {clip!r} already has features in row {first_rows[clip]}"
            )
        vectors.append(reader.read([cells[i] for i in wanted], lambda i: table.where(row, wanted[i])))  # noqa: B023
    table.refuse_totals(row, clip)
    reader.check_marks()
    matrix = np.array(vectors)
    filled = ~np.isnan(matrix).all(axis=1)
    return tuple(compress(first_rows, filled)), names, matrix[filled]


def _text_columns(table: Table) -> list[int]:
    """The columns whose first rows hold more words than numbers. Stray text in any other is an error."""
    head = [cells for _, cells in islice(table.rows(), _ROWS_TO_TELL_TEXT)]
    return [i for i, column in enumerate(zip(*head, strict=True)) if sum(map(_wordiness, column)) > 0]


def _wordiness(cell: str) -> int:
    """1 for words, 0 for a missing value, and -1 for a number, however badly written."""
    number = parse_number(cell)
    if number is None:
        return 1 if any(map(str.isalpha, cell)) and not _BAD_NUMBER.fullmatch(cell.strip()) else -1
    return 0 if math.isnan(number) else -1
