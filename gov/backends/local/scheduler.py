"""Chooses the tokens of each forward pass. Holds no tensor."""

from array import array
from collections import deque
from collections.abc import Iterable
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
    """Compute a branch's tokens from `start` on, and predict after the last `predictions`.

    The branch is as many of `ids` as have `slots`, and then the guessed tokens. `ids` and `slots`
    are the row's own arrays, not copies, so a span is valid for one pass only.
    """

    ids: "array[int]"
    slots: "array[int]"
    start: int
    predictions: int
    guessed_ids: "array[int]" = array("i")
    guessed_slots: "array[int]" = array("i")

    @property
    def end(self) -> int:
        return len(self.slots) + len(self.guessed_slots)

    @property
    def new_ids(self) -> "array[int]":
        return self._since(self.start, self.ids, self.guessed_ids)

    @property
    def predicted_slots(self) -> "array[int]":
        return self._since(self.end - self.predictions, self.slots, self.guessed_slots)

    def _since(self, start: int, real: "array[int]", guessed: "array[int]") -> "array[int]":
        return real[start : len(self.slots)] + guessed[max(start - len(self.slots), 0) :]


@dataclass(frozen=True)
class Limits:
    rows: int  # generations in one pass
    tokens: int  # tokens in one pass
    reach: int  # positions that the flat pass serves; no span straddles this


class Scheduler:
    def __init__(self, capacity: int, limits: Limits) -> None:
        self.pool = SlotPool(capacity)
        self.limits = limits
        self.running: list[Row] = []
        self.waiting: deque[Row] = deque()
        self._ranks: dict[int, int] = {}  # of each running row's ids, in lexical order

    def remove(self, row: Row) -> None:
        (self.running if row in self.running else self.waiting).remove(row)
        self._unload(row)

    def forget(self) -> None:
        """Drop every slot. Running rows start again from their tokens."""
        self.pool = SlotPool(self.pool.capacity)
        for row in self.running:
            del row.slots[:]
        self.waiting.extendleft(reversed(self.running))
        self.running = []

    def admit(self) -> None:
        """Start waiting rows while they fit."""
        owed = sum([len(row.ids) - len(row.slots) for row in self.running]) if self.waiting else 0
        before = len(self.running)
        while self.waiting and len(self.running) < self.limits.rows and owed < self.limits.tokens:
            row = self.waiting[0]
            self.pool.follow(row.ids, row.slots)
            owed += len(row.ids) - len(row.slots)
            if self.running and self.pool.available < owed + _HEADROOM * len(self.running):
                self._unload(row)
                break
            self.running.append(self.waiting.popleft())
        if len(self.running) > before:
            ordered = sorted(self.running, key=lambda row: row.ids)
            self._ranks = {id(row.ids): rank for rank, row in enumerate(ordered)}

    def by_prefix(self, spans: Iterable[Span]) -> list[Span]:
        """Return the spans ordered so that those which share slots are neighbours."""
        return sorted(spans, key=lambda span: (self._ranks[id(span.ids)], span.guessed_ids))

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
                spans.append(Span(ids, slots, start if start < end else end - 1, 1))
            elif end > start:
                spans.append(Span(ids, slots, start, 0))
        return spans

    def _unload(self, row: Row) -> None:
        self.pool.release(row.slots)
        del row.slots[:]
