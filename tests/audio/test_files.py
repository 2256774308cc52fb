import os

import pytest

from fastaeg.audio.files import find_audio
from fastaeg.audio.source import load_audio
from fastaeg.errors import AudioError


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def found(folder):
    return [path.relative_to(folder).as_posix() for path in find_audio([folder])]


def test_folders_are_walked_in_order(tmp_path):
    touch(tmp_path, "c.Flac", "b/2.MP3", "b/1.ogg", "a.wav", "d.mp3/e.m4a")
    touch(tmp_path, "cover.jpg", "._a.wav", ".trash/f.mp3", "b/list.m3u")
    assert found(tmp_path) == ["a.wav", "b/1.ogg", "b/2.MP3", "c.Flac", "d.mp3/e.m4a"]


def test_named_paths_are_always_yielded(tmp_path):
    touch(tmp_path, ".hidden", ".music/a.mp3")
    named = [tmp_path / "missing.mp3", tmp_path / ".hidden"]
    assert list(find_audio([*named, str(tmp_path / ".music")])) == [*named, tmp_path / ".music/a.mp3"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and named pipes")
def test_links_and_pipes(tmp_path):
    touch(tmp_path, "music/a.mp3", "elsewhere/b.mp3")
    music = tmp_path / "music"
    links = {"loop": ".", "more": "../elsewhere", "gone.mp3": "nowhere", "self.mp3": "self.mp3"}
    for name, target in links.items():
        (music / name).symlink_to(target)
    os.mkfifo(music / "pipe.mp3")
    assert found(music) == ["a.mp3", "gone.mp3", "more/b.mp3", "self.mp3"]


def test_an_unreadable_folder_is_reported(tmp_path, monkeypatch):
    touch(tmp_path, "locked/a.mp3", "z.mp3")
    scandir = os.scandir

    def forbidding(path):
        if path == tmp_path / "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", forbidding)  # chmod does not stop root
    assert found(tmp_path) == ["locked", "z.mp3"]
    with pytest.raises(AudioError, match=r"locked.*Permission denied"):
        load_audio(tmp_path / "locked")
