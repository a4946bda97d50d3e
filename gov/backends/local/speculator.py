"""Fills a pass with a tree of guessed tokens, for as long as each is worth its cost.

A row that then draws those tokens finds them computed in the pool. No draw depends on a guess.
"""

import heapq
import itertools
import time
from array import array
from collections.abc import Callable
from typing import NamedTuple

from gov.backends.local.cost import PassCost
from gov.backends.local.guesser import CONTEXT, Guess, Guesser
from gov.backends.local.scheduler import Row, Scheduler, Span
from gov.backends.sampling import Distribution

WIDEST = 2  # times the cheap rows: the most tokens that guesses bring a pass to
_LEAST_CHANCE = 0.03  # below which a guess does not repay even the host's work on it
_FULL = 0.8  # a batch in which a guess would have to be this likely is left alone


class _Node(NamedTuple):
    """A row's tokens, followed by guessed ones."""

    row: Row
    ids: "array[int]"
    slots: "array[int]"

    @property
    def slot(self) -> int:
        return (self.slots or self.row.slots)[-1]

    @property
    def context(self) -> "array[int]":
        return self.row.ids[-CONTEXT:] + self.ids


class Speculator:
    def __init__(self, cheap_rows: int) -> None:
        self.cost, self.guesser = PassCost(cheap_rows), Guesser()
        self._widest = WIDEST * cheap_rows
        self._offered: dict[tuple[Row, int], list[Guess]] = {}  # after each row's slots

    def run(
        self, spans: list[Span], scheduler: Scheduler, forward: Callable[[list[Span]], None]
    ) -> None:
        """Call `forward` on the spans with guesses added, and learn from the pass."""
        started, pool, rows = time.perf_counter(), scheduler.pool, len(spans)
        self._offered = {}
        nodes: list[_Node] = []
        if rows * self.cost.marginal(rows) < _FULL:
            for span in spans:
                for at in range(span.start + 1, span.end):
                    context = span.ids[max(at - CONTEXT, 0) : at]
                    self.guesser.note(context, span.ids[at], real=True)
            spans, nodes = self._grow(spans, scheduler)
        forward(spans)
        for node in nodes:
            self.guesser.note(node.context, pool.following[node.slot], real=False)
        for node in reversed(nodes):
            pool.release(node.slots[-1:])
        if tokens := sum([span.end - span.start for span in spans]):
            self.cost.observe(tokens, time.perf_counter() - started)

    def drew(self, row: Row, source: Distribution, token: int) -> None:
        """Learn from a token that `row` has drawn from `source`, and has yet to append."""
        if self._offered:
            self.guesser.judge(self._offered.get((row, row.slots[-1]), []), token)
            self.guesser.note(row.ids[-CONTEXT:], source, real=True)

    def _grow(self, spans: list[Span], scheduler: Scheduler) -> tuple[list[Span], list[_Node]]:
        """Add the likeliest guesses of all rows, while they raise the tokens expected a second."""
        pool, limits = scheduler.pool, scheduler.limits
        tokens = sum([span.end - span.start for span in spans])
        expected = float(tokens)
        spans, nodes, order = [*spans], [], itertools.count()
        tips = {span.slots[-1]: at for at, span in enumerate(spans) if span.predictions}
        predicted = set(tips)
        frontier: list[tuple[float, int, _Node, int]] = []

        def offer(node: _Node, chance: float) -> None:
            row, depth = node.row, len(node.ids)
            reply = row.generation
            if (
                depth + 1 < reply.request.max_tokens - reply.cost
                and len(row.ids) + depth < limits.reach
            ):
                guesses = self.guesser.guess(node.context, reply.request, len(reply.tokens) + depth)
                self._offered[row, node.slot] = guesses
                for guess in guesses:
                    heapq.heappush(
                        frontier, (-chance * guess.chance, next(order), node, guess.token)
                    )

        for row in scheduler.running:
            if len(row.slots) == len(row.ids) and row.slots[-1] in tips:
                offer(_Node(row, array("i"), array("i")), 1)
        while frontier and pool.available and tokens < self._widest:
            negated, _, parent, token = heapq.heappop(frontier)
            if (chance := -negated) < max(expected * self.cost.marginal(tokens), _LEAST_CHANCE):
                break
            row, slot = parent.row, pool.hold(parent.slot, token)
            new_id, new_slot = array("i", [token]), array("i", [slot])
            nodes.append(node := _Node(row, parent.ids + new_id, parent.slots + new_slot))
            if slot not in predicted and slot not in pool.following:
                if (at := tips.pop(parent.slot, len(spans))) == len(spans):  # a further branch
                    start = len(row.ids) + len(parent.ids)
                    spans.append(Span(row.ids, row.slots, start, 0, parent.ids, parent.slots))
                span, tips[slot] = spans[at], at
                spans[at] = span._replace(
                    predictions=span.predictions + 1,
                    guessed_ids=span.guessed_ids + new_id,
                    guessed_slots=span.guessed_slots + new_slot,
                )
                predicted.add(slot)
                tokens, expected = tokens + 1, expected + chance
            offer(node, chance)
        return spans, nodes
