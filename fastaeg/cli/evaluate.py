"""`fastaeg evaluate`."""

import math
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fastaeg.cli import options, study
from fastaeg.cli.classify import label_cells, label_columns
from fastaeg.cli.output import RowWriter
from fastaeg.cli.scores import EMOTION_COLUMNS, emotion_cells
from fastaeg.cli.terminal import Reporter

if TYPE_CHECKING:
    from fastaeg.arrays import Array
    from fastaeg.studies.scoring import Score


def evaluate(
    context: typer.Context,
    tables: study.Tables,
    kind: study.KindOption = study.Kind.emotion,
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
    """Cross-validate a model on a listening study, beside baselines, or a classifier's four systems."""
    from fastaeg.cluster import on_cluster
    from fastaeg.emotion.classifier import MoodClassifier
    from fastaeg.emotion.model import EmotionModel
    from fastaeg.emotion.result import Emotion
    from fastaeg.studies import classification
    from fastaeg.studies.cross_validation import split, validate_steps
    from fastaeg.studies.rating_tables import read_ratings

    report = Reporter(quiet, threads)
    context.with_resource(on_cluster(scheduler))
    progress = partial(report.progress, total=folds, label="Cross-validating")
    if kind is study.Kind.classifier:
        study.refuse_emotion_options(context)
        classifier = MoodClassifier(random_state=seed)
        deal = partial(classification.split, classifier, folds=folds)
        labelled = study.gather_labelled(tables, columns, group, audio, deal, report)
        labelling, dealt = labelled.labelling, deal(labelled.labelling)
        systems = classification.validate_songs(classifier, labelled.songs, labelling, dealt, progress)
        if predictions:
            _print_labels(labelled, dealt, systems, style)
        else:
            winners = {system: values.argmax(axis=1) for system, values in systems.items()}
            print_scores(
                {system: classification.score(labelling, winners[system]) for system in systems}, style
            )
        raise typer.Exit(int(not labelled.complete))
    limits = options.parse_scale(scale)
    model = EmotionModel(
        components,
        encoder=encoder.value,
        frame_features=frame_features.value,
        annotation_prior=prior,
        random_state=seed,
    )
    named = options.parse_columns(columns)
    ratings = read_ratings(tables, scale=limits, columns=named, group=group)
    split(ratings, folds)
    found = study.gather(model, ratings, audio, features, background, named, report)
    result = validate_steps(
        model,
        found.clips,
        found.ratings,
        folds,
        found.background,
        table=found.feature_names is not None,
        progress=progress,
    )
    if model.encoder == "learned" and 0 < ratings.censored.sum() < len(ratings):
        report.say(
            "Rated clips are scored after their offset from the quadrants' zero, which predict leaves out"
        )
    if predictions:
        writer = RowWriter(style, ("clip", "fold", *EMOTION_COLUMNS), {"clip": result.clips})
        for clip, fold, mean, covariance in zip(
            result.clips, result.folds.tolist(), *result.predictions["model"], strict=True
        ):
            writer.write({"clip": clip, "fold": fold, **emotion_cells(Emotion.of(mean, covariance), limits)})
    else:
        print_scores(result.scores, style)
    raise typer.Exit(int(not found.complete))


def _print_labels(
    found: study.LabelledStudy, folds: "Array", systems: "dict[str, Array]", style: options.Format
) -> None:
    classes = found.labelling.classes
    texts = list(map(str, classes))
    room = {"clip": found.names, "system": list(systems), "truth": texts, "label": texts}
    writer = RowWriter(style, ("clip", "fold", "system", "truth", *label_columns(classes)), room)
    for song, name in enumerate(found.names):
        known = {"clip": name, "fold": int(folds[song]), "truth": classes[found.labelling.numbers[song]]}
        for system, values in systems.items():
            writer.write({**known, "system": system, **label_cells(classes, values[song])})


def print_scores(scores: "dict[str, dict[str, Score]]", style: options.Format) -> None:
    """Print each metric of each system with its 95% interval."""
    metrics = list(next(iter(scores.values())))
    room = {"metric": metrics, "system": list(scores), **dict.fromkeys(("value", "low", "high"), ("-0.000",))}
    writer = RowWriter(style, list(room), room)
    for metric in metrics:
        for system, found in scores.items():
            numbers = {name: value for name, value in found[metric]._asdict().items() if math.isfinite(value)}
            writer.write({"metric": metric, "system": system, **numbers})
