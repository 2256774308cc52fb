"""Wall time and peak memory of whole processes."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

# A child's peak starts at its parent's, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def command(name: str) -> Path:
    """A command installed beside this Python."""
    return Path(sys.executable).with_name(name)


def cost(arguments: Sequence[object], *, repeats: int = 1, **environment: str) -> Cost:
    """Run a command `repeats` times, and return its quickest run."""
    call = [sys.executable, "-c", _MEASURE, *map(str, arguments)]
    outputs = [subprocess.check_output(call, env=os.environ | environment) for _ in range(repeats)]
    return min(Cost(*map(float, output.split())) for output in outputs)
