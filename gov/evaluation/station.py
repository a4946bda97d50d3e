"""One engine at work on an evaluation's problems, in this process or in a Ray worker."""

import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from gov.backends.replay import Replay
from gov.data import Problem
from gov.evaluation import ablations
from gov.evaluation.attempts import Attempt, Attempts, Shuffling
from gov.evaluation.digests import digest
from gov.evaluation.methods import DECOMPOSING, VOTING, Method
from gov.evaluation.results import NONCE, Outcome, Result
from gov.files import cache_folder
from gov.reasoner import Reasoner
from gov.search.driver import Driver, Job


class Assignment(NamedTuple):
    """A method with its options: what a worker needs, besides its reasoner, to run a problem."""

    method: Method
    shuffling: Shuffling
    gate_rates: tuple[float, float] | None = None


def replaying(reasoner: Reasoner, read: bool = True, store: str = "generations") -> Replay:
    with ExitStack() as stack:
        # Of two processes that set a new store up at once, SQLite fails one without waiting.
        with suppress(OSError):  # Replay says what is wrong with the folder
            stack.enter_context(FileLock(cache_folder() / f"{store}.lock"))
        return Replay(reasoner.backend, cache_folder() / f"{store}.sqlite", read=read)


class Station:
    def __init__(self, reasoner: Reasoner, backend: Replay) -> None:
        self._reasoner, self._backend = reasoner, backend

    def describe(self) -> dict[str, Any]:
        """Return what a resumed run must have in common with its start."""
        solver, identity = self._reasoner.solver, self._backend.identity
        settings, codec = self._reasoner.settings, self._backend.codec
        embedder = settings.breadth.embedder
        if isinstance(embedder, str) and Path(embedder).is_dir():
            from gov.backends.hub import revision

            embedder = revision(embedder, Path(embedder))
        digests = {
            "extract": digest(solver.extract),
            "value": digest(solver.value),
            "checks": digest(list(solver.checks)),
            "embedder": digest(embedder),
            "tokenizer": digest([codec.encode_chat(settings.prompt.messages("?")), codec.end_ids]),
        }
        if "device" in identity and not identity["revision"]:
            digests["model"] = None  # a local model that came loaded, with any weights
        return {
            "versions": {name: version(name) for name in ("gov", "torch", "transformers")},
            "backend": dict(identity),
            "settings": settings.flat(),
            "digests": digests,
            # A run that cannot be recognised again gets a default folder of its own.
            NONCE: None if all(digests.values()) else secrets.token_hex(8),
        }

    def begin(self, assignment: Assignment) -> "Shift":
        self._backend.forget()
        return Shift(assignment, self._reasoner, self._backend)

    def attempt(self, assignment: Assignment, problems: Iterable[Problem]) -> Iterator[Outcome]:
        shift, waiting = self.begin(assignment), deque(problems)
        try:
            while waiting or shift.driver.busy:
                yield from shift.step(waiting)
        finally:
            shift.driver.abandon()


class Shift:
    """Runs one method's problems in shared batches, and meters each."""

    def __init__(self, assignment: Assignment, reasoner: Reasoner, backend: Replay) -> None:
        self.assignment, self._backend = assignment, backend
        method, shuffling, gate_rates = assignment
        solver = reasoner.decomposer if method.name in DECOMPOSING else reasoner.solver
        self._attempts = Attempts(method, solver, shuffling)
        if gate_rates:
            self._attempts.gate_rates = gate_rates
        select = ablations.selector(method.name, self._attempts.solver, reasoner.embed)
        self.driver = Driver(backend, select, reasoner.embed.load)
        self._shuffled = shuffling.orders > 1 and method.name in VOTING
        self._live: dict[Job[Attempt], Problem] = {}
        self._seconds = 0.0  # in steps only, so that a worker's wait for problems is not counted
        self._before = self._meters()

    def step(self, waiting: deque[Problem]) -> list[Outcome]:
        """Take as many problems as there is room for, and do at most one forward pass."""
        started = time.perf_counter()
        while waiting and self.driver.has_room:
            problem = waiting.popleft()
            self._live[job := self._attempts.job(problem)] = problem
            self.driver.start(job)
        finished = self.driver.step()
        self._seconds += time.perf_counter() - started
        return [self._outcome(job) for job in finished]

    def _outcome(self, job: Job[Attempt]) -> Outcome:
        before, self._before = self._before, self._meters()
        seconds, computed, replayed = (a - b for a, b in zip(self._before, before, strict=True))
        attempt = job.result or Attempt({"error": f"{type(job.error).__name__}: {job.error}"}, "")
        figures = {
            "generated_tokens": job.ledger.tokens,
            "seconds": None if replayed or self._shuffled else seconds,
            "governor_seconds": job.ledger.governor_seconds,
            "computed_tokens": computed,
        }
        label, problem = self.assignment.method.label, self._live.pop(job)
        result = Result.of(label, problem, figures | attempt.figures)
        return Outcome(result, attempt.text, attempt.trace)

    def _meters(self) -> tuple[float, int, int]:
        return self._seconds, self._backend.computed_tokens, self._backend.replayed_tokens
