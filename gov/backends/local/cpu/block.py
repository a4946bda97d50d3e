"""The innermost loop of every matrix product: a block of sums that stays in registers.

Operands are read as 32-bit words: one float32, two bfloat16 or four int8. The two arrays' types
choose the instruction, so they also key numba's cache.

    left     right    instruction
    int8     uint8    AVX-512 VNNI
    int8     int8     AVX2
    uint16   uint16   AVX-512 BF16
    float32  uint16   any processor; the right side is widened in registers
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gov.backends.local.cpu import simd
from gov.backends.local.cpu.simd import FLOATS, I32, INTS, LANES

_I64 = ir.IntType(64)
_BYTES = ir.VectorType(ir.IntType(8), 32)
_SHORTS = ir.VectorType(ir.IntType(16), 16)
_HALF = ir.VectorType(I32, 8)


class _Bfloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Bfloat)

    def __hash__(self) -> int:
        return hash(_Bfloat)


def _vnni(builder: Any, sums: Any, left: list[Any], right: Any) -> Any:
    return simd.call(builder, "llvm.x86.avx512.vpdpbusd.512", INTS, sums, right, left[0])


def _avx2(builder: Any, sums: Any, left: list[Any], right: Any) -> Any:
    def half(words: Any, start: int) -> Any:
        chosen = builder.shuffle_vector(words, words, _HALF(list(range(start, start + 8))))
        return builder.bitcast(chosen, _BYTES)

    # Moving the left side's sign to the right keeps each pair's sum below 2^15: no saturation.
    signs, halves = half(left[0], 0), []
    size = simd.call(builder, "llvm.x86.avx2.psign.b", _BYTES, signs, signs)
    for start in (0, 8):
        signed = simd.call(builder, "llvm.x86.avx2.psign.b", _BYTES, half(right, start), signs)
        pairs = simd.call(builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS, size, signed)
        halves.append(simd.call(builder, "llvm.x86.avx2.pmadd.wd", _HALF, pairs, _SHORTS(1)))
    return builder.add(sums, builder.shuffle_vector(*halves, INTS(list(range(LANES)))))


def _bf16(builder: Any, sums: Any, left: list[Any], right: Any) -> Any:
    pairs = [builder.bitcast(side, ir.VectorType(_Bfloat(), 32)) for side in (right, left[0])]
    return simd.call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, sums, *pairs)


def _float(builder: Any, sums: Any, left: list[Any], right: Any) -> Any:
    sides = [builder.bitcast(side, FLOATS) for side in (left[0], right)]
    return simd.multiply_add(builder, sides[0], sides[1], sums)


def _widened(builder: Any, sums: Any, left: list[Any], right: Any) -> Any:
    sums = _float(builder, sums, left[:1], builder.shl(right, INTS(16)))
    return _float(builder, sums, left[1:], builder.and_(right, INTS(-(1 << 16))))


# instruction, most rows, vectors a row: as many sums as that processor has registers for
_VARIANTS = {
    ("int8", "uint8"): (_vnni, 6, 4),
    ("int8", "int8"): (_avx2, 4, 1),
    ("uint16", "uint16"): (_bf16, 6, 4),
    ("float32", "uint16"): (_widened, 4, 1),
}


def block_shape(left: str, right: str) -> tuple[int, int]:
    """Return the most rows, and the columns, of one block for these dtypes."""
    _, rows, vectors = _VARIANTS[left, right]
    return rows, vectors * LANES


def _block(
    _: Any, left: Any, walk: Any, right: Any, stream: Any, out: Any, at: Any, rows: Any, steps: Any
) -> Any:
    """out[at:] (rows × columns) += left (rows × steps) @ right (steps × columns).

    `walk` is the left side's (start, row stride, step stride), in elements. `stream` is the right
    side's (start, where to prefetch from, how far the prefetch moves each step).
    """
    dot, most, vectors = _VARIANTS[left.dtype.name, right.dtype.name]
    sum_type = INTS if out.dtype == types.int32 else FLOATS
    words = 2 if dot is _widened else 1
    line = 512 // right.dtype.bitwidth

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        start, row_stride, step_stride = cgutils.unpack_tuple(builder, args[1])
        origin, ahead, pace = cgutils.unpack_tuple(builder, args[3])
        a = simd.address(context, builder, left, args[0], start)
        b = simd.address(context, builder, right, args[2], origin)
        c = simd.address(context, builder, out, args[4], args[5])
        future = simd.address(context, builder, right, args[2], ahead)

        def move(pointer: Any, count: Any, stride: Any) -> Any:
            return builder.gep(pointer, [builder.mul(count, stride)])

        def run(height: int) -> None:
            homes = [builder.gep(c, [_I64(i * LANES)]) for i in range(height * vectors)]
            sums = [
                cgutils.alloca_once_value(builder, simd.read(builder, h, sum_type)) for h in homes
            ]
            with cgutils.for_range(builder, args[7]) as loop:
                here = move(b, loop.index, _I64(vectors * line))
                columns = [builder.gep(here, [_I64(v * line)]) for v in range(vectors)]
                columns = [simd.read(builder, column, INTS) for column in columns]
                for v in range(vectors):
                    share = builder.sdiv(builder.mul(pace, _I64(v)), _I64(vectors))
                    simd.fetch(builder, builder.gep(move(future, loop.index, pace), [share]))
                for row in range(height):
                    cell = move(move(a, _I64(row), row_stride), loop.index, step_stride)
                    cells = [
                        simd.read(builder, builder.gep(cell, [_I64(w)]), I32) for w in range(words)
                    ]
                    spread = [simd.broadcast(builder, word) for word in cells]
                    for held, column in zip(sums[row * vectors :], columns, strict=False):
                        builder.store(dot(builder, builder.load(held), spread, column), held)
            for home, held in zip(homes, sums, strict=True):
                simd.write(builder, home, builder.load(held))

        for height in range(1, most + 1):
            with builder.if_then(builder.icmp_signed("==", args[6], _I64(height))):
                run(height)

    triple, whole = types.UniTuple(types.intp, 3), types.intp
    return types.void(left, triple, right, triple, out, whole, whole, whole), emit


block: Any = intrinsic(_block)
