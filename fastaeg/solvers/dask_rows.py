"""The rows of a Dask array. Each chunk is one block, and what solvers keep for each row stays beside it.

Tasks never change their inputs, so Dask can repeat those of a lost worker.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cached_property, partial
from importlib import import_module
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import DTypeLike

from fastaeg.arrays import Array
from fastaeg.kernels.blocks import contiguous
from fastaeg.solvers.rows import Column, Result, Rows, all_finite
from fastaeg.workers import Parcel

dask = import_module("dask")  # much of it is untyped

_DRAWS_AT_ONCE = 1 << 17


def in_row_chunks(x: Any) -> Any:
    """Return the matrix in chunks of whole rows, none of them empty."""
    return x.rechunk((tuple(filter(None, x.chunks[0])), -1))


def lazily(function: Callable[[Array], Array], x: Any) -> Any:
    """Return `function(x)` as a Dask array, for a function that treats each row alone."""
    like = function(np.zeros((1, x.shape[1]), x.dtype))
    x = in_row_chunks(x)
    return x.map_blocks(
        partial(Parcel.call, Parcel.of(function)),
        chunks=(x.chunks[0], *((size,) for size in like.shape[1:])),
        drop_axis=[1] if like.ndim == 1 else [],
        meta=like[:0],
    )


class DaskRows(Rows):
    """`Rows` of a float32 or float64 Dask array. A `Column` is a list with one delayed vector per chunk."""

    def __init__(self, x: Any, weights: Array | None = None) -> None:
        x = in_row_chunks(x)
        # A cluster holds the chunks between passes. Without one, that would load them all into this process.
        self.x = x = x.persist() if _has_cluster() else x
        self._chunks = x.to_delayed().ravel().tolist()
        self._blocks = [slice(*edges) for edges in pairwise(accumulate(x.chunks[0], initial=0))]
        self._is_weighted = weights is not None
        self._weigh(weights)

    @cached_property
    def _weight_column(self) -> Column:
        if not self._is_weighted:
            return self.column(1, self.x.dtype)
        return dask.persist(*(_task(np.array, self.weights[at]) for at in self._blocks))

    def for_many_passes(self) -> Rows:
        return self

    def column(self, value: float, dtype: DTypeLike) -> Column:
        return [_task(np.full, at.stop - at.start, value, dtype) for at in self._blocks]

    def gather(self, column: Column) -> Array:
        return np.concatenate(dask.compute(*column))

    def visit(
        self,
        function: Callable[..., Result],
        n_components: int,
        *,
        read: Sequence[Column] = (),
        write: Sequence[Column] = (),
        any_order: bool = False,
    ) -> list[Result]:
        run = partial(_visit, Parcel.of(function), len(write))
        tasks = [
            _task(partial(run, at), *parts)
            for at, *parts in zip(self._blocks, self._chunks, self._weight_column, *read, *write, strict=True)
        ]
        if not write:
            return [result for (result,) in dask.compute(*tasks)]
        outputs = dask.persist(*(task[i] for i in range(1 + len(write)) for task in tasks))
        for i, column in enumerate(write, 1):
            column[:] = outputs[i * len(tasks) : (i + 1) * len(tasks)]
        return list(dask.compute(*outputs[: len(tasks)]))

    def visit_drawing(
        self, function: Callable[[Array, Array, RandomState], Result], random_state: RandomState, per_row: int
    ) -> list[Result]:
        states = {}
        for at in self._blocks:
            states[at.start] = deepcopy(random_state)
            for left in range((at.stop - at.start) * per_row, 0, -_DRAWS_AT_ONCE):
                random_state.uniform(size=min(left, _DRAWS_AT_ONCE))
        return self.visit(lambda x, weights, at: function(x, weights, states[at.start]), per_row)

    def unsound(self) -> Array:
        """Return some of the rows that hold NaN or infinity, if any do."""

        def find(x: Array, weights: Array, at: slice) -> Array:
            return np.empty_like(x[:0]) if all_finite(x) else x[~np.isfinite(x).all(axis=1)][:1]

        return np.concatenate(self.visit(find, 1))


def _has_cluster() -> bool:
    scheduler = dask.base.get_scheduler()
    return hasattr(getattr(scheduler, "__self__", None), "scheduler_info")


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    return dask.delayed(function, pure=False)(*arguments)


def _visit(function: Parcel, written: int, at: slice, x: Array, weights: Array, *columns: Array) -> Any:
    kept = len(columns) - written
    copies = [column.copy() for column in columns[kept:]]
    return function.call(contiguous(np.asarray(x)), weights, at, *columns[:kept], *copies), *copies
