"""`fastaeg tag`."""

from collections import Counter
from typing import Annotated

import typer

from fastaeg.cli.listener import listeners_model
from fastaeg.cli.options import (
    Format,
    FormatOption,
    LibraryOption,
    ListenerOption,
    ModelOption,
    QuietOption,
    ThreadsOption,
)
from fastaeg.cli.output import RowWriter
from fastaeg.cli.scores import emotion_cells
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import InputError


def tag(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Folders or files.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove fastaeg's tags instead.")] = False,
    style: FormatOption = Format.table,
    model: ModelOption = "default",
    listener: ListenerOption = None,
    library: LibraryOption = None,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Write valence, arousal and mood into the files' tags."""
    from fastaeg.library.library import Library

    report = Reporter(quiet, threads)
    if remove and listener is not None:
        raise InputError("--remove takes fastaeg's tags out whoever they were for, so it needs no --listener")
    opened = Library(library, listeners_model(model, listener, library, report))
    results = opened.tag(paths, remove=remove, dry_run=dry_run, progress=report.progress)
    action = "remove" if remove else "write"
    columns = ("path", "status", "action", "valence", "arousal", "mood", "message")
    writer = RowWriter(style, columns, {"path": [result.path for result in results]})
    for path, status, changed, emotion, message in results:
        cells = {"path": path, "status": status, "action": action if changed else "none", "message": message}
        writer.write(cells | emotion_cells(emotion))
    counts = Counter("changed" if result.changed else result.status for result in results)
    report.say(
        f"{counts['changed']} {'would change' if dry_run else 'changed'}, {counts['ok']} up to date, "
        f"{counts['silent'] + counts['too_short']} without a score"
    )
    if counts["error"]:
        report.fail(f"files that could not be tagged, and were left as they were: {counts['error']}")
    raise typer.Exit(int(counts["error"] > 0))
