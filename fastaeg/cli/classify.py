"""`fastaeg classify`."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fastaeg.cli.options import Format, FormatOption, QuietOption, ThreadsOption
from fastaeg.cli.output import Row, RowWriter
from fastaeg.cli.predict import STDIN, audio_names
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import AudioError

if TYPE_CHECKING:
    from fastaeg.arrays import Array


class System(StrEnum):
    fusion = "fusion"
    voice = "voice"
    accompaniment = "accompaniment"
    mixture = "mixture"


def label_columns(classes: Sequence[str | int]) -> list[str]:
    return ["label", *(f"p_{label}" for label in classes)]


def label_cells(classes: Sequence[str | int], probabilities: "Array") -> Row:
    cells = classes[int(probabilities.argmax())], *probabilities.tolist()
    return dict(zip(label_columns(classes), cells, strict=True))


def classify(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for a pipe.")],
    style: FormatOption = Format.table,
    system: Annotated[
        System | None, typer.Option(help="What decides. 'mixture' separates nothing. [default: fusion]")
    ] = None,
    model: Annotated[
        str, typer.Option("--model", metavar="FILE", help="A file from train --kind classifier.")
    ] = "default",
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Classify the mood of songs by their voice and accompaniment."""
    from fastaeg.audio.source import AudioSource
    from fastaeg.emotion.classifier import load_classifier, warm_up
    from fastaeg.parallel import batch

    report, classifier, names = Reporter(quiet, threads), load_classifier(model), audio_names(paths)
    if system is not None:
        classifier.system = system.value
    classes = classifier.classes_
    writer = RowWriter(
        style,
        ("path", "status", "seconds", *label_columns(classes), "message"),
        {"path": names, "label": list(map(str, classes))},
    )

    def one(name: str) -> tuple[Row, list[str]]:
        source = AudioSource(sys.stdin.buffer if name == STDIN else name)
        try:
            cells = label_cells(classes, classifier.probabilities_of(source))
            status, message = "ok", "; ".join(source.notes)
        except AudioError as error:
            cells, status, message = {}, error.status, str(error)
        seconds = None if status == "error" else source.seconds
        return {"path": name, "status": status, "seconds": seconds, **cells, "message": message}, source.notes

    prepare = None if STDIN in names else partial(warm_up, separated=classifier.system != System.mixture)
    results, failed = zip(names, batch(one, names, warm_up=prepare), strict=True), False
    for name, (row, notes) in report.progress(results, len(names), "Classifying", prints_rows=True):
        writer.write(row)
        if row["status"] == "error":
            failed = True
            report.fail(row["message"])
        report.warn(name, notes)
    raise typer.Exit(int(failed))
