"""From audio to features and to emotion, beside librosa, vibenet and sonara."""

import contextlib
import io
from pathlib import Path
from typing import Any

import av
import numpy as np

import fastaeg
from benchmarks.case import Run
from benchmarks.inputs import clips, song
from fastaeg.arrays import Array
from fastaeg.cli import main
from fastaeg.reference import frame_features as twin

RATE = 22050


def librosa_subset(y: Array) -> list[Array]:
    """The frame features that librosa has, from one STFT."""
    import librosa
    from librosa import feature

    framing = {"frame_length": 1103, "hop_length": 552, "center": False}
    magnitude = np.abs(
        librosa.stft(y, n_fft=2048, hop_length=552, win_length=1103, window="hamming", center=False)
    )
    power, centroid = magnitude**2, feature.spectral_centroid(S=magnitude, sr=RATE)
    mfcc = feature.mfcc(S=librosa.power_to_db(feature.melspectrogram(S=power, sr=RATE, n_mels=40)), n_mfcc=13)
    chroma = feature.chroma_stft(S=power, sr=RATE, tuning=0)
    return [
        feature.rms(y=y, **framing),
        feature.zero_crossing_rate(y, **framing),
        feature.spectral_bandwidth(S=magnitude, sr=RATE, centroid=centroid),
        feature.spectral_flatness(S=magnitude),
        *(feature.spectral_rolloff(S=magnitude, sr=RATE, roll_percent=share) for share in (0.85, 0.95)),
        *(feature.delta(mfcc, width=5, order=order) for order in (1, 2)),
        feature.tonnetz(chroma=chroma),
    ]


def frame_features(seconds: float) -> dict[str, Any]:
    y = song(seconds, RATE)
    found = fastaeg.frame_features(y, sample_rate=RATE)
    assert np.isclose(found, twin.frame_features(y), rtol=1e-3, atol=1e-3).mean() > 0.999
    return {
        "fastaeg": lambda: fastaeg.frame_features(y, sample_rate=RATE),
        "librosa": lambda: librosa_subset(y),
        "NumPy twin": lambda: twin.frame_features(y),
    }


def decode_only(path: Path, *, plainly: bool = False) -> None:
    """The floor of every command on files: PyAV decodes, and nothing is kept. `plainly` reads cover art too."""
    kind, options = (
        "mp3" if path.suffix == ".mp3" else None,
        ({"max_pixels": "1"}, {"max_probe_packets": "3"}),
    )
    with av.open(path) if plainly else av.open(path, "r", kind, *options) as container:
        for _ in container.decode(audio=0):
            pass


def file_to_emotion(name: str) -> dict[str, Any]:
    import sonara
    import vibenet

    paths, model, network = clips(8), fastaeg.load_model(name), vibenet.load_model()
    ways = {
        "fastaeg": model.predict,
        "decoding": decode_only,
        "decoding with cover art": lambda path: decode_only(path, plainly=True),
        "vibenet": lambda path: network.predict(str(path)),
        "sonara": lambda path: sonara.analyze_file(str(path), mode="playlist")["valence"],
    }
    assert np.ptp([model.predict(path).arousal for path in paths]) > 0.3
    return {who: Run(lambda way=way: list(map(way, paths)), len(paths)) for who, way in ways.items()}


def run_command(*arguments: object) -> str:
    """Run the command in this process, which leaves out start-up. Return what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            assert not stop.code
    return output.getvalue()


def folder(count: int) -> dict[str, Any]:
    call = "predict", *clips(count), "--format", "csv", "-j"
    assert run_command(*call, 1) == run_command(*call, 2)
    return {"two threads": lambda: run_command(*call, 2), "one thread": lambda: run_command(*call, 1)}
