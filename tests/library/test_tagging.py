import json
import os

import numpy as np
import pytest
import soundfile

from fastaeg.library import analysis, tagging
from fastaeg.library.tags import read_tags, values_of


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def test_scores_come_from_the_library_and_the_next_scan_opens_nothing(library, music, model, monkeypatch):
    (music / "link.flac").symlink_to("0.flac")
    library.scan(music)
    monkeypatch.setattr(analysis, "theta_of", None)
    for remove in (False, True):
        assert [result.changed for result in library.tag(music, remove=remove)] == [True] * 6
        assert library.scan(music).unchanged == 7
        for track in library.tracks():
            assert read_tags(track.path) == ({} if remove else values_of(model.predict(track.path)))
        assert not any(result.changed for result in library.tag(music, remove=remove))


def test_new_files_join_the_library(run, library, music):
    assert run("tag", music)[0] == 0
    assert library.scan(music).unchanged == 6


def test_a_dry_run_writes_nothing_and_tells_what_would_happen(run, music, tmp_path):
    for options in ([], ["--remove"]):
        before = contents(tmp_path)
        status, planned, message = run("tag", music, "--dry-run", "--format", "jsonl", *options)
        assert (status, contents(tmp_path)) == (0, before) and "6 would change" in message
        assert run("tag", music, "--format", "jsonl", *options)[1] == planned


def test_a_listeners_scores(run, library, music):
    library.rate(music / "0.flac", -0.9, 0.9)
    run("tag", music, "--listener", "me")
    mine = values_of(library.personalize().model.predict(music / "0.flac"))
    assert read_tags(music / "0.flac") == mine != values_of(library.model.predict(music / "0.flac"))


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_bad_files_are_listed_and_the_rest_are_tagged(run, tmp_path, write_clip, options):
    folder = tmp_path / "odd"
    odd = ["-rf.flac", "a'\"\n[red]\x1b.flac", "音楽.flac", os.fsdecode(b"caf\xe9.flac")]
    for seed, name in enumerate(odd):
        write_clip(folder / name, seed)
    soundfile.write(folder / "silent.flac", np.zeros(44100), 22050)
    (folder / "text.mp3").write_text("not audio")
    (folder / "loop.mp3").symlink_to("loop.mp3")
    os.mkfifo(folder / "pipe.mp3")
    status, out, _ = run("tag", folder, folder / "pipe.mp3", folder / "no.mp3", "--format", "jsonl", *options)
    found = {row["path"].removeprefix(f"{folder}/"): row["status"] for row in rows(out)}
    errors = dict.fromkeys(("text.mp3", "loop.mp3", "pipe.mp3", "no.mp3"), "error")
    assert (status, found) == (1, dict.fromkeys(odd, "ok") | errors | {"silent.flac": "silent"})
    assert [bool(read_tags(folder / name)) for name in odd] == [not options] * 4
    assert read_tags(folder / "silent.flac") == {}


def test_only_abandoned_drafts_are_removed(library, music, monkeypatch):
    draft, other = music / ".fastaeg-0123456789ab.flac", music / ".fastaeg-notes.txt"
    draft.touch()
    other.touch()
    library.tag(music)
    assert draft.exists()
    monkeypatch.setattr(tagging, "_ABANDONED_SECONDS", -1)
    library.tag(music)
    assert other.exists() and not draft.exists()


def test_a_newer_library_stops_it_before_any_change(run, library, music, tmp_path):
    library.scan(music)
    with library._database.writing() as db:
        db.execute("PRAGMA user_version = 99")
    before = contents(tmp_path)
    for arguments in (["tag", music], ["map", "-o", tmp_path / "map.html"]):
        assert "upgrade fastaeg" in run(*arguments)[2]
    assert contents(tmp_path) == before
