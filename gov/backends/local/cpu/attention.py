"""Attention over slot lists, with an online softmax.

A query's arithmetic depends only on its own slots, so its result is the same to the last bit in
any batch. Neighbouring queries take turns at each chunk of positions, so that the slots they
share come from memory once.

`width` is a tuple with one item for each sixteen numbers of a head. Its length is part of its
type, so a whole head is one value in registers.
"""

from typing import Any

import numpy as np
from numba import prange

from gov.backends.local.cpu.simd import (
    LANES,
    dots,
    exp,
    inner,
    kernel,
    largest,
    load,
    load_paired,
    maximum,
    pair,
    parallel_kernel,
    prefetch,
    splat,
    store,
    total,
)
from gov.backends.local.storage import PAGE

_NOTHING = np.float32(-1e30)  # the score of a slot that is not there
_CHUNK = 64  # slots whose keys and values fit the first-level cache
_TILE = 32  # tokens that take turns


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
    slots, starts, lengths = layout
    out = np.empty(q.shape, np.float32)
    for kv_head in prange(k.shape[1]):  # heads outermost: a shared prefix stays in the cache
        sides, paths = (q, k, v, cache, out), (slots, starts, lengths)
        _head(np.intp(kv_head), sides, paths, np.float32(scaling), window, width)
    return out


@kernel
def _head(kv_head: int, sides: Any, layout: Any, scaling: Any, window: int, width: Any) -> None:
    """Everything for one kv head."""
    (q, k, v, cache, out), size = sides, len(width) * LANES
    group = q.shape[1] // k.shape[1]
    own = cache[kv_head * PAGE * 2 * size :], k.shape[1]
    # For each query: its weighted values so far, lanes of their weights, and its top score.
    states = _floats(_TILE * group * (size + 2 * LANES)).reshape(_TILE, group, -1)
    room = _floats(_CHUNK + LANES), np.empty(_CHUNK + 3, np.int64)
    _keep(k[:, kv_head], v[:, kv_head], own, layout, width)
    heads = slice(kv_head * group, (kv_head + 1) * group)
    for first in range(0, len(q), _TILE):
        run = slice(first, first + _TILE)
        part, rules = (layout[0], layout[1][run], layout[2][run]), (scaling, window)
        _tile(q[run, heads], own, part, rules, (states, room), out[run, heads], width)


@kernel
def _floats(count: int) -> Any:
    """Scratch room that starts on a cache line."""
    raw = np.empty(count + LANES, np.float32)
    return raw[(64 - np.int64(raw.ctypes.data) % 64) // 4 :][:count]


@inner
def _place(own: Any, slot: int, width: Any) -> Any:
    """Return where a slot's key begins, counted from a head's first. Its value follows it."""
    return 2 * len(width) * LANES * (slot + (slot & -PAGE) * (own[1] - 1))


@inner
def _keep(k: Any, v: Any, own: Any, layout: Any, width: Any) -> None:
    slots, starts, lengths = layout
    for token in range(len(starts)):
        at = _place(own, slots[starts[token] + lengths[token] - 1], width)
        store(own[0], at, pair(own[0], load(k[token], 0, width)))
        store(own[0], at + len(width) * LANES, pair(own[0], load(v[token], 0, width)))


@inner
def _tile(q: Any, own: Any, layout: Any, rules: Any, scratch: Any, out: Any, width: Any) -> None:
    """Attend neighbouring tokens, q (tokens, heads of one group, size)."""
    (slots, starts, lengths), (scaling, window), (states, room) = layout, rules, scratch
    (tokens, group, _), size, longest = q.shape, len(width) * LANES, 0
    for token in range(tokens):
        longest = max(longest, min(lengths[token], window))
    for first in range(0, longest, _CHUNK):
        fetched = -1
        for token in range(tokens):
            end = starts[token] + lengths[token]
            seen = slots[max(starts[token], end - window) + first : end]
            for head in range(group if len(seen) else 0):
                query, state = load(q[token, head], 0, width) * scaling, states[token, head]
                coming = seen[_CHUNK : 2 * _CHUNK]
                if len(coming) and coming[-1] != fetched:
                    fetched = coming[-1]
                else:  # slots form a tree, so the query before has fetched these same ones
                    coming = coming[:0]
                if not first:
                    for i in range(0, size + LANES, LANES):
                        store(state, i, splat(0))
                    state[size + LANES] = _NOTHING
                _chunk(query, own, seen[:_CHUNK], coming, room, state, width)
                if len(seen) <= _CHUNK:
                    mass = total(load(state, size))
                    store(out[token, head], 0, load(state, 0, width) * (1 / mass))


@inner
def _chunk(
    query: Any, own: Any, slots: Any, coming: Any, scratch: Any, state: Any, width: Any
) -> None:
    """Add `slots` to one query's state, and start fetching the `coming` ones."""
    cache, count, size = own[0], len(slots), len(width) * LANES
    scores, places = scratch
    for j in range(count):
        places[j] = _place(own, slots[j], width)
    for j in range(count, count + 3):  # padding, which gets no weight
        places[j] = places[0]
    for j in range(0, count, 4):
        for i in range(j, min(j + 4, len(coming))):
            _prefetch(cache, _place(own, coming[i], width), size)
        a, b = load_paired(cache, places[j], width), load_paired(cache, places[j + 1], width)
        c, d = load_paired(cache, places[j + 2], width), load_paired(cache, places[j + 3], width)
        store(scores, j, dots(query, a, b, c, d))
    store(scores, count, splat(_NOTHING))
    before = splat(state[size + LANES])
    tops = before
    for j in range(0, count, LANES):
        tops = maximum(tops, load(scores, j))
    state[size + LANES] = top = largest(tops)
    carried = exp(before - top)
    masses = load(state, size) * carried
    for j in range(0, count, LANES):
        weights = exp(load(scores, j) - top)
        store(scores, j, weights)
        masses = masses + weights
    store(state, size, masses)
    scores[count] = 0
    even = load(state, 0, width) * largest(carried)
    odd = even * 0  # two sums, so that one does not wait for the other
    for j in range(0, count, 2):
        for i in range(j, min(j + 2, len(coming))):
            _prefetch(cache, _place(own, coming[i], width) + size, size)
        even = even + load_paired(cache, places[j] + size, width) * scores[j]
        odd = odd + load_paired(cache, places[j + 1] + size, width) * scores[j + 1]
    store(state, 0, even + odd)


@inner
def _prefetch(cache: Any, start: int, count: int) -> None:
    """Slots are scattered, so the processor cannot guess the next one."""
    for i in range(0, count, 32):  # a cache line of bfloat16
        prefetch(cache, start + i)
