"""How far the default model's answer moves when a clip is stored, played or cut differently."""

import tempfile
from pathlib import Path

import numpy as np
import soxr

import fastaeg
from benchmarks import results
from benchmarks.corpora import Split, four_q, musifeast
from benchmarks.inputs import encode
from fastaeg.arrays import Array
from fastaeg.parallel import batch

RATE, CLIPS = 44100, 60
STORED = {
    "FLAC, 48 kHz": ("flac", "flac", 48000),
    "mp3, 44.1 kHz": ("libmp3lame", "mp3", 44100),
    "AAC, 22.05 kHz": ("aac", "m4a", 22050),
    "Opus, 48 kHz": ("libopus", "opus", 48000),
}


def point(audio: Path | Array) -> Array:
    emotion = fastaeg.predict(audio, sample_rate=None if isinstance(audio, Path) else RATE)
    return np.array([emotion.valence, emotion.arousal])


def moves(paths: tuple[Path, Path], stored: bool = True) -> dict[str, Array]:
    clip, other = (fastaeg.load_audio(path, sample_rate=RATE, mono=False)[0] for path in paths)
    clip, other = (np.broadcast_to(samples, (len(samples), 2)) for samples in (clip, other))
    plain, found = point(clip), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, (codec, suffix, rate) in STORED.items() if stored else ():
            found[name] = (
                point(encode(Path(folder) / f"clip.{suffix}", soxr.resample(clip, RATE, rate), rate, codec))
                - plain
            )
    share = len(clip) / (len(clip) + len(other))
    return found | {
        "12 dB quieter": point(clip / 4) - plain,
        "5 s of silence first": point(np.pad(clip, ((5 * RATE, 0), (0, 0)))) - plain,
        "repeated eight times": point(np.tile(clip, (8, 1))) - plain,
        "whole against the mean of its 3 parts": np.mean(
            [point(part) for part in np.array_split(clip, 3)], axis=0
        )
        - plain,
        "joined to another clip, against their mean": point(np.vstack([clip, other]))
        - share * plain
        - (1 - share) * point(other),
    }


def table(split: Split, stored: bool = True) -> list[results.Row]:
    everything = [clip.path for clip in (*musifeast(split), *four_q(split)[::3])]
    paths = np.random.default_rng(0).permutation(np.array(everything))[:CLIPS].tolist()
    found = list(batch(lambda pair: moves(pair, stored), zip(paths, paths[1:] + paths[:1], strict=True)))
    rows = []
    for change in found[0]:
        sizes = abs(np.array([clip[change] for clip in found]))
        percentiles = {
            label: "{:.3f} / {:.3f}".format(*np.percentile(sizes, q, axis=0))
            for label, q in (("median", 50), ("95th percentile", 95), ("largest", 100))
        }
        rows.append({"change": change, **percentiles})
    return rows


if __name__ == "__main__":
    results.save("robustness", {"moves": table("test")})
