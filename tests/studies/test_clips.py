import pytest

from fastaeg.errors import InputError, TableError
from fastaeg.studies.clips import match_files, match_rows, unify_names
from fastaeg.studies.rating_tables import read_ratings

FILES = [
    *("a.mp3", "Op. 9 No.2.flac", "cafe\u0301.ogg", "007.wav", "two.mp3", "two.wav", "take.wav.mp3"),
    *("rock/01.mp3", "jazz/01.mp3", "jazz/deep/Blue.MP3", "top.mp3", "rock/top.mp3", "a.txt"),
]


@pytest.fixture
def folder(tmp_path):
    for name in FILES:
        (tmp_path / "audio" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "audio" / name).touch()
    return tmp_path / "audio"


@pytest.mark.parametrize(
    ("clip", "name"),
    [
        ("a", "a.mp3"),
        ("./a.mp3", "a.mp3"),
        ("audio/a", "a.mp3"),
        ("Op. 9 No.2", "Op. 9 No.2.flac"),
        ("caf\xe9", "cafe\u0301.ogg"),
        ("7", "007.wav"),
        ("two.wav", "two.wav"),
        ("take.wav", "take.wav.mp3"),
        ("jazz\\01", "jazz/01.mp3"),
        ("blue.mp3", "jazz/deep/Blue.MP3"),
        ("top.mp3", "top.mp3"),
    ],
)
def test_names(folder, clip, name):
    assert match_files([clip], folder) == [folder / name]


def test_absolute_names_in_a_relative_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert match_files([str(folder / "a.mp3")], ".")[0].samefile(folder / "a.mp3")


@pytest.mark.parametrize(
    ("clip", "message"),
    [
        *((clip, "matches no audio file") for clip in ("b", "a.wav", "pop/a.mp3", "Op", "/", "rock")),
        *((clip, "matches more than one") for clip in ("two", "01.mp3", "top")),
        ("A", "both match 'a.mp3'"),
    ],
)
def test_errors_name_the_row(folder, write, clip, message):
    ratings = read_ratings(write(f"clip,mood\n7,sad\n{clip},calm\n" + "a,sad\n" * (clip == "A")))
    with pytest.raises(TableError, match=f"row 3: clip .*{message}"):
        match_files(ratings.clips, folder, ratings.origins)


def test_the_folder_must_exist(tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        match_files(["a"], tmp_path / "nowhere")


def test_rows():
    rows = ["X", "x", "a", "C:\\study\\b.wav", "2.0"]
    assert match_rows(["002", "b", "audio/a.mp3", "x", "X"], rows).tolist() == [4, 3, 2, 1, 0]
    with pytest.raises(TableError, match="clip 'c' matches no row of features"):
        match_rows(["c"], rows)


def test_spellings_merge_only_when_they_must_be_one_file():
    names = ["a", "a.mp3", "d\\b", "d/b", "c", "c.mp3", "c.wav", "a.1"]
    assert unify_names(names) == ["a", "a", "d\\b", "d\\b", "c", "c.mp3", "c.wav", "a.1"]
