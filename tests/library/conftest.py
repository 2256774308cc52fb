import numpy as np
import pytest
import soundfile

from fastaeg.emotion.model import EmotionModel, load_model
from fastaeg.library.library import Library

RATE = 22050


@pytest.fixture(autouse=True)
def library_path(tmp_path, monkeypatch):
    path = tmp_path / "data" / "library.db"
    monkeypatch.setenv("FASTAEG_LIBRARY", str(path))
    return path


@pytest.fixture(scope="session")
def model():
    return load_model("paper")


@pytest.fixture(scope="session")
def other_model(tmp_path_factory, write_clip):
    clips = [write_clip(tmp_path_factory.mktemp("study") / "clip.flac", seed) for seed in range(4)]
    return EmotionModel(4, encoder="paper").fit(clips, [[0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5], [0.5, -0.5]])


@pytest.fixture
def library(model):
    return Library(model=model)


@pytest.fixture(scope="session")
def write_clip():
    def write(path, seed, title=None):
        random, time = np.random.default_rng(seed), np.arange(int(1.5 * RATE)) / RATE
        tone = np.sin(2 * np.pi * random.uniform(100, 2000) * time)
        noise = 10 ** random.uniform(-3, 0) * random.uniform(-1, 1, len(time))
        pulse = 0.6 + 0.4 * np.sin(2 * np.pi * random.uniform(1, 8) * time)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file, soundfile.SoundFile(file, "w", RATE, 1, format="FLAC") as sound:
            if title:
                sound.title, sound.artist = title, "Band"
            sound.write(0.4 * pulse * (tone + noise))
        return path

    return write


@pytest.fixture
def music(tmp_path, write_clip):
    for seed in range(6):
        write_clip(tmp_path / "music" / f"{seed}.flac", seed)
    return tmp_path / "music"


@pytest.fixture
def run(capsys):
    """Run the command, and return its exit status, stdout and stderr."""
    from fastaeg.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments), "--model", "paper"])
        return stop.value.code, *capsys.readouterr()

    return run
