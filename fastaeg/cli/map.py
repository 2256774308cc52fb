"""`fastaeg map`."""

from pathlib import Path
from typing import Annotated

import typer

from fastaeg.atomic import replacing
from fastaeg.cli.listener import listeners_model
from fastaeg.cli.options import LibraryOption, ListenerOption, ModelOption, QuietOption, check_output
from fastaeg.cli.search import check_found
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import InputError


def draw_map(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.html", help="The page to write.")],
    model: ModelOption = "default",
    listener: ListenerOption = None,
    library: LibraryOption = None,
    quiet: QuietOption = False,
) -> None:
    """Draw the library as a web page, to explore, play and rate it."""
    from fastaeg.library.library import Library
    from fastaeg.library.map import map_page

    report = Reporter(quiet)
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the map is a web page, so its name must end in .html; got {output}")
    check_output(output)
    opened = Library(library, listeners_model(model, listener, library, report))
    tracks = opened.tracks()
    check_found(tracks, opened, report)
    with replacing(output) as draft:
        draft.write_bytes(map_page(tracks, output.parent, listener).encode())
    report.say(f"Wrote {output}. Open it in a browser")
