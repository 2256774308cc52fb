"""Train the bundled "paper" model on the MUSIFEAST-17 training split: python -m training.paper"""

from dataclasses import replace

import numpy as np

from benchmarks.corpora import RatedClip, musifeast
from fastaeg import EmotionModel, Ratings
from fastaeg.emotion.model import BUNDLED

# Of 32 to 512, this gave the best mean correlation in cross-validation within the training split.
COMPONENTS = 256
CARD = {
    "about": "The model of Wang, Yang, Wang and Jeng (2012): 70 frame features, an acoustic GMM, then AEG.",
    "trained on": "267 instrumental clips of MUSIFEAST-17 (van der Walle, Wu, Margulis and Jakubowski, 2025)",
    "terms": "The ratings are CC0; the audio is commercial, offered for non-commercial research.",
    "limits": "Valence is weak and leans positive, as the corpus does. Louder playback reads as more aroused.",
}


def ratings_of(clips: list[RatedClip]) -> Ratings:
    means = np.array([[clip.valence, clip.arousal] for clip in clips])
    sds = np.array([[clip.valence_sd, clip.arousal_sd] for clip in clips])
    ratings = Ratings.from_moments(means, sds, clips=[clip.clip for clip in clips])
    return replace(ratings, groups=tuple(f"musifeast {clip.artist_id}" for clip in clips))


def main() -> None:
    clips = musifeast("train")
    model = EmotionModel(COMPONENTS, encoder="paper").fit([clip.path for clip in clips], ratings_of(clips))
    model.card = CARD
    model.save(BUNDLED / "paper.npz")


if __name__ == "__main__":
    main()
