"""`fastaeg predict`."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    parse_scale,
)
from fastaeg.cli.output import Row, RowWriter
from fastaeg.cli.scores import EMOTION_COLUMNS, emotion_cells
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import AudioError, InputError

if TYPE_CHECKING:
    from fastaeg.audio.source import AudioSource
    from fastaeg.emotion.model import EmotionModel
    from fastaeg.emotion.result import Emotion

STDIN = "-"


def predict(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for a pipe.")],
    style: FormatOption = Format.table,
    every: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="One row for each span this long.")
    ] = None,
    scale: Annotated[
        str | None, typer.Option(metavar="LOW:HIGH", help="Print on this scale, such as 0:1.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw a PNG, SVG or PDF.")] = None,
    features: Annotated[
        bool, typer.Option("--features", help="The paths are tables, for a model trained on features.")
    ] = False,
    model: ModelOption = "default",
    listener: ListenerOption = None,
    library: LibraryOption = None,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Predict the valence and arousal of music."""
    from fastaeg.audio.source import AudioSource
    from fastaeg.cli.plot import check_plot, draw
    from fastaeg.emotion.encoder import check_span_length
    from fastaeg.parallel import batch

    report, limits = Reporter(quiet, threads), parse_scale(scale)
    if features:
        if every or plot or listener:
            raise InputError("--every, --plot and --listener need audio, so they cannot go with --features")
        _print_table(listeners_model(model, None, library, report), paths, style, limits)
        return
    if every is not None:
        check_span_length(every, "--every")
    if plot is not None:
        check_plot(plot)
    loaded, names = listeners_model(model, listener, library, report), audio_names(paths)
    timing = ("seconds",) if every is None else ("start", "end", "seconds")
    writer = RowWriter(style, ("path", "status", *timing, *EMOTION_COLUMNS, "message"), {"path": names})

    def all_rows(name: str) -> tuple[Iterable[Row], list[str]]:
        source = AudioSource(sys.stdin.buffer if name == STDIN else name)
        rows = _rows(loaded, source, name, every, limits)
        # A lone input prints each span as it arrives.
        return rows if len(names) == 1 else list(rows), source.notes

    warm_up = None if STDIN in names else lambda: loaded.emotion_of(loaded.encoder_.warm_up())
    results = zip(names, batch(all_rows, names, warm_up=warm_up), strict=True)
    failed, drawn = False, []
    with _ending_on_interrupt() if names == [STDIN] and not sys.stdin.buffer.seekable() else nullcontext():
        for name, (rows, notes) in report.progress(results, len(names), "Predicting", prints_rows=True):
            for row in rows:
                writer.write(row)
                if row["status"] == "error":
                    failed = True
                    report.fail(row["message"])
                elif plot is not None and row["status"] == "ok":
                    drawn.append(row)
            report.warn(name, notes)
        if plot is not None:
            draw(drawn, limits or (-1, 1), plot)
    raise typer.Exit(int(failed))


@contextmanager
def _ending_on_interrupt() -> Iterator[None]:
    """Ctrl-C is how a recording ends, so the first one only closes the pipe, and takes effect after the block."""

    def close_pipe(*_: object) -> None:
        signal.signal(signal.SIGINT, before)
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), sys.stdin.fileno())

    before = signal.signal(signal.SIGINT, close_pipe)
    try:
        yield
    finally:
        interrupted = signal.signal(signal.SIGINT, before) is not close_pipe
    if interrupted:
        raise KeyboardInterrupt


def audio_names(paths: list[str]) -> list[str]:
    """Return the files named, and the audio files in the folders named."""
    from fastaeg.audio.files import find_audio

    if paths.count(STDIN) > 1:
        raise InputError(f"{STDIN} is given twice, but a pipe can be read only once")
    if STDIN in paths and sys.stdin is None:
        raise InputError(f"{STDIN} reads the standard input, which is closed")
    names = [name for path in paths for name in ([path] if path == STDIN else map(str, find_audio([path])))]
    if not names:
        raise InputError(f"there are no audio files in {', '.join(paths)}")
    return names


def _rows(
    model: "EmotionModel",
    source: "AudioSource",
    name: str,
    every: float | None,
    scale: tuple[float, float] | None,
) -> Iterator[Row]:
    from fastaeg.emotion.encoder import theta_of

    try:
        if every is None:
            cells = emotion_cells(model.emotion_of(theta_of(model.encoder_, source)), scale)
            yield {
                "path": name,
                "status": "ok",
                "seconds": source.seconds,
                **cells,
                "message": "; ".join(source.notes),
            }
        else:
            for span in model.spans(source, every):
                timing = {"start": span.start, "end": span.end, "seconds": span.end - span.start}
                yield {
                    "path": name,
                    "status": span.status,
                    **timing,
                    **emotion_cells(span.emotion, scale),
                    "message": "; ".join(source.notes),
                }
    except AudioError as error:
        seconds = None if error.status == "error" else source.seconds
        yield {"path": name, "status": error.status, "seconds": seconds, "message": str(error)}


def _print_table(
    model: "EmotionModel", paths: list[str], style: Format, scale: tuple[float, float] | None
) -> None:
    """Predict from tables of features, whose columns are found by name."""
    from fastaeg.studies.feature_tables import read_features

    model.feature_names()  # refuses a model of audio before any table is read
    found: list[tuple[str, Emotion]] = []
    for path in paths:
        clips, columns, values = read_features(path)
        try:
            found += zip(clips, model.predict_features(values, columns), strict=True)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    writer = RowWriter(style, ("clip", *EMOTION_COLUMNS), {"clip": [clip for clip, _ in found]})
    for clip, emotion in found:
        writer.write({"clip": clip, **emotion_cells(emotion, scale)})
