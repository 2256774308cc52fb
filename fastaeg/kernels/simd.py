"""Making, loading, storing and reducing tiles.

Positions are `(row, column)` in elements; a 1-D array is a single row, whatever the row index. Nothing
checks bounds, and rows that are loaded as vectors must be contiguous. `like` is any tile of the wanted shape.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastaeg.kernels.tile import INT32, Emitter, Operation, TileType, operation

_INDEX = types.intp


def _coded(signature: Any, tile: TileType, body: Operation) -> tuple[Any, Operation]:
    def generate(context: Any, builder: Any, _: Any, args: list[Any]) -> Any:
        result = body(Emitter(context, builder, tile), *args)
        return context.get_dummy_value() if result is None else result

    return signature, generate


def _pointers(emit: Emitter, kind: Any, array: Any, i: Any, j: Any) -> list[Any]:
    """Point at each vector of the tile that starts at `array[i, j]`."""
    lanes = emit.tile.lanes
    vector = ir.VectorType(emit.context.get_value_type(kind.dtype), lanes).as_pointer()
    starts = [emit.address(kind, array, emit.offset(i, row), j) for row in range(emit.tile.rows)]
    return [
        emit.ir.bitcast(emit.ir.gep(starts[r], [INT32(v * lanes)]), vector) for r, v in emit.tile.places()
    ]


def _read(emit: Emitter, kind: Any, array: Any, i: Any, j: Any) -> list[Any]:
    return [emit.ir.load(pointer, align=4) for pointer in _pointers(emit, kind, array, i, j)]


def _loader(tile: TileType, kind: Any, *leading: Any) -> Any:
    if tile.dtype != kind.dtype:
        return None
    signature = tile(*leading, kind, _INDEX, _INDEX)
    return _coded(signature, tile, lambda emit, *args: emit.pack(_read(emit, kind, *args[-3:])))


@operation
def zeros(_: Any, array: Any, rows: Any, vectors: Any) -> Any:
    """A tile of zeros with the dtype of `array`. The shape must be constant."""
    if not isinstance(rows, types.IntegerLiteral) or not isinstance(vectors, types.IntegerLiteral):
        return None
    tile = TileType(array.dtype, rows.literal_value, vectors.literal_value)
    return _coded(tile(array, rows, vectors), tile, lambda *_: tile.registers(None))


@operation
def fill(_: Any, like: Any, value: Any) -> Any:
    """A scalar or a smaller tile, repeated."""
    return _coded(like(like, value), like, lambda emit, _, given: emit.pack(emit.broadcast(value, given)))


@operation
def lanes(_: Any, array: Any) -> Any:
    """How many values of the array's dtype one vector holds."""
    tile = TileType(array.dtype)
    return _coded(_INDEX(array), tile, lambda emit, _: emit.context.get_constant(_INDEX, tile.lanes))


@operation
def width(_: Any, tile: Any) -> Any:
    """How many columns a tile has."""
    columns = tile.vectors * tile.lanes
    return _coded(_INDEX(tile), tile, lambda emit, _: emit.context.get_constant(_INDEX, columns))


@operation
def vector(_: Any, array: Any, i: Any, j: Any) -> Any:
    """One vector of `array`."""
    return _loader(TileType(array.dtype), array)


@operation
def load(_: Any, like: Any, array: Any, i: Any, j: Any) -> Any:
    """A whole tile of `array`."""
    return _loader(like, array, like)


@operation
def row(_: Any, like: Any, array: Any, i: Any, j: Any) -> Any:
    """One row of `array`, as wide as `like`."""
    return _loader(TileType(like.dtype, 1, like.vectors), array, like)


@operation
def every_second(_: Any, array: Any, i: Any, j: Any) -> Any:
    """One vector of the values at columns j, j + 2... Two whole vectors are read."""
    tile, pair = TileType(array.dtype), TileType(array.dtype, 1, 2)

    def body(emit: Emitter, *args: Any) -> Any:
        low, high = _read(emit, array, *args)
        return emit.pack([emit.shuffle(low, high, list(range(0, 2 * tile.lanes, 2)))])

    return _coded(tile(array, _INDEX, _INDEX), pair, body)


