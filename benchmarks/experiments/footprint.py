"""Start-up time and peak memory of whole processes, and the latency of a live stream."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fastaeg
from benchmarks import results
from benchmarks.inputs import encode, song
from benchmarks.processes import command, cost

_FIT = """
import numpy as np
from fastaeg.mixture import GaussianMixture
x = np.random.default_rng(0).standard_normal((1_000_000, 32), np.{dtype})
GaussianMixture(256, covariance_type="diag", max_iter=3, tol=1e9, random_state=0).fit(x[:{rows}])
"""


def start_up(folder: Path) -> list[results.Row]:
    clip = encode(folder / "clip.mp3", song(45, mono=False), 44100, "libmp3lame")
    ours, cache = [command("fastaeg"), "predict", "-q", clip], {"FASTAEG_CACHE_DIR": str(folder / "cache")}
    costs = {
        "fastaeg predict, empty cache": cost(ours, **cache),
        "fastaeg predict": cost(ours, repeats=5, **cache),
        "vibenet predict": cost([command("vibenet"), "predict", "-q", clip], repeats=5),
        "fastaeg --help": cost([command("fastaeg"), "--help"], repeats=5),
    }
    return [
        {"process": name, "seconds": seconds, "peak MiB": peak} for name, (seconds, peak) in costs.items()
    ]


def memory(folder: Path) -> list[results.Row]:
    minute = song(60, mono=False)
    files = [
        encode(folder / f"{count}.mp3", minute, 44100, "libmp3lame", repeats=count) for count in (1, 120)
    ]
    pairs = {
        f"predict, {model} model: one minute, two hours": [
            [command("fastaeg"), "predict", "--model", model, file] for file in files
        ]
        for model in ("default", "paper")
    } | {
        f"fit, K = 256, beside 1M x 32 {dtype}: 2,000 of its rows, all": [
            [sys.executable, "-c", _FIT.format(dtype=dtype, rows=rows)] for rows in (2000, 1_000_000)
        ]
        for dtype in ("float32", "float64")
    }
    rows = []
    for name, (small, large) in pairs.items():
        before, after = cost(small, repeats=2).mebibytes, cost(large).mebibytes
        rows.append(
            {"work: small, large": name, "small, MiB": before, "large, MiB": after, "growth": after - before}
        )
    return rows


def latency(model: str, rate: int, mono: bool, window: float | None) -> results.Row:
    live, size = fastaeg.load_model(model).stream(rate, window=window), rate // 40
    audio, pushes, reads = np.ascontiguousarray(song(60, rate, mono=mono)), [], []
    for start in range(0, len(audio), size):
        began = time.perf_counter()
        live.push(audio[start : start + size])
        if live.seconds > 3:
            pushed = time.perf_counter()
            live.emotion()
            pushes.append(pushed - began)
            reads.append(time.perf_counter() - pushed)
    name = f"{model}, {rate / 1000:g} kHz {'mono' if mono else 'stereo'}" + (
        f", {window:g} s window" if window else ""
    )
    shares = {"push": np.percentile(pushes, 99) * 40, "emotion()": np.percentile(reads, 99) * 40}
    return {"stream": name} | {call: f"{share:.1%}" for call, share in shares.items()}


def main() -> None:
    fastaeg.set_num_threads(1)
    streams = [
        ("default", 48000, False, None),
        ("default", 44100, True, None),
        ("default", 48000, False, 10),
        ("paper", 48000, False, None),
        ("paper", 48000, False, 45),
    ]
    with tempfile.TemporaryDirectory() as folder:
        tables = {"latency": [latency(*stream) for stream in streams], "start-up": start_up(Path(folder))}
        results.save("footprint", tables | {"memory": memory(Path(folder))})


if __name__ == "__main__":
    main()
