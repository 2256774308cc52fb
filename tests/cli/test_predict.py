import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import soundfile

import fastaeg

COLUMNS = [
    "path",
    "status",
    "seconds",
    "valence",
    "arousal",
    "valence_sd",
    "arousal_sd",
    "correlation",
    "mood",
    "message",
]


def rows_of(output):
    return [json.loads(line) for line in output.splitlines()]


def test_rows_hold_the_librarys_numbers_in_every_format(run, examples):
    path, emotion = examples / "sad.ogg", fastaeg.predict(examples / "sad.ogg")
    (row,) = rows_of(run("predict", path, "--format", "jsonl")[1])
    assert list(row) == COLUMNS
    assert [row[name] for name in COLUMNS[3:9]] == pytest.approx(
        [getattr(emotion, name) for name in COLUMNS[3:9]], abs=1e-6
    )
    assert list(csv.DictReader(io.StringIO(run("predict", path, "--format", "csv")[1]))) == [
        {k: str(v) for k, v in row.items()}
    ]
    assert f"{emotion.valence:.3f}" in run("predict", path)[1]


def test_another_scale_moves_means_and_sds_but_not_the_mood(run, examples):
    plain, unit = (
        rows_of(run("predict", examples / "sad.ogg", "--format=jsonl", *more)[1])[0]
        for more in ([], ["--scale=0:1"])
    )
    assert (unit["arousal"], unit["arousal_sd"]) == pytest.approx(
        ((plain["arousal"] + 1) / 2, plain["arousal_sd"] / 2), abs=1e-5
    )
    assert unit["mood"] == plain["mood"]


def test_one_bad_file_does_not_stop_a_batch(run, examples, tmp_path):
    (tmp_path / "a.mp3").write_text("not audio")
    soundfile.write(tmp_path / "b.wav", np.zeros(16000), 8000)
    soundfile.write(tmp_path / "c.wav", np.sin(np.arange(800)), 8000)
    shutil.copy(examples / "calm.ogg", tmp_path)
    status, output, errors = run("predict", tmp_path, tmp_path / "absent.flac", "--format", "jsonl", "-q")
    assert [(row["status"], row["valence"] is None) for row in rows_of(output)] == [
        *[("error", True), ("silent", True), ("too_short", True), ("ok", False), ("error", True)]
    ]
    assert (status, "a.mp3" in errors, "absent.flac" in errors) == (1, True, True)
    assert run("predict", tmp_path / "b.wav", tmp_path / "c.wav")[0] == 0


@pytest.mark.parametrize("folder", ["formats", "awkward"])
def test_third_party_files_get_their_expected_status(run, data, folder):
    with (data / folder / "EXPECTED.tsv").open(encoding="utf-8") as file:
        expected = {row["file"]: row for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)}
    rows = rows_of(run("predict", data / folder, "--format", "jsonl")[1])
    assert len(rows) == len(expected)
    for row in rows:
        entry = expected[row["path"].rpartition("/")[2]]
        if entry["seconds"] == "error":
            assert row["status"] == "error"
            continue
        assert row["seconds"] == pytest.approx(
            float(entry["seconds"]), abs=0.4 if "corrupt" in row["path"] else 0.1
        )
        assert row["status"] == (
            "too_short" if row["seconds"] < 1 else "silent" if entry.get("note") == "silent" else "ok"
        ), row


def test_names_stay_text(run, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("=1+1.ogg", "a\x1b[31m\nb.ogg"):
        shutil.copy(examples / "calm.ogg", name)
    assert [row[0] for row in csv.reader(io.StringIO(run("predict", ".", "--format", "csv")[1]))][1:] == [
        "'=1+1.ogg",
        "a\x1b[31m\nb.ogg",
    ]
    assert "a\\x1b[31m\\nb.ogg" in run("predict", ".")[1]


def test_a_name_that_is_not_utf8_is_printed_in_every_format(examples, tmp_path):
    shutil.copy(examples / "calm.ogg", tmp_path / os.fsdecode(b"caf\xe9.ogg"))
    for style, expected in (("csv", b"caf\xe9"), ("jsonl", b"caf\\udce9"), ("table", b"caf\\udce9")):
        assert expected in subprocess.check_output(
            [sys.executable, "-m", "fastaeg", "predict", tmp_path, "--format", style]
        )


def test_a_pipe_gets_rows_before_it_ends(examples):
    samples, rate = fastaeg.load_audio(examples / "happy.ogg", sample_rate=16000)
    soundfile.write(wav := io.BytesIO(), np.tile(samples, 2), rate, format="wav")
    command = [sys.executable, "-m", "fastaeg", "predict", "-", "--every", "2", "--format", "jsonl"]
    # `communicate` would miss any row that `readline` had buffered.
    with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(wav.getvalue()[: 16 * rate])
        first = json.loads(process.stdout.readline())
        rest = rows_of(process.communicate(wav.getvalue()[16 * rate :])[0])
    assert [(row["start"], row["status"]) for row in (first, *rest)] == [
        (start, "ok") for start in range(0, 24, 2)
    ]


def test_ctrl_c_ends_a_recording_and_keeps_what_was_heard(examples, tmp_path):
    samples, rate = fastaeg.load_audio(examples / "happy.ogg", sample_rate=16000)
    soundfile.write(wav := io.BytesIO(), np.tile(samples, 2), rate, format="wav")
    options = ["--every", "4", "--format", "jsonl", "--plot", tmp_path / "live.png"]
    command = [sys.executable, "-m", "fastaeg", "predict", "-", *options]
    # A shell starts background jobs with Ctrl-C ignored.
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=restore
    ) as process:
        process.stdin.write(wav.getvalue()[: 20 * rate])
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["end"] == 4
        process.send_signal(signal.SIGINT)
        assert rows_of(process.stdout.read())[0]["start"] == 4
        assert process.wait() == 130
    assert (tmp_path / "live.png").exists()


@pytest.mark.parametrize(("paths", "cause"), [(["-", "-"], "only once"), ([""], "empty")])
def test_paths_that_cannot_be_meant(run, paths, cause):
    status, _, message = run("predict", *paths)
    assert status == 2 and cause in message


@pytest.mark.parametrize("more", [[], ["--every", "3"]])
def test_plot_writes_a_picture(run, examples, tmp_path, more):
    assert run("predict", examples, "--plot", tmp_path / "plane.png", *more)[0] == 0
    assert (tmp_path / "plane.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--every", "0.1"], "--every must be 1 s or more"),
        (["--scale", "1-9"], "LOW:HIGH"),
        (["--plot", "song.mp3"], ".png"),
        (["--model", "absent"], "no model file absent"),
        (["--format", "xml"], "xml"),
    ],
)
def test_a_wrong_call_exits_with_2_before_any_work(run, examples, arguments, message):
    status, output, errors = run("predict", examples, *arguments)
    assert (status, output, message in errors) == (2, "", True)


def test_help_does_not_import_numba(python):
    code = """
        import contextlib, sys
        from fastaeg.cli import main
        with contextlib.suppress(SystemExit):
            main(["--help"])
        print("numba" in sys.modules)
    """
    assert python(code).endswith("False")
