"""The server's requests, from the time that they are accepted until their searches end."""

import logging
import threading
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gov.reasoner import Reasoner
from gov.search.driver import Job
from gov.search.loop import expand
from gov.search.sampler import Draft
from gov.search.trace import Trace
from gov.server.refusals import Refusal, search_failed
from gov.settings import Settings
from gov.settings.schema import UNFITTED
from gov.tasks.scale import with_scale
from gov.tasks.solve.task import Solve

_IDLE_SECONDS = 0.1
_log = logging.getLogger(__name__)


class Solved(NamedTuple):
    trace: Trace
    draft: Draft  # the one that `trace.text` is from


class Pending(NamedTuple):
    cancel: threading.Event
    # A refusal is a result: nobody would collect an exception meant for a client that has left.
    done: Future[Solved | Refusal]


class RequestQueue:
    """Any thread may submit a request. The engine's thread calls `step`."""

    def __init__(self, reasoner: Reasoner) -> None:
        self._reasoner, self._driver = reasoner, reasoner.driver
        reasoner.embed.load()  # or the first split would hold every client up
        # A client's own instruction or history makes a prompt that no profile was fitted for.
        # Such a request gets the model's plain scale, which is all that there is without a profile.
        own = reasoner.settings
        if own.calibration.model_dump(include=set(UNFITTED)) | {"knots": None} != UNFITTED:
            own = with_scale(own.changed(calibration=UNFITTED), self._driver)
        self._unfitted = own.calibration
        self._pending: dict[Job[Trace], Pending] = {}
        self._arrived = threading.Event()

    def load(self) -> dict[str, int]:
        running = len(self._driver.running)
        return {"running": running, "waiting": max(len(self._pending) - running, 0)}

    def submit(self, question: str, settings: Settings, cancel: threading.Event) -> Pending:
        """Queue a search. The prompt is tokenised here, so call it off the engine's thread."""
        reasoner, pending = self._reasoner, Pending(cancel, Future())
        pending.done.set_running_or_notify_cancel()  # so that no waiter can cancel it under us
        if not settings.calibration.knots:
            settings = settings.model_copy(update={"calibration": self._unfitted})
        context = replace(reasoner.context, settings=settings)
        task = Solve(context, question, settings.budget.ledger(cancel))
        job = Job(expand(task, settings.depth), task.ledger, on_done=partial(self._finish, task))
        if settings.breadth != reasoner.settings.breadth:
            job.select = reasoner.selector(settings.breadth)
        self._pending[job] = pending
        self._driver.waiting.append(job)
        self._arrived.set()
        return pending

    def step(self, closing: bool = False) -> None:
        """Do one forward pass, or wait briefly for work. `closing` ends each search where it is."""
        if not self._pending:
            self._arrived.wait(_IDLE_SECONDS)
        self._arrived.clear()
        for job, pending in self._pending.copy().items():
            if closing:
                pending.cancel.set()
            if pending.cancel.is_set() and job not in self._driver.running:
                self._driver.drop([job])
                refusal = Refusal(503, "shutting_down", "the server is shutting down")
                self._pending.pop(job).done.set_result(refusal)
        try:
            self._driver.step()
        except Exception:  # it has ended the running searches, but must not end the server
            _log.exception("a forward pass failed")

    def _finish(self, task: Solve, job: Job[Trace]) -> None:
        if job.error:
            _log.error("a search failed", exc_info=job.error)
        outcome = Solved(job.result, task.best) if job.result else search_failed()
        self._pending.pop(job).done.set_result(outcome)
