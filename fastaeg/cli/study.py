"""What `train` and `evaluate` share: their options, and reading a study with its audio or features."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeVar

import typer

from fastaeg.cli.terminal import Reporter
from fastaeg.errors import AudioError, InputError

if TYPE_CHECKING:
    from fastaeg.audio.source import AudioSource
    from fastaeg.audio.steps import Steps
    from fastaeg.emotion.model import EmotionModel
    from fastaeg.emotion.ratings import Ratings

Analysed = TypeVar("Analysed")


class EncoderName(StrEnum):
    learned = "learned"
    paper = "paper"


class FrameFeatures(StrEnum):
    all = "all"
    mfcc = "mfcc"


Tables = Annotated[list[Path], typer.Argument(metavar="TABLE...", help="CSV or TSV tables of ratings.")]
AudioOption = Annotated[
    Path | None, typer.Option("--audio", metavar="DIR", help="The folder of the rated clips.")
]
FeaturesOption = Annotated[
    Path | None,
    typer.Option(
        "--features", metavar="TABLE", help="Your own features, one row per clip, in place of audio."
    ),
]
GroupOption = Annotated[
    str | None,
    typer.Option(
        "--group", metavar="COLUMN", help="Keep clips with one value here, such as an artist, in one fold."
    ),
]
EncoderOption = Annotated[EncoderName, typer.Option("--encoder", help="What makes theta.")]
ComponentsOption = Annotated[
    int | None, typer.Option("-k", "--components", min=1, help="Latent classes. [default: up to 128]")
]
BackgroundOption = Annotated[
    Path | None, typer.Option("--background", metavar="DIR", help="Unrated music for the latent classes.")
]
FrameFeaturesOption = Annotated[
    FrameFeatures, typer.Option("--frame-features", help="Paper encoder: all 70, or the 39 MFCC features.")
]
PriorOption = Annotated[
    bool, typer.Option("--prior/--no-prior", help="Paper encoder: weigh ratings by the annotation prior.")
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1)]


class Study(NamedTuple):
    ratings: "Ratings"
    clips: "list[Steps]"
    background: "list[Steps]"
    feature_names: tuple[str, ...] | None
    complete: bool  # whether every file could be used


def gather(
    model: "EmotionModel",
    ratings: "Ratings",
    audio: Path | None,
    features: Path | None,
    background: Path | None,
    report: Reporter,
) -> Study:
    """Find and analyse what the ratings are about. Clips that cannot be used are reported and left out."""
    from fastaeg.audio.source import AudioSource
    from fastaeg.cli.predict import audio_names
    from fastaeg.emotion.inputs import table_steps
    from fastaeg.studies.clips import match_files, match_rows
    from fastaeg.studies.feature_tables import read_features

    if features is not None and audio is None and background is None:
        names, columns, values = read_features(features)
        if answers := [name for name in columns if name.lower().startswith(("valence", "arousal"))]:
            raise InputError(
                f"{features} has the column {answers[0]!r}, which looks like a rating; remove or rename it"
            )
        return Study(
            ratings, table_steps(values[match_rows(ratings.clips, names, ratings.origins)]), [], columns, True
        )
    if audio is None or features is not None:
        raise InputError("give either --audio DIR or --features TABLE; --background goes with --audio")
    rated = [AudioSource(path) for path in match_files(ratings.clips, audio, ratings.origins)]
    unrated = [AudioSource(name) for name in audio_names([str(background)])] if background else []
    clips = usable(rated, model.extract(rated), report)
    others = usable(unrated, model.extract(unrated, background=True), report)
    complete = len(clips) + len(others) == len(rated) + len(unrated)
    return Study(ratings.take_clips(list(clips)), list(clips.values()), list(others.values()), None, complete)


def usable(
    sources: "Sequence[AudioSource]", results: Iterable[Analysed | AudioError], report: Reporter
) -> dict[int, Analysed]:
    """Return the results that are not errors, by position, and report the others."""
    found = {}
    for index, result in enumerate(report.progress(results, len(sources), "Analysing")):
        report.warn(sources[index].name, sources[index].notes)
        if isinstance(result, AudioError):
            report.fail(f"{result} (left out)")
        else:
            found[index] = result
    if sources and not found:
        raise AudioError("none of the audio could be used")
    return found
