"""Run the speed cases in a process of their own, and turn their times into tables."""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import results


def time_tables(
    tables: list[str], without: tuple[str, ...] = (), **environment: str
) -> dict[str, list[results.Row]]:
    """Each row gives fastaeg's best time, and each other contender's over it, except those named `without`."""
    chosen = " or ".join(f"{table}:" for table in {"limit", *tables})
    chosen = " and not ".join([f"({chosen})", *without])
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "times.json"
        command = ["pytest", "-q", "benchmarks/test_speed.py", "-k", chosen, f"--benchmark-json={report}"]
        subprocess.run(
            [sys.executable, "-m", *command, "--benchmark-quiet", "-o", "faulthandler_timeout=0"],
            check=True,
            cwd=results.ROOT,
            env=os.environ | environment,
        )
        timings = json.loads(report.read_text())["benchmarks"]
    seconds: dict[tuple[str, str, float], dict[str, float]] = defaultdict(dict)
    for timing in timings:
        info = timing["extra_info"]
        times, who = seconds[info["table"], info["case"], info["flops"]], info["contender"]
        times[who] = min(times.get(who, math.inf), timing["stats"]["min"] / info["count"])
    limit = max(flops / times["NumPy"] for (table, _, flops), times in seconds.items() if table == "limit")
    rows = defaultdict(list)
    for (table, case, flops), times in seconds.items():
        (first, ours), *others = times.items()
        row = {"case": case, f"{first}, ms": 1e3 * ours} | {
            who: f"{time / ours:.3g}x" for who, time in others
        }
        rate = {"GFLOP/s": flops / ours / 1e9, "of sgemm": f"{flops / ours / limit:.0%}"} if flops else {}
        rows[table].append(row | rate)
    return rows
