"""The three experiments of Xu et al. (2014), on 4Q: python -m benchmarks.experiments.mood

The bundled classifier is scored on the test split; its recipe is cross-validated in the training split.
"""

import numpy as np

import fastaeg
from benchmarks import results
from benchmarks.mood_songs import songs_of
from fastaeg.arrays import Array
from fastaeg.emotion.labels import Labelling
from fastaeg.studies import classification
from fastaeg.studies.scoring import Score, bootstrap, macro_recall

PAPER = {"mixture": 0.371, "voice": 0.476, "accompaniment": 0.491, "fusion": 0.532}
COMPARISONS = (
    (1, "voice", "mixture"),
    (1, "accompaniment", "mixture"),
    (2, "accompaniment", "voice"),
    (3, "fusion", "voice"),
    (3, "fusion", "accompaniment"),
    (3, "fusion", "mixture"),
)


def gain(labelling: Labelling, first: Array, second: Array) -> Score:
    """The difference in macro recall, with both systems scored on the same resamples."""
    truth = labelling.numbers
    return bootstrap(
        lambda i: macro_recall(truth[i], first[i]) - macro_recall(truth[i], second[i]), labelling.groups
    )


def calibration(labelling: Labelling, probabilities: Array) -> list[results.Row]:
    sure, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labelling.numbers
    bands = {"under 0.5": sure < 0.5, "0.5 to 0.7": (sure >= 0.5) & (sure < 0.7), "0.7 and over": sure >= 0.7}
    return [
        {
            "top probability": name,
            "songs": int(at.sum()),
            "its mean": sure[at].mean(),
            "right": right[at].mean(),
        }
        for name, at in bands.items()
    ]


def draw(classes: tuple, scores: dict[str, dict[str, Score]], confusions: dict[str, Array]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 6), layout="constrained")
    upper, lower = figure.subfigures(2, height_ratios=(5, 4))
    axes, metrics = upper.subplots(), [*(f"recall {name}" for name in classes), "macro recall"]
    for place, (system, found) in enumerate(scores.items()):
        value, low, high = np.array([found[metric] for metric in metrics]).T
        at = np.arange(len(metrics)) + 0.2 * (place - 1.5)
        axes.bar(at, value, 0.19, yerr=(value - low, high - value), label=system, ecolor="0.25")
    axes.set_xticks(range(len(metrics)), [*classes, "mean"])
    axes.set(ylim=(0, 1), ylabel="Recall", title="4Q test split, with 95% intervals")
    axes.legend(loc="upper right", ncols=4, frameon=False)
    panels = lower.subplots(1, len(confusions), sharey=True)
    for axes, (system, counts) in zip(panels, confusions.items(), strict=True):
        shares = counts / counts.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 0.55 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
        axes.set_xticks(range(len(classes)), classes)
        axes.set_yticks(range(len(classes)), classes)
        axes.set(title=system, xlabel="Predicted")
    panels[0].set_ylabel("True")
    figure.savefig(results.FIGURES / "classifier.png", dpi=100)


def main() -> None:
    (songs, training), (unseen, test) = songs_of("train"), songs_of("test")
    fresh = fastaeg.MoodClassifier()
    validated = classification.validate_songs(
        fresh, songs, training, classification.split(fresh, training, 6)
    )
    tested = classification.probabilities(fastaeg.load_classifier(), unseen)
    on_test, in_folds = (
        {name: p.argmax(axis=1) for name, p in found.items()} for found in (tested, validated)
    )
    scores = {system: classification.score(test, found) for system, found in on_test.items()}
    confusions = {system: classification.confusions(test, found) for system, found in on_test.items()}
    tables = {
        "systems": [
            {
                "system": system,
                "test split": str(scores[system]["macro recall"]),
                "cross-validation": str(classification.score(training, in_folds[system])["macro recall"]),
                "the paper, on its own songs": figure,
            }
            for system, figure in PAPER.items()
        ],
        "differences": [
            {
                "experiment": number,
                "difference": f"{first} - {second}",
                "test split": str(gain(test, on_test[first], on_test[second])),
                "cross-validation": str(gain(training, in_folds[first], in_folds[second])),
            }
            for number, first, second in COMPARISONS
        ],
        "classes": [
            {"system": system, "class": label}
            | {metric: str(scores[system][f"{metric} {label}"]) for metric in ("precision", "recall")}
            | {f"as {other}": count for other, count in zip(test.classes, row, strict=True)}
            for system, counts in confusions.items()
            for label, row in zip(test.classes, counts.tolist(), strict=True)
        ],
        "calibration": calibration(test, tested["fusion"]),
    }
    draw(test.classes, scores, confusions)
    results.save("mood", tables)


if __name__ == "__main__":
    main()
