"""Machine operations for kernels: bare pointers, vector compares, bit counts, prefetches and atomics.

All are plain LLVM, which picks the instructions of the processor at hand (x86-64 or Arm, little-endian).
A pointer is indexed like an array, with no check for a negative index and no reference count, so the
array behind it must be an argument of the kernel that Python called. Indices count elements.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Pointer = Any
Word = Any  # an unsigned 64-bit integer; Numba makes it signed if it meets a plain int in + - * & | or ^

I1, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))


def operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """A `typed_operation` with one type of result. Plain integers arrive as 64 bits wide."""
    return typed_operation(
        lambda *given: (result, *(types.int64 if isinstance(kind, types.Integer) else kind for kind in given))
    )


def typed_operation(typing: Callable[..., tuple[Any, ...]]) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function for kernels.

    `typing(*given)` returns the result's type, then the type that each argument is converted to.
    """

    def wrap(emit: Callable[..., Any]) -> Any:
        def typed(_: Any, *given: Any) -> Any:
            result, *wanted = typing(*given)

            def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
                arguments = zip(cgutils.unpack_tuple(builder, packed[0]), given, wanted, strict=True)
                values = [context.cast(builder, value, have, want) for value, have, want in arguments]
                value = emit(builder, *values)
                return context.get_dummy_value() if result is types.none else value

            return result(types.StarArgTuple.from_types(given)), generate

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typed)

    return wrap


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def place(builder: Any, base: Any, index: Any, kind: Any) -> Any:
    """The address of `base[index]`, as a pointer to `kind`."""
    return builder.bitcast(builder.gep(base, [index]), kind.as_pointer())


def in_every_lane(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    first = builder.insert_element(empty, value, I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(I32, lanes), None))


