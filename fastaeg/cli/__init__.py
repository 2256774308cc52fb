"""The `fastaeg` command. Modules here import the library inside their functions, so that --help is instant.

Data goes to stdout and messages to stderr. The exit status is 0 when every file was read, 1 when one was
not, and 2 for a wrong call.
"""

import os
import sys
from typing import Annotated

import typer

import fastaeg
from fastaeg.cli import classify, evaluate, info, predict, rate, scan, search, separate, tag, train, warmup
from fastaeg.cli.map import draw_map
from fastaeg.cli.terminal import printable
from fastaeg.errors import AudioError, FastaegError

_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    predict.predict,
    rate.rate,
    scan.scan,
    search.search,
    tag.tag,
    separate.separate,
    classify.classify,
    train.train,
    evaluate.evaluate,
    info.info,
    warmup.warmup,
):
    app.command()(command)
app.command("map")(draw_map)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fastaeg {fastaeg.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Music emotion recognition. Valence and arousal lie in -1..1, with 0 neutral."""


def main(arguments: list[str] | None = None) -> None:
    # The kernels use no BLAS, whose idle threads would only spin at start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(arguments, prog_name="fastaeg")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:  # at exit, Python would wait for each thread to finish its file
            sys.stdout.flush()
            os._exit(_INTERRUPTED)
        raise
    except (FastaegError, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(1 if isinstance(error, AudioError | OSError) else 2)
