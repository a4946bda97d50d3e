"""Runs many searches on one backend, so that their branches share each forward pass."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, Generic, cast

from gov.backends.protocol import Backend, Generation, Request
from gov.governors.budget import Ledger
from gov.governors.selection import Selection, Siblings
from gov.search.needs import Search, T

Select = Callable[[Sequence[Siblings]], list[Selection]]
_EMBED_EVERY = 8  # passes that siblings wait for company, while the backend has other work


@dataclass(eq=False)
class Job(Generic[T]):
    """One problem's search. It ends with a result, or with the error that it raised."""

    search: Search[T]
    ledger: Ledger
    select: Select | None = None  # its own breadth governor, in place of the driver's
    result: T | None = None
    error: Exception | None = None
    generations: list[Generation] = field(default_factory=list)  # those that it waits for

    @property
    def spent(self) -> int:
        """Tokens so far, those of generations under way included."""
        return self.ledger.tokens + sum(generation.cost for generation in self.generations)

    def outcome(self) -> T:
        if self.error:
            raise self.error
        return cast(T, self.result)


class Driver:
    def __init__(
        self, backend: Backend, select: Select, prepare: Callable[[], object] = lambda: None
    ) -> None:
        """`prepare` loads the embedder of `select`, which is not the governors' time."""
        self._backend, self._select, self._prepare = backend, select, prepare
        self._decoding: list[Job[Any]] = []
        self._selecting: dict[Job[Any], list[Siblings]] = {}
        self._finished: list[Job[Any]] = []
        self._waited = 0

    @property
    def busy(self) -> bool:
        return bool(self._decoding or self._selecting or self._finished)

    @property
    def has_room(self) -> bool:
        """Whether to start another job now."""
        return not self.busy or (self._backend.has_room and not (self._finished or self._selecting))

    def run(self, jobs: Iterable[Job[T]]) -> Iterator[Job[T]]:
        """Yield jobs as they finish."""
        with closing(self.steps(jobs)) as steps:
            for finished in steps:
                yield from finished

    def steps(self, jobs: Iterable[Job[T]]) -> Generator[list[Job[T]], None, None]:
        """Yield after every pass. Jobs are taken from `jobs` only when there is room."""
        queue = iter(jobs)
        try:
            while True:
                while self.has_room and (job := next(queue, None)):
                    self.start(job)
                if not self.busy:
                    return
                yield self.step()
        finally:
            self.abandon()

    def start(self, job: Job[Any]) -> None:
        self._resume(job, None)

    def step(self) -> list[Job[Any]]:
        """At most one forward pass. Gives the jobs that finished."""
        for job in self._decoding:
            if job.ledger.halted:
                self._cancel(job)
        if self._decoding:
            self._backend.step()
        for job in [job for job in self._decoding if all(g.stop for g in job.generations)]:
            self._decoding.remove(job)
            generations, job.generations = job.generations, []
            if not job.ledger.spend(tokens=sum(generation.cost for generation in generations)):
                raise RuntimeError("the backend generated more tokens than it was asked for")
            job.error = next((g.error for g in generations if g.error), None)
            if job.error:
                self._finished.append(job)
            else:
                self._resume(job, generations)
        self._waited += 1
        if self._selecting and (self._backend.has_room or self._waited >= _EMBED_EVERY):
            self._select_all()
        finished, self._finished = self._finished, []
        return finished

    def abandon(self) -> None:
        """Drop every job, and free what it holds in the backend."""
        for job in self._decoding:
            self._cancel(job)
        self._decoding, self._selecting, self._finished = [], {}, []

    def _resume(self, job: Job[Any], answer: Any) -> None:
        try:
            needs: list[Any] = job.search.send(answer)
        except StopIteration as stopped:
            job.result = stopped.value
        except Exception as error:  # one problem's failure must not end the others
            job.error = error
        else:
            if needs and isinstance(needs[0], Siblings):
                self._selecting[job] = needs
            else:
                self._submit(job, needs)
            return
        self._finished.append(job)

    def _submit(self, job: Job[Any], requests: list[Request]) -> None:
        """The only place where tokens are granted: what is left is shared out beforehand."""
        left = job.ledger.tokens_left
        for index, request in enumerate(requests):
            room = self._backend.codec.context - len(request.prompt) - len(request.prefix)
            granted = max(min(request.max_tokens, room, -(-left // (len(requests) - index))), 0)
            left -= granted
            if granted:
                job.generations.append(self._backend.submit(replace(request, max_tokens=granted)))
            else:
                job.generations.append(Generation(request, "cancelled"))
        self._decoding.append(job)

    def _cancel(self, job: Job[Any]) -> None:
        for generation in job.generations:
            self._backend.cancel(generation)

    def _select_all(self) -> None:
        waiting, self._selecting, self._waited = self._selecting, {}, 0
        if any(node.keys is None for nodes in waiting.values() for node in nodes):
            self._prepare()
        for select in dict.fromkeys(job.select or self._select for job in waiting):
            jobs = [job for job in waiting if (job.select or self._select) == select]
            started = time.perf_counter()
            selections = iter(select([node for job in jobs for node in waiting[job]]))
            share = (time.perf_counter() - started) / len(jobs)
            for job in jobs:
                job.ledger.governor_seconds += share
                self._resume(job, [next(selections) for _ in waiting[job]])
