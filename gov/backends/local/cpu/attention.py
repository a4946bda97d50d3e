"""Attention over slot lists. Sixteen queries at a time read the slots they share only once.

`width` is a tuple with one item for each sixteen numbers of a head. Its length is part of its
type, so a whole head is one value in registers.
"""

from typing import Any

import numpy as np
from numba import prange

from gov.backends.local.cpu.block import block
from gov.backends.local.cpu.simd import (
    LANES,
    exp,
    inner,
    kernel,
    largest,
    load,
    maximum,
    parallel_kernel,
    prefetch,
    splat,
    store,
    total,
)
from gov.backends.local.storage import PAGE

_NOTHING = np.float32(-1e30)  # the score of a slot that is not there
_CHUNK = 64  # shared slots widened to float32 at a time
_FEWEST = 4  # queries for which a shared pass beats one pass each


def attend(q: Any, k: Any, v: Any, cache: Any, layout: Any, scaling: float, window: int) -> Any:
    """Store k and v (tokens, kv heads, size), then attend q (tokens, heads, size).

    In `layout`, token t sees the `lengths[t]` slots from `slots[starts[t]]` on, the last being its
    own. Only the last axis of q, k and v need be contiguous.

    `cache` is used as (pages, kv heads, slots of a page, 2, size). With heads outermost, the first
    token would touch a huge page of memory for every head of every layer.
    """
    width = (0,) * (q.shape[2] // LANES)
    return _attend(q, k, v, cache.reshape(-1), layout, scaling, window, width)


@parallel_kernel
def _attend(
    q: Any, k: Any, v: Any, cache: Any, layout: Any, scaling: float, window: int, width: Any
) -> Any:
    numbers, starts, lengths = layout
    slots = _paged(numbers, k.shape[1])
    tokens, heads, size = q.shape
    group = heads // k.shape[1]
    shared, longest = _shared_lengths(slots, starts, lengths, window)
    out = np.empty((tokens, heads, size), np.float32)
    for kv_head in prange(k.shape[1]):  # heads outermost: a shared prefix stays in the cache
        own = cache[kv_head * PAGE * 2 * size :]
        _keep(k[:, kv_head], v[:, kv_head], own, (slots, starts, lengths), width)
        scratch = _lines(longest + 1), _lines(_CHUNK * len(width)), _lines(size), _lines(size + 2)
        for tile in range(len(shared)):
            run = slice(tile * LANES, (tile + 1) * LANES)
            part, rules = (slots, starts[run], lengths[run]), (shared[tile], scaling, window)
            for head in range(kv_head * group, (kv_head + 1) * group):
                _tile(q[run, head], own, part, rules, scratch, out[run, head], width)
    return out


@kernel
def _paged(slots: Any, heads: int) -> Any:
    """Where each slot lies, counted from a head's first."""
    return slots + (slots & -PAGE) * (heads - 1)


@kernel
def _shared_lengths(slots: Any, starts: Any, lengths: Any, window: int) -> Any:
    """For each run of sixteen queries, how many leading slots they all see."""
    shared = np.zeros(-(-len(starts) // LANES), np.int64)
    for tile in range(len(shared)):
        first, last = tile * LANES, min((tile + 1) * LANES, len(starts))
        if last - first < _FEWEST or lengths[first:last].max() > window:
            continue
        count = lengths[first:last].min()
        for token in range(first + 1, last):
            # Slots form a tree, so lists that agree at one position agree before it too.
            while count and slots[starts[token] + count - 1] != slots[starts[first] + count - 1]:
                count -= 1
        shared[tile] = count
    return shared, lengths.max()


@kernel
def _lines(count: int) -> Any:
    """Scratch room for `count` times sixteen floats, starting on a cache line."""
    raw = np.empty((count + 1) * LANES, np.float32)
    return raw[(64 - np.int64(raw.ctypes.data) % 64) // 4 :]


@inner
def _keep(k: Any, v: Any, cache: Any, layout: Any, width: Any) -> None:
    (slots, starts, lengths), size = layout, len(width) * LANES
    for token in range(len(starts)):
        at = 2 * size * slots[starts[token] + lengths[token] - 1]
        store(cache, at, load(k[token], 0, width))
        store(cache, at + size, load(v[token], 0, width))


@inner
def _tile(q: Any, cache: Any, layout: Any, rules: Any, scratch: Any, out: Any, width: Any) -> None:
    """One head of up to sixteen queries, q (queries, size)."""
    (slots, starts, lengths), (shared, scaling, window) = layout, rules
    (scores, _, queries, state), count, size = scratch, len(q), len(width) * LANES
    for lane in range(LANES):
        query = q[min(lane, count - 1)]
        for i in range(size):
            queries[i * LANES + lane] = query[i] * np.float32(scaling)
    _together(cache, slots[starts[0] : starts[0] + shared], scratch, width)
    rest = slots[:0]
    for lane in range(-1, count):
        coming = slots[:0]
        if lane + 1 < count:
            start, length = starts[lane + 1], lengths[lane + 1]
            coming = slots[start + max(shared, length - window) : start + length]
        if lane >= 0:
            scaled = load(q[lane], 0, width) * scaling
            _alone(scaled, cache, (rest, coming), scores, state[lane::LANES], out[lane], width)
        rest = coming


@inner
def _together(cache: Any, slots: Any, scratch: Any, width: Any) -> None:
    """Queries (size, lane) over `slots`. State gets each lane's output, top score and mass."""
    (scores, wide, queries, state), count, size = scratch, len(slots), len(width) * LANES
    for first in range(0, count, 8):
        for slot in slots[first + 16 : first + 24]:
            _prefetch(cache, 2 * size * slot, 2 * size)
        rows = min(8, count - first)
        for j in range(rows):
            store(scores, (first + j) * LANES, splat(0))
            store(wide, j * size, load(cache, 2 * size * slots[first + j], width))
        block(wide, (0, size, 1), queries, (0, 0, 0), scores, first * LANES, rows, size)
    top, mass = splat(_NOTHING), splat(0)
    for j in range(count):
        top = maximum(top, load(scores, j * LANES))
    for j in range(count):
        weight = exp(load(scores, j * LANES) - top)
        store(scores, j * LANES, weight)
        mass = mass + weight
    for i in range(size):
        store(state, i * LANES, splat(0))
    store(state, size * LANES, top)
    store(state, (size + 1) * LANES, mass)
    for first in range(0, count, _CHUNK):
        steps = min(_CHUNK, count - first)
        for j in range(steps):
            store(wide, j * size, load(cache, 2 * size * slots[first + j] + size, width))
        for i in range(0, size, 8):
            block(wide, (i, 1, size), scores, (first * LANES, 0, 0), state, i * LANES, 8, steps)


@inner
def _alone(
    query: Any, cache: Any, lists: Any, scores: Any, before: Any, out: Any, width: Any
) -> None:
    """One query over its own slots, joined with `before`, its lane of the shared pass.

    Values are fetched while keys are read, and the coming query's keys while values are.
    """
    (slots, coming), size = lists, len(width) * LANES
    count = len(slots)
    for j in range(count):
        _prefetch(cache, 2 * size * slots[j] + size, size)
        scores[j] = total(query * load(cache, 2 * size * slots[j], width))
    store(scores, count, splat(_NOTHING))
    tops = splat(before[size])
    for j in range(0, count, LANES):
        tops = maximum(tops, load(scores, j))
    top, masses = largest(tops), splat(0)
    for j in range(0, count, LANES):
        weights = exp(load(scores, j) - top)
        store(scores, j, weights)
        masses = masses + weights
    carried = np.exp(before[size] - top)
    for i in range(size):
        out[i] = before[i]
    added = load(out, 0, width) * carried
    for j in range(count):
        if j < len(coming):
            _prefetch(cache, 2 * size * coming[j], size)
        added = added + load(cache, 2 * size * slots[j] + size, width) * scores[j]
    store(out, 0, added * (1 / (total(masses) + carried * before[size + 1])))


@inner
def _prefetch(cache: Any, start: int, count: int) -> None:
    """Slots are scattered, so the processor cannot guess the next one."""
    for i in range(0, count, 32):  # a cache line of bfloat16
        prefetch(cache, start + i)
