import errno
import os
import shutil

import mediafile
import mutagen
import pytest
import soundfile

from benchmarks.inputs import encode
from fastaeg.audio.decode import audio_hash
from fastaeg.errors import AudioError
from fastaeg.library import tags
from fastaeg.library.analysis import identify_file

VALUES = {"fastaeg_valence": -0.125, "fastaeg_arousal": 0.0, "fastaeg_mood": "sad"}
CODECS = {
    "mp3": "libmp3lame", "flac": "flac", "opus": "libopus", "m4a": "aac", "wma": "wmav2", "wav": "pcm_s16le",
    "aiff": "pcm_s16be", "wv": "wavpack",
}  # fmt: skip
COVER = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 8
ID3V1 = b"TAG" + "Песня".encode("cp1251").ljust(30, b" ") + bytes(94) + b"\x11"


@pytest.fixture
def make(tmp_path, rng, examples):
    def make(suffix):
        path = tmp_path / f"song.{suffix}"
        if suffix == "ogg":
            return str(shutil.copyfile(examples / "calm.ogg", path))
        return str(encode(path, rng.uniform(-0.3, 0.3, 24000), 48000, CODECS[suffix]))

    return make


@pytest.fixture
def mpeg(make, tmp_path):
    """An mp3 without any tag: its path and its bytes."""
    mutagen.File(make("mp3")).delete()
    return tmp_path / "song.mp3", (tmp_path / "song.mp3").read_bytes()


def id3(version, frames):
    body = b"".join(frames)
    return b"ID3" + bytes([version, 0, 0, 0, 0, len(body) >> 7, len(body) & 127]) + body


def frame(name, data):
    return name + len(data).to_bytes(4) + bytes(2) + data


@pytest.mark.parametrize("suffix", [*CODECS, "ogg"])
def test_a_round_trip_keeps_audio_tags_and_cover(make, suffix):
    media = mediafile.MediaFile(path := make(suffix))
    media.update(
        {
            "title": "Título 曲",
            "year": 1999,
            "images": [mediafile.Image(COVER, "", mediafile.ImageType.front)],
        }
    )
    media.save()

    def rest():
        media = mediafile.MediaFile(path)
        return audio_hash(path), media.title, media.year, [image.data for image in media.images]

    before = rest()
    assert tags.read_tags(path) == {}
    for values in (VALUES, VALUES | {"fastaeg_valence": 1.0}, {}):
        assert tags.write_tags(path, values)
        assert not tags.write_tags(path, values)
        assert tags.read_tags(path) == values
        assert rest() == before == (before[0], "Título 曲", 1999, [COVER])


@pytest.mark.parametrize("version", [3, 4])
def test_id3_keeps_its_version_its_frames_bytes_and_id3v1(mpeg, version):
    path, audio = mpeg
    frames = [
        frame(b"TPE1", b"\0AC/DC\0Other"),
        frame(b"TYER", b"\0circa 1999"),
        frame(b"RVAD", b"\3\x10\0\1\0\1\0\1\0\1"),
        frame(b"TCON", b"\0(17)"),
        frame(b"XYZ1", b"private"),
    ]
    path.write_bytes(id3(version, frames) + audio + ID3V1)
    for values in (VALUES, {}):
        assert tags.write_tags(str(path), values)
        data = path.read_bytes()
        assert data[3] == version and b"".join(frames) in data and data.endswith(audio + ID3V1)
        assert b"TIT2" not in data


def test_a_new_id3v2_does_not_hide_id3v1(mpeg):
    path, audio = mpeg
    old = b"TAG" + b"Title".ljust(124, b"\0") + b"\x11"
    path.write_bytes(audio + old)
    tags.write_tags(str(path), VALUES)
    assert path.read_bytes().endswith(audio + old)
    new = mutagen.id3.ID3(path, load_v1=False)
    assert (new.version, new["TIT2"], new["TCON"]) == ((2, 3, 0), "Title", "Rock")


def test_a_wav_files_own_title_still_shows(tmp_path, rng):
    with soundfile.SoundFile(path := str(tmp_path / "song.wav"), "w", 8000, 1) as file:
        file.title = "Title"
        file.write(rng.uniform(-1, 1, 8001))
    before = identify_file(path)
    tags.write_tags(path, VALUES)
    assert identify_file(path) == before and before.title == "Title"


@pytest.mark.parametrize("text", ["", "high", "0,5", "nan", "7"])
def test_text_that_is_no_score_is_missing_and_can_be_removed(make, text):
    file = mutagen.File(path := make("flac"))
    file["fastaeg_valence"] = text
    file.save()
    assert tags.read_tags(path) == {}
    assert tags.write_tags(path, {})
    assert "fastaeg_valence" not in mutagen.File(path)


def test_symbolic_links_mode_and_owner_stay(make, tmp_path):
    (link := tmp_path / "link.flac").symlink_to(make("flac"))
    link.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(link, 1234, 2345)
    os.utime(link, (0, 0))
    before = link.stat()
    tags.write_tags(str(link), VALUES)
    after = link.stat()
    assert link.is_symlink() and tags.read_tags(tmp_path / "song.flac") == VALUES
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert after.st_mtime > 0


def test_extended_attributes_stay(make):
    path = make("flac")
    try:
        os.setxattr(path, "user.stars", b"5")
    except (AttributeError, OSError):
        pytest.skip("needs extended attributes")
    tags.write_tags(path, VALUES)
    assert os.getxattr(path, "user.stars") == b"5"


def refused(path, reason, expected_hash=None):
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(AudioError, match=reason):
        tags.write_tags(str(path), VALUES, expected_hash)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_what_cannot_be_kept_is_refused(mpeg, tmp_path, write_clip):
    path, audio = mpeg
    refused(path, "its audio would not stay", "0" * 32)
    path.write_bytes(id3(2, [b"TT2\0\0\2\0a"]) + audio)
    refused(path, "ID3v2.2")
    (tmp_path / "other.mp3").hardlink_to(path)
    refused(path, "2 hard links")
    path.chmod(0o444)
    refused(path, "read-only")
    flac = write_clip(tmp_path / "latin.flac", 0, "cafe")
    flac.write_bytes(flac.read_bytes().replace(b"cafe", b"caf\xe9"))
    refused(flac, "not valid UTF-8")
    (tmp_path / "text.au").write_text("words")
    refused(tmp_path / "text.au", "format")


def test_a_full_disk_leaves_the_file(mpeg, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail)
    refused(mpeg[0], "No space left")


def test_another_programs_change_is_not_overwritten(mpeg, monkeypatch):
    (path, audio), save = mpeg, tags._save
    monkeypatch.setattr(tags, "_save", lambda *given: (save(*given), path.write_bytes(audio + ID3V1)))
    with pytest.raises(AudioError, match="cannot tag"):
        tags.write_tags(str(path), VALUES)
    assert path.read_bytes() == audio + ID3V1
