"""Linear layers whose weights are packed once, as int8 or bfloat16, for the block kernel."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from numba import prange
from numba.core.codegen import get_host_cpu_features

from gov.backends.local.cpu.block import block, block_shape
from gov.backends.local.cpu.simd import (
    LANES,
    aligned,
    hadamard,
    inner,
    largest,
    load,
    maximum,
    parallel_kernel,
    splat,
    store,
    total,
)
from gov.backends.local.cpu.threads import kernel_threads
from gov.backends.local.llama import is_plain_linear

ROTATION = 64  # widths must be a multiple of this
_AHEAD = 8192  # bytes of weights that a lone block fetches ahead, to cover the memory's latency


@functools.cache
def operand_types(precision: str) -> tuple[str, str] | None:
    """Return the dtypes of activations and weights here, or None if there is no kernel."""
    features = set((numba.config.CPU_FEATURES or get_host_cpu_features()).split(","))
    # The usual switch for running torch as on an older processor holds for these kernels too.
    if os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper().startswith("AVX2"):
        features = {feature for feature in features if "avx512" not in feature}
    if precision == "bfloat16":
        return ("uint16", "uint16") if "+avx512bf16" in features else ("float32", "uint16")
    if "+avx512vnni" in features:
        return "int8", "uint8"
    return ("int8", "int8") if "+avx2" in features else None


def can_pack(module: Any) -> bool:
    return is_plain_linear(module) and module.in_features % ROTATION == 0


def as_array(tensor: torch.Tensor) -> np.ndarray:
    """Return a tensor as the kernels read it: bfloat16 as its bits, all else as float32."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor.float()).numpy()


@inner
def _quantise(x: Any, row: int, out: Any, at: int, rotated: Any) -> tuple[float, Any]:
    """Write a row as int8; give its scale and its sum.

    A few huge activations would use up the whole range and corrupt the entropy. A Hadamard
    rotation spreads them out, and cancels in the product because the weights get it too.
    """
    width, top = x.shape[1], splat(1e-30)
    for i in range(0, width, ROTATION):
        j = row * width + i
        a, b = hadamard(load(x, j)), hadamard(load(x, j + 16))
        c, d = hadamard(load(x, j + 32)), hadamard(load(x, j + 48))
        a, b, c, d = a + b, a - b, c + d, c - d
        for k, part in enumerate((a + c, b + d, a - c, b - d)):
            store(rotated, i + k * LANES, part)
            top = maximum(top, maximum(part, splat(0) - part))
    scale, added = largest(top) / 127, np.int32(0)
    for i in range(0, width, LANES):
        store(out, at * width + i, load(rotated, i) * splat(1 / scale))
        top = top + load(rotated, i) * splat(0)  # NaN has no int8 form: carry it in the scale
    for i in range(width):
        added += out[at, i]
    return scale / 8 + total(top) * 0, added  # the unscaled rotation lengthens a row 8 times


@inner
def _copy(x: Any, row: int, out: Any, at: int) -> None:
    for i in range(0, x.shape[1], LANES):
        store(out, at * x.shape[1] + i, load(x, row * x.shape[1] + i))


@parallel_kernel
def _pack(weight: Any, panels: Any, scales: Any, like: Any, flip: int) -> None:
    """Fill panels (panel, step, column) of words from weight (outputs, inputs)."""
    count, steps, columns = panels.shape
    for panel in prange(count):
        rows = np.empty((columns, weight.shape[1]), like.dtype)
        rotated = np.empty(weight.shape[1], np.float32)
        for column in range(columns):
            row = panel * columns + column
            if like.itemsize == 1:
                scales[row] = _quantise(weight, row, rows, column, rotated)[0]
            else:
                _copy(weight, row, rows, column)
        words = rows.view(np.uint32)
        for first in range(0, steps, LANES):
            for column in range(columns):
                for step in range(first, first + LANES):
                    panels[panel, step, column] = words[column, step] ^ flip


