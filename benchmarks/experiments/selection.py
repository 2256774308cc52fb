"""The cross-validation behind the default model, and its repeated 10-fold F1 on all of 4Q."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import f1_score
from sklearn.model_selection import RepeatedStratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks import results
from benchmarks.corpora import four_q, musifeast
from fastaeg import EmotionModel, Ratings
from fastaeg.arrays import Array
from fastaeg.audio.steps import Steps, join
from fastaeg.emotion.aeg import fold_numbers
from fastaeg.parallel import spread
from fastaeg.solvers import network
from fastaeg.studies.scoring import macro_recall, pearson
from training.default import quadrants_of
from training.paper import ratings_of

_MEMBERS = 2


def predictions(clips: list[Steps], ratings: Ratings, seen: Array) -> dict[str, Array]:
    """Every clip's point, from the clips `seen`: by small ensembles of the network, and by kernel ridge."""
    (rows, _, weights), known = join(clips), join(clips[index] for index in seen).rows
    rows = ((rows - known.mean(axis=0)) / (known.std(axis=0) + 1e-6)).clip(-4, 4)
    starts = np.cumsum([0, *(len(clip.rows) for clip in clips[:-1])])
    study = network.Study(rows, weights, starts, ratings.values, ratings.censored)
    nets = spread(
        lambda seed: network.train(study, seen, network.RESTRAINTS[0], np.random.default_rng(seed)),
        range(_MEMBERS),
    )
    means, targets = study.clip_means(rows), ratings.clip_moments()[0]
    for kind in np.unique(ratings.censored[seen]):  # each corpus is centred on its own mean
        targets[ratings.censored == kind] -= targets[seen][ratings.censored[seen] == kind].mean(axis=0)
    ridge = KernelRidge(alpha=0.3, kernel="rbf", gamma=0.25 / means[seen].var(axis=0).sum()).fit(
        means[seen], targets[seen]
    )
    return {
        "network": np.mean([study.clip_means(net(rows)) for net in nets], axis=0),
        "kernel ridge": ridge.predict(means),
    }


def quadrants(points: Array) -> Array:
    return (points >= 0) @ np.array([1, 2])


def within_training(clips: list[Steps], ratings: Ratings) -> list[results.Row]:
    fold, mood, rated = fold_numbers(ratings, 6), ratings.censored, ~ratings.censored
    each = [predictions(clips, ratings, np.flatnonzero(fold != held)) for held in range(6)]
    from_moods, from_ratings = (
        predictions(clips, ratings, np.flatnonzero(corpus)) for corpus in (mood, rated)
    )

    def correlations(points: Array, corpus: Array) -> str:
        return " / ".join(
            f"{pearson(ratings.values[corpus, axis], points[corpus, axis]):.3f}" for axis in (0, 1)
        )

    rows = []
    for system in each[0]:
        held_out = np.array([each[held][system][clip] for clip, held in enumerate(fold)])
        rows.append({
            "system": system,
            "MUSIFEAST r": correlations(held_out, rated),
            "4Q macro recall": macro_recall(quadrants(ratings.values[mood]), quadrants(held_out[mood])),
            "MUSIFEAST r, trained on 4Q alone": correlations(from_moods[system], rated),
            "4Q r with the signs, trained on MUSIFEAST alone": correlations(from_ratings[system], mood),
        })  # fmt: skip
    return rows


def repeated_f1(clips: list[Steps], ratings: Ratings) -> list[results.Row]:
    """The published protocol: stratified folds of all 900 clips, with artists on both sides."""
    truth, scores = quadrants(ratings.values), []
    for seen, unseen in RepeatedStratifiedKFold(n_splits=10, n_repeats=2, random_state=0).split(truth, truth):
        scores.append(
            f1_score(
                truth[unseen],
                quadrants(predictions(clips, ratings, seen)["network"][unseen]),
                average="macro",
            )
        )
    return [
        {
            "macro F1, 2 x 10 folds": float(np.mean(scores)),
            "SD over folds": float(np.std(scores)),
            "Panda et al. 2018": 0.764,
        }
    ]


def main() -> None:
    rated, moods = musifeast("train"), four_q()
    first, second = (EmotionModel().analyse([clip.path for clip in corpus]) for corpus in (rated, moods))
    training = [index for index, clip in enumerate(moods) if clip.split == "train"]
    both = Ratings.concatenate([ratings_of(rated), quadrants_of(moods).take_clips(training)])
    with threadpool_limits(1):
        tables = {"training splits": within_training(first + [second[index] for index in training], both)}
        results.save("selection", tables | {"4Q F1": repeated_f1(second, quadrants_of(moods))})


if __name__ == "__main__":
    main()
