"""Numbers in a table's cells, with decimal points or decimal commas."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from fastaeg.arrays import Array
from fastaeg.errors import TableError

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
_GROUPED = {mark: re.compile(rf"\0\s*[-+\u2212]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\s*(?=\0)") for mark in ".,"}


def parse_number(cell: str) -> float | None:
    """A cell's finite value; NaN if it is empty or marked as missing; None if it is anything else."""
    if cell.strip().lower() in _MISSING:
        return math.nan
    try:
        value = float(_plain(cell))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _plain(text: str) -> str:
    # float() would read "1_2" as 12.
    return text.replace(",", ".").replace("\u2212", "-").replace("\uff0e", ".").replace("_", "?")


class NumberReader:
    """Reads the numbers of one table, and refuses a mark that may separate thousands there."""

    def __init__(self, delimiter: str) -> None:
        self._delimiter = delimiter
        self._decimal_marks: set[str] = set()  # seen in a number such as 1,5 that has one reading
        self._doubts: dict[str, str] = {}  # for each mark, the first number such as 1,234

    def read(self, cells: Sequence[str], where: Callable[[int], str]) -> Array:
        """The cells' values, NaN where missing. `where(i)` names cell i's place."""
        text = "\0" + "\0".join(cells) + "\0"  # a table holds no NUL
        for mark, grouped in _GROUPED.items():
            if mark in text and mark not in self._decimal_marks:
                if len(grouped.findall(text)) < text.count(mark):
                    self._decimal_marks.add(mark)
                elif mark not in self._doubts:
                    i = next(i for i, cell in enumerate(cells) if mark in cell)
                    self._doubts[mark] = f"{where(i)}: {cells[i]!r}"
        with suppress(ValueError):
            values = np.fromiter(map(float, _plain(text[1:-1]).split("\0")), np.float64, len(cells))
            if np.isfinite(values).all():
                return values
        numbers = [parse_number(cell) for cell in cells]
        if None in numbers:
            i = numbers.index(None)
            raise TableError(f"{where(i)}: {cells[i][:80]!r} is not a finite number written like -1234.5")
        return np.array(numbers)

    def check_marks(self) -> None:
        """Call after the last `read`, when the whole table has shown which mark it uses."""
        for mark, doubt in self._doubts.items():
            others = (self._decimal_marks | set(self._doubts)) - {mark}
            if mark not in self._decimal_marks and (others or mark == self._delimiter):
                raise TableError(
                    f"{doubt} may be a decimal or a number of thousands. "
                    "Save the table with decimal points and no thousands separators"
                )
