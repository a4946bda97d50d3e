"""Continuous batching: each step is one forward pass over every branch that is running."""

import os
from array import array
from collections.abc import Mapping

import torch

from gov.backends.local.runner import Runner
from gov.backends.local.scheduler import Row, Scheduler, Span
from gov.backends.local.speculator import Speculator
from gov.backends.protocol import Generation, Request, Token, Tokenizer
from gov.backends.sampling import draw
from gov.backends.threads import free_threads
from gov.errors import InputError


class Engine:
    """The local backend. `build_engine` makes one."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        scheduler: Scheduler,
        runners: tuple[Runner | None, Runner | None],
        identity: Mapping[str, str],
        cheap_rows: int,
        speculator: Speculator | None,
    ) -> None:
        self.tokenizer, self.scheduler, self.identity = tokenizer, scheduler, identity
        self.cheap_rows, self.computed_tokens = cheap_rows, 0
        self.flat, self.stock = runners
        self.speculator, self._process = speculator, os.getpid()
        self._rows: dict[int, Row] = {}

    @property
    def has_room(self) -> bool:
        return len(self._rows) < self.scheduler.limits.rows

    def forget(self) -> None:
        self.scheduler.forget()
        if self.speculator:
            self.speculator.guesser.forget()

    def submit(self, request: Request) -> Generation:
        if self.identity["device"] == "cuda" and os.getpid() != self._process:
            raise InputError("CUDA does not survive a fork: load the model in the child process")
        ids = array("i", [*request.prompt, *(token.id for token in request.prefix)])
        if not (ids and 0 < request.max_tokens <= self.tokenizer.context - len(ids)):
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
            spans = self.scheduler.plan()
            with free_threads():
                if self.speculator:
                    self.speculator.run(spans, self.scheduler, self._forward)
                else:
                    self._forward(spans)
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

    def _forward(self, spans: list[Span]) -> None:
        pool, reach = self.scheduler.pool, self.scheduler.limits.reach
        near = self.scheduler.by_prefix(span for span in spans if span.end <= reach)
        far = [span for span in spans if span.end > reach]
        for runner, group in ((self.flat, near), (self.stock, far)):
            if runner and group:
                slots = [slot for span in group for slot in span.predicted_slots]
                pool.following.update(zip(slots, runner.predict(group), strict=True))
                self.computed_tokens += sum(span.end - span.start for span in group)

    def _advance(self, row: Row) -> None:
        """Draw tokens for as long as the pool knows what follows, whichever row computed it."""
        generation, pool, ids, slots = row.generation, self.scheduler.pool, row.ids, row.slots
        request, tokens = generation.request, generation.tokens
        if len(slots) < len(ids):
            pool.follow(ids, slots)
        while len(slots) == len(ids) and (source := pool.following.get(slots[-1])):
            token = draw(source, request.sampling, request.seed, len(tokens))
            if self.speculator:
                self.speculator.drew(row, source, token)
            text = self.tokenizer.piece(tokens, token)
            generation.append(Token(token, text, source), is_end=token in self.tokenizer.end_ids)
            if generation.stop:
                return
            ids.append(token)
            pool.follow(ids, slots)
