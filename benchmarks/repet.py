"""REPET-SIM (Rafii and Pardo 2012), with the settings of librosa's vocal separation example."""

import librosa
import numpy as np

from fastaeg.arrays import Array

_MARGINS = 10, 2


def repet_sim(samples: Array, rate: int) -> tuple[Array, Array]:
    """The voice and the accompaniment of mono samples."""
    spectrum = librosa.stft(samples)
    level = np.abs(spectrum)
    # librosa refuses a gap of half the clip or more.
    gap = min(int(librosa.time_to_frames(2, sr=rate)), (level.shape[1] - 1) // 2 - 2)
    repeating = np.minimum(
        level, librosa.decompose.nn_filter(level, aggregate=np.median, metric="cosine", width=gap)
    )
    parts = level - repeating, repeating
    voice, backing = (
        librosa.istft(librosa.util.softmask(own, margin * other, power=2) * spectrum, length=len(samples))
        for own, other, margin in zip(parts, parts[::-1], _MARGINS, strict=True)
    )
    return voice, backing
