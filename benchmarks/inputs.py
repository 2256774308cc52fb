"""Inputs that several benchmarks share."""

from functools import cache
from pathlib import Path

import av
import numpy as np

import fastaeg
from benchmarks.corpora import musifeast
from fastaeg.arrays import Array


def clips(count: int) -> list[Path]:
    """MUSIFEAST training clips from across the genres: 30 s stereo mp3s."""
    everything = musifeast("train")
    return [everything[index].path for index in np.linspace(0, len(everything) - 1, count, dtype=int)]


@cache
def real_frames(rows: int) -> Array:
    """Standardised frame features of real music, (rows, 70) float32."""
    frames = np.concatenate([fastaeg.frame_features(path) for path in clips(rows // 1100 + 2)])[:rows]
    return ((frames - frames.mean(axis=0, dtype=float)) / frames.std(axis=0, dtype=float)).astype(np.float32)


def song(seconds: float, rate: int = 44100, *, mono: bool = True) -> Array:
    """Real music of any length: up to six clips in turn."""
    parts = [
        fastaeg.load_audio(path, sample_rate=rate, mono=mono)[0]
        for path in clips(min(int(seconds / 29) + 1, 6))
    ]
    joined = np.concatenate(parts)
    return np.resize(joined, (int(seconds * rate), *joined.shape[1:]))


def encode(
    path: Path, samples: Array, rate: int, codec: str, bit_rate: int = 128_000, repeats: int = 1
) -> Path:
    """Write samples, (n,) or (n, 2), to a file. `repeats` copies the encoded packets, which is quick."""
    planes = np.ascontiguousarray(np.atleast_2d(samples.T), np.float32)
    layout = "mono" if len(planes) == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
    frame.sample_rate = rate
    # With its bit reservoir, the LAME in PyAV 19 often fails at the end of a file.
    options = {"reservoir": "0"} if codec == "libmp3lame" else {}
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, options, layout=layout, bit_rate=bit_rate)
        container.mux(stream.encode(frame) + stream.encode(None))
    if repeats > 1:
        _repeat(path, repeats)
    return path


def _repeat(path: Path, repeats: int) -> None:
    once, position = path.rename(path.with_stem("once")), 0
    with av.open(path, "w") as container:
        for repeat in range(repeats):
            with av.open(once) as source:
                if not repeat:
                    stream = container.add_stream_from_template(source.streams.audio[0])
                for packet in source.demux(audio=0):
                    if packet.size:
                        packet.pts = packet.dts = position
                        packet.stream, position = stream, position + packet.duration
                        container.mux(packet)
    once.unlink()
