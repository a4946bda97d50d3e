"""Attempts an evaluation's problems on one engine, in this process or in a Ray actor."""

import math
import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from gov.backends.replay import Replay
from gov.data import Problem
from gov.evaluation.attempts import Attempt, RunOptions, context_for
from gov.evaluation.digests import digest
from gov.evaluation.methods import method_of
from gov.evaluation.results import NONCE, Outcome, Result
from gov.reasoner import Reasoner
from gov.search.driver import Driver, Job
from gov.util.files import cache_folder


class Assignment(NamedTuple):
    """A method with its options: what a worker needs, besides its reasoner, to run a problem."""

    label: str
    options: RunOptions


def replaying(reasoner: Reasoner, read: bool = True, store: str = "generations") -> Replay:
    """Return the reasoner's backend behind the store of generations."""
    with ExitStack() as stack:
        # Of two processes that set a new store up at once, SQLite fails one without waiting.
        with suppress(OSError):  # Replay says what is wrong with the folder
            stack.enter_context(FileLock(cache_folder() / f"{store}.lock"))
        return Replay(reasoner.backend, cache_folder() / f"{store}.sqlite", read=read)


class Worker:
    def __init__(self, reasoner: Reasoner, backend: Replay) -> None:
        self._reasoner, self._backend = reasoner, backend
        self._driver = Driver(
            backend, reasoner.selector(reasoner.settings.breadth), reasoner.embed.load
        )
        self._assignment: Assignment | None = None
        self._problems: dict[Job[Attempt], Problem] = {}
        self._finished: deque[Job[Attempt]] = deque()
        self._seconds = 0.0  # in passes only, so that a wait for problems is not counted

    def describe(self) -> dict[str, Any]:
        """Return what a resumed run must have in common with its start."""
        context, identity = self._reasoner.context, self._backend.identity
        settings, tokenizer = self._reasoner.settings, self._backend.tokenizer
        embedder = settings.breadth.embedder
        if isinstance(embedder, str) and Path(embedder).is_dir():
            from gov.backends.hub import revision

            embedder = revision(embedder, Path(embedder))
        digests = {
            "extract": digest(context.extract),
            "value": digest(context.value),
            "checks": digest(list(context.checks)),
            "embedder": digest(embedder),
            "tokenizer": digest(
                [tokenizer.encode_chat(settings.prompt.messages("?")), tokenizer.end_ids]
            ),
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

    def submit(self, assignment: Assignment, problems: Iterable[Problem]) -> None:
        """Queue `problems`. A new assignment may start only once the last one's have finished."""
        if assignment != self._assignment:
            self._begin(assignment)
        for problem in problems:
            job = self._method.job(problem, context_for(problem, self._context), assignment.options)
            job.select, job.on_done = self._select, self._finished.append
            self._problems[job] = problem
            self._driver.waiting.append(job)

    def withdraw(self) -> list[Problem]:
        """Take back the problems that have not started."""
        waiting = self._driver.waiting
        return [self._problems.pop(waiting.popleft()) for _ in range(len(waiting))]

    def run(self, seconds: float = math.inf) -> Iterator[Outcome]:
        """Yield the queued problems' outcomes as they finish, for at most about `seconds`."""
        end = time.perf_counter() + seconds
        while self._problems and (started := time.perf_counter()) < end:
            self._driver.step()
            self._seconds += time.perf_counter() - started
            while self._finished:
                yield self._outcome(self._finished.popleft())

    def attempt(self, assignment: Assignment, problems: Iterable[Problem]) -> Iterator[Outcome]:
        """Yield each problem's outcome as it finishes."""
        self.submit(assignment, problems)
        return self.run()

    def _begin(self, assignment: Assignment) -> None:
        reasoner, method = self._reasoner, method_of(assignment.label)
        context = reasoner.decompose_context if method.decomposes else reasoner.context
        self._context = replace(context, settings=method.settings(context.settings))
        self._select = method.selector(reasoner.selector(self._context.settings.breadth))
        self._backend.forget()  # so that a method gains nothing from the one before it
        self._assignment, self._method, self._before = assignment, method, self._meters()

    def _outcome(self, job: Job[Attempt]) -> Outcome:
        """Return a job's outcome, with the time and tokens since the previous one finished."""
        assert self._assignment
        before, self._before = self._before, self._meters()
        seconds, computed, replayed = (a - b for a, b in zip(self._before, before, strict=True))
        attempt = job.result or Attempt({"error": f"{type(job.error).__name__}: {job.error}"}, "")
        figures = {
            "generated_tokens": job.ledger.tokens,
            "seconds": None if replayed else seconds,
            "governor_seconds": job.ledger.governor_seconds,
            "computed_tokens": computed,
        }
        label, problem = self._assignment.label, self._problems.pop(job)
        result = Result.of(label, problem, figures | attempt.figures)
        return Outcome(result, attempt.text, attempt.trace)

    def _meters(self) -> tuple[float, int, int]:
        return self._seconds, self._backend.computed_tokens, self._backend.replayed_tokens
