"""Cross-validation of an emotion model, beside a constant and an SVR baseline."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastaeg.arrays import Array
from fastaeg.audio.source import Audio
from fastaeg.audio.steps import Steps
from fastaeg.emotion.aeg import as_ratings, fold_numbers
from fastaeg.emotion.copies import with_copies_grouped
from fastaeg.emotion.inputs import table_steps
from fastaeg.emotion.model import EmotionModel
from fastaeg.emotion.ratings import Ratings
from fastaeg.errors import InputError
from fastaeg.solvers import planar
from fastaeg.studies import baselines
from fastaeg.studies.scoring import Score, score


class Prediction(NamedTuple):
    """Each clip's mean (clips, 2) and covariance (clips, 2, 2), from a system that never saw its fold."""

    means: Array
    covariances: Array


@dataclass(frozen=True)
class Report:
    """`scores[system][metric]` and `predictions[system]`, for the systems "model", "svr" and "constant"."""

    clips: tuple[str, ...]
    folds: Array
    predictions: dict[str, Prediction]
    scores: dict[str, dict[str, Score]]


def cross_validate(
    audios: Sequence[Audio] | None,
    ratings: Ratings | ArrayLike,
    *,
    features: ArrayLike | None = None,
    model: EmotionModel | None = None,
    folds: int = 6,
    background_audio: Sequence[Audio] | None = None,
    sample_rate: int | None = None,
) -> Report:
    """Score the settings of `model` on clips that it was not fitted to.

    Give `audios`, or None and `features`, (clips, columns). Folds split by clip, or by `ratings.groups`,
    and copies of a clip stay together. Audio is analysed once, and all is learned inside the fold.
    """
    if (audios is None) == (features is None):
        raise InputError("give either audios or features, not both or neither")
    if not isinstance(model := model or EmotionModel(), EmotionModel):
        raise InputError(
            f"model must be an EmotionModel, such as EmotionModel(encoder='paper'); got {model!r}"
        )
    if features is not None and background_audio is not None:
        raise InputError("background_audio cannot be used with features")
    clips = model.analyse(audios, sample_rate) if audios is not None else table_steps(features)  # type: ignore[arg-type]
    background = (
        [] if background_audio is None else model.analyse(background_audio, sample_rate, background=True)
    )
    ratings = as_ratings(ratings, None, len(clips), "audios" if features is None else "features")
    return validate_steps(model, clips, ratings, folds, background, table=features is not None)


def split(ratings: Ratings, folds: int) -> Array:
    """Return each clip's fold, or say why there cannot be so many."""
    units = ratings.n_clips if ratings.groups is None else len(set(ratings.groups))
    if not isinstance(folds, int | np.integer) or not 2 <= folds <= units:
        what = "clips" if ratings.groups is None else "groups"
        note = "" if ratings.groups is None else ". Copies of a clip form one group"
        raise InputError(f"folds must be from 2 to the number of {what}, {units}; got {folds!r}{note}")
    if (unrated := np.bincount(ratings.clip_index, minlength=ratings.n_clips) == 0).any():
        raise InputError(f"clip {ratings.clips[unrated.argmax()]!r} has no rating to score")
    return fold_numbers(ratings, folds)


def validate_steps(
    model: EmotionModel,
    clips: Sequence[Steps],
    ratings: Ratings,
    folds: int,
    background: Sequence[Steps] = (),
    *,
    table: bool = False,
    progress: Callable[[range], Iterable[int]] = iter,
) -> Report:
    """`cross_validate`, on analysed clips."""
    ratings = with_copies_grouped(ratings, clips)
    fold, summaries = split(ratings, folds), baselines.summarise(clips)
    predicted = {system: np.empty((5, len(clips))) for system in ("model", "svr", "constant")}
    is_rated = np.bincount(ratings.clip_index, ~ratings.censored) > 0
    for held in progress(range(folds)):
        seen, unseen = np.flatnonzero(fold != held), np.flatnonzero(fold == held)
        study, training = ratings.take_clips(seen), [clips[index] for index in seen.tolist()]
        fitted = copy(model)
        if table:
            fitted.fit_features(np.concatenate([clip.rows for clip in training]), study)
        else:
            fitted.fit_steps(training, study, background)
        theta = fitted.theta_of_steps([clips[index] for index in unseen.tolist()])
        predicted["model"][:, unseen] = planar.collapse(theta, fitted.aeg_.components())
        predicted["model"][:2, unseen] += np.outer(fitted.offset_, is_rated[unseen])
        predicted["svr"][:, unseen] = baselines.svr(summaries[seen], study, summaries[unseen])
        predicted["constant"][:, unseen] = baselines.constant(study)
    predictions = {system: Prediction(*planar.to_matrices(values)) for system, values in predicted.items()}
    return Report(
        ratings.clips,
        fold,
        predictions,
        {system: score(ratings, values) for system, values in predicted.items()},
    )
