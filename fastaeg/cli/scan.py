"""`fastaeg scan`."""

from typing import Annotated

import typer

from fastaeg.cli.options import (
    Format,
    FormatOption,
    LibraryOption,
    ModelOption,
    QuietOption,
    SchedulerOption,
    ThreadsOption,
)
from fastaeg.cli.output import RowWriter
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import InputError


def scan(
    paths: Annotated[list[str], typer.Argument(metavar="DIR...", help="Folders or files.")],
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Read again the files that failed before.")
    ] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Drop deleted tracks. Ratings stay.")] = False,
    forget: Annotated[
        bool, typer.Option("--forget", help="Drop these folders from the library instead. Ratings stay.")
    ] = False,
    style: FormatOption = Format.table,
    model: ModelOption = "default",
    library: LibraryOption = None,
    scheduler: SchedulerOption = None,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Add music to the library, and list the files that have a problem."""
    from fastaeg.cluster import on_cluster
    from fastaeg.emotion.model import load_model
    from fastaeg.library.library import Library

    report, opened = Reporter(quiet, threads), Library(library, load_model(model))
    if forget:
        if prune or retry_failed:
            raise InputError("--forget scans nothing, so it goes with neither --prune nor --retry-failed")
        report.say(f"Files dropped from the library: {opened.forget(paths)}")
        return
    with on_cluster(scheduler):
        result = opened.scan(paths, retry_failed=retry_failed, prune=prune, progress=report.progress)
    if result.problems:
        writer = RowWriter(style, ("path", "status", "message"), {"path": [p.path for p in result.problems]})
        for problem in result.problems:
            writer.write(problem._asdict())
    failed = [problem.status for problem in result.problems if problem.status != "ok"]
    report.say(
        f"{result.analysed} analysed, {result.recognised} recognised, {result.unchanged} unchanged, "
        f"{len(failed)} failed, {result.pruned} pruned, in {opened.path}"
    )
    if result.missing:
        report.say(f"Deleted files that are still listed: {result.missing}. --prune drops them")
    if result.offline:
        report.say(f"Files kept because their drive may be unmounted: {result.offline}. --forget drops them")
    raise typer.Exit(int("error" in failed))
