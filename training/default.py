"""Train the bundled default model on the MUSIFEAST-17 and 4Q training splits: python -m training.default"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr

from benchmarks.corpora import MoodClip, four_q, musifeast
from benchmarks.inputs import encode
from fastaeg import EmotionModel, Ratings, load_audio
from fastaeg.arrays import Array
from fastaeg.audio.framing import ANALYSIS_RATE
from fastaeg.audio.source import AudioSource
from fastaeg.audio.steps import Steps, join
from fastaeg.emotion.model import BUNDLED
from fastaeg.errors import AudioError
from fastaeg.parallel import batch
from training.paper import ratings_of

# The encoder, its file's suffix and its sample rate; the lowest rates also narrow the band.
CODECS = [
    ("libmp3lame", "mp3", 22050),
    ("libmp3lame", "mp3", 16000),
    ("aac", "m4a", 22050),
    ("libopus", "opus", 24000),
]
CARD = {
    "about": "Rhythm, harmony and texture descriptors, mapped by a small network to 8 styles x 16 emotions.",
    "trained on": "267 clips of MUSIFEAST-17 (van der Walle, Wu, Margulis and Jakubowski, 2025) and 630 of 4Q "
    "(Panda, Malheiro and Paiva, 2018)",
    "terms": "MUSIFEAST's ratings are CC0 and its audio is offered for non-commercial research; 4Q states no licence.",
    "limits": "Mostly Western music; lyrics are not understood; valence is less certain than arousal.",
}


def quadrants_of(clips: list[MoodClip]) -> Ratings:
    ratings = Ratings.from_quadrants([clip.mood for clip in clips], clips=[clip.clip for clip in clips])
    return replace(ratings, groups=tuple(f"4q {clip.artist_id}" for clip in clips))


def altered(samples: Array, rng: np.random.Generator) -> list[Array]:
    """A quieter, re-encoded copy that runs on from the clip's end into its start, and a few short excerpts."""
    codec, suffix, rate = CODECS[rng.integers(len(CODECS))]
    looped = np.roll(samples, rng.integers(len(samples) // 6, len(samples) // 3))[: len(samples) // 2]
    quieter = soxr.resample(looped * np.float32(10 ** rng.uniform(-1, 0)), ANALYSIS_RATE, rate)
    with tempfile.TemporaryDirectory() as folder:
        path = encode(
            Path(folder) / f"copy.{suffix}", quieter, rate, codec, int(rng.choice([32, 48, 64])) * 1000
        )
        copy = load_audio(path, sample_rate=ANALYSIS_RATE)[0]
    lengths = (ANALYSIS_RATE * rng.uniform(1, 3.5, 3)).astype(int)
    return [
        copy,
        *(
            samples[start : start + n]
            for n, start in zip(lengths, rng.integers(len(samples) - lengths), strict=True)
        ),
    ]


def steps_of(job: tuple[int, Path]) -> list[Steps]:
    """The steps of a clip, then those of its altered versions."""
    samples = load_audio(job[1], sample_rate=ANALYSIS_RATE)[0]
    versions = [
        AudioSource(version, ANALYSIS_RATE)
        for version in (samples, *altered(samples, np.random.default_rng(job[0])))
    ]
    return [steps for steps in EmotionModel().extract(versions) if not isinstance(steps, AudioError)]


def study() -> tuple[list[list[Steps]], Ratings]:
    rated, sorted_by_mood = musifeast("train"), four_q("train")
    versions = list(batch(steps_of, enumerate(clip.path for clip in (*rated, *sorted_by_mood))))
    return versions, Ratings.concatenate([ratings_of(rated), quadrants_of(sorted_by_mood)])


def main() -> None:
    versions, ratings = study()
    model = EmotionModel().fit_steps([join(clip) for clip in versions], ratings)
    valence, arousal = model.offset_
    offset = f"Add {valence:.2f} to valence and {arousal:.2f} to arousal for MUSIFEAST's scale."
    model.card = CARD | {"zero": f"4Q's boundary between moods. {offset}"}
    model.save(BUNDLED / "default.npz")


if __name__ == "__main__":
    main()
