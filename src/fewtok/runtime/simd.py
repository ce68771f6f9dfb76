"""Sixteen numbers at a time, for loops that LLVM will not vectorise unasked (gathers, running sums).

Lanes hold float32, int32 (which wraps) or truth values. `+ - * /`, `<` and `>` work on them, and a plain
number stands for sixteen copies of itself. LLVM maps them to the vector unit of the processor at hand.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from fewtok.runtime.intrinsics import I1, I32, call_llvm, in_every_lane, place, typed_operation

WIDTH = 16

Lanes = Any


class _LanesType(types.Type):
    def __init__(self, scalar: Any, element: Any) -> None:
        self.scalar, self.vector = scalar, ir.VectorType(element, WIDTH)
        super().__init__(name=f"lanes of {scalar}")


register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))

_FLOATS = _LanesType(types.float32, ir.FloatType())
_INTS = _LanesType(types.int32, I32)
_TRUTHS = _LanesType(types.boolean, I1)


def _holding(scalar: Any) -> _LanesType:
    return _FLOATS if isinstance(scalar, types.Float) else _INTS


def _indices(values: Any) -> Any:
    return ir.Constant(_INTS.vector, list(values))


@lower_cast(types.Number, _LanesType)
def _broadcast(context: Any, builder: Any, have: Any, want: _LanesType, value: Any) -> Any:
    return in_every_lane(builder, context.cast(builder, value, have, want.scalar), WIDTH)


def _alike(*given: Any) -> tuple[Any, ...]:
    """Result and arguments all have the type of the first argument that is lanes."""
    return (next(kind for kind in given if isinstance(kind, _LanesType)),) * (len(given) + 1)


def _add(builder: Any, left: Any, right: Any) -> Any:
    return (builder.fadd if left.type == _FLOATS.vector else builder.add)(left, right)


def _subtract(builder: Any, left: Any, right: Any) -> Any:
    return (builder.fsub if left.type == _FLOATS.vector else builder.sub)(left, right)


def _less(builder: Any, left: Any, right: Any) -> Any:
    return (builder.fcmp_ordered if left.type == _FLOATS.vector else builder.icmp_signed)("<", left, right)


def _define(symbol: Any, emit: Callable[..., Any], typing: Callable[..., tuple[Any, ...]] = _alike) -> None:
    """An operator between lanes, or between lanes and a number."""

    @type_callable(symbol)
    def _(_: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            has_lanes = isinstance(left, _LanesType) or isinstance(right, _LanesType)
            return typing(left, right)[0] if has_lanes else None

        return result

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        arguments = zip(given, signature.args, typing(*signature.args)[1:], strict=True)
        return emit(builder, *(context.cast(builder, *argument) for argument in arguments))

    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(symbol, *kinds)(generate)


def _compared(*given: Any) -> tuple[Any, ...]:
    return (_TRUTHS, *_alike(*given)[1:])


_define(operator.add, _add)
_define(operator.sub, _subtract)
_define(operator.mul, lambda builder, left, right: builder.fmul(left, right))
_define(operator.truediv, lambda builder, left, right: builder.fdiv(left, right))
_define(operator.lt, _less, _compared)
_define(operator.gt, lambda builder, left, right: _less(builder, right, left), _compared)


@typed_operation(_alike)
def least(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_less(builder, left, right), left, right)


@typed_operation(_alike)
def most(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_less(builder, right, left), left, right)


@typed_operation(lambda _: (_FLOATS, _FLOATS))
def floats(_: Any, value: Any) -> Any:
    """A number, in every lane."""
    return value


def _multiply_add(builder: Any, *values: Any) -> Any:
    return call_llvm(builder, f"llvm.fmuladd.v{WIDTH}f32", _FLOATS.vector, *values)


@typed_operation(lambda *_: (_FLOATS,) * 4)
def multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return _multiply_add(builder, left, right, addend)


@typed_operation(lambda _: (_FLOATS, _FLOATS))
def exp(builder: Any, value: Any) -> Any:
    """For values up to 80, as 2^n times a polynomial. Below -60 it is zero, so that nothing is denormal."""

    def lanes(number: float) -> Any:
        return ir.Constant(_FLOATS.vector, [number] * WIDTH)

    magic = lanes(1.5 * 2**23 + 127)  # adding it rounds to a whole number, and leaves 2^n's exponent bits
    rounded = _multiply_add(builder, value, lanes(1 / math.log(2)), magic)
    rest, series = _multiply_add(builder, builder.fsub(rounded, magic), lanes(-math.log(2)), value), lanes(0)
    for power in range(6, -1, -1):
        series = _multiply_add(builder, series, rest, lanes(1 / math.factorial(power)))
    scale = builder.shl(builder.bitcast(rounded, _INTS.vector), _indices([23] * WIDTH))
    result = builder.fmul(series, builder.bitcast(scale, _FLOATS.vector))
    return builder.select(_less(builder, value, lanes(-60)), lanes(0), result)


def _reduced(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for shift in (8, 4, 2, 1):
        others = _indices(lane ^ shift for lane in range(WIDTH))
        value = combine(value, builder.shuffle_vector(value, value, others))
    return builder.extract_element(value, I32(0))


@typed_operation(lambda _: (types.float32, _FLOATS))
def total(builder: Any, value: Any) -> Any:
    return _reduced(builder, value, builder.fadd)


@typed_operation(lambda _: (types.float32, _FLOATS))
def highest(builder: Any, value: Any) -> Any:
    return _reduced(builder, value, lambda a, b: builder.select(_less(builder, b, a), a, b))


@typed_operation(lambda _, value: (value, _TRUTHS, value))
def only_where(builder: Any, truths: Any, value: Any) -> Any:
    """`value` in the lanes that are true, zero in the others."""
    return builder.select(truths, value, ir.Constant(value.type, None))


@typed_operation(lambda _: (types.uint16, _TRUTHS))
def bits(builder: Any, truths: Any) -> Any:
    """Bit i says whether lane i is true."""
    return builder.bitcast(truths, ir.IntType(WIDTH))


@typed_operation(lambda: (_INTS,))
def lane_numbers(_: Any) -> Any:
    return _indices(range(WIDTH))


@typed_operation(lambda _: (_FLOATS, _INTS))
def as_floats(builder: Any, value: Any) -> Any:
    return builder.sitofp(value, _FLOATS.vector)


@typed_operation(lambda _: (_INTS, _FLOATS))
def as_ints(builder: Any, value: Any) -> Any:
    """Rounded toward zero; the caller keeps the values in range."""
    return builder.fptosi(value, _INTS.vector)


@typed_operation(_alike)
def running_sum(builder: Any, value: Any) -> Any:
    """Each lane plus all the lanes before it."""
    zero = ir.Constant(value.type, None)
    for shift in (1, 2, 4, 8):
        moved = builder.shuffle_vector(zero, value, _indices(range(WIDTH - shift, 2 * WIDTH - shift)))
        value = _add(builder, value, moved)
    return value


@typed_operation(_alike)
def last_lane(builder: Any, value: Any) -> Any:
    """The last lane, in every lane."""
    return builder.shuffle_vector(value, value, _indices([WIDTH - 1] * WIDTH))


@typed_operation(lambda base, _: (_holding(base.dtype), base, types.int64))
def load(builder: Any, base: Any, index: Any) -> Any:
    """`base[index:index + 16]`, from a pointer to float32, or to integers of at most 32 bits."""
    element = base.type.pointee
    value = builder.load(place(builder, base, index, ir.VectorType(element, WIDTH)), align=1)
    return builder.zext(value, _INTS.vector) if getattr(element, "width", 32) < 32 else value


@typed_operation(lambda base, *_: (types.none, base, types.int64, _holding(base.dtype)))
def store(builder: Any, base: Any, index: Any, value: Any) -> None:
    builder.store(value, place(builder, base, index, value.type), align=1)


@typed_operation(lambda base, *_: (types.none, base, types.int64, _FLOATS, _TRUTHS))
def store_where(builder: Any, base: Any, index: Any, value: Any, truths: Any) -> None:
    """Write the true lanes and leave the memory of the others alone, as another thread may own it."""
    target = place(builder, base, index, value.type)
    call_llvm(builder, f"llvm.masked.store.v{WIDTH}f32.p0", ir.VoidType(), value, target, I32(4), truths)


class _Addresses(ir.Instruction):
    """A `getelementptr` with a vector of indices, which llvmlite's builder cannot write."""

    def descr(self, text: list[str]) -> None:
        base, indices = (f"{value.type} {value.get_reference()}" for value in self.operands)
        text.append(f"getelementptr i32, {base}, {indices}\n")


@typed_operation(lambda base, _: (_holding(base.dtype), base, _INTS))
def gather(builder: Any, base: Any, indices: Any) -> Any:
    """`base[indices]`, from a pointer to 32-bit numbers."""
    addresses = _Addresses(builder.block, ir.VectorType(base.type, WIDTH), "getelementptr", [base, indices])
    builder._insert(addresses)
    result = ir.Constant(ir.VectorType(base.type.pointee, WIDTH), None)
    name = f"llvm.masked.gather.v{WIDTH}{base.type.pointee.intrinsic_name}.v{WIDTH}p0"
    return call_llvm(builder, name, result.type, addresses, I32(4), _TRUTHS.vector([1] * WIDTH), result)
