from itertools import count

import pytest


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Writes text or bytes to a new file and returns its path."""
    folder, numbers = tmp_path_factory.mktemp("tables"), count()

    def write(content):
        path = folder / f"{next(numbers)}.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
