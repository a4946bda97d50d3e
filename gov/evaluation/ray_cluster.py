"""Deals problems out to Ray workers, and deals a dead worker's again.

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
from gov.evaluation.ray_session import LOCAL, session, shares
from gov.evaluation.ray_worker import Worker
from gov.evaluation.results import Outcome, changes
from gov.evaluation.station import Assignment
from gov.reasoner import Reasoner

_LARGEST_OFFER = 256  # problems for one turn; the worker hands back those that do not fit
_LIVES = 3  # deaths for each worker with no result between them, after which the run ends


@dataclass(eq=False)
class _Hand:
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
        kind: Any = ray.remote(Worker)

        def hire() -> _Hand:
            actor = kind.options(**reserved).remote()
            return _Hand(actor, actor.load.remote(build, replay, len(nodes) == 1))

        cluster = Cluster(hire, count)
        try:
            yield cluster
        finally:
            cluster.close()


class Cluster:
    def __init__(self, hire: Callable[[], _Hand], workers: int) -> None:
        self._hire, self._hands = hire, [hire() for _ in range(workers)]
        self._waiting: deque[Problem] = deque()
        self._description: dict[str, Any] = {}
        self._deaths = 0

    def describe(self) -> dict[str, Any]:
        """From the first worker to load. The others join in as they become ready."""
        while not self._description:
            self._collect()
        return self._description

    def attempt(self, assignment: Assignment, problems: Iterable[Problem]) -> Iterator[Outcome]:
        self._waiting = deque(problems)
        while left := len(self._waiting) + sum(len(hand.problems) for hand in self._hands):
            fair = -(-left // len(self._hands))  # or the first to ask would take a whole small set
            for hand in [hand for hand in self._hands if hand.call is None]:
                count = min(fair - len(hand.problems), len(self._waiting), _LARGEST_OFFER)
                offered = [self._waiting.popleft() for _ in range(count)]
                hand.problems |= {problem.id: problem for problem in offered}
                if hand.problems:
                    hand.call = hand.actor.turn.remote(assignment, offered)
            yield from self._collect()

    def close(self) -> None:
        for hand in self._hands:
            ray.kill(hand.actor)

    def _collect(self) -> list[Outcome]:
        """Wait for one worker's reply."""
        owing = {hand.call: hand for hand in self._hands if hand.call is not None}
        [call], _ = ray.wait(list(owing))
        hand = owing[call]
        hand.call = None
        self._hands.remove(hand)
        self._hands.append(hand)  # Ray gives the first that is ready, so each gets its turn
        try:
            reply = ray.get(call)
        except RayTaskError as error:
            raise error.cause from error  # as one process would have raised it
        except RayError as error:
            self._replace(hand, error)
            return []
        if not hand.loaded:
            self._admit(hand, reply)
            return []
        outcomes: list[Outcome] = reply[0]
        self._waiting.extendleft(hand.problems.pop(spare) for spare in reversed(reply[1]))
        for outcome in outcomes:
            del hand.problems[outcome.result.problem]
            self._deaths = 0
        return outcomes

    def _admit(self, hand: _Hand, description: dict[str, Any]) -> None:
        self._description = self._description or description
        if change := next(changes(self._description, description), None):
            raise InputError(f"the workers differ: the first has {change}")
        hand.loaded = True

    def _replace(self, hand: _Hand, error: Exception) -> None:
        ray.kill(hand.actor)  # it may only be out of reach
        self._waiting.extendleft(reversed(hand.problems.values()))
        self._deaths += 1
        if self._deaths >= _LIVES * len(self._hands):
            raise InputError(
                f"workers died {self._deaths} times in a row; the same command resumes the run. "
                f"Ray says: {first_line(error)}"
            ) from error
        self._hands[self._hands.index(hand)] = self._hire()
