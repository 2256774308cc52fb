"""`fastaeg train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fastaeg.cli.options import (
    ColumnsOption,
    QuietOption,
    TableScaleOption,
    ThreadsOption,
    check_output,
    parse_columns,
    parse_scale,
)
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import AudioError, InputError


class FrameFeatures(StrEnum):
    all = "all"
    mfcc = "mfcc"


def train(
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE...", help="CSV or TSV tables of ratings.")],
    audio: Annotated[Path, typer.Option(metavar="DIR", help="The folder that holds the rated clips.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    scale: TableScaleOption = None,
    columns: ColumnsOption = None,
    components: Annotated[int, typer.Option("-k", "--components", min=1, help="Latent classes.")] = 128,
    frame_features: Annotated[
        FrameFeatures, typer.Option(help="All 70, or the 39 MFCC features.")
    ] = FrameFeatures.all,
    background: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Unrated music for the acoustic GMM.")
    ] = None,
    prior: Annotated[bool, typer.Option(help="Weigh ratings by the annotation prior.")] = True,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Learn a model from a listening study."""
    from fastaeg.archive import is_model_file
    from fastaeg.audio.source import AudioSource
    from fastaeg.audio.steps import Steps
    from fastaeg.cli.predict import audio_names
    from fastaeg.emotion.model import EmotionModel
    from fastaeg.studies.clips import match_files
    from fastaeg.studies.rating_tables import read_ratings

    report = Reporter(quiet, threads)
    check_output(output)
    if output.exists() and (not output.is_file() or (output.stat().st_size and not is_model_file(output))):
        raise InputError(f"{output} exists and is not a model file; choose another name")
    ratings = read_ratings(tables, scale=parse_scale(scale), columns=parse_columns(columns))
    rated = [AudioSource(path) for path in match_files(ratings.clips, audio, ratings.origins)]
    unrated = [AudioSource(name) for name in audio_names([str(background)])] if background else []
    model = EmotionModel(components, features=frame_features.value, annotation_prior=prior, random_state=seed)

    def usable(sources: list[AudioSource], background: bool) -> dict[int, Steps]:
        found, results = {}, model.extract(sources, background=background)
        for index, steps in enumerate(report.progress(results, len(sources), "Analysing")):
            report.warn(sources[index].name, sources[index].notes)
            if isinstance(steps, AudioError):
                report.fail(f"{steps} (left out)")
            else:
                found[index] = steps
        if sources and not found:
            raise AudioError("none of the audio could be used")
        return found

    clips, others = usable(rated, False), usable(unrated, True)
    ratings = ratings.take_clips(list(clips))
    model.fit_steps(list(clips.values()), ratings, list(others.values()))
    model.card = {"trained on": f"{len(ratings)} rows on {ratings.n_clips} clips"}
    model.save(output)
    report.say(f"Wrote {output}, trained on {model.card['trained on']}.")
    raise typer.Exit(int(len(clips) + len(others) < len(rated) + len(unrated)))
