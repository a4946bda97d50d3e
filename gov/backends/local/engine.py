"""Continuous batching: each step is one forward pass over every branch that is running."""

from array import array
from collections.abc import Mapping, Sequence

import torch

from gov.backends.local.runner import Runner
from gov.backends.local.scheduler import Row, Scheduler, Span
from gov.backends.protocol import Codec, Generation, Request, Token
from gov.backends.sampling import draw


class Engine:
    """The local backend. `build_engine` makes one."""

    def __init__(
        self,
        codec: Codec,
        scheduler: Scheduler,
        runners: tuple[Runner | None, Runner | None],
        identity: Mapping[str, str],
        cheap_rows: int,
    ) -> None:
        self.codec, self.scheduler, self.identity = codec, scheduler, identity
        self.cheap_rows, self.computed_tokens = cheap_rows, 0
        self.flat, self.stock = runners
        self._rows: dict[int, Row] = {}

    @property
    def has_room(self) -> bool:
        return len(self._rows) < self.scheduler.limits.rows

    def forget(self) -> None:
        self.scheduler.forget()

    def submit(self, request: Request) -> Generation:
        ids = array("i", [*request.prompt, *(token.id for token in request.prefix)])
        if not (ids and 0 < request.max_tokens <= self.codec.context - len(ids)):
            raise ValueError("a request needs a prompt, and a reply that fits the context")
        row = Row(Generation(request), ids)
        self._rows[id(row.generation)] = row
        self.scheduler.waiting.append(row)
        return row.generation

    def cancel(self, generation: Generation) -> None:
        generation.stop = generation.stop or "cancelled"
        if row := self._rows.pop(id(generation), None):
            self.scheduler.remove(row)

    @torch.inference_mode()
    def step(self) -> list[Generation]:
        try:
            self.scheduler.admit()
            self._forward(self.scheduler.plan())
            self.scheduler.finish_pass()
            for row in self.scheduler.running:
                if not row.generation.stop:
                    self._advance(row)
        except BaseException:
            self.forget()  # a pass that broke off leaves slots half written
            raise
        stopped = [row.generation for row in self.scheduler.running if row.generation.stop]
        for generation in stopped:
            self.cancel(generation)
        return stopped

    def _forward(self, spans: Sequence[Span]) -> None:
        reach = self.scheduler.limits.reach
        # Sorted, so that rows with a shared prefix are neighbours in the attention kernel.
        near = sorted((s for s in spans if len(s.ids) <= reach), key=lambda s: s.slots.tobytes())
        far = [span for span in spans if len(span.ids) > reach]
        for runner, group in ((self.flat, near), (self.stock, far)):
            if runner and group:
                slots = [slot for s in group for slot in s.slots[len(s.slots) - s.predictions :]]
                predicted = zip(slots, runner.predict(group), strict=True)
                self.scheduler.pool.following.update(predicted)
                self.computed_tokens += sum(len(span.ids) - span.start for span in group)

    def _advance(self, row: Row) -> None:
        """Draw tokens for as long as the pool knows what follows, whichever row computed it."""
        generation, pool, ids, slots = row.generation, self.scheduler.pool, row.ids, row.slots
        request, tokens = generation.request, generation.tokens
        if len(slots) < len(ids):
            pool.follow(ids, slots)
        while len(slots) == len(ids) and (source := pool.following.get(slots[-1])):
            token = draw(source, request.sampling, request.seed, len(tokens))
            text = self.codec.piece(tokens, token)
            generation.append(Token(token, text, source), is_end=token in self.codec.end_ids)
            if generation.stop:
                return
            ids.append(token)
            pool.follow(ids, slots)
