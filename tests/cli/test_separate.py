import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose


@pytest.fixture
def song(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, channels=2):
        samples = 2 * rng.standard_normal((4000, channels), np.float32)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(name, samples, 16000, "FLOAT")
        return samples

    return write


def joined(title):
    return sum(
        soundfile.read(f"{title}.{stem}.wav", always_2d=True)[0] for stem in ("vocals", "accompaniment")
    )


@pytest.mark.parametrize("channels", [1, 2, 6, 11])
def test_stems_sum_to_the_input_beyond_full_scale(run, song, channels):
    samples = song("a.wav", channels)
    assert run("separate", "a.wav")[0] == 0
    assert_allclose(joined("stems/a"), samples, atol=2e-6)


def test_inputs_with_one_name_do_not_collide(run, song):
    songs = {"x/a.wav": "a", "y/A.wav": "A-2", "z/a-2.wav": "a-2-2"}
    samples = [song(name) for name in songs]
    assert run("separate", *songs)[0] == 0
    for title, expected in zip(songs.values(), samples, strict=True):
        assert_allclose(joined(f"stems/{title}"), expected, atol=2e-6)


@pytest.mark.parametrize("output", ["stems", "."])
def test_earlier_stems_are_not_taken_for_songs(run, song, tmp_path, output):
    song("a.wav")
    assert [run("separate", ".", "-o", output, "--force")[0] for _ in range(2)] == [0, 0]
    assert len(list(tmp_path.rglob("*.wav"))) == 3


def test_only_force_replaces_a_file(run, song):
    samples, old = song("a.wav"), song("stems/a.accompaniment.wav")
    status, _, message = run("separate", "a.wav")
    assert status == 2 and "--force" in message
    assert_allclose(soundfile.read("stems/a.accompaniment.wav")[0], old)
    assert run("separate", "a.wav", "--force")[0] == 0
    assert_allclose(joined("stems/a"), samples, atol=2e-6)


def test_an_input_is_never_replaced(run, song, tmp_path):
    samples = song("a.wav")
    (tmp_path / "a.vocals.wav").symlink_to("a.wav")
    status, _, message = run("separate", "a.wav", "-o", ".", "--force")
    assert status == 2 and "one of the inputs" in message
    assert_allclose(soundfile.read("a.wav")[0], samples)


def test_a_bad_file_leaves_nothing_and_stops_no_other(run, song, tmp_path):
    song("good.wav")
    soundfile.write("bad.wav", np.r_[np.zeros(600_000), np.nan], 16000, "FLOAT")
    status, _, message = run("separate", "bad.wav", "missing.wav", "good.wav")
    assert status == 1 and "NaN" in message and "missing.wav" in message
    assert {path.name for path in (tmp_path / "stems").iterdir()} == {
        "good.vocals.wav",
        "good.accompaniment.wav",
    }
