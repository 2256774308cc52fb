import contextlib
import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastaeg
from fastaeg.emotion.model import BUNDLED
from fastaeg.errors import ModelFileError

MODELS = ["paper", "default"]


def members_of(name):
    with zipfile.ZipFile(BUNDLED / f"{name}.npz") as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def written(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def saved(values):
    np.save(buffer := io.BytesIO(), values)
    return buffer.getvalue()


@pytest.mark.parametrize("name", MODELS)
def test_saving_a_loaded_model_gives_the_same_bytes(tmp_path, name):
    fastaeg.load_model(name).save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (BUNDLED / f"{name}.npz").read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version 2.*upgrade"),
        ('"kind": "emotion"', '"kind": "classifier"', "kind 'classifier'"),
        ('"feature_version": 1', '"feature_version": 2', "features are defined otherwise"),
    ],
)
def test_other_versions_and_kinds_are_refused(tmp_path, old, new, message):
    members = members_of("paper")
    members["header.json"] = members["header.json"].replace(old.encode(), new.encode())
    with pytest.raises(ModelFileError, match=message):
        fastaeg.load_model(written(tmp_path / "model", members))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("values", [np.zeros(3), np.array([None]), np.array(["a"]), np.nan])
def test_a_wrong_array_is_refused_whichever_it_is(tmp_path, name, values):
    members = members_of(name)
    for member in set(members) - {"header.json"}:
        wrong = (
            np.load(io.BytesIO(members[member])) * values
            if values is np.nan
            else np.resize(values, (3, 1, 1, 1))
        )
        with pytest.raises(ModelFileError, match="damaged"):
            fastaeg.load_model(written(tmp_path / "model", members | {member: saved(wrong)}))


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("fastaeg.archive.MAX_BYTES", 1 << 20)
    with pytest.raises(ModelFileError, match="more than 1 MiB"):
        fastaeg.load_model(written(tmp_path / "model", members_of("paper") | {"big.npy": bytes(1 << 21)}))


def test_missing_files_and_folders_are_named(tmp_path):
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(ModelFileError, match=f"no model file {path}"):
            fastaeg.load_model(path)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(name=st.sampled_from(MODELS), place=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_a_cut_or_changed_file_is_refused_or_loads_unchanged(tmp_path_factory, name, place, flip):
    content, path = (
        bytearray((BUNDLED / f"{name}.npz").read_bytes()),
        tmp_path_factory.getbasetemp() / "changed",
    )
    at = int(place * len(content))
    content[at] ^= flip
    path.write_bytes(content if flip else content[:at])
    with contextlib.suppress(ModelFileError):
        fastaeg.load_model(path).save(path)
        assert path.read_bytes() == (BUNDLED / f"{name}.npz").read_bytes()


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(name=st.sampled_from(MODELS), data=st.data())
def test_any_setting_is_refused_or_gives_a_working_model(tmp_path_factory, name, data):
    members = members_of(name)
    node = header = json.loads(members["header.json"])
    while (
        isinstance(node[key := data.draw(st.sampled_from(sorted(node)))], dict)
        and node[key]
        and data.draw(st.integers(0, 5))
    ):
        node = node[key]
    node[key] = data.draw(
        st.none() | st.integers() | st.floats() | st.text(max_size=3) | st.lists(st.integers(), max_size=2)
    )
    path = written(tmp_path_factory.getbasetemp() / "edited", members | {"header.json": json.dumps(header)})
    with contextlib.suppress(ModelFileError):
        noise = np.random.default_rng(0).normal(0, 0.1, 30_000)
        assert abs(fastaeg.load_model(path).predict(noise, sample_rate=22050).valence) <= 1
