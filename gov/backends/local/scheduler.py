"""Chooses the tokens of each forward pass. Holds no tensor."""

from array import array
from collections import deque
from dataclasses import dataclass, field

from gov.backends.local.pool import ROOT, SlotPool
from gov.backends.protocol import Generation

_HEADROOM = 16  # slots kept for each running row when another is admitted


@dataclass(eq=False)
class Row:
    """A running generation: its tokens, and the slots of as many as have been computed."""

    generation: Generation
    ids: "array[int]"
    slots: "array[int]" = field(default_factory=lambda: array("i"))


@dataclass(frozen=True)
class Span:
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

    def attach(self, row: Row) -> None:
        """Take the slots that already hold the row's next tokens."""
        self._follow(row.ids, row.slots)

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
        owed = sum(len(row.ids) - len(row.slots) for row in self.running)
        while self.waiting and len(self.running) < self.limits.rows and owed < self.limits.tokens:
            row = self.waiting[0]
            self.attach(row)
            owed += len(row.ids) - len(row.slots)
            if self.running and self.pool.available < owed + _HEADROOM * len(self.running):
                self._unload(row)
                return
            self.running.append(self.waiting.popleft())

    def plan(self) -> list[Span]:
        """Give slots to the next tokens of each row, oldest row first."""
        spans: list[Span] = []
        predicted: set[int] = set()
        room = self.limits.tokens
        for index, row in enumerate(self.running):
            self.attach(row)  # an earlier row of this pass may be computing the same tokens
            while not self.pool.available and len(self.running) > index + 1:
                self.waiting.appendleft(self.running.pop())
                self._unload(self.waiting[0])
            start = len(row.slots)
            end = min(len(row.ids), start + max(room, 1), start + self.pool.available)
            if start < self.limits.reach:
                end = min(end, self.limits.reach)
            self._extend(row.ids[:end], row.slots)
            room -= end - start
            last = row.slots[-1] if end == len(row.ids) else None
            if last is not None and last not in predicted and last not in self.pool.following:
                predicted.add(last)
                spans.append(Span(row.ids[:], row.slots[:], min(start, end - 1), 1))
            elif end > start:
                spans.append(Span(row.ids[:end], row.slots[:], start, 0))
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
        self._follow(ids, slots)
        self._extend(ids, slots)
        self._guesses.append(slots[len(span.slots) :])
        return Span(ids, slots, span.start, 1 + len(guess))

    def _follow(self, ids: "array[int]", slots: "array[int]") -> None:
        for token in ids[len(slots) :]:
            if (slot := self.pool.find(slots[-1] if slots else ROOT, token)) is None:
                return
            slots.append(slot)

    def _extend(self, ids: "array[int]", slots: "array[int]") -> None:
        for token in ids[len(slots) :]:
            slots.append(self.pool.add(slots[-1] if slots else ROOT, token))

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
