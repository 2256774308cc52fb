import os
import pickle
import shutil
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

from fastaeg.errors import InputError
from fastaeg.library.library import Library


def names(library):
    return [Path(track.path).name for track in library.tracks()]


def never(function, paths):
    raise AssertionError(f"opened {paths}")


def test_scan_agrees_with_predict_and_opens_nothing_twice(library, music, model):
    (music / "cover.jpg").write_bytes(b"jpeg")
    os.mkfifo(music / "pipe.mp3")
    (music / "loop").symlink_to(music)
    report = library.scan(music)
    assert (report.analysed, report.problems) == (6, [])
    for track in library.tracks():
        assert track.emotion.valence == pytest.approx(model.predict(track.path).valence, abs=1e-6)
    assert library.scan(music / ".." / "music", map_files=never).unchanged == 6
    assert "pipe or a device" in library.scan(music / "pipe.mp3").problems[0].message


def test_the_work_can_be_pickled(library, music):
    def remote(function, paths):
        return (pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(function))(path))) for path in paths)

    (music / "bad.mp3").write_text("no")
    report = library.scan(music, map_files=remote)
    assert (report.analysed, [problem.status for problem in report.problems]) == (6, ["error"])


def test_moved_and_retagged_files_are_recognised_and_keep_ratings(library, music, write_clip):
    library.scan(music)
    library.rate(music / "0.flac", 0.5, 0.5)
    (music / "0.flac").unlink()
    moved = write_clip(music / "sub" / "moved.flac", 0, "Título")
    write_clip(music / "1.flac", 1, "Retagged")
    write_clip(music / "2.flac", 99)
    report = library.scan(music)
    assert (report.recognised, report.analysed, report.unchanged, report.missing) == (2, 1, 3, 0)
    assert len(library.tracks()) == 6
    assert {(t.title, t.artist) for t in library.tracks() if t.title} == {
        ("Título", "Band"),
        ("Retagged", "Band"),
    }
    assert library.ratings()[0].path == str(moved)


def test_renaming_every_file_leaves_no_old_paths(library, music):
    library.scan(music)
    for file in list(music.iterdir()):
        file.rename(music / f"new{file.name}")
    assert library.scan(music).recognised == 6
    assert names(library) == [f"new{i}.flac" for i in range(6)]


@pytest.mark.parametrize("own_drive", [False, True])
def test_renaming_the_scanned_folder_leaves_no_old_paths(library, music, monkeypatch, own_drive):
    if own_drive:
        music = shutil.copytree(music, music.parent / "usb" / "music")
        monkeypatch.setattr(os.path, "ismount", lambda path: Path(path).name == "usb")
    library.scan(music)
    library.rate(music / "0.flac", 0.5, 0.5)
    renamed = music.rename(music.with_name("renamed"))
    assert library.scan(renamed).recognised == 6
    assert [track.path for track in library.tracks()] == [str(renamed / f"{i}.flac") for i in range(6)]
    (renamed / "0.flac").unlink()
    library.scan(renamed, prune=True)
    library.withdraw(renamed / "0.flac")
    assert library.ratings() == []


def test_a_copy_on_another_drive_does_not_replace_the_original(library, music, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path).name == "usb")
    first = shutil.copytree(music, music.parent / "usb" / "first")
    library.scan(first)
    time.sleep(0.02)  # the clock of change times is coarse
    shutil.rmtree(first)
    assert library.scan(shutil.copytree(music, first.with_name("second")), prune=True).recognised == 6
    assert len(library.tracks()) == 12


def test_a_linked_subfolder_keeps_its_spelling(library, music, write_clip):
    outside = write_clip(music.with_name("outside") / "a.flac", 60).parent
    write_clip(outside / "b.flac", 61)
    (music / "link").symlink_to(outside)
    library.scan(music)
    library.rate(music / "link" / "a.flac", 0, 0)
    (outside / "b.flac").unlink()
    assert library.scan(music / "link", prune=True).pruned == 1
    assert len(library.tracks()) == 7
    assert library.forget(music / "link") == 1


def test_an_outer_folder_vouches_for_an_emptied_one(library, music, write_clip):
    only = write_clip(music / "album" / "a.flac", 60)
    library.scan(music)
    only.unlink()
    assert library.scan([music, only.parent], prune=True).pruned == 1


def test_failures_are_remembered_until_retried(library, music):
    (music / "bad.mp3").write_text("not audio")
    soundfile.write(music / "quiet.wav", np.zeros(16000), 8000)
    problems = library.scan(music).problems
    assert [problem.status for problem in problems] == ["error", "silent"]
    assert library.scan(music, map_files=never).problems == problems
    opened = []
    library.scan(music, retry_failed=True, map_files=lambda f, paths: opened.extend(paths) or map(f, paths))
    assert opened == [problem.path for problem in problems]


