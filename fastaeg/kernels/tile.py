"""The tile: a small matrix that lives in vector registers, as a Numba type.

A tile has `rows` x `vectors` LLVM vectors of one float type. `simd` and `vmath` define what kernels can
do with it, using the tools here. All of it is portable LLVM IR.
"""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from fastaeg.kernels.target import VECTOR_BYTES

# In annotations of compiled code. Numba, not mypy, checks how tiles are used.
Tile: TypeAlias = Any
Operation: TypeAlias = Callable[..., Any]

INT32 = ir.IntType(32)


class TileType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, rows: int = 1, vectors: int = 1) -> None:
        self.dtype, self.rows, self.vectors = dtype, rows, vectors
        self.bits: int = dtype.bitwidth
        self.lanes = 8 * VECTOR_BYTES // self.bits
        self.floats = ir.VectorType(ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.lanes)
        self.integers = ir.VectorType(ir.IntType(self.bits), self.lanes)
        self.registers = ir.ArrayType(self.floats, rows * vectors)
        super().__init__(name=f"Tile({dtype}, {rows}, {vectors})")

    def places(self) -> list[tuple[int, int]]:
        return [(row, vector) for row in range(self.rows) for vector in range(self.vectors)]


@register_model(TileType)
class _TileModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, tile: TileType) -> None:
        super().__init__(manager, tile, tile.registers)


class Emitter:
    """Writes the LLVM instructions of one operation on tiles of type `tile`."""

    def __init__(self, context: Any, builder: Any, tile: TileType) -> None:
        self.context, self.ir, self.tile = context, builder, tile

    def pack(self, vectors: list[Any]) -> Any:
        return cgutils.pack_array(self.ir, vectors)

    def unpack(self, value: Any) -> list[Any]:
        return list(cgutils.unpack_tuple(self.ir, value))

    def constant(self, value: float) -> Any:
        return self.tile.floats([float(value)] * self.tile.lanes)

    def integer(self, value: int) -> Any:
        return self.tile.integers([value] * self.tile.lanes)

    def as_integers(self, vector: Any) -> Any:
        return self.ir.bitcast(vector, self.tile.integers)

    def as_floats(self, vector: Any) -> Any:
        return self.ir.bitcast(vector, self.tile.floats)

    def shuffle(self, a: Any, b: Any, order: list[int]) -> Any:
        return self.ir.shuffle_vector(a, b, ir.VectorType(INT32, len(order))(order))

    def splat(self, scalar: Any) -> Any:
        first = self.ir.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, INT32(0))
        return self.shuffle(first, first, [0] * self.tile.lanes)

    def call(self, name: str, result: Any, *args: Any) -> Any:
        signature = ir.FunctionType(result, [arg.type for arg in args])
        return self.ir.call(cgutils.get_or_insert_function(self.ir.module, signature, name), args)

    def math(self, name: str, *vectors: Any) -> Any:
        return self.call(f"llvm.{name}.v{self.tile.lanes}f{self.tile.bits}", self.tile.floats, *vectors)

    def choose(self, comparison: str, a: Any, b: Any) -> Any:
        """Return `a` where `a comparison b` holds, else `b`."""
        return self.ir.select(self.ir.fcmp_ordered(comparison, a, b), a, b)

    def is_set(self, mask: Any) -> Any:
        return self.ir.icmp_signed("<", self.as_integers(mask), self.integer(0))

    def broadcast(self, kind: Any, value: Any) -> list[Any]:
        """Return the vectors of a scalar or a smaller tile, repeated to this tile's shape."""
        if not isinstance(kind, TileType):
            vector = self.splat(self.context.cast(self.ir, value, kind, self.tile.dtype))
            return [vector] * len(self.tile.places())
        vectors = self.unpack(value)
        return [vectors[r % kind.rows * kind.vectors + v % kind.vectors] for r, v in self.tile.places()]

    def address(self, kind: Any, array: Any, i: Any, j: Any) -> Any:
        """Point at `array[i, j]`, with no wrap-around. A 1-D array is a single row."""
        view = self.context.make_array(kind)(self.context, self.ir, array)
        indices = [i, j][-kind.ndim :]
        return cgutils.get_item_pointer(self.context, self.ir, kind, view, indices)

    def offset(self, index: Any, by: int) -> Any:
        return self.ir.add(index, index.type(by))


def common_tile(*kinds: Any) -> TileType | None:
    """Return the type that tiles and scalars broadcast to, as in NumPy; None if they do not."""
    tiles = [kind for kind in kinds if isinstance(kind, TileType)]
    if not tiles or not all(isinstance(kind, TileType | types.Number) for kind in kinds):
        return None
    rows, vectors = max(tile.rows for tile in tiles), max(tile.vectors for tile in tiles)
    fits = all(t.dtype == tiles[0].dtype and t.rows in (1, rows) and t.vectors in (1, vectors) for t in tiles)
    return TileType(tiles[0].dtype, rows, vectors) if fits else None


def lane_by_lane(rule: Operation) -> Operation:
    """Turn `rule(emit, *vectors)` into Numba code generation for whole tiles."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        emit = Emitter(context, builder, signature.return_type)
        operands = [emit.broadcast(kind, value) for kind, value in zip(signature.args, args, strict=True)]
        return emit.pack([rule(emit, *vectors) for vectors in zip(*operands, strict=True)])

    return generate


def elementwise(rule: Operation) -> Operation:
    """Turn `rule(emit, *vectors)` into a function of tiles and scalars that kernels can call."""

    def typed(*kinds: Any) -> Any:
        result = common_tile(*kinds)
        return result and (result(*kinds), lane_by_lane(rule))

    return variadic(typed, rule.__name__, rule.__code__.co_argcount - 1)


def variadic(typed: Operation, name: str, arity: int) -> Operation:
    """An `operation` of `arity` arguments from `typed(*kinds)`, whose own signature would not tell Numba."""

    def definition(_: Any, *kinds: Any) -> Any:
        return typed(*kinds)

    parameters = [Parameter(f"argument{i}", Parameter.POSITIONAL_OR_KEYWORD) for i in range(1 + arity)]
    definition.__dict__["__signature__"], definition.__name__ = Signature(parameters), name
    return operation(definition)


def operation(definition: Operation) -> Operation:
    """Numba's `intrinsic`, with constant integers visible while typing."""
    defined: Operation = intrinsic(prefer_literal=True)(definition)
    return defined
