"""`fastaeg train`."""

from pathlib import Path
from typing import Annotated

import typer

from fastaeg.cli import options, study
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import InputError


def train(
    tables: study.Tables,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    audio: study.AudioOption = None,
    features: study.FeaturesOption = None,
    scale: options.TableScaleOption = None,
    columns: options.ColumnsOption = None,
    group: study.GroupOption = None,
    encoder: study.EncoderOption = study.EncoderName.learned,
    components: study.ComponentsOption = None,
    background: study.BackgroundOption = None,
    frame_features: study.FrameFeaturesOption = study.FrameFeatures.all,
    prior: study.PriorOption = True,
    seed: study.SeedOption = 0,
    scheduler: options.SchedulerOption = None,
    threads: options.ThreadsOption = None,
    quiet: options.QuietOption = False,
) -> None:
    """Learn a model from a listening study."""
    from fastaeg.archive import is_model_file
    from fastaeg.audio.steps import join
    from fastaeg.cluster import on_cluster
    from fastaeg.emotion.model import EmotionModel
    from fastaeg.studies.rating_tables import read_ratings

    report = Reporter(quiet, threads)
    options.check_output(output)
    if output.exists() and (not output.is_file() or (output.stat().st_size and not is_model_file(output))):
        raise InputError(f"{output} exists and is not a model file; choose another name")
    model = EmotionModel(
        components,
        encoder=encoder.value,
        frame_features=frame_features.value,
        annotation_prior=prior,
        random_state=seed,
    )
    ratings = read_ratings(
        tables, scale=options.parse_scale(scale), columns=options.parse_columns(columns), group=group
    )
    with on_cluster(scheduler):
        found = study.gather(model, ratings, audio, features, background, report)
    if found.feature_names is None:
        model.fit_steps(found.clips, found.ratings, found.background)
    else:
        model.fit_features(join(found.clips).rows, found.ratings, found.feature_names)
    model.card = {"trained on": f"{len(found.ratings)} rows on {found.ratings.n_clips} clips"}
    model.save(output)
    report.say(f"Wrote {output}, trained on {model.card['trained on']}.")
    raise typer.Exit(int(not found.complete))
