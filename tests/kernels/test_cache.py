import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fastaeg

# Prints the divergence of two Gaussians, and how many kernels had to be compiled.
SCRIPT = """
import numpy as np
from fastaeg.kernels import cache, gaussians
compiled = []
cache.compile_listeners.append(compiled.append)
narrow, wide = (np.array([[0.0], [0], [variance], [0], [variance]]) for variance in (1, 2))
print(round(gaussians.kl(narrow, wide)[0], 4), len(compiled))
"""


@pytest.fixture
def launch(tmp_path, python):
    """Run the script on a private copy of the package."""
    shutil.copytree(
        Path(fastaeg.__file__).parent,
        tmp_path / "fastaeg",
        ignore=shutil.ignore_patterns("*.np*", "__pycache__"),
    )
    return lambda **environment: python(
        SCRIPT, cwd=tmp_path, **{"FASTAEG_CACHE_DIR": str(tmp_path / "cache")} | environment
    )


def test_cached_code_is_reused_until_anything_it_depends_on_changes(launch, tmp_path):
    with ThreadPoolExecutor() as together:
        assert {output.split()[0] for output in together.map(lambda _: launch(), range(3))} == {"0.1931"}
    assert launch() == "0.1931 0"
    assert launch(FASTAEG_VECTOR_BITS="1024") == "0.1931 1"
    for file in tmp_path.glob("cache/*/*"):
        file.write_bytes(file.read_bytes()[:-9])
    assert launch() == "0.1931 1"
    helper = tmp_path / "fastaeg/kernels/vmath.py"
    helper.write_text(helper.read_text().replace("LN2 = math.log(2)", "LN2 = 0.5"))
    assert launch() == "0.0 1"
    assert len(list(tmp_path.glob("cache/*/*"))) == 1


def test_kernels_run_with_nowhere_to_write(launch, tmp_path):
    (tmp_path / "file").touch()
    assert launch(FASTAEG_CACHE_DIR=str(tmp_path / "file/cache")) == "0.1931 1"
