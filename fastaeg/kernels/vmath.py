"""Arithmetic on tiles. Operands broadcast as in NumPy, and scalars take the tile's dtype.

Importing this module gives tiles `+ - * /`, comparisons and `& |`. A comparison gives a mask: a tile
whose bits are all set where it holds, so `mask & x` is `x` there and 0 elsewhere.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from fastaeg.kernels.tile import INT32, Emitter, Operation, TileType, common_tile, elementwise, lane_by_lane

LN2 = math.log(2)
LOG2E = 1 / LN2

# Stands in for minus infinity, whose differences would be NaN.
NOTHING = -1e37

# By float width: stored mantissa bits, the exponent below which exp2 gives 0, and the lengths of the series.
_MANTISSA = {32: 23, 64: 52}
_UNDERFLOW = {32: -90.0, 64: -900.0}
_EXP_TERMS = {32: 7, 64: 13}
_LOG_TERMS = {32: 4, 64: 10}


def _define(rule: Operation, *operators: Operation) -> None:
    for python_operator in operators:
        type_callable(python_operator)(lambda _: lambda a, b: common_tile(a, b))
        for kinds in (TileType, TileType), (TileType, types.Number), (types.Number, TileType):
            lower_builtin(python_operator, *kinds)(lane_by_lane(rule))


def _comparison(symbol: str) -> Operation:
    return lambda e, a, b: e.as_floats(e.ir.sext(e.ir.fcmp_ordered(symbol, a, b), e.tile.integers))


_define(lambda e, a, b: e.ir.fadd(a, b), operator.add, operator.iadd)
_define(lambda e, a, b: e.ir.fsub(a, b), operator.sub, operator.isub)
_define(lambda e, a, b: e.ir.fmul(a, b), operator.mul, operator.imul)
_define(lambda e, a, b: e.ir.fdiv(a, b), operator.truediv)
_define(lambda e, a, b: e.as_floats(e.ir.and_(e.as_integers(a), e.as_integers(b))), operator.and_)
_define(lambda e, a, b: e.as_floats(e.ir.or_(e.as_integers(a), e.as_integers(b))), operator.or_)
_define(_comparison("<"), operator.lt)
_define(_comparison("<="), operator.le)
_define(_comparison(">"), operator.gt)
_define(_comparison(">="), operator.ge)


@elementwise
def fma(emit: Emitter, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the CPU can."""
    return emit.math("fmuladd", a, b, c)


@elementwise
def maximum(emit: Emitter, a: Any, b: Any) -> Any:
    """The larger; `b` if either is NaN."""
    return emit.choose(">", a, b)


@elementwise
def minimum(emit: Emitter, a: Any, b: Any) -> Any:
    """The smaller; `b` if either is NaN."""
    return emit.choose("<", a, b)


@elementwise
def where(emit: Emitter, mask: Any, a: Any, b: Any) -> Any:
    return emit.ir.select(emit.is_set(mask), a, b)


@elementwise
def sqrt(emit: Emitter, x: Any) -> Any:
    return emit.math("sqrt", x)


@elementwise
def absolute(emit: Emitter, x: Any) -> Any:
    return emit.math("fabs", x)


def _rounder(emit: Emitter) -> Any:
    """Adding this rounds a small number and leaves the integer in the low bits, on any CPU."""
    return emit.constant(1.5 * 2 ** _MANTISSA[emit.tile.bits])


@elementwise
def nearest(emit: Emitter, x: Any) -> Any:
    """The nearest integer, for |x| below 2**22."""
    return emit.ir.fsub(emit.ir.fadd(x, _rounder(emit)), _rounder(emit))


def _polynomial(emit: Emitter, x: Any, coefficients: list[float]) -> Any:
    result = emit.constant(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = emit.math("fmuladd", result, x, emit.constant(coefficient))
    return result


@elementwise
def exp2(emit: Emitter, x: Any) -> Any:
    """2**x to 3 units in the last place, for results that do not overflow.

    Exactly 0 below 2**-90 (float32) or 2**-900 (float64), so that no subnormal number slows what follows.
    """
    bits, rounder = emit.tile.bits, _rounder(emit)
    whole = emit.ir.fadd(x, rounder)
    fraction = emit.ir.fsub(x, emit.ir.fsub(whole, rounder))
    series = _polynomial(emit, fraction, [LN2**n / math.factorial(n) for n in range(_EXP_TERMS[bits])])
    exponent = emit.ir.shl(emit.as_integers(whole), emit.integer(_MANTISSA[bits]))
    power = emit.as_floats(emit.ir.add(emit.as_integers(series), exponent))
    return emit.ir.select(
        emit.ir.fcmp_ordered(">", x, emit.constant(_UNDERFLOW[bits])), power, emit.constant(0)
    )


@elementwise
def log2(emit: Emitter, x: Any) -> Any:
    """The base-2 logarithm of a positive normal number, to 4 units in the last place."""
    bits, one = emit.tile.bits, emit.constant(1)
    shift = emit.integer(_MANTISSA[bits])
    root_half = int(np.array(math.sqrt(0.5), f"float{bits}").view(f"int{bits}"))
    exponent = emit.ir.ashr(emit.ir.sub(emit.as_integers(x), emit.integer(root_half)), shift)
    mantissa = emit.as_floats(emit.ir.sub(emit.as_integers(x), emit.ir.shl(exponent, shift)))
    # log(m) = 2 atanh(s), and |s| < 0.172 for m between sqrt(1/2) and sqrt(2).
    s = emit.ir.fdiv(emit.ir.fsub(mantissa, one), emit.ir.fadd(mantissa, one))
    series = _polynomial(emit, emit.ir.fmul(s, s), [2 * LOG2E / (2 * n + 1) for n in range(_LOG_TERMS[bits])])
    if bits == 64:
        exponent = emit.ir.trunc(exponent, ir.VectorType(INT32, emit.tile.lanes))
    return emit.math("fmuladd", series, s, emit.ir.sitofp(exponent, emit.tile.floats))
