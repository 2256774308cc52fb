"""Every kernel test again, for other CPUs than this one."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from fastaeg.kernels import target

HERE = Path(__file__).parent
TARGETS = {
    "generic": ({"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}, 128),
    "avx2": ({"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi"}, 256),
    # Without AVX-512 here, LLVM splits each 512-bit vector, which still tests the code for that width.
    "wide": ({"FASTAEG_VECTOR_BITS": "512"}, 512),
}


@pytest.mark.parametrize("name", TARGETS)
def test_kernels_are_right_on(name, python):
    environment, bits = TARGETS[name]
    if bits == 8 * target.VECTOR_BYTES:
        pytest.skip("the other tests already run at this width")
    if name == "avx2" and (platform.machine() != "x86_64" or "+avx2" not in target.CPU_FEATURES):
        pytest.skip("this CPU has no AVX2")
    assert python("from fastaeg.kernels.target import VECTOR_BYTES as n; print(8 * n)", **environment) == str(
        bits
    )
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-x",
        "-p",
        "no:cacheprovider",
        "-p",
        "tests.kernels.cross_compile",
        HERE,
    ]
    command += [f"--ignore={HERE / name}" for name in ("test_target.py", "test_cache.py")]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, cwd=HERE.parent.parent
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
