"""`fastaeg train`."""

from pathlib import Path
from typing import Annotated

import typer

from fastaeg.cli import options, study
from fastaeg.cli.terminal import Reporter
from fastaeg.errors import InputError


def train(
    context: typer.Context,
    tables: study.Tables,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    kind: study.KindOption = study.Kind.emotion,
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
    """Learn a model from a listening study, or a classifier from labelled songs."""
    from fastaeg.archive import is_model_file
    from fastaeg.audio.steps import join
    from fastaeg.cluster import on_cluster
    from fastaeg.emotion.classifier import MoodClassifier
    from fastaeg.emotion.model import EmotionModel
    from fastaeg.studies.rating_tables import read_ratings

    report = Reporter(quiet, threads)
    context.with_resource(on_cluster(scheduler))
    options.check_output(output)
    if output.exists() and (not output.is_file() or (output.stat().st_size and not is_model_file(output))):
        raise InputError(f"{output} exists and is not a model file; choose another name")
    model: EmotionModel | MoodClassifier
    if kind is study.Kind.classifier:
        study.refuse_emotion_options(context)
        model = MoodClassifier(random_state=seed)
        _, labelling, songs, complete = study.gather_labelled(
            tables, columns, group, audio, model.folds_of, report
        )
        model.fit_songs(songs, labelling)
        material = f"{len(songs)} songs in {len(labelling.classes)} classes"
    else:
        model = EmotionModel(
            components,
            encoder=encoder.value,
            frame_features=frame_features.value,
            annotation_prior=prior,
            random_state=seed,
        )
        limits, named = options.parse_scale(scale), options.parse_columns(columns)
        ratings = read_ratings(tables, scale=limits, columns=named, group=group)
        found = study.gather(model, ratings, audio, features, background, named, report)
        if found.feature_names is None:
            model.fit_steps(found.clips, found.ratings, found.background)
        else:
            model.fit_features(join(found.clips).rows, found.ratings, found.feature_names)
        material, complete = f"{len(found.ratings)} rows on {found.ratings.n_clips} clips", found.complete
    model.card = {"trained on": material}
    model.save(output)
    report.say(f"Wrote {output}, trained on {material}.")
    raise typer.Exit(int(not complete))
