"""The request queue. Any thread may add to it, and one thread runs its searches in batches."""

import logging
import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from gov.reasoner import Reasoner
from gov.search.drafting import Draft
from gov.search.driver import Driver, Job, Select
from gov.search.trace import Trace
from gov.server.refusals import Refusal, search_failed
from gov.settings import Settings
from gov.solving.solver import Run

_IDLE_SECONDS = 0.1
_log = logging.getLogger(__name__)


class Solved(NamedTuple):
    trace: Trace
    draft: Draft  # the one that `trace.text` is from


@dataclass(eq=False)
class Ticket:
    question: str
    settings: Settings
    cancel: threading.Event
    # A refusal is a result: nobody would collect an exception meant for a client that has left.
    done: Future[Solved | Refusal] = field(default_factory=Future)

    def __post_init__(self) -> None:
        self.done.set_running_or_notify_cancel()  # so that no waiter can cancel it under us


class Desk:
    def __init__(self, reasoner: Reasoner) -> None:
        self._reasoner = reasoner
        reasoner.embed.load()  # or the first split would hold every client up
        self._driver = Driver(reasoner.backend, self._selector(reasoner.settings))
        self._arrived: deque[tuple[Ticket, Run]] = deque()
        self._bell = threading.Event()
        self._waiting: dict[Ticket, Run] = {}  # in order of arrival
        self._running: dict[Job[Trace], tuple[Ticket, Run]] = {}

    def load(self) -> dict[str, int]:
        return {"running": len(self._running), "waiting": len(self._arrived) + len(self._waiting)}

    def submit(self, ticket: Ticket) -> None:
        """Queue a search. The prompt is tokenised here, so call it off the engine's thread."""
        solver = replace(self._reasoner.solver, settings=ticket.settings)
        run = Run(solver, ticket.question, ticket.settings.budget.ledger(ticket.cancel))
        self._arrived.append((ticket, run))
        self._bell.set()

    def step(self, closing: bool = False) -> None:
        """One forward pass, or a short wait for work. `closing` ends each search where it is."""
        if not (self._running or self._waiting):
            self._bell.wait(_IDLE_SECONDS)
        self._bell.clear()
        for _ in range(len(self._arrived)):
            self._waiting.update([self._arrived.popleft()])
        if closing:
            for ticket in (*self._waiting, *(ticket for ticket, _ in self._running.values())):
                ticket.cancel.set()
        for ticket in [ticket for ticket in self._waiting if ticket.cancel.is_set()]:
            del self._waiting[ticket]
            ticket.done.set_result(Refusal(503, "shutting_down", "the server is shutting down"))
        try:
            while self._waiting and self._driver.has_room:
                self._start(next(iter(self._waiting)))
            for job in self._driver.step():
                self._finish(job)
        except Exception:  # a pass that broke off takes its searches with it, but not the server
            _log.exception("a forward pass failed")
            self._driver.abandon()
            while self._running:
                _, (ticket, _) = self._running.popitem()
                ticket.done.set_result(search_failed())

    def _start(self, ticket: Ticket) -> None:
        settings, run = ticket.settings, self._waiting[ticket]
        run.ledger.started = time.perf_counter()  # time in the queue is not the search's
        # Jobs that keep the server's breadth governor also share its batches of embeddings.
        usual = settings.breadth == self._reasoner.settings.breadth
        job = Job(
            run.search(settings.depth), run.ledger, None if usual else self._selector(settings)
        )
        self._running[job] = ticket, run
        del self._waiting[ticket]
        self._driver.start(job)

    def _finish(self, job: Job[Trace]) -> None:
        ticket, run = self._running[job]
        if trace := job.result:
            draft = run.tree.nodes[trace.path[-1]].state.draft
            ticket.done.set_result(Solved(trace, draft or Draft(())))
        else:
            _log.error("a search failed", exc_info=job.error)
            ticket.done.set_result(search_failed())
        del self._running[job]

    def _selector(self, settings: Settings) -> Select:
        return partial(settings.breadth.select_many, embed=self._reasoner.embed)
