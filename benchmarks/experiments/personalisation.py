"""Personalisation: the paper's Fig. 4 on DEAM, and two simulated listeners of real audio.

    python -m benchmarks.experiments.personalisation [deam] [simulated]

A part that is not named keeps its last result.
"""

import csv
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import softmax
from scipy.stats import ttest_rel

import fastaeg
from benchmarks import results
from benchmarks.corpora import musifeast
from fastaeg import AEG, Ratings
from fastaeg.arrays import Array
from fastaeg.kernels.gaussians import paired_log_densities
from fastaeg.mixture import GaussianMixture
from fastaeg.solvers import planar
from fastaeg.solvers.listeners import ListenerPrior

COUNTS = (0, 1, 2, 3, 5, 10, 20, 50)
METHODS = {
    "auto": {"method": "auto"},
    "maplr": {"method": "maplr"},
    "mllr": {"method": "mllr"},
    "map": {"method": "map"},
    "map with covariances": {"method": "map", "covariances": True},
}
FOLDS, ORDERS = 6, 8
# A song is one feature vector, so its plain posterior is one-hot, unlike the paper's mean over frames.
# Of 1, 10, 20, 40 and 80, this gives the general model the best likelihood on held-out songs.
TEMPERATURE = 20
SHIFT, GENRE_SHIFT, NOISE = np.array([-0.3, 0.2]), np.array([-0.6, 0.4]), 0.15


def deam() -> tuple[Array, Ratings]:
    """Return theta at K = 32 from the song features, and the individual ratings on -1..1."""
    folder = Path(os.environ["FASTAEG_DATA"], "deam")
    table = np.loadtxt(folder / "opensmile_song_means.csv", delimiter=",", skiprows=1)
    position = {int(song): row for row, song in enumerate(table[:, 0])}
    features = ((table[:, 1:] - table[:, 1:].mean(axis=0)) / table[:, 1:].std(axis=0)).clip(-4, 4)
    gmm = GaussianMixture(32, covariance_type="diag", reg_covar=1e-2, random_state=0).fit(features)
    distances = np.square(features[:, None] - gmm.means_) / gmm.covariances_ + np.log(gmm.covariances_)
    theta = softmax(-distances.sum(axis=2) / 2 / TEMPERATURE, axis=1)
    given: dict[tuple[str, int], list[tuple[float, ...]]] = {}
    with (folder / "static_annotations_songs_1_2000.csv").open(newline="") as file:
        for listener, song, *values in list(csv.reader(file))[1:]:
            # The valence and arousal columns are exchanged up to song 1000.
            pair = tuple(map(float, values[::-1] if int(song) <= 1000 else values))
            given.setdefault((listener, position[int(song)]), []).append(pair)
    # Only the first of a repeated rating is kept, so no song is both adapted on and tested.
    return theta, Ratings.from_points(
        (np.array([pairs[0] for pairs in given.values()]) - 5) / 4,
        [song for _, song in given],
        clips=map(str, position),
        listeners=[listener for listener, _ in given],
    )


def alli(aeg: AEG, theta: Array, ratings: Array) -> float:
    return float(paired_log_densities(ratings, planar.collapse(theta, aeg.components())).mean())


def curves_of(listener: str, theta: Array, ratings: Ratings) -> Array:
    """Return one listener's ALLi, (methods, counts), by the protocol of section IV-D."""
    rng, theirs = np.random.default_rng(0), np.array(ratings.listeners) == listener
    rows, scores = rng.permutation(np.flatnonzero(theirs)), np.zeros((len(METHODS), len(COUNTS)))
    rated, values = theta[ratings.clip_index], ratings.values
    strengths = AEG().fit(theta, ratings.take_rows(~theirs)).listener_prior_.strengths
    for test in np.array_split(rows, FOLDS):
        others = ratings.take_rows(~theirs & ~np.isin(ratings.clip_index, ratings.clip_index[test]))
        background = AEG().fit(theta, replace(others, listeners=None))
        prior = background.listener_prior_
        background.listener_prior_ = ListenerPrior(prior.basis, prior.overlap, strengths)
        for _ in range(ORDERS):
            pool = rng.permutation(np.setdiff1d(rows, test))
            for i, options in enumerate(METHODS.values()):
                for j, count in enumerate(COUNTS):
                    personal = background.adapt(rated[pool[:count]], values[pool[:count]], **options)
                    scores[i, j] += alli(personal, rated[test], values[test])
    return scores / (FOLDS * ORDERS)


