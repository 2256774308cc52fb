"""The plug-in in the real `beet`, which loads no other plug-in and looks nothing up."""

import json
import os
import subprocess
import sys

import mediafile
import numpy as np
import pytest
import soundfile

from fastaeg.library.tags import read_tags, values_of, write_tags


@pytest.fixture
def beet(tmp_path):
    def beet(*arguments, status=0, **settings):
        config = {
            "directory": str(tmp_path / "beets"),
            "plugins": ["fastaeg"],
            "import": {"autotag": False, "quiet": True, "resume": False},
            "paths": {"singleton": "$title"},
            "fastaeg": {"model": "paper", **settings},
        }
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        done = subprocess.run(
            [sys.executable, "-m", "beets", *map(str, arguments)],
            env=os.environ | {"BEETSDIR": str(tmp_path), "FASTAEG_NUM_THREADS": "2"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stderr if status else done.stdout

    return beet


def listing(beet, *query):
    lines = beet("ls", "-f", "$title|$fastaeg_valence", *query).splitlines()
    return dict(line.split("|") for line in lines)


def test_import_query_update_and_write(beet, tmp_path, write_clip, model):
    new, kept = tmp_path / "new", tmp_path / "beets"
    expected = {
        f"t{seed}": values_of(model.predict(write_clip(new / f"{seed}.flac", seed, f"t{seed}")))
        for seed in range(3)
    }
    expected["tagged"] = {"fastaeg_valence": 0.0, "fastaeg_arousal": -0.5, "fastaeg_mood": "calm"}
    write_tags(str(write_clip(new / "tagged.flac", 9, "tagged")), expected["tagged"])
    with soundfile.SoundFile(new / "silent.flac", "w", 22050, 1) as file:
        file.title = "silent"
        file.write(np.zeros(44100))
    beet("import", "--singletons", new)
    scores = {title: f"{values['fastaeg_valence']:.3f}" for title, values in expected.items()}

    # An import as it is writes no tags, so here the files have nothing to restore the scores from.
    for path in kept.iterdir():
        media = mediafile.MediaFile(path)
        media.year = 1999
        media.save()
        os.utime(path, (4e9, 4e9))
    beet("update")
    assert listing(beet, "year:1999", "fastaeg_valence:-1..1") == scores

    beet("fastaeg", "--write")
    assert {path.stem: read_tags(path) for path in kept.iterdir()} == expected | {"silent": {}}
    beet("modify", "--yes", "title:t0", "fastaeg_valence=")
    negative = {title: text for title, text in scores.items() if text < "0" and title != "t0"}
    assert listing(beet, "fastaeg_valence:..-0.0001") == negative


def test_the_command_scores_for_a_listener(beet, tmp_path, write_clip, library):
    clip = write_clip(tmp_path / "new" / "clip.flac", 0, "clip")
    assert "'Ann' is unknown" in beet("import", "--singletons", clip, status=1, listener="Ann")
    beet("import", "--singletons", clip, auto=False)
    library.rate(clip, -0.9, 0.9, listener="Ann")
    beet("fastaeg", listener="Ann")
    mine = values_of(library.personalize("Ann").model.predict(clip))
    assert read_tags(tmp_path / "beets" / "clip.flac") == mine
