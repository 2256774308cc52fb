"""python -m benchmarks.experiments.kills [KILLS]: SIGKILL at random moments of scan, rate and tag.

The test checks the library, the ratings and every audio file after each kill, and records the kill only then.
"""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from benchmarks import results

_TEST = "tests/library/test_kills.py::test_kills_lose_nothing_committed"


def survived(kills: int) -> list[results.Row]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        subprocess.run(
            [
                sys.executable,
                "-m",
                "pytest",
                "-q",
                _TEST,
                f"--junitxml={report}",
                "-o",
                "junit_family=xunit1",
            ],
            env=os.environ | {"FASTAEG_KILLS": str(kills)},
            cwd=results.ROOT,
            check=True,
        )
        interrupted = defaultdict(list)
        for kill in ElementTree.parse(report).iter("property"):
            interrupted[kill.get("name")].append(kill.get("value") == "True")
    return [
        {"killed during": name, "kills with nothing lost": len(found), "in the middle of a write": sum(found)}
        for name, found in sorted(interrupted.items())
    ]


if __name__ == "__main__":
    results.save("kills", {"kills": survived(int(sys.argv[1]) if sys.argv[1:] else 50)})
