import sqlite3
from contextlib import closing

import pytest

from fastaeg.errors import LibraryError
from fastaeg.library.database import FORMAT_VERSION
from fastaeg.library.library import Library


def test_reading_creates_nothing(library, library_path):
    assert library.path == library_path
    assert library.tracks() == library.ratings() == library.search("sad") == []
    assert not library_path.parent.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [(f"user_version = {FORMAT_VERSION + 1}", "upgrade"), ("application_id = 7", "another program")],
)
def test_a_newer_or_foreign_file_is_refused_untouched(library, music, change, message):
    library.rate(music / "0.flac", 0, 0)
    with closing(sqlite3.connect(library.path)) as db:
        db.execute(f"PRAGMA {change}")
    before = library.path.read_bytes()
    for use in (Library, lambda: library.scan(music), lambda: library.forget(music)):
        with pytest.raises(LibraryError, match=message):
            use()
    assert library.path.read_bytes() == before


def test_other_files_and_folders_are_refused(music):
    with pytest.raises(LibraryError, match="not a database"):
        Library(music / "0.flac")
    with pytest.raises(LibraryError, match="not a file"):
        Library(music)
