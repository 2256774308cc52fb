"""`fastaeg rate`."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fastaeg.atomic import replacing
from fastaeg.cli.options import (
    ColumnsOption,
    LibraryOption,
    ModelOption,
    QuietOption,
    TableScaleOption,
    ThreadsOption,
    check_output,
    parse_columns,
    parse_scale,
)
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import InputError

if TYPE_CHECKING:
    from fastaeg.library.library import Library

Scale = tuple[float, float] | None


def rate(
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help="The music to rate.")] = None,
    valence: Annotated[float | None, typer.Option(help="From -1, unpleasant, to 1, pleasant.")] = None,
    arousal: Annotated[float | None, typer.Option(help="From -1, calm, to 1, energetic.")] = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Remove the rating of FILE.")] = False,
    table: Annotated[
        Path | None, typer.Option("--from", metavar="TABLE", help="Store the ratings in a table.")
    ] = None,
    audio: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the table's clips are. [default: its folder]")
    ] = None,
    export: Annotated[
        str | None, typer.Option(metavar="FILE.csv", help="Write the ratings as CSV; - is stdout.")
    ] = None,
    listener: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose ratings. [default: me; in a table, everyone's]")
    ] = None,
    scale: TableScaleOption = None,
    columns: ColumnsOption = None,
    model: ModelOption = "default",
    library: LibraryOption = None,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Store, change, withdraw or export a listener's ratings."""
    from fastaeg.emotion.model import load_model
    from fastaeg.library.library import Library
    from fastaeg.library.listeners import DEFAULT_LISTENER, Rating

    report, limits = Reporter(quiet, threads), parse_scale(scale)
    scores = sum(value is not None for value in (valence, arousal))
    actions = [scores > 0, withdraw, table is not None, export is not None]
    if sum(actions) != 1 or scores == 1 or (file is not None) != any(actions[:2]):
        raise InputError(
            "give FILE --valence V --arousal A, FILE --withdraw, --from TABLE or --export FILE.csv"
        )
    opened, name = Library(library, load_model(model)), DEFAULT_LISTENER if listener is None else listener
    if export is not None:
        _export(opened, listener, export)
        return
    if file is not None and withdraw:
        opened.withdraw(file, listener=name)
        report.say(f"Withdrew {name}'s rating of {file}")
        return
    if table is not None:
        from fastaeg.cli.rate_table import read_listener_table

        ratings = read_listener_table(table, audio or table.parent, listener, limits, parse_columns(columns))
    else:
        assert valence is not None and arousal is not None
        ratings = [
            Rating(name, _rescale(valence, "valence", limits), _rescale(arousal, "arousal", limits), file)
        ]
    opened.add_ratings(ratings)
    names = list(dict.fromkeys(rating.listener for rating in ratings))
    report.say(
        f"Stored {len(ratings)} rating{'s' * (len(ratings) != 1)} in {opened.path}. "
        f"Use them with --listener {names[0] if len(names) == 1 else 'NAME'}"
    )


def _rescale(value: float, axis: str, scale: Scale) -> float:
    low, high = scale or (-1.0, 1.0)
    if not low <= value <= high:
        raise InputError(f"--{axis} {value:g} is off the scale {low:g}..{high:g}; --scale states another")
    return value if scale is None else (value - low) / (high - low) * 2 - 1


def _export(library: "Library", listener: str | None, target: str) -> None:
    from fastaeg.library.listeners import write_csv

    ratings = library.ratings(listener)
    if not ratings:
        raise InputError(f"there are no ratings to export from {library.path}")
    if target == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        write_csv(ratings, sys.stdout)
        return
    if Path(target).suffix.lower() != ".csv":
        raise InputError(f"--export writes a table, so its name must end in .csv; got {target}")
    check_output(Path(target))
    # With the byte-order mark, spreadsheets read the names as UTF-8.
    with replacing(target) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        write_csv(ratings, file)
