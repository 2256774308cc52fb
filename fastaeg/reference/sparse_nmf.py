"""Twin of `kernels.sparse_nmf`."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def fit(x: Array, gains: Array, rows: Array, gain: Array, rest: Array, iterations: int) -> Array:
    """Return the new gains."""
    for _ in range(iterations):
        model = gain * (gains @ rows) + rest
        gains = gains * ((gain * x / model**2) @ rows.T) / ((gain / model) @ rows.T + 1e-30)
    return gains
