import csv
import io
import shutil
import struct
import zlib

import av
import numpy as np
import pytest
import soundfile
from mutagen.id3 import ID3
from scipy.io import wavfile

from benchmarks import inputs
from fastaeg.audio.decode import audio_hash
from fastaeg.audio.source import AudioSource, load_audio
from fastaeg.errors import AudioError

CODECS = {
    "mp3": "libmp3lame",
    "flac": "flac",
    "opus": "libopus",
    "m4a": "aac",
    "wma": "wmav2",
    "wav": "pcm_s16le",
    "aiff": "pcm_s16be",
    "wv": "wavpack",
}


def tone(seconds=2, rate=48000, hz=440):
    return (0.3 * np.sin(2 * np.pi * hz * np.arange(int(seconds * rate)) / rate)).astype(np.float32)


def encode(path, samples, rate=48000):
    if path.suffix == ".ogg":
        soundfile.write(path, samples, rate)
        return path
    return inputs.encode(path, samples, rate, CODECS[path.suffix[1:]], 96000)


def read(audio):
    source = AudioSource(audio, hashed=True)
    return source, np.concatenate(list(source.mono()))


def expected(folder):
    with (folder / "EXPECTED.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


class Pipe(io.RawIOBase):
    """Unseekable bytes that arrive a little at a time, and may end in an exception."""

    def __init__(self, content, failure=None):
        self.content, self.failure = io.BytesIO(content), failure

    def readable(self):
        return True

    def readinto(self, buffer):
        count = self.content.readinto(memoryview(buffer)[:1000])
        if not count and self.failure:
            raise self.failure
        return count


def test_ordinary_formats(data, capfd):
    rows = expected(data / "formats")
    assert len(rows) == 30
    for row in rows:
        source = AudioSource(data / "formats" / row["file"])
        shapes = {(rate, block.shape[1], block.dtype.name) for block, rate in source.blocks()}
        assert shapes == {(int(row["rate"]), int(row["channels"]), "float32")}, row
        assert source.seconds == pytest.approx(float(row["seconds"]), abs=0.011), row
        assert source.notes == [], row
    assert capfd.readouterr().err == ""


def test_awkward_files(data, capfd):
    noted = {"concat_rate_change.mp3", "corrupt.mp3", "truncated.mp3", "truncated.flac", "out_of_phase.flac"}
    levels = {"rifx.wav": 0.212, "six.flac": 0.224, "out_of_phase.flac": 0.212}
    rows = expected(data / "awkward")
    assert len(rows) == 21
    for row in rows:
        name = row["file"]
        if row["seconds"] == "error":
            with pytest.raises(AudioError, match=name):
                read(data / "awkward" / name)
            continue
        source, samples = read(data / "awkward" / name)
        seconds = 5.62 if name == "corrupt.mp3" else float(row["seconds"])
        assert source.seconds == pytest.approx(seconds, abs=0.05), name
        assert len(samples) / source.rate == pytest.approx(source.seconds, abs=1e-3), name
        assert bool(source.notes) == (name in noted), name
        if name in levels:
            assert samples.std() == pytest.approx(levels[name], abs=1e-3)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_wav_equals_libsndfile(tmp_path, rng, subtype, endian):
    path = tmp_path / "a.wav"
    soundfile.write(path, rng.uniform(-1, 1, (5000, 2)), 8000, subtype, endian)
    for audio in (path, Pipe(path.read_bytes())):
        np.testing.assert_allclose(load_audio(audio, mono=False)[0], soundfile.read(path)[0], atol=1e-7)


@pytest.mark.parametrize("channels", [1, 2, 11])
def test_64_bit_integers(tmp_path, rng, channels):
    samples = rng.uniform(-1, 1, (300_000, channels))
    wavfile.write(tmp_path / "a.wav", 8000, (samples * 2.0**63).astype(np.int64))
    np.testing.assert_allclose(load_audio(tmp_path / "a.wav", mono=False)[0], samples, atol=1e-7)


@pytest.mark.parametrize(("suffix", "channels"), [("wav", 64), ("flac", 8), ("ogg", 12)])
def test_many_channels(tmp_path, rng, suffix, channels):
    path = tmp_path / f"a.{suffix}"
    soundfile.write(path, rng.uniform(-0.5, 0.5, (20000, channels)), 48000)
    np.testing.assert_allclose(load_audio(path)[0], soundfile.read(path)[0].mean(axis=1), atol=1e-5)


@pytest.mark.parametrize(
    ("channels", "rate", "cause"), [(65, 8000, "65 channels"), (1, 999, "999"), (1, 800000, "800000")]
)
def test_limits(tmp_path, channels, rate, cause):
    soundfile.write(tmp_path / "a.wav", np.zeros((2000, channels)), rate)
    with pytest.raises(AudioError, match=rf"a\.wav.*{cause}"):
        read(tmp_path / "a.wav")


@pytest.mark.parametrize("suffix", ["mp3", "flac", "wav"])
def test_a_large_id3_tag_changes_nothing(tmp_path, suffix):
    if suffix == "wav" and av.__version__.startswith("18."):
        pytest.skip("PyAV 18 refuses a WAV behind a large tag")
    path = encode(tmp_path / f"a.{suffix}", tone())
    plain, samples = read(path)
    ID3().delete(path)
    path.write_bytes(b"ID3\3\0\0\0\x10\0\0" + bytes(16 << 14) + path.read_bytes())
    tagged, again = read(path)
    assert tagged.hash == plain.hash
    np.testing.assert_array_equal(again, samples)


@pytest.mark.parametrize("suffix", [*CODECS, "ogg"])
def test_content_decides_the_format_not_the_name(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / f"a.{suffix}", tone()).rename("Live:1.mp3")
    source, samples = read("Live:1.mp3")
    assert source.seconds == pytest.approx(2, abs=0.05)
    assert samples.std() == pytest.approx(0.212, abs=0.015)
    assert source.notes == []


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile a.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\na.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlists_do_not_open_other_files(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "a.mp3", tone())
    (tmp_path / "list.m3u8").write_text(text)
    with pytest.raises(AudioError, match=r"list\.m3u8"):
        read("list.m3u8")


@pytest.mark.parametrize("suffix", ["mp3", "flac", "wav", "aiff", "ogg"])
def test_a_file_cut_short_is_read_and_noted(tmp_path, rng, suffix):
    path = encode(tmp_path / f"a.{suffix}", tone(6) + rng.normal(0, 0.05, 6 * 48000).astype(np.float32))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    source, _ = read(path)
    assert 2 < source.seconds < 3.1
    assert source.notes or suffix in ("ogg", "wav")  # FFmpeg takes their length from what is there


@pytest.mark.parametrize("suffix", ["mp3", "flac", "ogg", "opus"])
def test_a_hole_is_skipped_and_noted(tmp_path, rng, suffix):
    path = encode(tmp_path / f"a.{suffix}", tone(6) + rng.normal(0, 0.05, 6 * 48000).astype(np.float32))
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 6000] = bytes(6000)
    path.write_bytes(content)
    source, _ = read(path)
    assert 3.5 < source.seconds < 6
    assert source.notes