@parallel_kernel
def _product(x: Any, layer: Any, left_like: Any, sum_like: Any, most: int, offset: int) -> Any:
    weights, scales, bias = layer
    rows, width = x.shape
    panels, steps, columns, word = weights.shape
    left = np.empty((rows, width), left_like.dtype)
    row_scales, row_sums = np.empty(rows, np.float32), np.empty(rows, np.int32)
    for row in prange(rows):
        if left_like.itemsize == 1:
            scale, added = _quantise(x, row, left, row, np.empty(width, np.float32))
            row_scales[row], row_sums[row] = scale, -offset * added
        else:
            _copy(x, row, left, row)
            row_scales[row], row_sums[row] = 1, 0
    out = np.empty((rows, panels * columns), np.float32)
    blocks, stride = -(-rows // most), columns * word
    pace = -(-stride // blocks)
    # Steps a block call. Its weights stay cached while every row passes over them, and a few
    # rows wait on memory, which shorter calls keep busier.
    chunk = 64 if rows <= 16 else 256
    for index in prange(panels):
        panel = np.intp(index)
        sums = np.empty((rows, columns), sum_like.dtype)
        for row in range(rows):
            for column in range(columns):
                sums[row, column] = row_sums[row]
        for first in range(0, steps, chunk):
            count, start = min(chunk, steps - first), (panel * steps + first) * stride
            # Each block fetches its share of the next weights, so memory and arithmetic overlap.
            ahead = start + (count * stride if blocks > 1 else _AHEAD // weights.itemsize)
            for part in range(blocks):
                top, bottom = part * rows // blocks, (part + 1) * rows // blocks
                walk = (top * width + first * word, width, word)
                stream = (start, ahead + part * count * pace, pace)
                block(left, walk, weights, stream, sums, top * columns, bottom - top, count)
        for row in range(rows):
            for column in range(0, columns, LANES):
                at = panel * columns + column
                scaled = load(sums, row * columns + column) * splat(row_scales[row])
                store(out, row * out.shape[1] + at, scaled * load(scales, at) + load(bias, at))
    return out


class PackedLinear(torch.nn.Module):
    """One or more linear layers on the same input, with their outputs side by side."""

    @kernel_threads()
    def __init__(self, layers: Sequence[Any], precision: str) -> None:
        super().__init__()
        types = operand_types(precision)
        assert types is not None
        most, columns = block_shape(*types)
        word = 4 // np.dtype(types[1]).itemsize
        self.outputs = sum(layer.out_features for layer in layers)
        count = -(-self.outputs // columns)
        weights = aligned((count, layers[0].in_features // word, columns, word), types[1])
        scales, bias = np.ones(count * columns, np.float32), np.zeros(count * columns, np.float32)
        # VNNI multiplies signed by unsigned bytes: weights gain 128, which each sum gives back.
        offset = 128 if types[1] == "uint8" else 0
        like, start = np.empty(0, np.int8 if precision == "int8" else np.uint16), 0
        for layer in layers:
            weight = as_array(layer.weight)
            if layer.bias is not None:
                bias[start : start + len(weight)] = layer.bias.detach().float().numpy()
            if spare := -len(weight) % columns:
                assert layer is layers[-1]
                weight = np.pad(weight, ((0, spare), (0, 0)))
            panels = weights.view(np.uint32)[start // columns : (start + len(weight)) // columns]
            words = panels.reshape(panels.shape[:3])
            _pack(weight, words, scales[start:], like, offset * 0x01010101)
            start += len(weight)
        sums = np.empty(0, np.int32 if precision == "int8" else np.float32)
        self._arguments = ((weights, scales, bias), np.empty(0, types[0]), sums, most, offset)

    def product(self, x: np.ndarray) -> np.ndarray:
        """Map (tokens, inputs) to (tokens, outputs rounded up to a whole panel), in float32."""
        out: np.ndarray = _product(x, *self._arguments)
        return out

    @kernel_threads()
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        out = torch.from_numpy(self.product(as_array(x.flatten(0, -2).float())))
        return out[:, : self.outputs].reshape(*x.shape[:-1], self.outputs)
