"""Attention over the slot pool in Triton, for a pass that tiles.py laid out."""

# Triton gives a kernel's annotations a meaning of its own.
# mypy: disable-error-code="no-untyped-def"

import math
from typing import Any

import torch
import triton
import triton.language as tl

from gov.backends.local.attention import NO_WINDOW
from gov.backends.local.cuda.tiles import Layout
from gov.backends.local.storage import SlotStorage

_ROWS = 64  # query heads in a tile, over all its tokens: the height of Hopper's matrix instruction
_MOST_SPLITS = 16
_PROGRAMS = 256  # about two for each multiprocessor of a large card


def tile_tokens(group: int) -> int:
    """Tokens in a tile, where `group` query heads share a key."""
    return _ROWS // group


class TiledPass:
    """Stands in for `FlatPass`. Nothing here depends on the host, so a graph can replay it."""

    def __init__(self, layout: Layout, storage: SlotStorage) -> None:
        self.layout, self.storage = layout, storage

    def attend(
        self, layer: int, q: Any, k: Any, v: Any, scaling: float, window: int | None
    ) -> torch.Tensor:
        """Store k and v, then attend q. All are (tokens, heads, head size)."""
        cache = self.storage.store(layer, self.layout.own, k, v)
        return self.read(cache, q.to(cache.dtype).contiguous(), scaling, window).to(q.dtype)

    def read(self, cache: Any, q: torch.Tensor, scaling: float, window: int | None) -> torch.Tensor:
        """Attend a contiguous q to what is stored."""
        (tokens, heads, size), kv_heads, layout = q.shape, len(cache), self.layout
        group, wide = heads // kv_heads, max(triton.next_power_of_2(size), 16)
        tiles = triton.cdiv(tokens, tile_tokens(group))
        # A few tiles would leave most of the card idle, so each one's keys are shared out.
        splits = min(triton.next_power_of_2(triton.cdiv(_PROGRAMS, tiles * kv_heads)), _MOST_SPLITS)
        parts = q.new_empty((tokens * heads, splits, size), dtype=torch.float32)
        peaks, totals = (parts.new_empty(parts.shape[:2]) for _ in range(2))
        block = min(2**14 // (wide * q.element_size()), 64)  # to fit any card's shared memory
        _attend[tiles, kv_heads, splits](
            q, cache, layout.positions, layout.tiles, layout.keys, parts, peaks, totals,
            tokens, cache.stride(0), scaling * math.log2(math.e), window or NO_WINDOW,
            HEADS=heads, GROUP=group, SIZE=size, WIDE=wide, ROWS=_ROWS, KEYS=block,
            num_warps=8 if wide > 128 else 4, num_stages=2,
        )  # fmt: skip
        out, rows = torch.empty_like(q), max(4096 // (splits * wide), 1)
        _merge[(triton.cdiv(len(parts), rows),)](
            parts, peaks, totals, out, len(parts), SIZE=size, WIDE=wide, SPLITS=splits, ROWS=rows
        )
        return out


@triton.jit(do_not_specialize=["tokens", "window"])
def _attend(
    q, cache, positions, tiles, keys, parts, peaks, totals, tokens, head_stride, scale, window,
    HEADS: tl.constexpr, GROUP: tl.constexpr, SIZE: tl.constexpr, WIDE: tl.constexpr,
    ROWS: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    """Compute a running base-2 softmax of one tile and key head, over one share of its keys."""
    tile, kv_head, split = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    splits = tl.num_programs(2)
    lane, column = tl.arange(0, ROWS), tl.arange(0, WIDE)[None, :]
    token = tile * (ROWS // GROUP) + lane // GROUP
    live = (lane < ROWS // GROUP * GROUP) & (token < tokens)
    row = token * HEADS + kv_head * GROUP + lane % GROUP
    query = tl.load(q + row[:, None] * SIZE + column, live[:, None] & (column < SIZE), 0.0)
    horizon = tl.load(positions + token, live, 0) - window

    begin, end = tl.load(tiles + 2 * tile), tl.load(tiles + 2 * tile + 1)
    share = tl.cdiv(end - begin, splits * KEYS) * KEYS
    begin += split * share
    end = tl.minimum(end, begin + share)
    head = cache + kv_head.to(tl.int64) * head_stride
    peak = tl.full([ROWS], -1e30, tl.float32)  # finite, so that a row with no key gives no NaN
    total = tl.zeros([ROWS], tl.float32)
    summed = tl.zeros([ROWS, WIDE], tl.float32)
    for at in range(begin, end, KEYS):
        key = at + tl.arange(0, KEYS)
        listed = key < end
        slot = tl.load(keys + 4 * key, listed, 0).to(tl.int64)
        position = tl.load(keys + 4 * key + 1, listed, 0)
        first = tl.load(keys + 4 * key + 2, listed, 0)
        last = tl.load(keys + 4 * key + 3, listed, -1)
        home = head + slot[:, None] * (2 * SIZE) + column
        there = listed[:, None] & (column < SIZE)
        k, v = tl.load(home, there, 0.0), tl.load(home + SIZE, there, 0.0)
        seen = (first[None, :] <= token[:, None]) & (token[:, None] <= last[None, :])
        seen = seen & (position[None, :] > horizon[:, None])
        scores = tl.dot(query, tl.trans(k), input_precision="ieee") * scale
        scores = tl.where(seen, scores, float("-inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        total = total * fade + tl.sum(weights, 1)
        summed = tl.dot(weights.to(v.dtype), v, summed * fade[:, None], input_precision="ieee")
        peak = higher

    part = row * splits + split
    tl.store(peaks + part, peak, live)
    tl.store(totals + part, total, live)
    used = live & (total != 0)
    tl.store(parts + part[:, None] * SIZE + column, summed, used[:, None] & (column < SIZE))


@triton.jit(do_not_specialize=["rows"])
def _merge(
    parts, peaks, totals, out, rows,
    SIZE: tl.constexpr, WIDE: tl.constexpr, SPLITS: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    """Join the shares of each query head. Padding, which saw nothing, becomes zero."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    part, column = row * SPLITS + tl.arange(0, SPLITS)[None, :], tl.arange(0, WIDE)[None, :]
    peak, total = tl.load(peaks + part, row < rows, 0.0), tl.load(totals + part, row < rows, 0.0)
    there = (total != 0)[:, :, None] & (column < SIZE)[:, None, :]
    summed = tl.load(parts + part[:, :, None] * SIZE + column[:, None, :], there, 0.0)
    weight = tl.exp2(peak - tl.max(peak, 1)[:, None])
    whole = tl.sum(weight * total, 1)[:, None]
    mean = tl.sum(summed * weight[:, :, None], 1) / tl.where(whole == 0, 1.0, whole)
    tl.store(out + row * SIZE + column, mean, (row < rows) & (column < SIZE))
