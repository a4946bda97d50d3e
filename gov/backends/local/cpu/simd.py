"""Vectors of float32 lanes as numba values. LLVM lowers them to whatever the processor has.

Arrays are contiguous and addressed by flat index, with no bounds check. A uint16 array holds
bfloat16 bits. numba's cache does not notice edits to this file or to block.py: delete
`__pycache__` after one.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
I32 = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(I32, LANES)

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
kernel: Any = njit(**_OPTIONS)
# Without reference counts, which threads would fight over. Such a function cannot allocate.
inner: Any = njit(**_OPTIONS, _nrt=False, forceinline=True)  # type: ignore[call-overload]
parallel_kernel: Any = njit(**_OPTIONS, parallel=True)


class _LanesType(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"lanes{count}")


@register_model(_LanesType)
def _model(manager: Any, kind: _LanesType) -> Any:
    return models.PrimitiveModel(manager, kind, ir.VectorType(ir.FloatType(), kind.count))


_lanes = _LanesType(LANES)


def call(builder: Any, name: str, result: Any, *args: Any, fast: bool = False) -> Any:
    """Call the LLVM intrinsic `name`."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, args, fastmath=("reassoc", "nnan") if fast else ())


def broadcast(builder: Any, value: Any, count: int = LANES) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(I32, count)(None))


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def read(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def write(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def fetch(builder: Any, pointer: Any) -> None:
    """Start bringing a line into the second-level cache. Any address is safe."""
    byte = builder.bitcast(pointer, cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, I32(0), I32(2), I32(1))


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, "llvm.fmuladd.v16f32", FLOATS, a, b, c)


def _like(value: Any, element: Any) -> Any:
    return ir.VectorType(element, value.type.count)


def _pick(builder: Any, a: Any, b: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(I32, len(lanes))(list(lanes)))


def _load(_: Any, array: Any, index: Any, width: Any = None) -> Any:
    """Sixteen lanes, or sixteen for each item of the tuple `width`."""
    count = LANES * (len(width) if isinstance(width, types.BaseTuple) else 1)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = address(context, builder, array, *args[:2])
        value = read(builder, pointer, ir.VectorType(context.get_data_type(array.dtype), count))
        ints, floats = _like(value, I32), _like(value, ir.FloatType())
        if array.dtype == types.uint16:
            return builder.bitcast(builder.shl(builder.zext(value, ints), ints(16)), floats)
        return builder.sitofp(value, floats) if array.dtype == types.int32 else value

    return _LanesType(count)(array, types.intp, width or types.Omitted(None)), emit


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        value, ints = args[2], _like(args[2], I32)
        if array.dtype == types.uint16:  # round to nearest, ties to even
            bits = builder.bitcast(value, ints)
            odd = builder.and_(builder.lshr(bits, ints(16)), ints(1))
            bits = builder.lshr(builder.add(builder.add(bits, ints(0x7FFF)), odd), ints(16))
            value = builder.trunc(bits, _like(value, ir.IntType(16)))
        elif array.dtype == types.int8:
            whole = call(builder, f"llvm.rint.v{ints.count}f32", value.type, value)
            value = builder.trunc(builder.fptosi(whole, ints), _like(value, ir.IntType(8)))
        write(builder, address(context, builder, array, *args[:2]), value)

    return types.void(array, types.intp, value), emit


def _pair(_: Any, array: Any, value: Any) -> Any:
    """Return the lanes in the order in which `load_paired` expects them in `array`."""
    half = value.count // 2
    order = [i // 2 + i % 2 * half for i in range(value.count)]

    def emit(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        return _pick(builder, args[1], args[1], order) if array.dtype == types.uint16 else args[1]

    return value(array, value), emit


def _load_paired(context: Any, array: Any, index: Any, width: Any) -> Any:
    """Load in half the instructions, from words that hold a bfloat16 of each half of the lanes."""
    count = LANES * len(width)
    signature, plain = _load(context, array, index, width)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.VectorType(I32, count // 2)
        words = read(builder, address(context, builder, array, *args[:2]), kind)
        halves = builder.shl(words, kind(16)), builder.and_(words, kind(-(1 << 16)))
        bits = _pick(builder, *halves, range(count))
        return builder.bitcast(bits, _like(bits, ir.FloatType()))

    return signature, emit if array.dtype == types.uint16 else plain


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        fetch(builder, address(context, builder, array, *args))

    return types.void(array, types.intp), emit


def _unary(emit: Callable[..., Any], result: Any = None, argument: Any = None) -> Any:
    def typed(_: Any, a: Any) -> Any:
        return (result or a)(argument or a), lambda _c, builder, _s, args: emit(builder, *args)

    return intrinsic(typed)


def _binary(emit: Callable[..., Any]) -> Any:
    """Return an operation on lanes, whose right side may be one number for every lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = args
        if not isinstance(signature.args[1], _LanesType):
            number = context.cast(builder, b, signature.args[1], types.float32)
            b = broadcast(builder, number, a.type.count)
        return emit(builder, a, b)

    return intrinsic(lambda _, a, b: (a(a, b), lower))


def _define(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda build, a, b: getattr(build, instruction)(a, b, flags=("contract",)))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _LanesType) else None)


def _hadamard(builder: Any, value: Any) -> Any:
    for bit in (1, 2, 4, 8):
        partner = builder.shuffle_vector(value, value, INTS([i ^ bit for i in range(LANES)]))
        signs = FLOATS([-1.0 if i & bit else 1.0 for i in range(LANES)])
        value = multiply_add(builder, value, signs, partner)
    return value


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _exp(builder: Any, x: Any) -> Any:
    """2^whole from the exponent bits times a Taylor series of the rest; saturates at e^±87."""
    x = builder.fneg(_maximum(builder, FLOATS(-87.0), builder.fneg(x)))
    x = _maximum(builder, FLOATS(-87.0), x)
    whole = call(builder, "llvm.rint.v16f32", FLOATS, builder.fmul(x, FLOATS(1 / math.log(2))))
    rest = multiply_add(builder, whole, FLOATS(-math.log(2)), x)
    series = FLOATS(1 / math.factorial(6))
    for power in reversed(range(6)):
        series = multiply_add(builder, series, rest, FLOATS(1 / math.factorial(power)))
    bits = builder.shl(builder.add(builder.fptosi(whole, INTS), INTS(127)), INTS(23))
    return builder.fmul(series, builder.bitcast(bits, FLOATS))


def _total(builder: Any, value: Any) -> Any:
    zero, name = ir.FloatType()(-0.0), f"llvm.vector.reduce.fadd.v{value.type.count}f32"
    return call(builder, name, zero.type, zero, value, fast=True)


def _dots(_: Any, query: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four lanes: the query's dot product with each key. Summed together, they share shuffles."""

    def emit(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        pick = functools.partial(_pick, builder)

        def products(key: Any) -> Any:
            sums = FLOATS(-0.0)
            for start in range(0, query.count, LANES):
                x, y = (pick(side, side, range(start, start + LANES)) for side in (args[0], key))
                sums = multiply_add(builder, x, y, sums)
            return sums

        def halve(x: Any, y: Any, run: int, count: int = LANES) -> Any:
            """Add each run of lanes to the next, giving x's sums and then y's."""
            low = [i for i in range(2 * count) if not i & run]
            return builder.fadd(pick(x, y, low), pick(x, y, [i + run for i in low]))

        w, x, y, z = map(products, args[1:])
        sums = halve(halve(w, x, 8), halve(y, z, 8), 4)
        sums = halve(sums, sums, 2, 8)
        return halve(sums, sums, 1, 4)

    return _LanesType(4)(query, a, b, c, d), emit


def _largest(builder: Any, value: Any) -> Any:
    return call(builder, "llvm.vector.reduce.fmax.v16f32", ir.FloatType(), value, fast=True)


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
pair: Any = intrinsic(_pair)
load_paired: Any = intrinsic(_load_paired)
dots: Any = intrinsic(_dots)
prefetch: Any = intrinsic(_prefetch)
splat = _unary(broadcast, _lanes, types.float32)
total = _unary(_total, types.float32)
largest = _unary(_largest, types.float32)
hadamard = _unary(_hadamard)
exp = _unary(_exp)
maximum = _binary(_maximum)
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return an uninitialised array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw: np.ndarray = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    array: np.ndarray = raw[start : start + size].view(dtype).reshape(shape)
    return array
