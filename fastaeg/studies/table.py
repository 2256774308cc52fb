"""CSV and TSV files as people save them. Rows are numbered from 1, as a spreadsheet shows them."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from fastaeg.csvtext import unprotect
from fastaeg.errors import TableError

MAX_BYTES = 256 * 2**20
MAX_ROWS = 5_000_000
MAX_LINE_CHARACTERS = 2_000_000

_DELIMITERS = "\t;,"  # on a tie, commas are decimal marks
_HEAD_ROWS = 100  # the header is sought among these
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip (.xlsx, .ods) and OLE (.xls)
_RESAVE = "Save it as 'CSV UTF-8' (File > Save As in a spreadsheet)"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")

Row = tuple[int, list[str]]


def clean_text(cell: str) -> str:
    """A cell as text: trimmed, with composed accents, and without our own formula escape."""
    return unprotect(unicodedata.normalize("NFC", cell.replace("\xa0", " ").strip()))


class Table:
    """A file's header and rows.

    `count_known` says how many of a row's cells are column names that the caller expects. The header
    is the row with the most; failing that, the first that spans the table.
    """

    def __init__(self, path: str | os.PathLike[str], count_known: Callable[[list[str]], int]) -> None:
        self.path = os.fspath(path)
        self._bytes = _read_bytes(Path(path))
        layouts = {delimiter: self._find_header(delimiter, count_known) for delimiter in _DELIMITERS}
        self.delimiter = max(layouts, key=lambda delimiter: layouts[delimiter][0])
        head = layouts[self.delimiter][1]
        if not head:
            raise TableError(f"{self.path} is empty, or is not a table")
        (self.header_row, self._raw_header), *below = head
        self.header = [clean_text(cell) for cell in self._raw_header[: _extent(self._raw_header)]]
        # Every row may end in a spare separator, but one longer row has had a cell split in two.
        self._max_cells = max(len(self._raw_header), min((len(cells) for _, cells in below), default=0))

    def where(self, row: int, column: int | None = None) -> str:
        """The place to name in an error."""
        return f"{self.path}, row {row}" + ("" if column is None else f", column {self.header[column]!r}")

    def rows(self) -> Iterator[Row]:
        """Each row's number and raw cells, as many as the header has. Empty rows are skipped."""
        lines, width, found = self._lines(), len(self.header), False
        for _ in islice(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True), self.header_row):
            pass
        # Strict from here on, because an unclosed quote would swallow the rows after it.
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        row = self.header_row
        try:
            for row, cells in enumerate(reader, self.header_row + 1):
                extent = _extent(cells)
                if not extent or cells == self._raw_header:
                    continue
                if extent > width or len(cells) > self._max_cells:
                    raise TableError(
                        f"{self.where(row)} has {len(cells)} cells, but the header in row {self.header_row} "
                        f"names {width}. Name every column, and quote cells that contain {self.delimiter!r}"
                    )
                found = True
                yield row, cells[:width] + [""] * (width - len(cells))
        except csv.Error as error:
            raise TableError(f"{self.where(row + 1)} has a misplaced quote or a huge cell: {error}") from None
        if not found:
            raise TableError(f"{self.path} has no rows below its header")

    def columns(self, wanted: Sequence[int]) -> tuple[list[int], dict[int, list[str]]]:
        """The row numbers, and the raw cells of each wanted column."""
        rows: list[int] = []
        columns: dict[int, list[str]] = {column: [] for column in wanted}
        for row, cells in self.rows():
            rows.append(row)
            for column, values in columns.items():
                values.append(cells[column])
        return rows, columns

    def refuse_totals(self, row: int, clip: str) -> None:
        """Call with the last row, which a spreadsheet often fills with sums or means."""
        if clip.lower().rstrip(":") in _TOTALS:
            raise TableError(
                f"{self.where(row)}: {clip!r} looks like a row of totals. "
                "Delete it or, if it is a clip, add its extension"
            )

    def _lines(self) -> Iterator[str]:
        stream = io.TextIOWrapper(io.BytesIO(self._bytes), encoding="utf-8-sig", newline="")
        try:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise TableError(f"{self.path}, line {number} is over {MAX_LINE_CHARACTERS:,} characters")
                if control := _CONTROL.search(line):
                    raise TableError(f"{self.path}, line {number} holds the code {control[0]!r}. {_RESAVE}")
                yield line
        except UnicodeDecodeError:
            raise TableError(f"{self.path} is not UTF-8 text. {_RESAVE}") from None

    def _find_header(
        self, delimiter: str, count_known: Callable[[list[str]], int]
    ) -> tuple[tuple[int, int], list[Row]]:
        """How well `delimiter` fits, and the first rows from the header down."""
        reader = csv.reader(self._lines(), delimiter=delimiter, skipinitialspace=True)
        head: list[Row] = []
        # A wrong delimiter makes one huge cell of a wide row; `rows` reports real faults.
        with suppress(csv.Error):
            head.extend(
                islice(((n, cells) for n, cells in enumerate(reader, 1) if _extent(cells)), _HEAD_ROWS)
            )
        if not head:
            return (-1, 0), []
        width = Counter(_extent(cells) for _, cells in reversed(head)).most_common(1)[0][0]

        def merit(cells: list[str]) -> tuple[int, bool]:
            filled = sum(1 for cell in cells if cell.strip())
            return count_known(cells) * (filled > 1), _extent(cells) >= width and filled >= width - 1

        merits = [merit(cells) for _, cells in head]
        start = merits.index(max(merits))
        sizes = Counter(len(cells) for _, cells in head if len(cells) > 1)
        return (merits[start][0], max(sizes.values(), default=0)), head[start:]


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last filled one."""
    extent = len(cells)
    while extent and not cells[extent - 1].strip():
        extent -= 1
    return extent


def _read_bytes(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            # A pipe states no size, so the read is bounded too.
            content = b"" if size > MAX_BYTES else file.read((size or MAX_BYTES) + 1)
    except OSError as error:
        raise TableError(f"cannot read the table {path}: {error.strerror}") from error
    if content.startswith(_WORKBOOKS):
        raise TableError(f"{path} is a workbook or an archive, not a text table. {_RESAVE}")
    if max(size, len(content)) > MAX_BYTES or max(content.count(b"\n"), content.count(b"\r")) > MAX_ROWS:
        raise TableError(f"{path} is over the limit for a table: {MAX_BYTES >> 20} MiB and {MAX_ROWS:,} rows")
    return content
