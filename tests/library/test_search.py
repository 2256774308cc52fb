import shutil
from pathlib import Path

import pytest

from fastaeg.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_moods_points_and_paths(library):
    library.scan(EXAMPLES)
    energetic, sleepy = library.search("Energetic", n=1)[0], library.search((0, -0.7), n=1)[0]
    assert energetic.emotion.arousal > sleepy.emotion.arousal
    path = library.search("sleepy", to="energetic", n=9)
    assert [t.emotion.arousal for t in path] == sorted(t.emotion.arousal for t in path)
    assert len({track.hash for track in path}) == len(path) == len(library.tracks())


def test_like_leaves_out_the_example_and_copies_count_once(library, music, write_clip):
    shutil.copy(music / "0.flac", music / "copy.flac")
    library.scan(music)
    assert len(library.tracks()) == 7
    found = {Path(track.path).stem for track in library.search(like=music / "copy.flac")}
    assert found == set("12345")
    assert len(library.search(like=write_clip(music / "new.flac", 80))) == 6
    (music / "0.flac").unlink()
    assert all(Path(track.path).exists() for track in library.search("sad"))


def test_a_listener_changes_the_scores(library, music):
    library.scan(music)
    for file in music.iterdir():
        library.rate(file, 1, 0)
    personal = library.tracks(model=library.personalize().model)
    assert all(a.emotion.valence > b.emotion.valence for a, b in zip(personal, library.tracks(), strict=True))


@pytest.mark.parametrize("mood", ["purple", "", (2, 0), (0, float("nan")), (0,), None])
def test_bad_queries(library, mood):
    with pytest.raises(InputError):
        library.search(mood)
