"""Runs many searches on one backend, so that their branches share each forward pass."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, cast

from gov.backends.protocol import Backend, Generation, Request
from gov.errors import InputError
from gov.governors.budget import Ledger
from gov.governors.selection import Selection, Siblings
from gov.search.coroutines import Search, T

Select = Callable[[Sequence[Siblings]], list[Selection]]
_EMBED_EVERY = 8  # passes that siblings wait for a larger batch, while the backend is full
_LOCK_SECONDS = 0.05


@dataclass(eq=False)
class Job(Generic[T]):
    """One problem's search. It ends with a result, or with the error that it raised."""

    search: Search[T]
    ledger: Ledger
    select: Select | None = None  # its own breadth governor, in place of the driver's
    on_done: "Callable[[Job[T]], object]" = lambda _: None
    result: T | None = None
    error: Exception | None = None
    generations: list[Generation] = field(default_factory=list)  # those that it waits for
    siblings: list[Siblings] = field(default_factory=list)  # or those that it waits to have reduced
    dropped: bool = False

    @property
    def spent(self) -> int:
        """The tokens generated so far, those of unfinished generations included."""
        return self.ledger.tokens + sum(generation.cost for generation in self.generations)

    def outcome(self) -> T:
        """Return the result, or raise the job's error."""
        if self.error:
            raise self.error
        return cast(T, self.result)


class Driver:
    """A queue of jobs. Any thread may add to it, and any caller's `step` advances all of them."""

    def __init__(
        self, backend: Backend, select: Select, prepare: Callable[[], object] = lambda: None
    ) -> None:
        """`prepare` loads the models of `select`, which does not count as the governors' time."""
        self.waiting: deque[Job[Any]] = deque()
        self.running: list[Job[Any]] = []
        self.backend, self._select, self._prepare = backend, select, prepare
        self._lock, self._stepping, self._passes = threading.RLock(), False, 0

    def run(self, jobs: Iterable[Job[T]]) -> Generator[list[Job[T]], None, None]:
        """Queue `jobs`, and after each pass yield those that finished. Closing drops the rest."""
        unfinished, done = dict.fromkeys(jobs), deque[Job[T]]()
        for job in unfinished:
            job.on_done = done.append
        self.waiting.extend(unfinished)
        try:
            while unfinished:
                self.step()
                finished = [done.popleft() for _ in range(len(done))]
                for job in finished:
                    del unfinished[job]
                yield finished
        finally:
            self.drop(unfinished)

    def drop(self, jobs: Iterable[Job[Any]]) -> None:
        """End `jobs` without a result, and free what they hold in the backend."""
        for job in jobs:
            job.dropped = True
        if any(job.dropped for job in self.running):
            with self._lock:
                if not self._stepping:  # or the next step does it
                    self._remove_dropped()

    def step(self) -> None:
        """Start the jobs that there is room for, and do at most one forward pass.

        If the pass raises, every running job ends with that error, and it is raised here too.
        """
        if not self._lock.acquire(timeout=_LOCK_SECONDS):
            return  # another thread is advancing every job
        if self._stepping:
            self._lock.release()
            raise InputError("a Reasoner cannot be called from inside one of its own searches")
        self._stepping = True
        try:
            self._remove_dropped()
            self._admit()
            self._decode()
            self._reduce()
        except Exception as error:
            for job in list(self.running):
                self._finish(job, error)
            raise
        finally:
            self._stepping = False
            self._lock.release()

    def _admit(self) -> None:
        # A job that waits for its selection is about to need rows again.
        room = not any(job.siblings for job in self.running)
        while self.waiting and (not self.running or (room and self.backend.has_room)):
            if not (job := self.waiting.popleft()).dropped:
                job.ledger.started = time.perf_counter()  # time in the queue is not the search's
                self.running.append(job)
                self._resume(job, None)
                if job not in self.running:
                    return  # so that a job which needs no model is reported at once

    def _decode(self) -> None:
        decoding = [job for job in self.running if not job.siblings]
        for job in decoding:
            if job.ledger.halted:
                self._cancel(job)
        if decoding:
            self.backend.step()
        for job in [job for job in decoding if all(g.stop for g in job.generations)]:
            generations, job.generations = job.generations, []
            if not job.ledger.spend(tokens=sum(generation.cost for generation in generations)):
                raise RuntimeError("the backend generated more tokens than it was asked for")
            self._resume(job, next((g.error for g in generations if g.error), generations))

    def _reduce(self) -> None:
        """Answer the waiting siblings, with one call for all the jobs that share a governor."""
        self._passes += 1
        waiting = [job for job in self.running if job.siblings]
        if not waiting or not (self.backend.has_room or self._passes >= _EMBED_EVERY):
            return
        self._passes = 0
        if any(node.keys is None for job in waiting for node in job.siblings):
            self._prepare()
        for select in dict.fromkeys(job.select or self._select for job in waiting):
            jobs = [job for job in waiting if (job.select or self._select) == select]
            started = time.perf_counter()
            selections = iter(select([node for job in jobs for node in job.siblings]))
            share = (time.perf_counter() - started) / len(jobs)
            for job in jobs:
                job.ledger.governor_seconds += share
                asked, job.siblings = job.siblings, []
                self._resume(job, [next(selections) for _ in asked])

    def _resume(self, job: Job[Any], answer: Any) -> None:
        """Send `answer` to the search, or raise it there if it is an error."""
        # A share never grows, so that the last jobs of a batch are treated like the others.
        share = self.backend.cheap_rows // (len(self.running) + len(self.waiting))
        job.ledger.cheap_rows = share if answer is None else min(share, job.ledger.cheap_rows)
        try:
            resume = job.search.throw if isinstance(answer, Exception) else job.search.send
            needs: list[Any] = resume(answer)
        except StopIteration as stopped:
            job.result = stopped.value
            self._finish(job, None)
        except Exception as error:  # one problem's failure must not end the others
            self._finish(job, error)
        else:
            if needs and isinstance(needs[0], Siblings):
                job.siblings = needs
            else:
                self._submit(job, needs)

    def _submit(self, job: Job[Any], requests: list[Request]) -> None:
        """Share the tokens that are left among `requests`. Nothing else grants tokens."""
        left = job.ledger.tokens_left
        for index, request in enumerate(requests):
            room = self.backend.tokenizer.context - len(request.prompt) - len(request.prefix)
            granted = max(min(request.max_tokens, room, -(-left // (len(requests) - index))), 0)
            left -= granted
            if granted:
                job.generations.append(self.backend.submit(replace(request, max_tokens=granted)))
            else:
                job.generations.append(Generation(request, "cancelled"))

    def _finish(self, job: Job[Any], error: Exception | None) -> None:
        self.running.remove(job)
        job.error = error
        job.on_done(job)
        self._cancel(job)

    def _remove_dropped(self) -> None:
        for job in [job for job in self.running if job.dropped]:
            self.running.remove(job)
            self._cancel(job)

    def _cancel(self, job: Job[Any]) -> None:
        for generation in job.generations:
            self.backend.cancel(generation)
