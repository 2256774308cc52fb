import shutil

import pytest

import fastaeg

TABLE = (
    "Clip;Valence;Arousal\nhappy;8,5;8\nanger.ogg;1,5;8\nsad;2;2\ncalm;8;1\n"
    + "happy;8;7\nanger;2;9\nsad;1;3\ncalm;7;2\n" * 3
)


@pytest.fixture
def study(tmp_path, examples):
    shutil.copytree(examples, tmp_path / "audio")
    (tmp_path / "ratings.csv").write_text(TABLE)
    return [
        "train",
        tmp_path / "ratings.csv",
        "--audio",
        tmp_path / "audio",
        "--scale",
        "1:9",
        "-o",
        tmp_path / "model",
    ]


@pytest.mark.parametrize(
    "more",
    [[], ["--encoder", "paper", "-k", "8"], ["--encoder", "paper", "-k", "8", "--background", "examples"]],
)
def test_a_study_as_people_save_it_becomes_a_model(run, study, examples, monkeypatch, more):
    monkeypatch.chdir(examples.parent)
    assert run(*study, *more)[0] == 0
    model = fastaeg.load_model(study[-1])
    assert [model.predict(examples / f"{mood}.ogg").mood for mood in ("anger", "calm")] == ["anger", "calm"]
    assert "16 rows on 4 clips" in run("info", "--model", study[-1])[1]


def test_an_unreadable_clip_is_left_out_and_reported(run, study, tmp_path):
    (tmp_path / "audio/sad.ogg").write_text("not audio")
    status, _, errors = run(*study)
    assert (status, "sad.ogg" in errors) == (1, True)
    assert "3 clips" in fastaeg.load_model(study[-1]).card["trained on"]


@pytest.mark.parametrize(("row", "message"), [("happy;10;5", "row 18"), ("absent;5;5", "row 18")])
def test_a_bad_row_is_named_and_nothing_is_written(run, study, row, message):
    study[1].write_text(f"{TABLE}{row}\n")
    status, _, errors = run(*study)
    assert (status, message in errors, study[-1].exists()) == (2, True, False)


def test_the_model_never_replaces_another_kind_of_file(run, study):
    assert run(*study[:-1], study[1])[0] == 2
    assert study[1].read_text() == TABLE
