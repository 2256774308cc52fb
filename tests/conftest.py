import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from fastaeg import parallel


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data."""
    folder = os.environ.get("FASTAEG_DATA")
    if not folder:
        pytest.skip("FASTAEG_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def _undo_the_commands_settings():
    yield
    parallel._may_fork = False
    parallel.set_num_threads(None)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(capsys):
    """Run the command in this process, and return its exit status, stdout and stderr."""
    from fastaeg.cli import main

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def python():
    """Run code in a new process, and return what it printed."""

    def call(code, cwd=None, **environment):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            env=os.environ | environment,
            cwd=cwd,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return call
