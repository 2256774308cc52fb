import subprocess

import pytest

from benchmarks import corpora


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTAEG_CORPORA", str(tmp_path / "corpora"))
    return tmp_path / "corpora"


@pytest.mark.parametrize("local", [False, True])
def test_only_data_files_are_taken(root, tmp_path, monkeypatch, local):
    origin = tmp_path / "origin"
    (origin / "stimuli").mkdir(parents=True)
    for name in ("stimuli/a.mp3", "stimuli/notes.pdf", "analysis.R"):
        (origin / name).write_text(name)
    git = ["git", "-C", origin, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Add data"], ["rev-parse", "HEAD"]):
        commit = subprocess.check_output(git + step, text=True).strip()
    address = (tmp_path / "absent" if local else origin).as_uri()
    monkeypatch.setitem(corpora.CORPORA, "4q", corpora.Corpus(address, f"{commit}:stimuli", ("*.mp3",)))

    corpora.main(["4q", f"--clone=4q={origin}"] if local else ["4q"])

    assert sorted(root.rglob("*")) == [root / "4q", root / "4q/a.mp3"]


def test_missing_set_says_how_to_get_it(root):
    with pytest.raises(FileNotFoundError, match=r"benchmarks\.corpora mir1k"):
        corpora.mir1k()


@pytest.mark.parametrize(
    ("name", "load", "sizes"),
    [("musifeast", corpora.musifeast, (267, 89)), ("4q", corpora.four_q, (630, 270))],
)
def test_splits_share_no_artist(data, root, name, load, sizes):
    (root / name).mkdir(parents=True)
    train, test = load("train"), load("test")
    assert (len(train), len(test)) == sizes
    assert not {clip.artist_id for clip in train} & {clip.artist_id for clip in test}


def test_ratings_are_rescaled(root, tmp_path, monkeypatch):
    (root / "musifeast").mkdir(parents=True)
    (root / "musifeast/ratings.csv").write_text(
        "clip,genre,artist_id,valence_M,valence_SD,arousal_M,arousal_SD,split\na,Pop,0,5,1,2,0.5,train\n"
    )
    monkeypatch.setenv("FASTAEG_DATA", str(root))
    (clip,) = corpora.musifeast()
    assert (clip.valence, clip.arousal, clip.valence_sd, clip.arousal_sd) == (1, -0.5, 0.5, 0.25)