@intrinsic
def _pointer(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def _pointer_to(_: Any, address: Any, element: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(element.instance_type)(types.int64, element), generate


@intrinsic
def _pointer_as(_: Any, base: Any, element: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(element.instance_type)(base, element), generate


@intrinsic
def _advance(_: Any, base: Any, count: Any) -> Any:
    return base(base, types.int64), lambda _, builder, __, values: builder.gep(values[0], [values[1]])


pointer: Callable[[Any], Pointer] = _pointer  # to the first element of a contiguous array
pointer_to: Callable[[int, Any], Pointer] = _pointer_to  # from an address and a NumPy integer type
pointer_as: Callable[[Pointer, Any], Pointer] = _pointer_as  # the same place, as another NumPy type
advance: Callable[[Pointer, int], Pointer] = _advance


@operation(types.uint64)
def word_at(builder: Any, base: Any, index: Any) -> Any:
    """The eight bytes that start at `base[index]`, the first one lowest."""
    return builder.load(place(builder, base, index, I64), align=1)


@operation(types.none)
def put_word(builder: Any, base: Any, index: Any, word: Any) -> None:
    builder.store(word, place(builder, base, index, I64), align=1)


@operation(types.none)
def copy_16_bytes(builder: Any, target: Any, to: Any, source: Any, start: Any) -> None:
    block = ir.VectorType(I8, 16)
    loaded = builder.load(place(builder, source, start, block), align=1)
    builder.store(loaded, place(builder, target, to, block), align=1)


@operation(types.none)
def copy_bytes(builder: Any, target: Any, source: Any, count: Any) -> None:
    ends = (builder.bitcast(end, I8.as_pointer()) for end in (target, source))
    cgutils.raw_memcpy(builder, *ends, count, 1)


@operation(types.uint64)
def bytes_between(builder: Any, text: Any, at: Any, low: Any, high: Any) -> Any:
    """Bit i says whether `low <= text[at + i] <= high`, for 64 bytes."""
    block = builder.load(place(builder, text, at, ir.VectorType(I8, 64)), align=1)
    floor, span = (in_every_lane(builder, builder.trunc(v, I8), 64) for v in (low, builder.sub(high, low)))
    return builder.bitcast(builder.icmp_unsigned("<=", builder.sub(block, floor), span), I64)


@operation(types.uint64)
def narrow_32(builder: Any, target: Any, to: Any, units: Any, at: Any) -> Any:
    """Copy the low bytes of 32 integers. Bit i says that `units[at + i]` is above 127."""
    wide, narrow = ir.VectorType(builder.load(builder.gep(units, [at])).type, 32), ir.VectorType(I8, 32)
    block = builder.load(place(builder, units, at, wide), align=1)
    builder.store(builder.trunc(block, narrow), place(builder, target, to, narrow), align=1)
    above = builder.icmp_unsigned(">", block, in_every_lane(builder, wide.element(127), 32))
    return builder.zext(builder.bitcast(above, I32), I64)


@operation(types.int64)
def least_of_16(builder: Any, values: Any, at: Any) -> Any:
    """The minimum of sixteen 32-bit integers, none of them negative."""
    block = builder.load(place(builder, values, at, ir.VectorType(I32, 16)), align=4)
    return builder.zext(call_llvm(builder, "llvm.vector.reduce.umin.v16i32", I32, block), I64)


@operation(types.int64)
def least_chosen_of_8(builder: Any, values: Any, at: Any, chosen: Any) -> Any:
    """The minimum of the 32-bit integers `values[at + i]` for which bit i of `chosen` is set, below 8."""
    block = builder.load(place(builder, values, at, ir.VectorType(I32, 8)), align=4)
    lanes = builder.bitcast(builder.trunc(chosen, I8), ir.VectorType(I1, 8))
    block = builder.select(lanes, block, in_every_lane(builder, I32(-1), 8))
    return builder.zext(call_llvm(builder, "llvm.vector.reduce.umin.v8i32", I32, block), I64)


@operation(types.int64)
def signed(builder: Any, value: Any) -> Any:
    """Any integer as an int64, the type of every index and length."""
    return value


@operation(types.int64)
def trailing_zeros(builder: Any, word: Any) -> Any:
    return builder.cttz(word, I1(0))


@operation(types.int64)
def leading_zeros(builder: Any, word: Any) -> Any:
    return builder.ctlz(word, I1(0))


@operation(types.int64)
def count_ones(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@operation(types.uint64)
def swap_bytes(builder: Any, word: Any) -> Any:
    return builder.bswap(word)


@operation(types.uint64)
def folded_product(builder: Any, left: Any, right: Any) -> Any:
    """The two halves of a 128-bit product, xored: every bit of it depends on every bit of both factors."""
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(left, wide), builder.zext(right, wide))
    return builder.xor(builder.trunc(product, I64), builder.trunc(builder.lshr(product, wide(64)), I64))


@operation(types.none)
def prefetch(builder: Any, base: Any, index: Any) -> None:
    read, every_level, data = I32(0), I32(3), I32(1)
    call_llvm(
        builder, "llvm.prefetch.p0", ir.VoidType(), place(builder, base, index, I8), read, every_level, data
    )


@operation(types.none)
def prefetch_once(builder: Any, base: Any, index: Any) -> None:
    """For data that is read once, and should push nothing else out of the processor's caches."""
    read, no_level, data = I32(0), I32(0), I32(1)
    call_llvm(
        builder, "llvm.prefetch.p0", ir.VoidType(), place(builder, base, index, I8), read, no_level, data
    )


@operation(types.uint64)
def load_acquire(builder: Any, words: Any, index: Any) -> Any:
    """Read a word, and see all that its writer wrote before `store_release`."""
    return builder.load_atomic(builder.gep(words, [index]), "acquire", 8)


@operation(types.none)
def store_release(builder: Any, words: Any, index: Any, value: Any) -> None:
    builder.store_atomic(value, builder.gep(words, [index]), "release", 8)


@operation(types.boolean)
def claim(builder: Any, words: Any, index: Any, value: Any) -> Any:
    """Set a word that is zero, atomically; false if it was not zero."""
    return builder.extract_value(builder.cmpxchg(builder.gep(words, [index]), I64(0), value, "monotonic"), 1)


@operation(types.int64)
def fetch_add(builder: Any, words: Any, index: Any, amount: Any) -> Any:
    """Add to a word atomically, and return what it held."""
    return builder.atomic_rmw("add", builder.gep(words, [index]), amount, "monotonic")
