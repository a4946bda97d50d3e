"""Chooses the tokens of each forward pass. Holds no tensor."""

from array import array
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from gov.backends.local.pool import SlotPool
from gov.backends.protocol import Generation

_HEADROOM = 16  # slots kept for each running row when another is admitted


@dataclass(eq=False)
class Row:
    """A running generation: its tokens, and the slots of as many as have been computed."""

    generation: Generation
    ids: "array[int]"
    slots: "array[int]" = field(default_factory=lambda: array("i"))


class Span(NamedTuple):
    """Compute `ids[start:]` into `slots[start:]`, and predict after the last `predictions`."""

    ids: "array[int]"
    slots: "array[int]"
    start: int
    predictions: int


@dataclass(frozen=True)
class Limits:
    rows: int  # generations in one pass
    tokens: int  # tokens in one pass
    spare: int  # a pass with fewer tokens is filled up with guesses: they are nearly free
    reach: int  # positions that the flat pass serves; no span straddles this


class Scheduler:
    def __init__(self, capacity: int, limits: Limits) -> None:
        self.pool = SlotPool(capacity)
        self.limits = limits
        self.running: list[Row] = []
        self.waiting: deque[Row] = deque()
        self._guesses: list[array[int]] = []

    def remove(self, row: Row) -> None:
        (self.running if row in self.running else self.waiting).remove(row)
        self._unload(row)

    def forget(self) -> None:
        """Drop every slot. Running rows start again from their tokens."""
        self.pool = SlotPool(self.pool.capacity)
        for row in self.running:
            del row.slots[:]
        self.waiting.extendleft(reversed(self.running))
        self.running, self._guesses = [], []

    def admit(self) -> None:
        """Start waiting rows while they fit."""
        owed = sum([len(row.ids) - len(row.slots) for row in self.running]) if self.waiting else 0
        while self.waiting and len(self.running) < self.limits.rows and owed < self.limits.tokens:
            row = self.waiting[0]
            self.pool.follow(row.ids, row.slots)
            owed += len(row.ids) - len(row.slots)
            if self.running and self.pool.available < owed + _HEADROOM * len(self.running):
                self._unload(row)
                return
            self.running.append(self.waiting.popleft())

    def plan(self) -> list[Span]:
        """Give slots to the next tokens of each row, oldest row first."""
        spans: list[Span] = []
        predicted: set[int] = set()
        pool, room, reach = self.pool, self.limits.tokens, self.limits.reach
        for index, row in enumerate(self.running):
            ids, slots = row.ids, row.slots
            pool.follow(ids, slots)  # an earlier row of this pass may be computing the same tokens
            while not pool.available and len(self.running) > index + 1:
                self.waiting.appendleft(self.running.pop())
                self._unload(self.waiting[0])
            start = len(slots)
            end = start + min(len(ids) - start, room if room > 0 else 1, pool.available)
            if start < reach < end:
                end = reach
            pool.extend(ids, slots, end)
            room -= end - start
            if end == len(ids) and slots[-1] not in predicted and slots[-1] not in pool.following:
                predicted.add(slots[-1])
                spans.append(Span(ids[:], slots[:], start if start < end else end - 1, 1))
            elif end > start:
                spans.append(Span(ids[:end], slots[:], start, 0))
        spare = (self.limits.spare - (self.limits.tokens - room)) // max(len(spans), 1)
        return [self._speculate(span, spare) for span in spans] if spare > 0 else spans

    def finish_pass(self) -> None:
        for slots in self._guesses:
            self.pool.release(slots)
        self._guesses.clear()

    def _speculate(self, span: Span, count: int) -> Span:
        """Add a guess at what follows. A row that then draws those tokens finds them computed."""
        count = min(count, self.pool.available, self.limits.reach - len(span.ids))
        if not span.predictions or count < 1 or not (guess := _guess(span.ids, count)):
            return span
        ids, slots = span.ids + guess, span.slots[:]
        self.pool.follow(ids, slots)
        self.pool.extend(ids, slots, len(ids))
        self._guesses.append(slots[len(span.slots) :])
        return Span(ids, slots, span.start, 1 + len(guess))

    def _unload(self, row: Row) -> None:
        self.pool.release(row.slots)
        del row.slots[:]


def _guess(ids: "array[int]", count: int) -> "array[int]":
    """What followed the latest earlier use of the last few tokens: steps repeat the question."""
    raw, size = ids.tobytes(), ids.itemsize
    for length in (4, 3, 2, 1):
        found = raw.rfind(raw[-length * size :], 0, len(raw) - size)
        if found >= 0 and found % size == 0:
            return ids[found // size + length :][:count]
    return ids[:0]
