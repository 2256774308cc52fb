"""Separation beside REPET-SIM. That takes over a minute, so it is timed once rather than as a speed case."""

from timeit import repeat, timeit

import fastaeg
from benchmarks import results
from benchmarks.inputs import song
from benchmarks.repet import repet_sim

_RATE = 44100


def race(seconds: int = 180) -> list[results.Row]:
    samples = song(seconds, _RATE)
    repet_sim(samples[: 5 * _RATE], _RATE)  # loads librosa's own kernels
    ours = min(repeat(lambda: fastaeg.separate(samples, sample_rate=_RATE), number=1, repeat=4))
    times = {"fastaeg": ours, "REPET-SIM": timeit(lambda: repet_sim(samples, _RATE), number=1)}
    return [
        {"method": name, "seconds": time, "times real time": seconds / time, "over fastaeg": time / ours}
        for name, time in times.items()
    ]


if __name__ == "__main__":
    results.save("separation", {"speed": race()})