@pytest.mark.parametrize("suffix", [*CODECS, "ogg"])
def test_any_cut_gives_audio_or_a_clear_error(tmp_path, capfd, suffix):
    content = encode(tmp_path / f"a.{suffix}", tone(0.5)).read_bytes()
    for size in (0, 1, 3, 4, 12, 27, 44, 45, 100, 500, 3000, len(content) - 1):
        for file in (io.BytesIO(content[:size]), Pipe(content[:size])):
            try:
                assert 0 < read(file)[0].seconds < 0.6
            except AudioError as error:
                assert "the audio stream" in str(error)
    assert capfd.readouterr().err == ""


def test_chained_ogg_may_change_rate_and_codec(tmp_path):
    links = [encode(tmp_path / "a.ogg", tone(0.1, 22050), 22050), encode(tmp_path / "b.opus", tone(3))]
    content = b"".join(link.read_bytes() for link in links * 2)
    source, samples = read(io.BytesIO(content))
    assert (len(samples) / 22050, source.notes) == (pytest.approx(6.2, abs=0.03), [])
    assert "skipped part 5" in read(io.BytesIO(content + content[:40]))[0].notes[0]


def test_chained_ogg_in_a_pipe_never_stops_silently(tmp_path):
    links = [encode(tmp_path / f"{rate}.ogg", tone(2, rate), rate) for rate in (22050, 48000)]
    source, _ = read(Pipe(b"".join(link.read_bytes() for link in links)))
    assert source.seconds > 3.9 or source.notes


