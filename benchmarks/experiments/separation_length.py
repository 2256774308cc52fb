"""Time and peak memory of `fastaeg separate` as the file grows."""

import tempfile
from pathlib import Path

from benchmarks import results
from benchmarks.inputs import encode, song
from benchmarks.processes import command, cost


def lengths(minutes: tuple[int, ...] = (3, 10, 30)) -> list[results.Row]:
    minute, rows = song(60, mono=False), []
    with tempfile.TemporaryDirectory() as folder:
        call = [command("fastaeg"), "separate", "-q", "--force", "-o", folder]
        cost([*call, encode(Path(folder, "song.mp3"), minute[:44100], 44100, "libmp3lame")])  # compiles
        for count in minutes:
            seconds, peak = cost(
                [*call, encode(Path(folder, "song.mp3"), minute, 44100, "libmp3lame", repeats=count)]
            )
            speed = 60 * count / seconds
            rows.append({"minutes": count, "seconds": seconds, "times real time": speed, "peak MiB": peak})
    return rows


if __name__ == "__main__":
    results.save("separation", {"length": lengths()})
