import io
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile

from fastaeg.audio.source import AudioSource, load_audio
from fastaeg.errors import AudioError, AudioWarning


def test_files_file_objects_and_arrays_agree(tmp_path, rng):
    samples = rng.integers(-20000, 20000, (300000, 2), dtype=np.int16)
    path = tmp_path / "a.flac"
    soundfile.write(path, samples, 44100)
    embedded = io.BytesIO(b"prefix" + path.read_bytes())
    embedded.seek(6)
    expected, rate = load_audio(path, sample_rate=22050)
    assert (expected.shape, rate) == ((150000,), 22050)
    for source in (AudioSource(embedded), AudioSource(samples, 44100), AudioSource(samples / 32768, 44100)):
        blocks = list(source.mono(22050))
        assert all(block.dtype == np.float32 and block.flags.c_contiguous for block in blocks)
        np.testing.assert_array_equal(np.concatenate(blocks), expected)
        assert source.seconds == 300000 / 44100


def test_a_second_pass_starts_afresh():
    source = AudioSource(np.full((8000, 2), [0.5, -0.5]), 8000)
    for _ in range(2):
        assert np.concatenate(list(source.mono(8000))).tolist() == [0.5] * 8000
        assert (source.seconds, len(source.notes)) == (1, 1)
    with pytest.warns(AudioWarning, match="the audio array: the channels cancel"):
        source.warn()


def test_load_audio_keeps_channels_across_a_join(tmp_path):
    content = b""
    for rate, shape in [(16000, 16000), (48000, (48000, 2))]:
        soundfile.write(tmp_path / "a.ogg", np.zeros(shape), rate)
        content += (tmp_path / "a.ogg").read_bytes()
    samples, rate = load_audio(io.BytesIO(content), mono=False)
    assert (samples.shape, samples.dtype, rate) == (pytest.approx((32000, 2), rel=0.02), np.float32, 16000)
    assert load_audio(io.BytesIO(content), mono=False, sample_rate=8000)[0].shape == pytest.approx(
        (16000, 2), rel=0.02
    )


def test_load_audio_warns_of_damage(data):
    with pytest.warns(AudioWarning, match=r"truncated\.mp3.*2\.98 s"):
        load_audio(data / "awkward/truncated.mp3")


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.zeros(9), None, "needs sample_rate"),
        (np.zeros(9), 44.1, "whole number of Hz"),
        (np.zeros((0, 2)), 8000, "empty"),
        (np.r_[np.zeros(300000), np.nan], 8000, "NaN"),
        ("song.mp3", 8000, "only for arrays"),
        ("missing.mp3", None, r"missing\.mp3.*No such file"),
        ("a\0.mp3", None, "not a valid file name"),
        (".", None, "is a folder"),
        (io.BytesIO(), None, "empty"),
        (io.StringIO("text"), None, "'rb'"),
    ],
)
def test_bad_input(audio, rate, cause):
    with pytest.raises(AudioError, match=cause):
        list(AudioSource(audio, rate).mono(22050))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "a.mp3")
    with pytest.raises(AudioError, match="pipe"):
        load_audio(tmp_path / "a.mp3")


def test_memory_does_not_follow_length(tmp_path):
    silence = np.zeros((8000 * 1200, 2), np.int16)
    soundfile.write(tmp_path / "a.flac", silence, 8000)
    for source in (AudioSource(tmp_path / "a.flac"), AudioSource(silence, 8000)):
        tracemalloc.start()
        count = sum(map(len, source.mono(4000)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == 4000 * 1200
        assert peak < silence.nbytes / 2


def test_arrays_and_folders_need_no_decoder():
    script = (
        "import sys, fastaeg.audio.files; from fastaeg.audio.source import AudioSource;"
        "list(AudioSource([0.0] * 99, 8000).mono(22050));"
        "print({'av', 'soundfile', 'scipy.signal'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
