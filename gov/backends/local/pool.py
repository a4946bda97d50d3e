"""Which token slot holds which prefix. Bookkeeping only: the tensors are in storage.py."""

from array import array

import numpy as np

from gov.backends.sampling import Distribution

_ROOT = -1


class SlotPool:
    """A tree of slots, one a token. Released slots stay findable until their room is needed."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.available = capacity  # slots that no row holds
        self.following: dict[int, Distribution] = {}  # what the model predicted after a slot
        self._children: dict[tuple[int | None, int], int] = {}
        self._keys: dict[int, tuple[int, int]] = {}
        self._free = list(range(capacity))[::-1]
        self._holders = array("i", [0]) * capacity  # quicker than numpy, one at a time
        self._all_holders = np.asarray(self._holders)  # the same memory
        self._released = np.zeros(capacity, np.int64)
        self._clock = 0

    def follow(self, ids: "array[int]", slots: "array[int]") -> None:
        """Hold the slots that already have a branch's next `ids`, and add them to its `slots`."""
        slot: int | None = slots[-1] if slots else _ROOT
        find, holders = self._children.get, self._holders
        for at in range(len(slots), len(ids)):
            if (slot := find((slot, ids[at]))) is None:
                return
            slots.append(slot)
            if not holders[slot]:
                self.available -= 1
            holders[slot] += 1

    def extend(self, ids: "array[int]", slots: "array[int]", end: int) -> None:
        """Hold new slots for a branch's `ids` up to `end`. Enough must be available."""
        slot = slots[-1] if slots else _ROOT
        for token in ids[len(slots) : end]:
            slots.append(slot := self.hold(slot, token))

    def hold(self, parent: int, token: int) -> int:
        """Hold the slot of `token` after `parent`, a new one if need be. One must be available."""
        if (slot := self._children.get(key := (parent, token))) is None:
            if not self._free:
                self._evict()
            slot = self._children[key] = self._free.pop()
            self._keys[slot] = key
        self.available -= not self._holders[slot]
        self._holders[slot] += 1
        return slot

    def release(self, path: "array[int]") -> None:
        """Let go of consecutive slots of one branch."""
        slots = np.array(path, np.intp)
        self._all_holders[slots] = left = self._all_holders[slots] - 1
        self.available += len(slots) - int(np.count_nonzero(left))
        # Children are stamped older than their parents, so eviction never strands one.
        self._clock += len(slots)
        self._released[slots] = np.arange(self._clock, self._clock - len(slots), -1)

    def _evict(self) -> None:
        idle = np.flatnonzero(self._all_holders == 0)
        oldest = idle[self._released[idle].argsort()[: self.capacity // 64 + 1]]
        for slot in np.sort(oldest)[::-1].tolist():
            del self._children[self._keys.pop(slot)]
            self.following.pop(slot, None)
            self._free.append(slot)
