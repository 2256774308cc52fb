import json

import pytest


@pytest.fixture
def study(tmp_path, rng):
    truth = rng.uniform(2, 8, (40, 2)).round(2)
    ratings = "".join(f"c{i},{v},{a},1,1,a{i // 2}\n" for i, (v, a) in enumerate(truth))
    (tmp_path / "ratings.csv").write_text(f"clip,valence,arousal,valence_sd,arousal_sd,artist\n{ratings}")
    (tmp_path / "features.csv").write_text(
        "clip,x,y\n" + "".join(f"c{i},{v},{a}\n" for i, (v, a) in enumerate(truth))
    )
    (tmp_path / "new.csv").write_text("clip,y,other,x\nlively and sad,8,1,2\n")
    return [tmp_path / "ratings.csv", "--features", tmp_path / "features.csv", "--scale", "1:9"]


def rows_of(output):
    return [json.loads(line) for line in output.splitlines()]


def test_scores_or_predictions_are_printed(run, study):
    call = (
        "evaluate",
        *study,
        "--encoder",
        "paper",
        "-k",
        8,
        "--folds",
        4,
        "--group",
        "artist",
        "--format",
        "jsonl",
    )
    scores = {(row["metric"], row["system"]): row for row in rows_of(run(*call)[1])}
    assert scores["AED", "model"]["high"] < scores["AED", "constant"]["low"]
    rows = rows_of(run(*call, "--predictions")[1])
    assert [row["fold"] for row in rows[::2]] == [row["fold"] for row in rows[1::2]]
    assert all(2 < row["valence"] < 8 for row in rows)


def test_a_model_of_features_predicts_tables_by_column_name_and_refuses_audio(run, study, tmp_path, examples):
    assert run("train", *study, "-o", tmp_path / "model")[0] == 0
    (row,) = rows_of(
        run("predict", tmp_path / "new.csv", "--features", "--model", tmp_path / "model", "--format=jsonl")[1]
    )
    assert (row["clip"], row["mood"]) == ("lively and sad", "anger")
    status, _, errors = run("predict", examples, "--model", tmp_path / "model")
    assert (status, "cannot read audio" in errors) == (2, True)


def test_ratings_among_the_features_are_refused(run, study):
    status, _, errors = run("evaluate", study[0], "--features", study[0], "--scale", "1:9")
    assert (status, "looks like a rating" in errors) == (2, True)


@pytest.mark.parametrize(
    ("header", "options"),
    [("mean_valence,mean_arousal", []), ("Joy,Drive", ["--columns", "valence=joy,arousal=drive"])],
)
def test_the_answers_are_not_taken_for_features(run, tmp_path, header, options):
    table = tmp_path / "both.csv"
    table.write_text(f"clip,x,{header}\n" + "".join(f"c{i},{i},0.{i},-0.{i}\n" for i in range(9)))
    status, _, message = run("evaluate", table, "--features", table, *options)
    assert status == 2 and "looks like a rating" in message
