"""The clip features beside their NumPy twin, and classifying a whole song."""

from typing import Any

import numpy as np

import fastaeg
from benchmarks.inputs import song
from fastaeg.audio.clip_features import RATE, tables
from fastaeg.kernels import clip_features as kernel
from fastaeg.reference import clip_features as twin


def clip_features() -> dict[str, Any]:
    y = song(15, RATE)
    for found, wanted in ((kernel.measure, twin.measure), (kernel.chroma, twin.chroma)):
        assert np.isclose(found(y, tables()), wanted(y), rtol=1e-3, atol=2e-3).mean() > 0.99
    return {
        "fastaeg": lambda: fastaeg.clip_features(y, sample_rate=RATE),
        "NumPy twin": lambda: (twin.measure(y), twin.chroma(y)),
    }


def whole(seconds: float, system: str) -> dict[str, Any]:
    y, classifier = song(seconds, mono=False), fastaeg.load_classifier()
    classifier.system = system
    assert np.isclose(classifier.predict_proba(y, sample_rate=44100).sum(), 1)
    return {"fastaeg": lambda: classifier.predict(y, sample_rate=44100)}
