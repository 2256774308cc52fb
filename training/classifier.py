"""Train the bundled mood classifier on the 4Q training split: python -m training.classifier"""

from benchmarks.mood_songs import prior_fingerprint, songs_of
from fastaeg import MoodClassifier
from fastaeg.emotion.model import BUNDLED

CARD = {
    "about": "One-versus-all RBF SVMs on 84 clip features of the mixture, the voice and the accompaniment.",
    "trained on": "630 clips of 4Q (Panda, Malheiro and Paiva, 2018)",
    "terms": "4Q states no licence.",
    "limits": "Mostly Western songs; lyrics are not understood; calm and sad are often confused.",
}


def main() -> None:
    classifier = MoodClassifier().fit_songs(*songs_of("train"))
    classifier.card = CARD | {"voice prior": prior_fingerprint()}
    classifier.save(BUNDLED / "classifier.npz")


if __name__ == "__main__":
    main()
