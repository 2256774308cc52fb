"""`fastaeg evaluate`."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from fastaeg.cli import options, study
from fastaeg.cli.output import RowWriter
from fastaeg.cli.scores import EMOTION_COLUMNS, emotion_cells
from fastaeg.cli.terminal import Reporter

if TYPE_CHECKING:
    from fastaeg.studies.scoring import Score


def evaluate(
    tables: study.Tables,
    audio: study.AudioOption = None,
    features: study.FeaturesOption = None,
    scale: options.TableScaleOption = None,
    columns: options.ColumnsOption = None,
    folds: Annotated[int, typer.Option(min=2)] = 6,
    group: study.GroupOption = None,
    predictions: Annotated[
        bool, typer.Option("--predictions", help="Print each clip's out-of-fold prediction, not the scores.")
    ] = False,
    style: options.FormatOption = options.Format.table,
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
    """Cross-validate a model on a listening study, beside baselines."""
    from fastaeg.cluster import on_cluster
    from fastaeg.emotion.model import EmotionModel
    from fastaeg.emotion.result import Emotion
    from fastaeg.studies.cross_validation import split, validate_steps
    from fastaeg.studies.rating_tables import read_ratings

    report, limits = Reporter(quiet, threads), options.parse_scale(scale)
    model = EmotionModel(
        components,
        encoder=encoder.value,
        frame_features=frame_features.value,
        annotation_prior=prior,
        random_state=seed,
    )
    ratings = read_ratings(tables, scale=limits, columns=options.parse_columns(columns), group=group)
    split(ratings, folds)
    with on_cluster(scheduler):
        found = study.gather(model, ratings, audio, features, background, report)
    result = validate_steps(
        model,
        found.clips,
        found.ratings,
        folds,
        found.background,
        table=found.feature_names is not None,
        progress=lambda rounds: report.progress(rounds, folds, "Cross-validating"),
    )
    if predictions:
        writer = RowWriter(style, ("clip", "fold", *EMOTION_COLUMNS), {"clip": result.clips})
        for clip, fold, mean, covariance in zip(
            result.clips, result.folds.tolist(), *result.predictions["model"], strict=True
        ):
            writer.write(
                {"clip": clip, "fold": fold, **emotion_cells(Emotion(mean[0], mean[1], covariance), limits)}
            )
    else:
        print_scores(result.scores, style)
    raise typer.Exit(int(not found.complete))


def print_scores(scores: "dict[str, dict[str, Score]]", style: options.Format) -> None:
    """Print each metric of each system with its 95% interval."""
    metrics = list(next(iter(scores.values())))
    room = {"metric": metrics, "system": list(scores), **dict.fromkeys(("value", "low", "high"), ("-0.000",))}
    writer = RowWriter(style, list(room), room)
    for metric in metrics:
        for system, found in scores.items():
            numbers = {name: value for name, value in found[metric]._asdict().items() if math.isfinite(value)}
            writer.write({"metric": metric, "system": system, **numbers})