def incremental() -> dict:
    theta, ratings = deam()
    names, counts = np.unique(np.array(ratings.listeners), return_counts=True)
    curves = np.array([curves_of(name, theta, ratings) for name in names[counts >= 100]])

    draw(curves)

    def compare(better: tuple[str, int], worse: tuple[str, int]) -> results.Row:
        a, b = (curves[:, list(METHODS).index(name), COUNTS.index(count)] for name, count in (better, worse))
        return {
            "comparison": "{} with {} over {} with {}".format(*better, *worse),
            "gain in ALLi": f"{(a - b).mean():+.3f}",
            "listeners who gain": f"{(a > b).sum()} of {len(a)}",
            "p": f"{ttest_rel(a, b).pvalue:.1g}",
        }

    pairs = [(("map", 20), ("map", 0)), (("auto", 1), ("auto", 0))]
    pairs += [(("auto", count), ("map", 20)) for count in (3, 5, 10, 20)]
    return {
        "alli": [
            {"personal ratings": name, **{str(n): f"{x:.3f}" for n, x in zip(COUNTS, curve, strict=True)}}
            for name, curve in zip(METHODS, curves.mean(axis=0), strict=True)
        ],
        "tests": [compare(*pair) for pair in pairs],
        "strengths": [AEG().fit(theta, ratings).listener_prior_.strengths._asdict()],
    }


def simulate(aeg: AEG, theta: Array, genres: Array, only: str | None = None) -> list[results.Row]:
    """Score both listeners on the clips that they did not rate, over many draws and every genre, or `only` one.

    Each hears what the model predicts, plus a shift, plus noise. Of 20 ratings, 5 are of the odd genre.
    """
    rng, general = np.random.default_rng(0), aeg.predict(theta)[0]
    rows: dict[str, list[list[float]]] = {"auto": [], "map": []}
    for genre in [only] * 5 * ORDERS if only else np.unique(genres).repeat(ORDERS):
        odd = genres == genre
        rated = np.r_[rng.choice(np.flatnonzero(odd), 5, False), rng.choice(np.flatnonzero(~odd), 15, False)]
        unrated, noise = ~np.isin(np.arange(len(theta)), rated), rng.normal(0, NOISE, (20, 2))
        shifted, particular = (
            (general + SHIFT).clip(-1, 1),
            (general + odd[:, None] * GENRE_SHIFT).clip(-1, 1),
        )
        for method, found in rows.items():
            first, second = (
                aeg.adapt(theta[rated], (heard[rated] + noise).clip(-1, 1), method).predict(theta)[0]
                for heard in (shifted, particular)
            )
            gaps = [(general - shifted)[unrated], (first - shifted)[unrated]]
            gaps += [(means - particular)[unrated & odd] for means in (general, second)]
            gaps += [(second - general)[unrated & ~odd]]
            found.append([np.linalg.norm(gap, axis=1).mean() for gap in gaps])
    keys = ("shifted, before", "shifted, after", "odd genre, before", "odd genre, after", "other genres move")
    return [
        {
            "genre": only or "each in turn",
            "method": method,
            **dict(zip(keys, np.mean(found, axis=0).tolist(), strict=True)),
        }
        for method, found in rows.items()
    ]


def simulated() -> dict:
    model, clips = fastaeg.load_model(), musifeast("train")
    theta, genres = np.array([model.theta(clip.path) for clip in clips]), np.array([c.genre for c in clips])
    return {
        "simulated": [
            row for only in (None, "Metal", "Classical") for row in simulate(model.aeg_, theta, genres, only)
        ]
    }


def draw(curves: Array) -> None:
    from matplotlib.figure import Figure

    figure, means = Figure((6.4, 4), layout="constrained"), curves.mean(axis=0)
    axes, steps = figure.subplots(), range(len(COUNTS))
    for name, curve in zip(METHODS, means, strict=True):
        axes.plot(steps, curve, marker="o", label=name)
    axes.axhline(means[0, 0], color="grey", linewidth=0.8)
    axes.set_xticks(steps, map(str, COUNTS))
    axes.set_ylim(means[0, 0] - 0.15, means.max() + 0.03)
    axes.set(xlabel="Personal ratings", ylabel="ALLi", title=f"DEAM, {len(curves)} listeners, K = 32")
    axes.legend(loc="upper left")
    results.FIGURES.mkdir(parents=True, exist_ok=True)
    figure.savefig(results.FIGURES / "personalisation.png", dpi=110)


def main() -> None:
    parts = {"deam": incremental, "simulated": simulated}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        results.save("personalisation", parts[name]())


if __name__ == "__main__":
    main()
