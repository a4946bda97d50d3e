"""Lays a pass out as one array of integers, whose parts lie where its padded size puts them.

Neighbouring tokens form a tile. A tile lists each slot that its tokens see once, with the run of
tokens that see it, so a prefix is read once for all the branches in the tile.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gov.backends.local.attention import slot_table
from gov.backends.local.cpu.simd import kernel
from gov.backends.local.scheduler import Span

_HEADER = 6  # integers for each token, before the keys


class Layout(NamedTuple):
    """Views of the array, on the host or on the device."""

    ids: Any
    positions: Any
    own: Any  # the slot that each token writes
    kept: Any  # the tokens to predict after
    tiles: Any  # pairs: where a tile's keys begin and end
    keys: Any  # fours: a slot, its position, and the first and last token that see it

    @classmethod
    def of(cls, words: Any, size: int) -> "Layout":
        ids, positions, own, kept = (words[n * size : (n + 1) * size] for n in range(4))
        keys = _HEADER * size
        return cls(ids, positions, own, kept, words[4 * size : keys], words[keys:])


def lay_out(spans: Sequence[Span], size: int, tile: int, scrap: int) -> np.ndarray:
    """Padding, up to `size` tokens, sees no key and writes to the slot `scrap`."""
    slots = slot_table(spans)
    ids = np.frombuffer(b"".join([span.new_ids for span in spans]), np.int32)
    shapes = np.array([n for s in spans for n in (s.start, s.end, s.predictions)], np.int32)
    most_keys = len(slots) + len(ids) // tile * int(shapes.max(initial=0))
    words = np.empty(_HEADER * size + 4 * most_keys, np.int32)
    words[: _HEADER * size] = 0
    layout = Layout.of(words, size)
    layout.ids[: len(ids)], layout.own[:] = ids, scrap
    count = _walk(slots, shapes.reshape(-1, 3), tile, *layout[1:5], layout.keys.reshape(-1, 4))
    return words[: _HEADER * size + 4 * count]


@kernel
def _walk(
    slots: Any, shapes: Any, tile: int, positions: Any, own: Any, kept: Any, tiles: Any, keys: Any
) -> int:
    """Visit the tokens in order, holding the path of keys that the current one sees."""
    path = np.empty(len(slots), np.int32)
    token = predicted = offset = depth = begin = count = 0
    for span in range(len(shapes)):
        start, end, predictions = shapes[span, 0], shapes[span, 1], shapes[span, 2]
        for position in range(start, end):
            shared = depth
            # Tiles along one long span extend one list, which keeps the array linear in its length.
            if token % tile == 0 and (position == start or count - begin > depth):
                shared, begin = 0, count
            elif position == start:
                shared, most = 0, min(depth, position + 1)
                while shared < most and keys[path[shared], 0] == slots[offset + shared]:
                    shared += 1
            for at in range(shared, depth):
                keys[path[at], 3] = token - 1
            depth = position + 1
            for at in range(shared, depth):
                keys[count, 0], keys[count, 1], keys[count, 2] = slots[offset + at], at, token
                path[at] = count
                count += 1
            tiles[token // tile * 2], tiles[token // tile * 2 + 1] = begin, count
            positions[token], own[token] = position, slots[offset + position]
            if position >= end - predictions:
                kept[predicted] = token
                predicted += 1
            token += 1
        offset += end
    for at in range(depth):
        keys[path[at], 3] = token - 1
    return count
