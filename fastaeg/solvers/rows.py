"""A data matrix that solvers visit block by block."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.random import RandomState
from numpy.typing import DTypeLike

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import contiguous
from fastaeg.parallel import row_blocks, spread

Result = TypeVar("Result")
# One value per row, kept wherever the rows are. In `Rows` it is a plain vector.
Column: TypeAlias = Any

# Reading a value from memory takes about as long as this many multiply-adds.
_READ_COST = 12
_RESULT_BYTES = 32 << 20
_COPY_BYTES = 8 << 20


def all_finite(x: Array) -> bool:
    """Say whether a non-empty matrix is free of NaN and infinity, without a temporary."""
    blocks = row_blocks(len(x), x.shape[1] * _READ_COST)

    def check(block: Array) -> bool:
        # A finite sum settles it in one pass; only values near overflow need the other two.
        return math.isfinite(np.einsum("ij->", block)) or (
            math.isfinite(block.min()) and math.isfinite(block.max())
        )

    return all(spread(check, [x[at] for at in blocks]))


def add_up(results: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Sum the blocks' results field by field, in the blocks' order."""
    return [sum(terms[1:], terms[0]) for terms in zip(*results, strict=True)]


class Rows:
    """Finite float32 or float64 rows in any memory order, with optional non-negative weights.

    Only blocks are ever copied, so `x` may be a memory map. Weights are rescaled to a mean of 1.
    """

    def __init__(self, x: Array, weights: Array | None = None) -> None:
        self.x = np.asarray(x)
        self._weigh(weights)

    def _weigh(self, weights: Array | None) -> None:
        if weights is not None:
            self.weights = (weights / weights.mean()).astype(self.x.dtype)

    @cached_property
    def weights(self) -> Array:
        return np.ones(len(self.x), self.x.dtype)

    def __len__(self) -> int:
        return len(self.x)

    def blocks(self, n_components: int) -> list[slice]:
        """Cut the rows for a pass that costs `n_components` multiply-adds a value."""
        # Each block returns up to two float64 moments per component and feature.
        most = min(max(_RESULT_BYTES // (16 * n_components * self.x.shape[1]), 2), 32)
        return row_blocks(len(self), (self.x.shape[1] + 8) * (n_components + _READ_COST), most=most)

    def map(
        self, function: Callable[[Array, slice], Result], n_components: int, *, any_order: bool = False
    ) -> list[Result]:
        """Return `function(x[block], block)` for each block, in C order or, if allowed, in Fortran's."""
        if any_order and self.x.flags.f_contiguous:
            return spread(lambda block: function(self.x[block], block), self.blocks(n_components))
        return spread(lambda block: function(contiguous(self.x[block]), block), self.blocks(n_components))

    def take(self, indices: Array) -> Array:
        return np.asarray(self.x[indices])

    def column(self, value: float, dtype: DTypeLike) -> Column:
        return np.full(len(self), value, dtype)

    def gather(self, column: Column) -> Array:
        return np.asarray(column)

    def visit(
        self,
        function: Callable[..., Result],
        n_components: int,
        *,
        read: Sequence[Column] = (),
        write: Sequence[Column] = (),
        any_order: bool = False,
    ) -> list[Result]:
        """Return `function(x[at], weights[at], at, *each column[at])` for each block `at`.

        `function` may run on another machine, where only its changes to the `write` columns last.
        """
        weights, columns = self.weights, (*read, *write)
        return self.map(
            lambda x, at: function(x, weights[at], at, *[c[at] for c in columns]),
            n_components,
            any_order=any_order,
        )

    def visit_drawing(
        self, function: Callable[[Array, Array, RandomState], Result], random_state: RandomState, per_row: int
    ) -> list[Result]:
        """Return `function(x, weights, random_state)` for runs of rows. It draws `per_row` uniforms a row."""
        return [function(self.x, self.weights, random_state)]

    def for_many_passes(self) -> "Rows":
        """Reorder a small matrix once, instead of on every pass."""
        if self.x.nbytes <= _COPY_BYTES:
            self.x = contiguous(self.x)
        return self
