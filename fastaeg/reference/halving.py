"""Twin of `kernels.halving`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def halve(signal: Array) -> Array:
    taps = 0.5 * np.sinc(np.arange(-27, 28) / 2) * np.kaiser(55, 11)
    return np.convolve(signal, taps, "valid")[::2]
