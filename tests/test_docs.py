"""The examples in the manual and in the docstrings run."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastaeg
from benchmarks import results

ROOT = Path(__file__).parent.parent
# The cluster's examples need other machines; tests/test_cluster.py covers the same calls.
PAGES = [path for path in (*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))) if path.name != "cluster.md"]
BLOCKS = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_DOCTESTS = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("fastaeg/**/*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


@pytest.fixture(scope="module")
def files(tmp_path_factory, examples):
    """The files that the examples name: twenty short clips, with ratings, labels and features."""
    folder, tables = tmp_path_factory.mktemp("reader"), {"ratings": [], "labels": [], "features": []}
    (folder / "music").mkdir()
    for mood, (valence, arousal) in {"happy": (8, 8), "anger": (2, 8), "sad": (2, 2), "calm": (8, 2)}.items():
        samples, rate = fastaeg.load_audio(examples / f"{mood}.ogg", sample_rate=16000)
        for part, clip in enumerate(np.array_split(samples, 5)):
            soundfile.write(folder / f"music/{mood}{part}.ogg", clip, rate)
            tables["ratings"].append(f"{mood}{part},{valence},{arousal},artist{part}")
            tables["labels"].append(f"{mood}{part},{mood},{mood}{part}")
            tables["features"].append(f"{mood}{part},{valence + part},{arousal - part}")
        soundfile.write(folder / f"{mood[0]}.mp3", samples, rate)
    headers = {
        "ratings": "clip,valence,arousal,artist",
        "labels": "clip,label,artist",
        "features": "clip,x,y",
    }
    for name, rows in tables.items():
        (folder / f"{name}.csv").write_text("\n".join([headers[name], *rows]))
    for name in ("song.mp3", "b.mp3", "music/song.mp3"):
        shutil.copy(folder / "h.mp3", folder / name)
    shutil.copytree(examples, folder / "examples")
    return folder


@pytest.fixture
def workplace(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    monkeypatch.setenv("FASTAEG_LIBRARY", str(tmp_path / "library.db"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCKS.search(page.read_text())], ids=lambda page: page.name
)
def test_a_pages_examples_run(page, workplace, run, monkeypatch):
    monkeypatch.setattr(
        "fastaeg.kernels.compiling.KernelCache",
        lambda _: importlib.import_module("numba.core.caching").NullCache(),
    )
    names = {"__name__": "example"}
    for language, code in BLOCKS.findall(page.read_text()):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^\$ fastaeg (.*)", code, re.MULTILINE):
            status, _, errors = run(*shlex.split(line, comments=True))
            assert status == 0, f"{line}: {errors}"


@pytest.mark.parametrize("module", WITH_DOCTESTS)
def test_docstring_examples_hold(module, workplace):
    found = doctest.testmod(importlib.import_module(module), extraglobs={"fastaeg": fastaeg, "np": np})
    assert found.attempted and not found.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert results.filled(text) == text
    assert "-->\n<!-- /table -->" not in text
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
