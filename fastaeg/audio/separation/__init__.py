"""Separating the singing voice from its accompaniment."""

from fastaeg.audio.separation.stream import Stems, separate, separate_blocks

__all__ = ["Stems", "separate", "separate_blocks"]
