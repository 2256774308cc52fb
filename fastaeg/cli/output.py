"""Rows on stdout, as an aligned table, CSV or JSON Lines. Each is printed as soon as it is known."""

import csv
import io
import json
import sys
from collections.abc import Mapping, Sequence

from fastaeg.cli.options import Format
from fastaeg.cli.terminal import printable
from fastaeg.csvtext import protect

Cell = str | int | float | None
Row = Mapping[str, Cell]

_DECIMALS = 6
_NARROWEST = {"status": 9, "seconds": 8, "start": 8, "end": 8, "mood": 5}
_LONGEST_PADDING = 60


class RowWriter:
    """`texts` holds, for text columns, the values that a table should leave room for."""

    def __init__(
        self, style: Format, columns: Sequence[str], texts: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        self._style, self._columns = style, columns
        widest = {
            name: min(max(map(len, values), default=0), _LONGEST_PADDING)
            for name, values in (texts or {}).items()
        }
        self._widths = [max(len(name), _NARROWEST.get(name, 0), widest.get(name, 0)) for name in columns]
        if isinstance(sys.stdout, io.TextIOWrapper):
            if style is Format.csv:
                sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
            else:
                sys.stdout.reconfigure(errors="backslashreplace")
        if style is not Format.jsonl:
            self.write({name: name for name in columns})

    def write(self, row: Row) -> None:
        cells = [row.get(name) for name in self._columns]
        cells = [round(cell, _DECIMALS) if isinstance(cell, float) else cell for cell in cells]
        if self._style is Format.jsonl:
            print(json.dumps(dict(zip(self._columns, cells, strict=True))))
        elif self._style is Format.csv:
            csv.writer(sys.stdout).writerow(
                protect(cell) if isinstance(cell, str) else cell for cell in cells
            )
        else:
            print("  ".join(map(_aligned, cells, self._widths)).rstrip())
        sys.stdout.flush()


def _aligned(cell: Cell, width: int) -> str:
    if cell is None or isinstance(cell, str):
        return printable(cell or "").ljust(width)
    return f"{cell:{width}.3f}" if isinstance(cell, float) else f"{cell:{width}d}"
