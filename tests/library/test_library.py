import math

import numpy as np
import pytest
import soundfile

from fastaeg.errors import InputError
from fastaeg.library.library import Library, Personal
from fastaeg.library.listeners import Rating


def test_ratings_can_be_changed_and_withdrawn(library, music, model):
    for name, valence in [("0", -0.9), ("1", 0.2), ("0", 0.7), ("2", 0.1)]:
        library.rate(music / f"{name}.flac", valence, 0.3, listener="Ann")
    library.rate(music / "0.flac", -1, -1, listener="Bo")
    library.withdraw(music / "2.flac", listener="ann ")
    expected = model.personalize([music / "0.flac", music / "1.flac"], [[0.7, 0.3], [0.2, 0.3]])
    assert np.allclose(library.personalize("ANN").model.aeg_.means_, expected.aeg_.means_, atol=1e-5)
    with pytest.raises(InputError, match="has not rated"):
        library.withdraw(music / "2.flac", listener="Ann")
    (music / "1.flac").unlink()
    library.withdraw(music / "1.flac", listener="Ann")
    library.withdraw(library.ratings("Ann")[0].hash, listener="Ann")
    assert library.personalize("Ann") == (model, 0, 0)
    assert len(library.ratings()) == 1


@pytest.mark.parametrize(
    ("listener", "valence", "name", "message"),
    [
        ("a", 1.5, "1.flac", "valence"),
        ("a", math.nan, "1.flac", "nan"),
        (" ", 0, "1.flac", "name"),
        ("a", 0, "quiet.wav", "silent"),
        ("a", 0, "gone.wav", "gone.wav"),
    ],
)
def test_one_bad_rating_stores_nothing(library, music, listener, valence, name, message):
    soundfile.write(music / "quiet.wav", np.zeros(16000), 8000)
    with pytest.raises(InputError, match=message):
        library.add_ratings(
            [Rating("a", 0, 0, str(music / "0.flac")), Rating(listener, valence, 0, str(music / name))]
        )
    assert not library.path.exists()


def test_an_unknown_listener_is_named(library, music):
    library.rate(music / "0.flac", 0, 0, listener="Ann")
    with pytest.raises(InputError, match=r"'Anne' is unknown.*'Ann'"):
        library.personalize("Anne")


def test_a_new_encoder_analyses_rated_audio_that_still_matches(library, music, other_model, write_clip):
    for name in "012":
        library.rate(music / f"{name}.flac", 0.5, 0.5)
    write_clip(music / "1.flac", 99)
    (music / "2.flac").rename(music / "moved.flac")
    other = Library(model=other_model)
    assert other.personalize()[1:] == (1, 2)
    other.scan(music)
    assert other.personalize()[1:] == (2, 1)
    assert library.personalize()[1:] == (3, 0)


def test_wrong_kinds_of_argument_are_named(library):
    with pytest.raises(InputError, match="load_model"):
        Library(model="paper")
    with pytest.raises(InputError, match="got Personal"):
        library.search("calm", model=Personal(library.model, 0, 0))
    with pytest.raises(InputError, match="string of words"):
        library.search(["calm", "sad"])


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Library("~/music.db").path == tmp_path / "music.db"
    assert Library("~no-such-user.db").path.name == "~no-such-user.db"
