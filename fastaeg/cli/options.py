"""Options that several commands share."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fastaeg.errors import InputError


class Format(StrEnum):
    table = "table"
    csv = "csv"
    jsonl = "jsonl"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]
ModelOption = Annotated[
    str, typer.Option("--model", metavar="NAME|FILE", help="'default', 'paper' or a model file.")
]
ListenerOption = Annotated[
    str | None, typer.Option("--listener", metavar="NAME", help="Adapt to this listener's ratings.")
]
LibraryOption = Annotated[
    Path | None,
    typer.Option("--library", metavar="FILE", help="[default: FASTAEG_LIBRARY, else in your data folder]"),
]
ThreadsOption = Annotated[
    int | None, typer.Option("-j", "--threads", min=1, help="Threads. [default: all cores]")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Analyse the files on this Dask cluster."),
]
QuietOption = Annotated[bool, typer.Option("-q", "--quiet", help="No progress or warnings.")]
TableScaleOption = Annotated[
    str | None,
    typer.Option("--scale", metavar="LOW:HIGH", help="The ratings' scale, such as 1:9 or --scale=-1:1."),
]
ColumnsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--columns", metavar="ROLE=NAME", help="Name unusual columns, such as clip=Track,valence=V."
    ),
]


def parse_scale(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        low = high = 0
    if not -math.inf < low < high < math.inf:
        raise InputError(f"--scale must be LOW:HIGH with LOW below HIGH, such as 1:9; got {text!r}")
    return low, high


def parse_columns(texts: list[str] | None) -> dict[str, str]:
    columns: dict[str, str] = {}
    for text in texts or ():
        role = None
        for piece in text.split(","):
            if "=" in piece:
                role, name = (part.strip() for part in piece.split("=", 1))
                columns[role] = name
            elif role is not None:  # a comma inside a column's name
                columns[role] += f",{piece}"
            else:
                raise InputError(f"--columns takes ROLE=NAME, such as valence=Pleasantness; got {text!r}")
    return columns


def check_output(path: Path) -> None:
    """Refuse a place that cannot be written now, rather than after the work."""
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise InputError(
            f"cannot write {path}: " + ("it is a folder" if path.is_dir() else "its folder does not exist")
        )
