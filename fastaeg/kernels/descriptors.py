"""The longer-term descriptors of a window of up to 96 blocks (4.5 s), from the rows of `block_features`."""

from typing import NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels import harmony, rhythm
from fastaeg.kernels.block_features import (
    BANDS,
    FLATNESS,
    MEL,
    OCTAVES,
    PITCH,
    PITCHES,
    SHORT_FRAMES,
    TEXTURE,
)
from fastaeg.kernels.blocks import copy_row
from fastaeg.kernels.buffers import aligned, per_thread
from fastaeg.kernels.compiling import kernel, stage
from fastaeg.kernels.fft import sheets
from fastaeg.kernels.harmony import harmony_descriptors
from fastaeg.kernels.pitch import WIDTH, pitch_descriptors
from fastaeg.kernels.rhythm import rhythm_descriptors
from fastaeg.kernels.series import MEAN, describe, emit_row, emit_spreads
from fastaeg.kernels.tile import Tile

COLUMNS = 265
BLOCKS = 96
_FEWEST_BLOCKS = 20


class Tables(NamedTuple):
    rhythm: rhythm.Tables
    harmony: harmony.Tables
    turns: Array


@stage
def _unpack(window: Array, blocks: int, at: int, count: int, frames: int, out: Array) -> None:
    """Copy one part of each block's row to a series. A window of fewer than `blocks` is looped."""
    for block in range(blocks):
        for frame in range(frames):
            copy_row(window, block % window.shape[0], at + frame * count, count, out, block * frames + frame)


@kernel
def _descriptors(window: Array, tables: Tables, scratch: Tile, row: Array) -> None:
    tall, wide, chroma, small, work, spectrum, position = scratch
    position[0], out = 0, (row, position)
    blocks = max(window.shape[0] // 2 * 2, _FEWEST_BLOCKS)
    frames = SHORT_FRAMES * blocks
    _unpack(window, blocks, FLATNESS, OCTAVES, SHORT_FRAMES, tall[0])
    describe(tall[0], frames, OCTAVES, small)
    emit_row(out, small, MEAN, 0, OCTAVES)
    emit_spreads(out, small, OCTAVES)
    _unpack(window, blocks, TEXTURE, 3 * OCTAVES, 1, tall[0])
    describe(tall[0], blocks, 3 * OCTAVES, small)
    emit_row(out, small, MEAN, 0, 3 * OCTAVES)
    emit_spreads(out, small, OCTAVES)
    _unpack(window, blocks, MEL, BANDS, SHORT_FRAMES, tall[0])
    rhythm_descriptors(tall, frames, tables.rhythm, (work, spectrum), small, out)
    _unpack(window, blocks, PITCH, PITCHES, 1, wide[1])
    pitch_descriptors(wide, blocks, tables.turns, small, out)
    harmony_descriptors(wide[0], blocks, tables.harmony, small, chroma, out)


@per_thread
def _scratch() -> tuple[Array, ...]:
    shapes = (3, SHORT_FRAMES * BLOCKS + 8, BANDS), (5, BLOCKS, WIDTH), (4, BLOCKS, 48), (16, WIDTH)
    return *(aligned(shape, np.float32) for shape in shapes), *sheets(1024, 513), np.zeros(1, np.intp)


def descriptors(window: Array, tables: Tables, out: Array) -> None:
    """Fill `out`, (COLUMNS,), from 1 to 96 rows of block features."""
    _descriptors(window, tables, _scratch(), out)
