"""scikit-learn's own tests, run against our classes in another process so that the swap does not leak."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "file",
    [
        "mixture/tests/test_gaussian_mixture.py",
        "mixture/tests/test_mixture.py",
        "decomposition/tests/test_nmf.py",
    ],
)
def test_scikit_learns_own_tests_pass(file, tmp_path):
    path = os.pathsep.join(filter(None, [str(HERE), str(HERE.parents[1]), os.environ.get("PYTHONPATH")]))
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    options = ["-q", "-c", "pytest.ini", "--noconftest", "-p", "no:cacheprovider", "-p", "fastaeg_in_sklearn"]
    run = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            *options,
            "--disable-warnings",
            Path(sklearn.__file__).parent / file,
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
