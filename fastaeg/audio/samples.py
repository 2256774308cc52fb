"""What counts as audio: float32 samples shaped (n, channels), with full scale at 1."""

import os
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from fastaeg.arrays import Array
from fastaeg.errors import AudioError

MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 1_000, 768_000
MAX_MAGNITUDE = 1e6  # the square of a power spectrum still fits float32


def block_samples(channels: int) -> int:
    """Samples per channel in one block: enough to hide Python's overhead, and at most 2 MB."""
    return 2**19 // max(channels, 2)


def as_rate(rate: object, name: str) -> int:
    """Check a sample rate in Hz. `name` says whose it is in the error."""
    if not isinstance(rate, Real) or not MIN_RATE <= float(rate) <= MAX_RATE or float(rate) % 1:
        raise AudioError(
            f"the sample rate of {name} must be a whole number of Hz "
            f"from {MIN_RATE} to {MAX_RATE}, not {rate!r}"
        )
    return int(float(rate))


def as_columns(array: ArrayLike, name: str) -> Array:
    """View an array as (n, channels), checking its shape and dtype but not its values."""
    try:
        values = np.asarray(array)
    except ValueError as error:
        raise AudioError(f"{name} is not a rectangular array of samples") from error
    if values.dtype.kind in "UO" and values.size and isinstance(values.flat[0], str | os.PathLike):
        raise AudioError("expected one audio, but got a list of paths; call this once for each")
    # 64-bit integers are what a list of ints becomes, and their full scale is anyone's guess.
    if values.dtype.kind != "f" and (values.dtype.kind not in "iu" or values.itemsize > 4):
        raise AudioError(f"{name} must hold floats or 8-, 16- or 32-bit integers, not {values.dtype}")
    if values.ndim == 1:
        return values[:, np.newaxis]
    if values.ndim != 2 or values.shape[1] == 0:
        raise AudioError(f"{name} must be shaped (samples,) or (samples, channels), not {values.shape}")
    if values.shape[1] > MAX_CHANNELS:
        advice = "; if its channels come first, transpose it" if len(values) <= MAX_CHANNELS else ""
        raise AudioError(
            f"{name} has {values.shape[1]} channels of {len(values)} samples, "
            f"and the limit is {MAX_CHANNELS} channels{advice}"
        )
    return values


def as_samples(array: ArrayLike, name: str) -> Array:
    """Check a block shaped (n,) or (n, channels), and return it as float32 shaped (n, channels).

    Integers are scaled by their type's full range. The block may be empty, and the result may be a view.
    """
    values = as_columns(array, name)
    if values.dtype.kind != "f":
        half_range = 2.0 ** (8 * values.itemsize - 1)
        samples: Array = np.multiply(values, 1 / half_range, dtype=np.float32)
        if values.dtype.kind == "u":
            samples -= 1
        return samples
    # One quick pass clears ordinary audio: no sample is larger than the root of the sum of squares.
    if values.dtype == np.float32 and (values.flags.c_contiguous or values.flags.f_contiguous):
        flat = values.ravel("K")
        if np.einsum("i,i->", flat, flat) <= MAX_MAGNITUDE**2:
            return values
    peak = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if not np.isfinite(peak):
        raise AudioError(f"{name} holds NaN or infinite samples")
    if peak > MAX_MAGNITUDE:
        raise AudioError(
            f"{name} holds a sample of size {peak:.3g}, over the limit of {MAX_MAGNITUDE:g}; "
            "scale it to -1..1"
        )
    return values.astype(np.float32, copy=False)
