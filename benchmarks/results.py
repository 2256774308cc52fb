"""Measured tables: stored in bench_results/ with the machine and versions, and copied into the docs.

A doc asks for one with `<!-- table: FILE/NAME -->`; all up to the next `<!-- /table -->` is replaced.
"""

import json
import os
import platform
import re
from datetime import date
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "bench_results"
FIGURES = ROOT / "docs" / "figures"

Row = dict[str, Any]

_PACKAGES = (
    *("fastaeg", "numpy", "numba", "scipy", "scikit-learn", "av", "soxr"),
    *("librosa", "vibenet", "sonara", "torch", "torchgmm", "torchnmf", "gmmx"),
)
_MARKED = re.compile(r"(<!-- table: (\w+)/([\w -]+) -->\n).*?(<!-- /table -->)", re.DOTALL)


def machine() -> Row:
    from fastaeg.kernels import target

    versions = {}
    for name in _PACKAGES:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            continue
    cpu = {"cpu": target.CPU_NAME, "vector bits": 8 * target.VECTOR_BYTES, "cores": os.cpu_count()}
    return {"date": str(date.today()), **cpu, "python": platform.python_version(), **versions}


def save(name: str, tables: dict[str, list[Row]]) -> None:
    """Store tables in bench_results/NAME.json, beside those already there, and update the docs."""
    path = RESULTS / f"{name}.json"
    stored = json.loads(path.read_text())["tables"] if path.exists() else {}
    RESULTS.mkdir(exist_ok=True)
    path.write_text(
        json.dumps({"machine": machine(), "tables": stored | tables}, indent=1, default=float) + "\n"
    )
    for title, rows in tables.items():
        print(f"\n{title}\n{markdown(rows)}")
    update_docs()


def markdown(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [
        columns,
        ["---"] * len(columns),
        *([_cell(row.get(name, "")) for name in columns] for row in rows),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(value: Any) -> str:
    if isinstance(value, str | int):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def filled(text: str) -> str:
    """Return a doc's text with its marked tables up to date."""

    def table(match: re.Match[str]) -> str:
        path = RESULTS / f"{match[2]}.json"
        stored = json.loads(path.read_text()) if path.exists() else {"tables": {}}
        rows = (
            [stored["machine"]] if match[3] == "machine" and path.exists() else stored["tables"].get(match[3])
        )
        return match[1] + (markdown(rows) if rows else "") + match[4]

    return _MARKED.sub(table, text)


def update_docs() -> None:
    for path in (ROOT / "docs").glob("*.md"):
        if (text := filled(before := path.read_text())) != before:
            path.write_text(text)
