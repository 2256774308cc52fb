"""python -m benchmarks [NAME ...]: run the speed tables and experiments named, or all of them."""

import pkgutil
import subprocess
import sys
from pathlib import Path

from benchmarks import results
from benchmarks.cases import CASES
from benchmarks.timing import time_tables

TABLES = list(dict.fromkeys(case.table for case in CASES))
EXPERIMENTS = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "experiments")])]


def main() -> None:
    names = sys.argv[1:] or TABLES + EXPERIMENTS
    if unknown := set(names) - {*TABLES, *EXPERIMENTS}:
        sys.exit(f"unknown: {', '.join(unknown)}. Choose from {', '.join(TABLES + EXPERIMENTS)}")
    if tables := [name for name in names if name in TABLES]:
        results.save("speed", time_tables(tables))
    for name in (name for name in names if name in EXPERIMENTS):
        subprocess.run([sys.executable, "-m", f"benchmarks.experiments.{name}"], check=True, cwd=results.ROOT)


main()
