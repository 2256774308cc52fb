"""Writing stems as 32-bit float WAV, which cannot clip. A file past 4 GiB becomes RF64."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
import numpy as np

from fastaeg.arrays import Array
from fastaeg.atomic import replacing
from fastaeg.audio.separation.stream import Stems


def write_stems(blocks: Iterable[Stems], vocals: Path, accompaniment: Path) -> None:
    """Write at least one block. Neither file appears until both are whole."""
    blocks = iter(blocks)
    first = next(blocks)
    form = first.sample_rate, first.vocals.shape[1]
    with (
        replacing(vocals) as voice_draft,
        replacing(accompaniment) as backing_draft,
        _writer(voice_draft, *form) as write_voice,
        _writer(backing_draft, *form) as write_backing,
    ):
        for block in chain([first], blocks):
            write_voice(block.vocals)
            write_backing(block.accompaniment)


@contextmanager
def _writer(path: Path, rate: int, channels: int) -> Iterator[Callable[[Array], None]]:
    layout = {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
    with av.open(str(path), "w", format="wav", options={"rf64": "auto"}) as container:
        stream = container.add_stream("pcm_f32le", rate=rate, layout=layout)

        def write(samples: Array) -> None:
            interleaved = np.stack(list(samples.T), 1).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(interleaved, "flt", layout)
            frame.sample_rate = rate
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode(None))
