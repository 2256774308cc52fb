"""Fig. 3 of Wang et al. (2012), on MUSIFEAST-17: AKL by K, features and annotation prior, against SVR.

Six folds by artist. The scaler, the acoustic GMM and the AEG are all fitted inside each fold.
"""

import numpy as np
from matplotlib.figure import Figure

from benchmarks import results
from benchmarks.corpora import musifeast
from fastaeg import AEG, EmotionModel
from fastaeg.audio.features import FEATURE_SETS
from fastaeg.kernels.gaussians import kl
from fastaeg.solvers import planar
from fastaeg.studies import baselines
from fastaeg.studies.cross_validation import split
from training.paper import ratings_of

SIZES = (16, 32, 64, 128, 256, 512, 1024)
NAMES = {"all": "70-D", "mfcc": "39-D"}
# Neighbouring frames are nearly alike, so the acoustic GMMs learn from every sixth, which saves most of the time.
_THINNING = 6


def main() -> None:
    corpus = musifeast()
    ratings, clips = ratings_of(corpus), EmotionModel(encoder="paper").analyse([clip.path for clip in corpus])
    truth, fold = planar.from_matrices(*ratings.clip_moments()), split(ratings, 6)
    predicted: dict[tuple[str, int], np.ndarray] = {}
    for held in range(6):
        seen, unseen = np.flatnonzero(fold != held), fold == held
        study, thinned = (
            ratings.take_clips(seen),
            [clips[index].take(slice(0, None, _THINNING)) for index in seen],
        )
        found = {("constant", 0): baselines.constant(study)}
        for subset, name in NAMES.items():
            summaries = baselines.summarise(
                [clip._replace(rows=clip.rows[:, FEATURE_SETS[subset]]) for clip in clips]
            )
            found[f"SVR, {name}", 0] = baselines.svr(summaries[seen], study, summaries[unseen])
            for size in SIZES:
                theta = (
                    EmotionModel(size, encoder="paper", frame_features=subset)
                    .fit_steps(thinned, study)
                    .theta_of_steps(clips)
                )
                for prior in (True, False):
                    aeg = AEG(annotation_prior=prior).fit(theta[seen], study)
                    found[name + ", prior" * prior, size] = planar.collapse(theta[unseen], aeg.components())
        for system, gaussians in found.items():
            predicted.setdefault(system, np.empty_like(truth))[:, unseen] = gaussians
    curves: dict[str, dict[int, float]] = {}
    for (name, size), gaussians in predicted.items():
        curves.setdefault(name, {})[size] = float(kl(truth, gaussians).mean())
    rows = [
        {"system": name} | {f"K = {size}": curve.get(size, curve.get(0)) for size in SIZES}
        for name, curve in curves.items()
    ]
    results.save("general", {"AKL": rows})

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="latent classes, K", ylabel="AKL (lower is better)")
    for name, *values in (row.values() for row in rows if row["system"] != "constant"):
        style = ":" if "SVR" in name else "o-" if "prior" in name else "o--"
        axes.plot(SIZES, values, style, color="C0" if "70" in name else "C1", label=name, markersize=4)
    axes.set_xticks(SIZES, map(str, SIZES))
    axes.minorticks_off()
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(results.FIGURES / "general.png", dpi=100)


if __name__ == "__main__":
    main()
