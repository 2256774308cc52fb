"""python -m benchmarks [NAME ...]: run the speed tables and experiments named, or all of them."""

import json
import math
import pkgutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import results
from benchmarks.cases import CASES

TABLES = list(dict.fromkeys(case.table for case in CASES))
EXPERIMENTS = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "experiments")])]


def time_tables(tables: list[str]) -> None:
    """Each row gives the best time of each contender, and that time over fastaeg's."""
    with tempfile.TemporaryDirectory() as folder:
        report, chosen = Path(folder) / "times.json", " or ".join(f"{table}:" for table in {"limit", *tables})
        command = ["pytest", "-q", "benchmarks/test_speed.py", "-k", chosen, f"--benchmark-json={report}"]
        subprocess.run([sys.executable, "-m", *command, "--benchmark-quiet"], check=True, cwd=results.ROOT)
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
    results.save("speed", rows)


def main() -> None:
    names = sys.argv[1:] or TABLES + EXPERIMENTS
    if unknown := set(names) - {*TABLES, *EXPERIMENTS}:
        sys.exit(f"unknown: {', '.join(unknown)}. Choose from {', '.join(TABLES + EXPERIMENTS)}")
    if tables := [name for name in names if name in TABLES]:
        time_tables(tables)
    for name in (name for name in names if name in EXPERIMENTS):
        subprocess.run([sys.executable, "-m", f"benchmarks.experiments.{name}"], check=True, cwd=results.ROOT)


main()
