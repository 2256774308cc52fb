"""The bundled emotion models on the test splits of MUSIFEAST-17 and 4Q."""

import numpy as np
from scipy.stats import chi2

import fastaeg
from benchmarks import results
from benchmarks.corpora import four_q, musifeast
from fastaeg.arrays import Array
from fastaeg.solvers import planar
from fastaeg.studies import baselines
from fastaeg.studies.scoring import score
from training.default import quadrants_of
from training.paper import ratings_of


def coverage(truth: Array, predicted: Array, level: float = 0.9) -> float:
    """The mean share of each clip's listeners, taken as Gaussian, inside the predicted ellipse."""
    means, covariances = planar.to_matrices(predicted)
    draws = np.random.default_rng(0).standard_normal((4000, truth.shape[1], 2))
    gaps = truth[:2].T + np.sqrt(truth[[2, 4]]).T * draws - means
    return float(
        (np.einsum("nci,cij,ncj->nc", gaps, np.linalg.inv(covariances), gaps) < chi2.ppf(level, 2)).mean()
    )


def main() -> None:
    rated, sorted_by_mood = musifeast("test"), four_q("test")
    ratings, moods = ratings_of(rated), quadrants_of(sorted_by_mood)
    truth, columns = planar.from_matrices(*ratings.clip_moments()), {}

    def on_musifeast(predicted: Array) -> dict[str, str]:
        found = {f"MUSIFEAST {name}": str(value) for name, value in score(ratings, predicted).items()}
        return found | {"MUSIFEAST listeners in the 90% ellipse": f"{coverage(truth, predicted):.1%}"}

    for name in ("default", "paper"):
        model = fastaeg.load_model(name)
        thetas = (
            model.theta_of_steps(model.analyse([clip.path for clip in clips]))
            for clips in (rated, sorted_by_mood)
        )
        first, second = (planar.collapse(theta, model.aeg_.components()) for theta in thetas)
        first[:2] += model.offset_[:, None]
        columns[name] = on_musifeast(first) | {"4Q macro recall": str(score(moods, second)["macro recall"])}
    columns["constant"] = on_musifeast(
        baselines.constant(ratings_of(musifeast("train"))).repeat(len(rated), axis=1)
    )
    rows = [
        {"score": metric} | {name: found.get(metric, "") for name, found in columns.items()}
        for metric in columns["default"]
    ]
    results.save("accuracy", {"test splits": rows})


if __name__ == "__main__":
    main()