def test_an_interrupted_scan_resumes(library, music):
    def interrupted(function, paths):
        yield from map(function, paths[:4])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        library.scan(music, map_files=interrupted)
    report = library.scan(music)
    assert (report.unchanged, report.analysed) == (4, 2)


def test_a_long_file_streams_and_earlier_results_are_saved_first(library, music, rng):
    library.scan(music / "0.flac")
    with soundfile.SoundFile(music / "long.wav", "w", 22050, 1) as file:
        for _ in range(80):
            file.write(rng.uniform(-0.5, 0.5, 10 * 22050))
    seen = {}

    def watched(function, paths):
        for path in paths[:-1]:
            yield function(path)
        seen["saved"] = len(library.tracks())
        tracemalloc.start()
        reading = function(paths[-1])
        seen["peak"] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield reading

    assert library.scan(music, map_files=watched).analysed == 6
    assert seen["saved"] == 6
    assert seen["peak"] < (music / "long.wav").stat().st_size / 2


def test_two_scans_at_once_store_each_track_once(library, music, model):
    def overtaken(function, paths):
        Library(model=model).scan(music)
        return map(function, paths)

    library.scan(music, map_files=overtaken)
    assert len(library.search("sad", n=99)) == 6


def test_a_change_of_model_is_noticed(library, music, other_model):
    library.scan(music)
    other = Library(model=other_model)
    assert (other.count_unanalysed(), other.tracks()) == (6, [])
    assert other.scan(music).analysed == 6
    assert other.count_unanalysed() == 0
    assert library.scan(music, map_files=never).unchanged == 6


def test_prune_keeps_ratings_and_other_folders(library, music, write_clip):
    library.scan([music, write_clip(music.with_name("music2") / "x.flac", 50).parent])
    library.rate(music / "0.flac", 1, 1)
    before = {track.path: track.emotion.valence for track in library.tracks()}
    for file in (music / "0.flac", music / "1.flac", music.with_name("music2") / "x.flac"):
        file.unlink()
    assert library.scan(music).missing == 2
    assert library.scan(music, prune=True).pruned == 2
    assert names(library) == ["2.flac", "3.flac", "4.flac", "5.flac", "x.flac"]
    assert all(t.emotion.valence == pytest.approx(before[t.path]) for t in library.search("sad", n=9))
    assert len(library.search("sad", to="happy", n=9)) == 5
    assert library.personalize()[1:] == (1, 0)


@pytest.mark.parametrize("left", ["nothing", "an empty folder", "another drive"])
def test_prune_spares_an_unmounted_drive(library, music, write_clip, monkeypatch, left):
    if left == "another drive":
        monkeypatch.setattr(os.path, "ismount", lambda path: Path(path) == music)
    library.scan(music)
    shutil.rmtree(music)
    if left != "nothing":
        music.mkdir()
    if left == "another drive":
        write_clip(music / "other.flac", 70)
    for _ in range(2):
        report = library.scan(music, prune=True)
        assert (report.pruned, report.offline) == (0, 6)
    assert library.forget(music) >= 6
    assert library.tracks() == []


def test_prune_spares_a_drive_mounted_inside_the_folder(library, music, write_clip, monkeypatch):
    drive = write_clip(music / "usb" / "a.flac", 60).parent
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: Path(path) == drive)
        library.scan(drive)
    library.scan(music)
    (drive / "a.flac").unlink()
    report = library.scan(music, prune=True)
    assert (report.pruned, report.offline) == (0, 1)


def test_drives_that_take_turns_at_one_mount_point(library, music, write_clip, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path) == music)
    library.scan(music)
    first = music.rename(music.with_name("first"))
    write_clip(music / "other.flac", 70)
    library.scan(music, prune=True)
    music.rename(music.with_name("second"))
    first.rename(music)
    (music / "0.flac").unlink()
    assert [library.scan(music, prune=True).pruned for _ in range(2)] == [1, 0]
    assert names(library) == [f"{name}.flac" for name in (1, 2, 3, 4, 5, "other")]


def test_a_drive_pulled_out_during_a_scan_leaves_no_failures(library, music):
    def pulled(function, paths):
        music.rename(music.with_name("away"))
        return map(function, paths)

    assert len(library.scan(music, map_files=pulled).problems) == 6
    music.with_name("away").rename(music)
    assert library.scan(music).analysed == 6


def test_a_mistyped_folder_is_an_error(library, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        library.scan(tmp_path / "nowhere")


def test_forgetting_a_link_covers_both_spellings(library, music):
    library.scan(music)
    music.symlink_to(disk := music.rename(music.with_name("disk")))
    library.scan(disk)
    library.forget(music)
    assert library.tracks() == []
