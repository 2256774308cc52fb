"""Voice separation, and its NMF stage beside float32 NumPy."""

from typing import Any

import numpy as np
from numpy.testing import assert_allclose

import fastaeg
from benchmarks.inputs import song
from fastaeg.arrays import Array
from fastaeg.audio.separation.model import separator
from fastaeg.audio.separation.stream import SEGMENT
from fastaeg.kernels.sparse_nmf import Basis
from fastaeg.parallel import spread
from fastaeg.solvers.source_filter import SourceFilter

_RATE = 44100


class NumPySourceFilter(SourceFilter):
    """The same model and schedule. Products go to BLAS on every core, and the rest is done in place."""

    def step(self, x: Array, held: Array, free: Array, rest: Array | None = None) -> Array:
        model = np.matmul(held.T, free, out=np.empty_like(x))
        if rest is not None:
            model += rest
        below = held @ np.reciprocal(model, out=model)
        model *= model
        model *= x
        return free * (held @ model) / below

    @staticmethod
    def fit(
        x: Array, gains: Array, fixed: Basis, gain: Array, rest: Array, iterations: int, out: Array
    ) -> None:
        weighted = np.empty_like(x)
        for _ in range(iterations):
            np.matmul(gains, fixed.rows, out=out)
            out *= gain
            out += rest
            below = np.divide(gain, out, out=weighted) @ fixed.rows.T
            weighted *= x
            weighted /= out
            gains *= (weighted @ fixed.rows.T) / (below + 1e-30)
            gains *= gains > 1e-15
        np.matmul(gains, fixed.rows, out=out)

    @staticmethod
    def product(left: Array, right: Array, out: Array) -> None:
        np.matmul(left, right, out=out)


def nmf_stage(seconds: int) -> dict[str, Any]:
    model, samples = separator(_RATE), song(seconds)[:, None]
    size, rival = SEGMENT * model.transform.hop, NumPySourceFilter(*model.bases)
    segments = [
        model.evidence(model.transform.forward(samples[start : start + size]), stereo=False)
        for start in range(0, len(samples), size)
    ]
    assert_allclose(model.nmf.variances(*segments[0]), rival.variances(*segments[0]), rtol=1e-2, atol=1e-9)
    return {
        "fastaeg": lambda: spread(lambda segment: len(model.nmf.variances(*segment)), segments),
        "NumPy": lambda: [len(rival.variances(*segment)) for segment in segments],
    }


def whole(seconds: int, mono: bool) -> dict[str, Any]:
    samples = song(seconds, mono=mono)
    vocals, accompaniment, _ = fastaeg.separate(samples, sample_rate=_RATE)
    assert_allclose(vocals + accompaniment, samples, atol=1e-6)
    return {"fastaeg": lambda: fastaeg.separate(samples, sample_rate=_RATE)}
