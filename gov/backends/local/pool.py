"""Which token slot holds which prefix. Bookkeeping only: the tensors are in storage.py."""

from collections.abc import Sequence

import numpy as np

from gov.backends.sampling import Distribution

ROOT = -1


class SlotPool:
    """A tree of slots, one a token. Released slots stay findable until their room is needed."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.available = capacity  # slots that no row holds
        self.following: dict[int, Distribution] = {}  # what the model predicted after a slot
        self._children: dict[tuple[int, int], int] = {}
        self._keys: dict[int, tuple[int, int]] = {}
        self._free = list(range(capacity))[::-1]
        self._holders = np.zeros(capacity, np.int32)
        self._released = np.zeros(capacity, np.int64)
        self._clock = 0

    def find(self, parent: int, token: int) -> int | None:
        """Hold the slot of `token` after `parent`, if there is one."""
        slot = self._children.get((parent, token))
        if slot is not None:
            self._hold(slot)
        return slot

    def add(self, parent: int, token: int) -> int:
        """Hold a new slot. One must be available."""
        if not self._free:
            self._evict()
        slot = self._free.pop()
        self._children[parent, token] = slot
        self._keys[slot] = parent, token
        self._hold(slot)
        return slot

    def release(self, path: Sequence[int]) -> None:
        """Let go of consecutive slots of one branch."""
        slots = np.array(path, np.intp)
        self._holders[slots] -= 1
        self.available += int((self._holders[slots] == 0).sum())
        # Children are stamped older than their parents, so eviction never strands one.
        self._clock += len(slots)
        self._released[slots] = self._clock - np.arange(len(slots))

    def _hold(self, slot: int) -> None:
        self.available -= not self._holders[slot]
        self._holders[slot] += 1

    def _evict(self) -> None:
        idle = np.flatnonzero(self._holders == 0)
        oldest = idle[self._released[idle].argsort()[: self.capacity // 64 + 1]]
        for slot in np.sort(oldest)[::-1].tolist():
            del self._children[self._keys.pop(slot)]
            self.following.pop(slot, None)
            self._free.append(slot)
