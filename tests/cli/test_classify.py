import csv
import io
import json

import numpy as np
import pytest
import soundfile

import fastaeg


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def study(tmp_path, rng):
    """Six hisses and six hums, and the arguments that name them."""
    (folder := tmp_path / "audio").mkdir()
    lines = ["Clip;Label"]
    for n in range(12):
        hum = np.sin(np.arange(17000) * rng.uniform(0.1, 0.15)) * (n % 2)
        soundfile.write(folder / f"{n}.wav", 0.3 * hum + rng.normal(0, 0.01, 17000), 16000)
        lines.append(f"{n};{('hiss', '=hum')[n % 2]}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    return [tmp_path / "labels.csv", "--kind", "classifier", "--audio", folder]


def test_every_file_gets_a_row_and_a_bad_one_fails_the_command(run, examples, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(32000), 16000)
    soundfile.write(tmp_path / "tick.wav", np.ones(10), 16000)
    (tmp_path / "text.wav").write_text("not audio")
    status, output, errors = run("classify", examples / "calm.ogg", tmp_path, "--format", "jsonl")
    rows = list(map(json.loads, output.splitlines()))
    assert [row["status"] for row in rows] == ["ok", "silent", "error", "too_short"]
    assert (status, "text.wav" in errors, rows[1]["label"]) == (1, True, None)
    classifier = fastaeg.load_classifier()
    found = [rows[0][f"p_{label}"] for label in classifier.classes_]
    assert found == pytest.approx(classifier.predict_proba(examples / "calm.ogg"), abs=1e-6)


def test_a_trained_classifier_labels_songs_and_its_labels_stay_text(run, study, tmp_path):
    (study[-1] / "4.wav").write_text("not audio")
    status, _, errors = run("train", *study, "-o", tmp_path / "model")
    assert (status, "4.wav" in errors) == (1, True)
    assert "11 songs in 2 classes" in run("info", "--kind", "classifier", "--model", tmp_path / "model")[1]
    songs = [study[-1] / "0.wav", study[-1] / "1.wav"]
    for system in ("fusion", "mixture"):
        output = run(
            "classify", *songs, "--model", tmp_path / "model", "--system", system, "--format", "csv"
        )[1]
        assert [row["label"] for row in rows_of(output)] == ["hiss", "'=hum"]


def test_evaluate_scores_all_four_systems(run, study):
    status, output, _ = run("evaluate", *study, "--folds", 2, "--format", "csv")
    found = {row["system"]: float(row["value"]) for row in rows_of(output) if row["metric"] == "macro recall"}
    assert (status, list(found)) == (0, ["mixture", "voice", "accompaniment", "fusion"])
    assert found["fusion"] == 1
    rows = rows_of(run("evaluate", *study, "--folds", 2, "--format", "csv", "--predictions")[1])
    assert [row["label"] == row["truth"] for row in rows if row["system"] == "fusion"] == [True] * 12


@pytest.mark.parametrize(
    "option",
    [["--scale", "1:9"], ["--encoder", "learned"], ["--components", 4], ["--no-prior"], ["--features", "f"]],
)
def test_an_option_of_the_other_kind_is_an_error(run, study, tmp_path, option):
    for command in (["train", "-o", tmp_path / "model"], ["evaluate"]):
        status, _, errors = run(*command, *study, *option)
        assert (status, option[0] in errors) == (2, True)


def test_a_class_with_too_few_songs_is_named_and_nothing_is_written(run, study, tmp_path):
    study[0].write_text(study[0].read_text().replace("11;=hum", "11;drone"))
    status, _, errors = run("train", *study, "-o", tmp_path / "model")
    assert (status, "'drone' has 1" in errors, (tmp_path / "model").exists()) == (2, True, False)
