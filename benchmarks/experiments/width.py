"""Every public function and command on a tiny, a usual and a ten times larger input, beside its floor.

The inputs are unlike those that the kernels were tuned on: other lengths, rates and codecs, odd sizes, float64
and Fortran order. Commands run in this process, so start-up is left out. Everything runs on one thread.
"""

import itertools
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from scipy import fft
from sklearn import decomposition, mixture
from threadpoolctl import threadpool_limits

import fastaeg
from benchmarks import results
from benchmarks.cases.audio import decode_only, librosa_subset, run_command
from benchmarks.inputs import encode, song
from fastaeg.arrays import Array
from fastaeg.atomic import replacing
from fastaeg.decomposition import NMF
from fastaeg.emotion.retrieval import search
from fastaeg.mixture import GaussianMixture
from fastaeg.solvers import planar

SIZES = ("tiny", "usual", "large")
# Seconds, rate, codec and suffix.
FILES = ((2.3, 16000, "pcm_s16le", "wav"), (37, 48000, "libopus", "opus"), (370, 32000, "flac", "flac"))

Call = Callable[[], object]


class Work(NamedTuple):
    name: str
    call: Call
    floor_name: str
    floor: Call | float
    rival_name: str = ""
    rival: Call | None = None


def best(call: Call | float) -> float:
    if not callable(call):
        return call
    times: list[float] = []
    while len(times) < 2 or sum(times) < 0.2:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        if times[-1] > 2.5:  # too long for a warm-up to matter
            break
    return min(times)


def product_time(dtype: type) -> float:
    """Seconds for each floating-point operation of a matrix product."""
    square = np.ones((768, 768), dtype)
    return best(lambda: square @ square) / (2 * 768**3)