@operation
def column(_: Any, like: Any, array: Any, i: Any, j: Any) -> Any:
    """One column of a 2-D `array`, as tall as `like`, each value filling a vector. Any strides will do."""
    tile = TileType(array.dtype, like.rows, 1)

    def body(emit: Emitter, _: Any, values: Any, top: Any, at: Any) -> Any:
        pointers = [emit.address(array, values, emit.offset(top, r), at) for r in range(tile.rows)]
        return emit.pack([emit.splat(emit.ir.load(pointer)) for pointer in pointers])

    return _coded(tile(like, array, _INDEX, _INDEX), tile, body)


@operation
def add_squares(_: Any, sums: Any, line: Any, scale: Any, shift: Any, i: Any, j: Any) -> Any:
    """`sums + (line * column(scale) + column(shift)) ** 2`.

    As separate operations these would be emitted a whole tile at a time, which 16 registers cannot hold.
    """

    def body(emit: Emitter, tile: Any, values: Any, scales: Any, shifts: Any, top: Any, at: Any) -> Any:
        results, vectors = emit.unpack(tile), emit.unpack(values)
        for place, (r, v) in enumerate(sums.places()):
            if not v:
                factor = emit.splat(emit.ir.load(emit.address(scale, scales, emit.offset(top, r), at)))
                term = emit.splat(emit.ir.load(emit.address(shift, shifts, emit.offset(top, r), at)))
            z = emit.math("fmuladd", vectors[v], factor, term)
            results[place] = emit.math("fmuladd", z, z, results[place])
        return emit.pack(results)

    return _coded(sums(sums, line, scale, shift, _INDEX, _INDEX), sums, body)


@operation
def transposed(_: Any, array: Any, i: Any, j: Any) -> Any:
    """The transpose of the square of `array` whose side is one vector."""
    side = TileType(array.dtype).lanes
    tile = TileType(array.dtype, side, 1)

    def body(emit: Emitter, *args: Any) -> Any:
        rows = _read(emit, array, *args)
        for half in (1 << power for power in reversed(range(side.bit_length() - 1))):
            # Exchange the off-diagonal blocks of every square of side 2 * half.
            upper = [side + lane - half if lane & half else lane for lane in range(side)]
            for r in (r for r in range(side) if not r & half):
                a, b = rows[r], rows[r + half]
                rows[r], rows[r + half] = (
                    emit.shuffle(a, b, upper),
                    emit.shuffle(a, b, [u + half for u in upper]),
                )
        return emit.pack(rows)

    return _coded(tile(array, _INDEX, _INDEX), tile, body)


def _storer(kind: Any, tile: TileType, write: Operation) -> Any:
    def body(emit: Emitter, array: Any, i: Any, j: Any, value: Any) -> None:
        for pointer, one in zip(_pointers(emit, kind, array, i, j), emit.unpack(value), strict=True):
            emit.ir.store(write(emit, pointer, one), pointer, align=4)

    return _coded(types.none(kind, _INDEX, _INDEX, tile), tile, body)


@operation
def store(_: Any, array: Any, i: Any, j: Any, tile: Any) -> Any:
    """Write a tile to `array`."""
    return _storer(array, tile, lambda emit, pointer, one: one) if array.dtype == tile.dtype else None


@operation
def accumulate(_: Any, array: Any, i: Any, j: Any, tile: Any) -> Any:
    """Add a tile to `array`, which may be of a wider float type."""

    def add(emit: Emitter, pointer: Any, one: Any) -> Any:
        old = emit.ir.load(pointer, align=4)
        return emit.ir.fadd(old, one if old.type == one.type else emit.ir.fpext(one, old.type))

    return _storer(array, tile, add)


def _masked(emit: Emitter, access: str, result: Any, count: Any, before: list[Any], after: list[Any]) -> Any:
    tile = emit.tile
    positions = ir.VectorType(INT32, tile.lanes)(list(range(tile.lanes)))
    mask = emit.ir.icmp_signed("<", positions, emit.splat(emit.ir.trunc(count, INT32)))
    name = f"llvm.masked.{access}.v{tile.lanes}f{tile.bits}.p0"
    return emit.call(name, result, *before, INT32(4), mask, *after)


@operation
def load_first(_: Any, array: Any, i: Any, j: Any, count: Any) -> Any:
    """One vector of which only the first `count` values are read; the others are zero."""
    tile = TileType(array.dtype)

    def body(emit: Emitter, values: Any, i: Any, j: Any, count: Any) -> Any:
        pointers = _pointers(emit, array, values, i, j)
        return emit.pack([_masked(emit, "load", tile.floats, count, pointers, [emit.constant(0)])])

    return _coded(tile(array, _INDEX, _INDEX, _INDEX), tile, body)


