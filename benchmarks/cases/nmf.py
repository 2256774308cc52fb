"""Itakura-Saito NMF beside scikit-learn and torchnmf, on the spectrogram of a real song."""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from sklearn.decomposition import NMF as Peer

import fastaeg
from benchmarks.case import Run
from benchmarks.corpora import four_q
from fastaeg.arrays import Array
from fastaeg.decomposition import NMF
from fastaeg.reference import nmf as twin
from fastaeg.solvers.nmf import factorise

_ITERATIONS = 40


@cache
def problem(rank: int) -> tuple[Array, Array, Array]:
    """A 1025 x 2600 power spectrogram, kept above scikit-learn's fixed floor, and a random start."""
    samples = fastaeg.load_audio(four_q("train")[7].path, sample_rate=22050)[0]
    frames = sliding_window_view(np.resize(samples, 2599 * 256 + 2048), 2048)[::256] * np.hanning(2048)
    x = np.ascontiguousarray(np.abs(np.fft.rfft(frames).T) ** 2 + 1e-5, np.float32)
    rng, scale = np.random.default_rng(0), np.sqrt(x.mean() / rank)
    return (
        x,
        scale * abs(rng.standard_normal((1025, rank), np.float32)),
        scale * abs(rng.standard_normal((rank, 2600), np.float32)),
    )


def _fit(kind: type[Peer], rank: int, iterations: int, **options: Any) -> tuple[Array, Array]:
    x, w, h = problem(rank)
    model = kind(
        rank, init="custom", solver="mu", beta_loss="itakura-saito", tol=0, max_iter=iterations, **options
    )
    return model.fit_transform(x, W=w.copy(), H=h.copy()), model.components_


def _divergence(rank: int, factors: tuple[Array, Array]) -> float:
    return twin.products(problem(rank)[0], factors[0].T, factors[1], 1e-30)[2]


def iteration(rank: int) -> dict[str, Any]:
    import torch
    from torchnmf.nmf import NMF as TorchNMF

    x, w, h = map(torch.from_numpy, problem(rank))
    assert_allclose(*(_divergence(rank, _fit(kind, rank, 5)) for kind in (NMF, Peer)), rtol=1e-3)
    return {
        "fastaeg": Run(lambda: _fit(NMF, rank, _ITERATIONS), _ITERATIONS),
        "scikit-learn": Run(lambda: _fit(Peer, rank, _ITERATIONS), _ITERATIONS),
        "torchnmf": Run(
            lambda: TorchNMF(W=h.T.clone(), H=w.clone()).fit(x, 0, -np.inf, _ITERATIONS), _ITERATIONS
        ),
    }


def late_iteration(rank: int) -> dict[str, Any]:
    """Iterations from a fit of 1,000, whose dying entries could be subnormal, beside those from the start."""
    x, *start = problem(rank)
    starts = {"late": _fit(NMF, rank, 1000, accelerate=True), "early": start}
    return {
        when: Run(lambda w=w, h=h: factorise(x, w, h, max_iter=_ITERATIONS), _ITERATIONS)
        for when, (w, h) in starts.items()
    }


def accelerated(rank: int) -> dict[str, Any]:
    """The time to reach the divergence of scikit-learn's 200th iteration."""
    goal = _divergence(rank, _fit(Peer, rank, 200))
    needed = next(
        n for n in range(10, 201, 2) if _divergence(rank, _fit(NMF, rank, n, accelerate=True)) <= goal
    )
    return {
        "fastaeg": lambda: _fit(NMF, rank, needed, accelerate=True),
        "scikit-learn": Run(lambda: _fit(Peer, rank, 200), is_warm=True),
    }
