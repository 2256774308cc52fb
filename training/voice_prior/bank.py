"""Long tapes of processed stems, made once, so that a training example costs only a cut and a mix."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array

from . import effects, remix, sources
from .remix import unit_power

VOCAL_PASSES = 4
KARAOKE_SHIFTS = (0, -2, 2)
INSTRUMENTAL_SHIFTS = (0, -3, -1, 2, 4)


class Bank(NamedTuple):
    """Clips of unit power laid end to end, float16, as (rows, samples)."""

    vocals: Array  # left, right, pitch
    karaoke: Array  # voice, its own backing, pitch
    instrumentals: Array  # left, right


def _vocals(rng: np.random.Generator, clips: list[sources.Karaoke]) -> Array:
    takes = (remix.produce(rng, clip.voice, clip.pitch) for _ in range(VOCAL_PASSES) for clip in clips)
    return np.hstack([np.vstack(take).astype(np.float16) for take in takes])


def _karaoke(rng: np.random.Generator, clips: list[sources.Karaoke]) -> Array:
    """Voice and backing move together, so their partials overlap as they do in a real song."""
    takes = []
    for centre in KARAOKE_SHIFTS:
        for clip in clips:
            shift = centre * rng.uniform(0.3, 1.7)
            voice, backing = (
                unit_power(effects.resample(stem, shift)) for stem in (clip.voice, clip.backing)
            )
            takes.append(np.float16([voice, backing, effects.follow(clip.pitch, len(voice), shift)]))
    return np.hstack(takes)


def _instrumentals(rng: np.random.Generator, clips: list[Array]) -> Array:
    shifted = (
        effects.resample(clip.T, shift + rng.normal(0, 0.1)).T
        for shift in INSTRUMENTAL_SHIFTS
        for clip in clips
    )
    return np.hstack([unit_power(clip).astype(np.float16, order="C") for clip in shifted])


def load_bank(folder: Path, seed: int) -> Bank:
    """The bank for this seed, built on first use and then mapped from `folder` (5 GB)."""
    paths = [folder / f"{name}-{seed}.npy" for name in Bank._fields]
    if not all(path.exists() for path in paths):
        folder.mkdir(parents=True, exist_ok=True)
        rng, sung = np.random.default_rng(seed), sources.karaoke(validation=False)
        tapes = (
            _vocals(rng, sung),
            _karaoke(rng, sung),
            _instrumentals(rng, sources.instrumentals(validation=False)),
        )
        for path, tape in zip(paths, tapes, strict=True):
            np.save(path, tape)
    return Bank(*(np.load(path, mmap_mode="r") for path in paths))