def transforms(samples: Array, size: int, hop: int) -> Call:
    """The floor of a spectral analysis: its FFTs alone, by SciPy."""
    frames = np.ones((max(len(samples) // hop, 1), size), np.float32)
    return lambda: fft.rfft(frames)


def on_audio(size: int, folder: Path, flop: float) -> Iterator[Work]:
    import librosa
    import sonara

    seconds, rate, codec, suffix = FILES[size]
    samples = song(seconds, rate, mono=False)
    path, model, wide = (
        encode(folder / f"clip.{suffix}", samples, rate, codec),
        fastaeg.load_model(),
        samples.astype(np.float64),
    )
    decoding, mono = ("decoding", partial(decode_only, path)), fastaeg.load_audio(path, sample_rate=22050)[0]
    readable = suffix != "opus"  # sonara has no Opus decoder

    def stream() -> object:
        live = model.stream(rate)
        for start in range(0, len(wide), 4096):
            live.push(wide[start : start + 4096])
        return live.emotion()

    yield Work(
        "load_audio",
        partial(fastaeg.load_audio, path),
        *decoding,
        "librosa",
        partial(librosa.load, path, sr=None),
    )
    rival = ("sonara", partial(sonara.analyze_file, str(path), mode="playlist")) if readable else ()
    yield Work("predict", partial(fastaeg.predict, path), *decoding, *rival)
    yield Work("track", partial(model.track, path, 2), *decoding)
    yield Work("personalize", partial(model.personalize, [path], [[0, 0]]), *decoding)
    yield Work("stream", stream, "predict on the array", partial(model.predict, wide, sample_rate=rate))
    features = partial(fastaeg.frame_features, mono, sample_rate=22050)
    yield Work(
        "frame_features",
        features,
        "FFTs",
        transforms(mono, 2048, 552),
        "librosa",
        partial(librosa_subset, mono),
    )
    yield Work("clip_features", partial(fastaeg.clip_features, path), *decoding)
    network = "the prior at sgemm's rate", 278e6 * seconds * flop
    yield Work("separate", partial(fastaeg.separate, wide, sample_rate=rate), *network)
    yield Work("MoodClassifier.predict", partial(fastaeg.load_classifier().predict, path), *network)
    yield Work("fastaeg predict", partial(run_command, "predict", path, "-j1"), *decoding)
    yield Work("fastaeg classify", partial(run_command, "classify", path, "-j1"), *network)
    yield Work(
        "fastaeg separate",
        partial(run_command, "separate", path, "-o", folder / "stems", "--force", "-qj1"),
        *network,
    )


def on_arrays(size: int, flop: float) -> Iterator[Work]:
    rng, n, (d, k) = np.random.default_rng(0), (37, 20_011, 200_003)[size], (13, 7) if not size else (43, 19)
    x = np.asfortranarray(rng.normal(0, 0.6, (k, d))[rng.integers(k, size=n)] + rng.standard_normal((n, d)))
    ours, peer = (
        kind(k, covariance_type="diag", random_state=0) for kind in (GaussianMixture, mixture.GaussianMixture)
    )
    for model in (ours, peer):
        model.fit(x)
    one_pass = 4.0 * n * d * k * flop
    yield Work(
        "GaussianMixture.fit",
        partial(ours.fit, x),
        "dgemm, EM alone",
        2 * one_pass * ours.n_iter_,
        "scikit-learn",
        partial(peer.fit, x),
    )
    for method in ("predict_proba", "score_samples"):
        yield Work(
            f"GaussianMixture.{method}",
            partial(getattr(ours, method), x),
            "dgemm",
            one_pass,
            "scikit-learn",
            partial(getattr(peer, method), x),
        )
    yield Work("GaussianMixture.partial_fit", partial(ours.partial_fit, x), "dgemm", 2 * one_pass)

    power, options = (
        np.asfortranarray(rng.exponential(size=((23, 701, 7001)[size], 301)) + 1e-3),
        {"solver": "mu", "beta_loss": 0, "tol": 0, "max_iter": 20},
    )
    fits = [partial(kind(11, **options).fit, power) for kind in (NMF, decomposition.NMF)]
    yield Work("NMF.fit", fits[0], "dgemm", 20 * 12.0 * power.size * 11 * flop, "scikit-learn", fits[1])

    theta, points = np.asfortranarray(rng.dirichlet(np.full(45, 0.2), n)), rng.uniform(-0.3, 0.3, (n, 2))
    points += theta @ rng.uniform(-0.7, 0.7, (45, 2))
    aeg, reading = fastaeg.AEG().fit(theta, points), ("one read of theta", partial(np.einsum, "ij->", theta))
    yield Work(
        "AEG.fit",
        partial(fastaeg.AEG().fit, theta, points),
        "one EM pass for each iteration",
        best(partial(planar.statistics, points, np.ones(n), np.arange(n), theta.copy(), aeg.components()))
        * aeg.n_iter_,
    )
    yield Work("AEG.predict", partial(aeg.predict, theta), *reading)
    yield Work("AEG.score_samples", partial(aeg.score_samples, theta, points), *reading)
    yield Work("search", partial(search, theta, aeg, (0.1, 0.2)), *reading)
    mine = slice((3, 31, 310)[size])
    yield Work(
        "AEG.adapt",
        partial(aeg.adapt, theta[mine], points[mine]),
        "a solve of its size",
        partial(np.linalg.inv, np.eye(min(mine.stop, 47))),
    )


def on_studies(size: int, folder: Path) -> Iterator[Work]:
    import pandas as pd

    count, rng, music = (6, 24, 240)[size], np.random.default_rng(0), song(180, 16000)
    (folder / "music").mkdir()
    paths = [folder / f"music/{index}.flac" for index in range(count)]
    for path, start in zip(paths, np.linspace(0, len(music) - 7 * 16000, count, dtype=int), strict=True):
        soundfile.write(path, music[start : start + 7 * 16000], 16000)
    table, long_table = folder / "ratings.csv", folder / "long.csv"
    for file, rows in ((table, count), (long_table, (6, 17_000, 170_000)[size])):
        lines = (
            f"{row % count};{v:.2f};{a:.2f}\n".replace(".", ",")
            for row, (v, a) in enumerate(rng.uniform(1, 9, (rows, 2)))
        )
        file.write_text("clip;valence;arousal\n" + "".join(lines))
    decoding, numbers = ("decoding", best(lambda: list(map(decode_only, paths)))), itertools.count()
    parsing = partial(pd.read_csv, long_table, sep=";", decimal=",")
    yield Work(
        "read_ratings", partial(fastaeg.read_ratings, long_table, scale=(1, 9)), "pandas.read_csv", parsing
    )
    study = table, "--audio", folder / "music", "--scale=1:9", "-qj1"
    yield Work(
        "fastaeg train, paper",
        partial(run_command, "train", *study, "--encoder=paper", "-k23", "-o", folder / "model"),
        *decoding,
    )
    yield Work("fastaeg train", partial(run_command, "train", *study, "-o", folder / "model"), *decoding)
    yield Work(
        "fastaeg evaluate, paper",
        partial(run_command, "evaluate", *study, "--encoder=paper", "-k23", "--folds=3"),
        *decoding,
    )
    yield Work(
        "fastaeg scan",
        lambda: run_command("scan", folder / "music", "--library", folder / f"{next(numbers)}.db", "-qj1"),
        *decoding,
    )
    library, loading = ("--library", folder / "0.db", "-q"), ("load_model", fastaeg.load_model)
    yield Work(
        "fastaeg rate",
        partial(run_command, "rate", paths[0], "--valence=0.5", "--arousal=0", *library),
        *loading,
    )
    yield Work("fastaeg search", partial(run_command, "search", "calm", "--listener=me", *library), *loading)
    yield Work("fastaeg map", partial(run_command, "map", "-o", folder / "map.html", *library), *loading)

    def tag_and_untag() -> None:
        for more in ((), ("--remove",)):
            run_command("tag", folder / "music", *library, "-j1", *more)

    def rewrite() -> None:
        for path in paths * 2:
            with replacing(folder / "copy") as draft:
                draft.write_bytes(path.read_bytes())

    yield Work("fastaeg tag", tag_and_untag, "a synced copy of each file", rewrite)


def main() -> None:
    warnings.simplefilter("ignore")
    os.environ.update(RAYON_NUM_THREADS="1", FASTAEG_NUM_THREADS="1")
    rows: dict[str, results.Row] = {}
    with threadpool_limits(1):
        single, double = product_time(np.float32), product_time(np.float64)
        for size, label in enumerate(SIZES):
            with tempfile.TemporaryDirectory() as name:
                for work in itertools.chain(
                    on_audio(size, Path(name), single), on_arrays(size, double), on_studies(size, Path(name))
                ):
                    if not size:
                        for compiles in filter(None, (work.call, work.rival)):
                            compiles()
                    ours = best(work.call)
                    cell = f"{ours * 1e3:,.{2 if ours < 0.01 else 0}f} ms; {ours / best(work.floor):.1f}x"
                    cell += f"; {work.rival_name} {best(work.rival) / ours:.1f}x" if work.rival else ""
                    rows.setdefault(work.name, {"work": f"`{work.name}`", "floor": work.floor_name})[
                        label
                    ] = cell
    results.save("width", {"everything": list(rows.values())})


if __name__ == "__main__":
    main()
