"""Processes killed at random moments, run at once, or out of space. FASTAEG_KILLS says how many kills."""

import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from fastaeg.library.analysis import identify_file
from fastaeg.library.tags import read_tags, values_of

# The commands in a loop. It prints each one's name first, and a round's number once its rating and scan have
# returned. Every file is its own commit.
CHILD = """
import contextlib, pathlib, sys
from fastaeg.cli import main
from fastaeg.library import scan, tagging

def run(*arguments):
    print(arguments[0], flush=True)
    with contextlib.redirect_stdout(sys.stderr):
        try:
            main([*map(str, arguments), "--model", "paper", "-q"])
        except SystemExit as stop:
            if stop.code:
                raise

scan.COMMIT_SECONDS = tagging.COMMIT_SECONDS = 0
music, first, count = pathlib.Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
for number in range(first, first + count):
    run("rate", music / f"{number % 6}.flac", "--valence", 0.5, "--arousal", 0.25, "--listener", number)
    run("scan", music)
    print(number, flush=True)
    if "tag" in sys.argv[4:]:
        run("tag", music / "kept.flac", music / "churn" / "10.flac")
        run("tag", music / "kept.flac", music / "churn" / "10.flac", "--remove")
    run("scan", music / f"{number % 6}.flac", "--forget")
    run("scan", music / "churn", "--forget")
"""


def start(music, first, count, prelude="", also=()):
    command = [sys.executable, "-c", prelude + CHILD, music, str(first), str(count), *also]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def check(library, acknowledged, expected):
    assert {str(number) for number in acknowledged} <= {rating.listener for rating in library.ratings()}
    assert {(rating.valence, rating.arousal) for rating in library.ratings()} == {(0.5, 0.25)}
    with closing(sqlite3.connect(library.path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
    found = {track.path: track.emotion.valence for track in library.tracks()}
    assert found == pytest.approx({path: expected[path] for path in found}, abs=1e-6)
    assert {path for path in expected if "kept" in path.rpartition(os.sep)[2]} <= found.keys()


@pytest.fixture
def expected(music, model, write_clip):
    for seed in range(10, 16):
        write_clip(music / "churn" / f"{seed}.flac", seed)
    write_clip(music / "kept.flac", 20, "Kept")
    return {str(file): model.predict(file).valence for file in music.rglob("*.flac")}


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_kills_lose_nothing_committed(library, music, expected, record_property):
    moments, acknowledged = random.Random(0), []
    audio = {path: identify_file(path) for path in expected}
    scores = {path: values_of(library.model.predict(path)) for path in expected}
    for kill in range(int(os.environ.get("FASTAEG_KILLS", "3"))):
        victim, lines = ("tag", "scan", "rate")[kill % 3], []
        with start(music, 1000 * kill, 1000, also=["tag"]) as child:
            try:
                # After a whole round, wait for the victim to start, and then for part of its time.
                while sum(line.isdigit() for line in lines) < 2 or lines[-1] != victim:
                    lines.append(child.stdout.readline().strip())
                    assert lines[-1], child.stderr.read()
                time.sleep(moments.uniform(0, 0.04))
            finally:
                child.kill()
            lines += child.stdout.read().split()
        assert child.returncode == -signal.SIGKILL
        halves = [*music.rglob(".fastaeg-*"), *library.path.parent.glob("*-journal")]
        acknowledged += filter(str.isdigit, lines)
        check(library, acknowledged, expected)
        assert {path: identify_file(path) for path in expected} == audio
        assert all(read_tags(path) in ({}, scores[path]) for path in expected)
        record_property([line for line in lines if line.isalpha()][-1], bool(halves))
        for draft in music.rglob(".fastaeg-*"):
            draft.unlink()
    library.scan(music)
    assert len(library.tracks()) == len(expected)


def test_two_processes_at_once(library, music, expected):
    for child in [start(music, 0, 4), start(music, 4, 4)]:
        assert (child.communicate()[1], child.returncode) == ("", 0)
    check(library, range(8), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_is_an_error_that_loses_nothing(library, music, expected):
    library.rate(music / "kept.flac", 0.5, 0.25, listener="7")
    child = start(music, 0, 1, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (40000, 40000))")
    assert "error: cannot use the library" in child.communicate()[1]
    assert child.returncode == 1
    check(library, [7], expected)
    assert len(library.ratings()) == 1