@pytest.mark.parametrize("suffix", ["wav", "mp3", "flac", "opus"])
def test_a_pipe_is_decoded_as_it_arrives(tmp_path, rng, suffix):
    path = encode(tmp_path / f"a.{suffix}", rng.normal(0, 0.1, 10 * 48000).astype(np.float32))
    pipe = Pipe(path.read_bytes())
    source, blocks = AudioSource(io.BufferedReader(pipe)), []
    for block, _ in source.blocks():
        blocks.append(block[:, 0])
        assert 10 * pipe.content.tell() / path.stat().st_size - source.seconds < 1.3
    assert max(map(len, blocks)) == 4800
    whole = load_audio(path)[0]
    np.testing.assert_array_equal(np.concatenate(blocks)[: len(whole)], whole)


@pytest.mark.parametrize("size", [0, 20, 150000])
@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(5, "Input/output error"), AudioError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_read_is_not_the_end_of_the_audio(tmp_path, capfd, size, failure, raised):
    content = encode(tmp_path / "a.wav", tone()).read_bytes()
    with pytest.raises(raised):
        read(Pipe(content[:size], failure))
    assert capfd.readouterr().err == ""


def png(rng, side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + rng.bytes(3 * side) for _ in range(side))
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")


@pytest.mark.parametrize("suffix", [*CODECS, "ogg"])
def test_hash_and_samples_survive_retagging(tmp_path, rng, suffix):
    mediafile = pytest.importorskip("mediafile")
    path = encode(tmp_path / f"a.{suffix}", tone())
    before, samples = audio_hash(path), load_audio(path)[0]
    for side in (8, 700):  # the larger cover is bigger than FFmpeg's format probe
        tags = mediafile.MediaFile(path)
        tags.update({"title": "Ünïcode" * side, "images": [mediafile.Image(png(rng, side))]})
        tags.save()
        source, after = read(path)
        assert (audio_hash(path), source.hash, source.notes) == (before, before, [])
        np.testing.assert_array_equal(after, samples)
    assert audio_hash(shutil.copy(path, tmp_path / "b")) == before
    assert audio_hash(encode(path, tone(hz=441))) != before


@pytest.mark.parametrize("suffix", ["mp3", "flac"])
@pytest.mark.parametrize("kind", ["id3v1", "ape", "both"])
def test_tags_after_the_audio_are_not_audio(tmp_path, rng, suffix, kind):
    apev2 = pytest.importorskip("mutagen.apev2")
    path = encode(tmp_path / f"a.{suffix}", tone())
    before = audio_hash(path)
    if kind != "id3v1":
        tags = apev2.APEv2()
        tags.update({"Title": "A", "Cover Art (Front)": b"a.png\0" + png(rng, 100)})
        tags.save(path)
    if kind != "ape":
        path.write_bytes(path.read_bytes() + b"TAGTitle".ljust(128, b"\0"))
    source, samples = read(path)
    assert (source.hash, source.notes, len(samples)) == (before, [], 96000)


def test_hash_knows_the_rate(tmp_path):
    hashes = {audio_hash(encode(tmp_path / "a.wav", tone(), rate)) for rate in (44100, 48000)}
    assert len(hashes) == 2


def test_no_hash_without_audio(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(0), 8000)
    with pytest.raises(AudioError, match=r"a\.wav"):
        audio_hash(tmp_path / "a.wav")


def test_an_mp4_that_needs_seeking_says_so(data):
    with pytest.raises(AudioError, match="not a pipe"):
        read(Pipe((data / "formats/m4a_aac.m4a").read_bytes()))
