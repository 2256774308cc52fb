import csv
import io
import json
import os
import subprocess
import sys
from urllib.parse import unquote_to_bytes

import pytest

from fastaeg.audio.decode import audio_hash
from fastaeg.library.library import Library
from fastaeg.library.listeners import Rating

ODD_NAMES = ['it\'s "x"', "new\nline", "-dash", "#hash", "=1+1", "音楽", "[red]\x1b[2J", os.fsdecode(b"\xff")]


@pytest.fixture
def odd(tmp_path, write_clip):
    return [write_clip(tmp_path / "odd" / f"{n}.flac", i, "=A1\n#EXT") for i, n in enumerate(ODD_NAMES)]


def test_odd_names_stay_text_in_every_format(run, odd):
    folder = odd[0].parent
    assert run("scan", folder)[0] == 0
    rows = [json.loads(line) for line in run("search", "sad", "--format", "jsonl")[1].splitlines()]
    assert {row["path"] for row in rows} == set(map(str, odd))
    table = run("search", "--valence", -0.5, "--arousal", 0, "--to", "0.5,0")[1]
    assert len(table.splitlines()) == len(odd) + 1
    assert "\x1b" not in table
    assert run("search", "calm", "-o", folder / "calm.m3u8")[0] == 0
    entries = [line for line in (folder / "calm.m3u8").read_text("utf-8").splitlines() if line[0] != "#"]
    played = {folder / (os.fsdecode(unquote_to_bytes(e[7:])) if e[:5] == "file:" else e) for e in entries}
    assert played == set(odd)
    assert {"./-dash.flac", "./#hash.flac", "音楽.flac"} <= set(entries)
    run("scan", odd[-1], "--forget")
    rows = csv.DictReader(io.StringIO(run("search", "sad", "--format", "csv")[1]))
    assert {row["title"] for row in rows} == {"'=A1\n#EXT"}


def test_an_export_comes_back_exactly(run, library, odd, model, tmp_path):
    library.add_ratings(
        [
            Rating(name, 1 / (i + 3), 0.1, str(file))
            for name in ("=Ann", "Bo", "é")
            for i, file in enumerate(odd)
        ]
    )
    assert run("rate", "--export", tmp_path / "r.csv")[0] == 0
    assert run("rate", "--from", tmp_path / "r.csv", "--library", tmp_path / "new.db")[0] == 0
    new = Library(tmp_path / "new.db", model)
    assert [r._replace(path=None) for r in new.ratings()] == [
        r._replace(path=None) for r in library.ratings()
    ]
    assert new.personalize("=Ann")[1:] == (5, 3)
    new.scan(odd[0].parent)
    assert new.personalize("=Ann")[1:] == (8, 0)


def test_rows_added_to_an_export_go_by_path_and_the_others_by_hash(run, library, music):
    library.rate(music / "0.flac", -0.8, -0.2)
    table, (before,) = music / "r.csv", library.ratings()
    run("rate", "--export", table)
    (music / "1.flac").replace(music / "0.flac")
    exported = table.read_bytes()
    table.write_bytes(exported + b"me,,2.flac,0.5,0.5\r\n")
    assert run("rate", "--from", table)[0] == 0
    stored = {rating.hash: rating.valence for rating in library.ratings()}
    assert stored == {before.hash: -0.8, audio_hash(music / "2.flac"): 0.5}
    table.write_bytes(exported + b"me,1.2E+31,3.flac,0.5,0.5\r\n")
    status, _, message = run("rate", "--from", table)
    assert status == 2 and "row 3" in message and "not a hash" in message


@pytest.mark.parametrize("call", [("scan", "", "--forget"), ("tag", "")])
def test_an_empty_path_is_not_the_current_folder(run, library, music, monkeypatch, call):
    library.scan(music)
    monkeypatch.chdir(music)
    status, _, message = run(*call)
    assert status == 2 and "empty" in message
    assert len(library.tracks()) == 6


def test_search_says_when_its_files_are_gone(run, library, music):
    library.scan(music)
    (music / "0.flac").unlink()
    assert "unmounted drive: 1, such as" in run("search", "calm")[2]


def test_a_table_of_names_on_another_scale(run, library, music):
    table = music / "mine.csv"
    table.write_text("song;valence;arousal\n0;9;1\n1.flac;5;7,0\n")
    assert run("rate", "--from", table)[0] == 2
    assert run("rate", "--from", table, "--scale", "1:9", "--listener", "Ann")[0] == 0
    assert {(r.path, r.valence, r.arousal) for r in library.ratings("Ann")} == {
        (str(music / "0.flac"), 1, -1),
        (str(music / "1.flac"), 0, 0.5),
    }
    table.write_text("path,valence,arousal\n2.flac,0,0\nlost.flac,0,0\n")
    status, _, message = run("rate", "--from", table)
    assert (status, len(library.ratings())) == (2, 2)
    assert "row 3" in message
    table.write_text(f"hash,valence,arousal\n{library.ratings()[0].hash},-0.5,0\n")
    assert run("rate", "--from", table)[0] == 0
    assert library.personalize()[1:] == (1, 0)


def test_rate_changes_what_predict_says(run, music):
    def valence(*options):
        return json.loads(run("predict", file, "--format", "jsonl", *options)[1])["valence"]

    file = music / "0.flac"
    assert run("predict", file, "--listener", "me")[0] == 2
    run("rate", file, "--valence", 1, "--arousal", 0)
    assert valence("--listener", "me") > valence()
    run("rate", file, "--valence", 1, "--arousal", 5, "--scale", "1:9")
    assert valence("--listener", "me") < valence()
    run("rate", file, "--withdraw")
    assert valence("--listener", "me") == valence()


def test_predict_without_a_listener_imports_no_sqlite(music):
    code = "import sys\nfrom fastaeg.cli import main\ntry: main()\nfinally: print('sqlite3' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, "predict", music / "0.flac"], capture_output=True)
    assert (done.returncode, done.stdout.split()[-1]) == (0, b"False")


def test_scan_lists_failures(run, music):
    (music / os.fsdecode(b"bad\xff.mp3")).write_text("no")
    for _ in range(2):
        status, rows, summary = run("scan", music, "--format", "jsonl")
        assert (status, json.loads(rows)["status"]) == (1, "error")
        assert "1 failed" in summary


@pytest.mark.parametrize(
    "call",
    [
        "rate",
        "rate 0.flac --valence 0",
        "rate 0.flac --valence nan --arousal 0",
        "rate 0.flac --valence 0 --arousal 0 --withdraw",
        "rate --export r.csv",
        "search sad",
        "search sad -o 0.flac",
        "search --valence 0",
        "scan nowhere",
    ],
)
def test_wrong_calls_store_nothing(run, music, library_path, monkeypatch, call):
    monkeypatch.chdir(music)
    status, _, message = run(*call.split())
    assert (status, message[:6], library_path.exists()) == (2, "error:", False)
