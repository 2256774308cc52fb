import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data."""
    folder = os.environ.get("FASTAEG_DATA")
    if not folder:
        pytest.skip("FASTAEG_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
