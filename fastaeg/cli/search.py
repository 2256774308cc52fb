"""`fastaeg search`."""

import io
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fastaeg.atomic import replacing
from fastaeg.cli.listener import listeners_model
from fastaeg.cli.options import (
    Format,
    LibraryOption,
    ListenerOption,
    ModelOption,
    QuietOption,
    ThreadsOption,
    check_output,
)
from fastaeg.cli.output import RowWriter
from fastaeg.cli.scores import EMOTION_COLUMNS, emotion_cells
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import InputError

if TYPE_CHECKING:
    from fastaeg.library.library import Library
    from fastaeg.library.search import Track


class SearchFormat(StrEnum):
    table = "table"
    csv = "csv"
    jsonl = "jsonl"
    m3u8 = "m3u8"


def search(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[MOOD...]", help="Such as happy, calm, sad or angry.")
    ] = None,
    valence: Annotated[float | None, typer.Option(help="In -1..1.")] = None,
    arousal: Annotated[float | None, typer.Option(help="In -1..1.")] = None,
    like: Annotated[Path | None, typer.Option(metavar="FILE", help="Music that feels like this.")] = None,
    to: Annotated[
        str | None, typer.Option(metavar="MOOD|V,A", help="Lead gradually to this mood or point.")
    ] = None,
    n: Annotated[int, typer.Option("-n", min=1, help="How many tracks.")] = 10,
    style: Annotated[
        SearchFormat | None, typer.Option("--format", help="How to print the tracks. [default: table]")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE.m3u8", help="Save a playlist instead.")
    ] = None,
    model: ModelOption = "default",
    listener: ListenerOption = None,
    library: LibraryOption = None,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Find music in the library by its emotion."""
    from fastaeg.library.library import Library
    from fastaeg.library.playlist import m3u8

    report = Reporter(quiet, threads)
    if (valence is None) != (arousal is None):
        raise InputError("--valence and --arousal go together")
    if words and valence is not None:
        raise InputError("search by mood words or by --valence and --arousal, not both")
    if output is not None:
        if output.suffix.lower() not in (".m3u8", ".m3u") or style not in (None, SearchFormat.m3u8):
            raise InputError("-o saves a playlist, such as calm.m3u8; redirect stdout for the other formats")
        check_output(output)
    mood = " ".join(words) if words else None if valence is None or arousal is None else (valence, arousal)
    opened = Library(library, listeners_model(model, listener, library, report))
    tracks = opened.search(mood, like=like, to=_destination(to), n=n)
    check_found(tracks, opened, report)
    if absent := [track.path for track in tracks if not os.path.exists(track.path)]:  # noqa: PTH110 - never raises
        report.say(
            f"warning: files that are deleted or on an unmounted drive: {len(absent)}, such as {absent[0]}. "
            "`fastaeg scan DIR --prune` drops deleted ones"
        )
    if output is not None:
        with replacing(output) as draft:
            draft.write_bytes(m3u8(tracks, output.parent).encode())
    elif style is SearchFormat.m3u8:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        sys.stdout.write(m3u8(tracks, Path.cwd()))
    else:
        texts = {name: [getattr(t, name) or "" for t in tracks] for name in ("path", "artist", "title")}
        columns = ("path", "seconds", *EMOTION_COLUMNS, "artist", "title")
        writer = RowWriter(Format(style or Format.table), columns, texts)
        for track in tracks:
            writer.write(track._asdict() | emotion_cells(track.emotion))


def check_found(tracks: list["Track"], opened: "Library", report: Reporter) -> None:
    """Explain an empty result, and warn of tracks that this model cannot see."""
    if unanalysed := opened.count_unanalysed():
        advice = f"tracks that only another model has analysed: {unanalysed}. Scan again with this model"
        if not tracks:
            raise InputError(f"there is nothing except {advice}")
        report.say(f"warning: left out {advice}")
    if not tracks:
        raise InputError(
            f"the library {opened.path} has no tracks to offer; add some with `fastaeg scan DIR`"
        )


def _destination(text: str | None) -> str | list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        return text
