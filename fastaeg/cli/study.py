"""What `train` and `evaluate` share: their options, and reading a study with its audio or features."""

from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeVar

import typer

from fastaeg.cli.options import parse_columns
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import AudioError, InputError

if TYPE_CHECKING:
    from fastaeg.arrays import Array
    from fastaeg.audio.source import AudioSource
    from fastaeg.audio.steps import Steps
    from fastaeg.emotion.labels import Labelling
    from fastaeg.emotion.model import EmotionModel
    from fastaeg.emotion.ratings import Ratings

Analysed = TypeVar("Analysed")


_EMOTION_OPTIONS = ("features", "scale", "encoder", "components", "background", "frame_features", "prior")


class Kind(StrEnum):
    emotion = "emotion"
    classifier = "classifier"


class EncoderName(StrEnum):
    learned = "learned"
    paper = "paper"


class FrameFeatures(StrEnum):
    all = "all"
    mfcc = "mfcc"


Tables = Annotated[
    list[Path], typer.Argument(metavar="TABLE...", help="CSV or TSV tables of ratings, or of class labels.")
]
KindOption = Annotated[
    Kind, typer.Option("--kind", help="A model of valence and arousal, or a classifier for classify.")
]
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
    named: dict[str, str],
    report: Reporter,
) -> Study:
    """Find and analyse what the ratings are about. Clips that cannot be used are reported and left out.

    `named` is what --columns said of the ratings.
    """
    from fastaeg.audio.source import AudioSource
    from fastaeg.cli.predict import audio_names
    from fastaeg.emotion.inputs import table_steps
    from fastaeg.studies.clips import match_files, match_rows
    from fastaeg.studies.columns import holds_answers
    from fastaeg.studies.feature_tables import read_features

    if features is not None and audio is None and background is None:
        names, columns, values = read_features(features)
        if answers := [name for name in columns if holds_answers(name, named)]:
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


class LabelledStudy(NamedTuple):
    names: list[str]
    labelling: "Labelling"
    songs: "list[Array]"
    complete: bool


def refuse_emotion_options(context: typer.Context) -> None:
    """Refuse what a classifier has no use for, even when it is given its default value."""
    for option in context.command.params:
        if option.name in _EMOTION_OPTIONS:
            source = context.get_parameter_source(option.name)
            if source is not None and source.name != "DEFAULT":
                spellings = "/".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{spellings} is for --kind emotion, not --kind classifier")


def gather_labelled(
    tables: list[Path],
    columns: list[str] | None,
    group: str | None,
    audio: Path | None,
    check: "Callable[[Labelling], object]",
    report: Reporter,
) -> LabelledStudy:
    """Read labels, `check` them before the slow work, and analyse their songs, as `gather` does."""
    from fastaeg.audio.source import AudioSource
    from fastaeg.emotion.classifier import extract
    from fastaeg.emotion.labels import Labelling
    from fastaeg.studies.clips import match_files
    from fastaeg.studies.rating_tables import read_labels

    if audio is None:
        raise InputError("--kind classifier needs --audio DIR")
    table = read_labels(tables, columns=parse_columns(columns), group=group)
    check(labelling := Labelling.of(table.labels, table.groups, len(table.clips)))
    sources = [AudioSource(path) for path in match_files(table.clips, audio, table.origins)]
    songs = usable(sources, extract(sources), report)
    names = [table.clips[index] for index in songs]
    labelling = labelling.take(list(songs)).with_copies_grouped(list(songs.values()))
    return LabelledStudy(names, labelling, list(songs.values()), len(songs) == len(sources))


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
