"""Sends problems to Ray workers, and sends a dead worker's to the others.

Only this process writes results. A problem is with one worker at a time and comes back in that
worker's reply or not at all, so none is lost and none is recorded twice.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from gov.data import Problem
from gov.errors import InputError, first_line
from gov.evaluation.cluster.actor import Actor
from gov.evaluation.cluster.session import LOCAL, session, shares
from gov.evaluation.results import Outcome, changes
from gov.evaluation.worker import Assignment
from gov.reasoner import Reasoner

_LARGEST_OFFER = 256  # problems for one turn; the worker hands back those that do not fit
_MOST_DEATHS = 3  # deaths for each worker with no result between them, after which the run ends


@dataclass(eq=False)
class _Remote:
    """A worker, as this process knows it."""

    actor: Any
    call: Any  # the reply that it owes, if any
    loaded: bool = False
    problems: dict[str, Problem] = field(default_factory=dict)


@contextmanager
def open_cluster(
    build: Callable[[], Reasoner],
    replay: bool,
    device: str,
    workers: int | None,
    address: str | None,
) -> Iterator["Cluster"]:
    if device.startswith("cuda:"):
        raise InputError("Ray gives each worker its GPU: use device cuda, not " + device)
    with session(address or LOCAL):
        known = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = [node["Resources"] for node in known if node["Alive"]]
        count, reserved = shares(nodes, device, workers)
        kind: Any = ray.remote(Actor)

        def start() -> _Remote:
            actor = kind.options(**reserved).remote()
            return _Remote(actor, actor.load.remote(build, replay, len(nodes) == 1))

        cluster = Cluster(start, count)
        try:
            yield cluster
        finally:
            cluster.close()


class Cluster:
    def __init__(self, start: Callable[[], _Remote], workers: int) -> None:
        self._start, self._workers = start, [start() for _ in range(workers)]
        self._waiting: deque[Problem] = deque()
        self._description: dict[str, Any] = {}
        self._deaths = 0

    def describe(self) -> dict[str, Any]:
        """Return the first loaded worker's description. The others join when they are ready."""
        while not self._description:
            self._collect()
        return self._description

    def attempt(self, assignment: Assignment, problems: Iterable[Problem]) -> Iterator[Outcome]:
        self._waiting = deque(problems)
        while left := len(self._waiting) + sum(len(worker.problems) for worker in self._workers):
            fair = -(
                -left // len(self._workers)
            )  # or the first to ask would take a whole small set
            for worker in [worker for worker in self._workers if worker.call is None]:
                count = min(fair - len(worker.problems), len(self._waiting), _LARGEST_OFFER)
                offered = [self._waiting.popleft() for _ in range(count)]
                worker.problems |= {problem.id: problem for problem in offered}
                if worker.problems:
                    worker.call = worker.actor.turn.remote(assignment, offered)
            yield from self._collect()

    def close(self) -> None:
        for worker in self._workers:
            ray.kill(worker.actor)

    def _collect(self) -> list[Outcome]:
        """Wait for one worker's reply."""
        owing = {worker.call: worker for worker in self._workers if worker.call is not None}
        [call], _ = ray.wait(list(owing))
        worker = owing[call]
        worker.call = None
        self._workers.remove(worker)
        self._workers.append(worker)  # Ray gives the first that is ready, so each gets its turn
        try:
            reply = ray.get(call)
        except RayTaskError as error:
            raise error.cause from error  # as one process would have raised it
        except RayError as error:
            self._replace(worker, error)
            return []
        if not worker.loaded:
            self._admit(worker, reply)
            return []
        outcomes: list[Outcome] = reply[0]
        self._waiting.extendleft(worker.problems.pop(spare) for spare in reversed(reply[1]))
        for outcome in outcomes:
            del worker.problems[outcome.result.problem]
            self._deaths = 0
        return outcomes

    def _admit(self, worker: _Remote, description: dict[str, Any]) -> None:
        self._description = self._description or description
        if change := next(changes(self._description, description), None):
            raise InputError(f"the workers differ: the first has {change}")
        worker.loaded = True

    def _replace(self, worker: _Remote, error: Exception) -> None:
        ray.kill(worker.actor)  # it may only be out of reach
        self._waiting.extendleft(reversed(worker.problems.values()))
        self._deaths += 1
        if self._deaths >= _MOST_DEATHS * len(self._workers):
            raise InputError(
                f"workers died {self._deaths} times in a row; the same command resumes the run. "
                f"Ray says: {first_line(error)}"
            ) from error
        self._workers[self._workers.index(worker)] = self._start()