@operation
def store_first(_: Any, array: Any, i: Any, j: Any, tile: Any, count: Any) -> Any:
    """Write no more than the first `count` values of one vector."""

    def body(emit: Emitter, values: Any, i: Any, j: Any, value: Any, count: Any) -> None:
        (pointer,), (one,) = _pointers(emit, array, values, i, j), emit.unpack(value)
        # Masked stores are slow on some CPUs, so whole vectors avoid them.
        with emit.ir.if_else(emit.ir.icmp_signed(">=", count, count.type(tile.lanes))) as (whole, part):
            with whole:
                emit.ir.store(one, pointer, align=4)
            with part:
                _masked(emit, "store", ir.VoidType(), count, [one, pointer], [])

    return _coded(types.none(array, _INDEX, _INDEX, TileType(array.dtype), _INDEX), tile, body)


@operation
def prefetch(_: Any, array: Any, i: Any, j: Any) -> Any:
    """Ask for `array[i, j]` to be brought into the cache. The position may lie outside the array."""

    def body(emit: Emitter, *args: Any) -> None:
        pointer = emit.ir.bitcast(emit.address(array, *args), ir.IntType(8).as_pointer())
        emit.call("llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(2), INT32(1))

    return _coded(types.none(array, _INDEX, _INDEX), TileType(array.dtype), body)


def _reduction(tile: TileType, combine: Callable[[Emitter, Any, Any], Any]) -> Any:
    def body(emit: Emitter, value: Any) -> Any:
        result = reduce(lambda a, b: combine(emit, a, b), emit.unpack(value))
        for half in (1 << power for power in reversed(range(tile.lanes.bit_length() - 1))):
            result = combine(
                emit, result, emit.shuffle(result, result, [i ^ half for i in range(tile.lanes)])
            )
        return emit.ir.extract_element(result, INT32(0))

    return _coded(tile.dtype(tile), tile, body)


@operation
def total(_: Any, tile: Any) -> Any:
    """The sum of all of a tile."""
    return _reduction(tile, lambda emit, a, b: emit.ir.fadd(a, b))


@operation
def largest(_: Any, tile: Any) -> Any:
    """The maximum of all of a tile."""
    return _reduction(tile, lambda emit, a, b: emit.choose(">", a, b))


@operation
def set_lanes(_: Any, mask: Any) -> Any:
    """The result of comparing one row as an integer: bit i is set where column i is true."""

    def body(emit: Emitter, value: Any) -> Any:
        word = ir.IntType(64)
        parts = [emit.ir.bitcast(emit.is_set(one), ir.IntType(mask.lanes)) for one in emit.unpack(value)]
        shifted = [
            emit.ir.shl(emit.ir.zext(part, word), word(i * mask.lanes)) for i, part in enumerate(parts)
        ]
        return reduce(emit.ir.or_, shifted)

    return _coded(types.int64(mask), mask, body) if mask.rows == 1 else None


@operation
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


@operation
def preceding(_: Any, before: Any, current: Any) -> Any:
    """One vector moved up a lane, with the last lane of `before` coming in."""

    def body(emit: Emitter, *values: Any) -> Any:
        (a,), (b,) = map(emit.unpack, values)
        return emit.pack([emit.shuffle(a, b, list(range(current.lanes - 1, 2 * current.lanes - 1)))])

    return _coded(current(before, current), current, body)


@operation
def overlapping(_: Any, signal: Any, hop: Any) -> Any:
    """A 2-D view of a 1-D array, whose row i starts at `signal[i * hop]`. Its shape means nothing."""
    kind = signal.copy(ndim=2, layout="A")

    def generate(context: Any, builder: Any, _: Any, args: list[Any]) -> Any:
        source, view = (
            context.make_array(signal)(context, builder, args[0]),
            context.make_array(kind)(context, builder),
        )
        size = context.get_constant(_INDEX, signal.dtype.bitwidth // 8)
        view.data, view.strides = source.data, cgutils.pack_array(builder, [builder.mul(args[1], size), size])
        return view._getvalue()

    return kind(signal, _INDEX), generate
