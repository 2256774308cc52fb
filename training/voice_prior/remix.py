"""Turn dry karaoke singing into vocals that sound produced, and mix them over instrumentals."""

import numpy as np

from fastaeg.arrays import Array

from . import effects
from .effects import RATE

HIGHEST_MEDIAN_PITCH = 79  # G5: the top notes of such a phrase reach a soprano's C6.
LOWEST_MEDIAN_PITCH = 44


def unit_power(audio: Array) -> Array:
    return (audio / np.sqrt(np.mean(audio**2) + 1e-12)).astype(np.float32)


def _new_singer(rng: np.random.Generator, voice: Array, pitch: Array) -> tuple[Array, Array]:
    """The same phrase in another register, from another throat, at another pace."""
    median = np.median(pitch[pitch > 0])
    shift = rng.integers(-4, 6) if rng.random() < 0.5 else rng.integers(4, 15)
    shift = round(np.clip(shift, LOWEST_MEDIAN_PITCH - median, HIGHEST_MEDIAN_PITCH - median))
    if rng.random() < 0.15:
        voice, pitch = effects.bend(voice, pitch, effects.tuning_curve(pitch))
    length = int(len(voice) * 2 ** rng.uniform(-0.6, 0.6))
    voice = effects.transpose(voice, shift, 0.2 * shift + rng.normal(0, 1.3), length)
    pitch = effects.follow(pitch, length, shift)
    style = rng.random()
    if style < 0.25:
        depth = rng.uniform(0.2, 0.9) * np.clip(0.6 + 0.6 * effects.wander(rng, length, 1), 0, 1.3)
        vibrato = depth * np.sin(2 * np.pi * rng.uniform(4.5, 7) / RATE * np.arange(length))
        return effects.bend(voice, pitch, vibrato)
    if style < 0.35:  # The quick glides of speech and rap.
        return effects.bend(voice, pitch, rng.uniform(1, 2.5) * effects.wander(rng, length, 6))
    return voice, pitch


def _double(rng: np.random.Generator, voice: Array) -> Array:
    """A second take: late by a wandering time, and so slightly out of tune."""
    lag = rng.uniform(0.012, 0.035) + rng.uniform(0.001, 0.004) * effects.wander(rng, len(voice), 3)
    return effects.read_at(voice, np.arange(len(voice)) - RATE * lag)


def _arrange(rng: np.random.Generator, voice: Array) -> Array:
    """The lead, mostly in the centre, with doubles and harmonies around it."""
    stereo = effects.pan(voice, rng.choice([0, rng.normal(0, 0.06), rng.uniform(-1, 1)], p=[0.6, 0.25, 0.15]))
    if rng.random() < 0.3:
        gain, width = 10 ** (rng.uniform(-12, -1) / 20), rng.uniform(0, 1)
        for side in (-width, width)[: rng.integers(1, 3)]:
            stereo += gain * effects.pan(_double(rng, voice), side)
    if rng.random() < 0.22:
        for interval in rng.choice([-12, -8, -5, -4, -3, 3, 4, 5, 7, 12], rng.integers(1, 3), replace=False):
            part = effects.transpose(_double(rng, voice), interval, rng.normal(0.2 * interval), len(voice))
            gain = 10 ** (rng.uniform(-13, -3) / 20) * voice.std()
            stereo += gain * effects.pan(unit_power(part), rng.uniform(-0.9, 0.9))
    return stereo


def produce(rng: np.random.Generator, voice: Array, pitch: Array) -> tuple[Array, Array]:
    """A stereo vocal stem (2, samples) of unit power, and its lead's pitch, from a dry mono phrase."""
    voice, pitch = _new_singer(rng, voice, pitch)
    if rng.random() < 0.25:
        voice = effects.roughen(rng, voice, pitch)
    # Studio vocals are brighter than karaoke microphones, and lose their rumble.
    low_cut = rng.uniform(250, 600) if rng.random() < 0.08 else rng.uniform(60, 160)
    voice = effects.equalise(rng, voice, 3, rng.normal(1, 1.3), low_cut)
    if rng.random() < 0.8:
        voice = effects.compress(voice, rng.uniform(1.5, 6), rng.uniform(0.01, 0.08))
    if rng.random() < 0.2:
        voice = effects.distort(voice, rng.uniform(0.4, 2.5))
    stereo = _arrange(rng, voice)
    if rng.random() < 0.25:
        stereo = effects.send(stereo, effects.echo_response(rng), rng.uniform(-20, -8))
    if rng.random() < 0.8:
        stereo = effects.send(
            stereo, effects.reverb_response(rng, rng.uniform(0.4, 2.8)), rng.uniform(-20, -3)
        )
    return unit_power(stereo), pitch


def produced_remix(
    rng: np.random.Generator, voice: Array, pitch: Array, instrumental: Array, decibels: float = 0.0
) -> tuple[Array, Array]:
    """Vocal and accompaniment stems, each (2, samples) at 16 kHz, whose sum is the mixture.

    `instrumental` is stereo and `decibels` is the level of the vocal above it.
    """
    vocal, _ = produce(rng, voice, pitch)
    length = min(vocal.shape[1], instrumental.shape[1])
    start = rng.integers(instrumental.shape[1] - length + 1)
    backing = unit_power(instrumental[:, start : start + length])
    return 0.05 * 10 ** (decibels / 20) * unit_power(vocal[:, :length]), 0.05 * backing
