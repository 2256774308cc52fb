"""Packed mixtures, kept for as long as their owner lives and its parameters keep their values."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from fastaeg.arrays import Array
from fastaeg.kernels import gmm

_packed: WeakKeyDictionary[object, tuple[list[Array], gmm.Mixture]] = WeakKeyDictionary()


def packed(owner: object, weights: Array, means: Array, inverse_sds: Array, dtype: DTypeLike) -> gmm.Mixture:
    """Return `gmm.pack(...)`. Comparing every value notices edits in place, and is cheaper than packing."""
    arrays, known = (weights, means, inverse_sds), _packed.get(owner)
    if known is None or known[1].scale.dtype != dtype or not all(map(np.array_equal, known[0], arrays)):
        known = _packed[owner] = [array.copy() for array in arrays], gmm.pack(*arrays, dtype)
    return known[1]
