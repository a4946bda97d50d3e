"""Joins a model, the governors and the search."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gov.backends.protocol import Backend
from gov.errors import InputError
from gov.governors.breadth import BreadthGovernor
from gov.governors.budget import Budget
from gov.governors.depth import DepthGovernor
from gov.loading import load_backend
from gov.scale import with_scale
from gov.search.checks import CHECKS, Check
from gov.search.driver import Driver, Job
from gov.search.solver import Extractor, Run, Solver
from gov.search.trace import Trace
from gov.search.value import ValueFunction
from gov.settings import Source, load_settings


@dataclass(frozen=True)
class Progress:
    finished: int  # questions
    generated_tokens: int
    nodes: int


class Reasoner:
    """Answers questions with a governed tree of thought.

    `model` is a hub id, a folder or a loaded transformers model. Further keywords are settings,
    named as in a config file. They override `config`, which overrides the profile.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        depth: DepthGovernor | None = None,
        breadth: BreadthGovernor | None = None,
        budget: Budget | None = None,
        config: Source = None,
        profile: Source = None,
        tokenizer: Any = None,
        backend: Backend | None = None,
        extract: Extractor | None = None,
        value: ValueFunction | None = None,
        checks: Sequence[Check] = (),
        **settings: Any,
    ) -> None:
        from gov.backends.embedder import as_embedder

        given = (
            _fields(depth, DepthGovernor)
            | _fields(breadth, BreadthGovernor)
            | _fields(budget, Budget)
        )
        loaded = None if isinstance(model, str | Path | None) else model
        if loaded is not None and not hasattr(loaded, "name_or_path"):
            raise InputError(
                f"model must be a name, a folder or a transformers model, not {model!r:.60}"
            )
        name = (loaded.name_or_path or "unnamed") if loaded is not None else model and str(model)
        chosen = load_settings(config, profile, model=name, **given | settings)
        self.backend = backend or load_backend(chosen, loaded, tokenizer)
        self.embed = as_embedder(chosen.breadth.embedder, chosen.engine.device)
        self.settings = with_scale(chosen, self.backend)
        codec, identity = self.backend.codec, self.backend.identity
        self.solver = Solver(self.settings, codec, identity, extract, value, (*CHECKS, *checks))
        self._turn = threading.Lock()  # the engine serves one caller at a time

    def solve(
        self,
        question: str,
        *,
        on_progress: Callable[[Progress], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> Trace:
        """Once `cancel` is set, the search stops and gives its best answer so far."""
        [(_, job)] = self._run([question], on_progress, cancel)
        return job.outcome()

    def solve_many(
        self,
        questions: Iterable[str],
        *,
        on_progress: Callable[[Progress], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> list[Trace]:
        """Solve in shared batches, each on its own budget. One that raises has status `failed`."""
        if isinstance(questions, str):
            raise InputError("solve_many takes a list of questions; solve takes one")
        questions = list(questions)
        for number, question in enumerate(questions, 1):  # before any work is spent
            try:
                self.solver.writer(question)
            except InputError as error:
                raise InputError(f"question {number}: {error}") from None
        traces = {index: job.result for index, job in self._run(questions, on_progress, cancel)}
        return [trace for _, trace in sorted(traces.items()) if trace]

    def _run(
        self,
        questions: Sequence[str],
        on_progress: Callable[[Progress], None] | None,
        cancel: threading.Event | None,
    ) -> Iterator[tuple[int, Job[Trace]]]:
        live: dict[Job[Trace], tuple[int, Run]] = {}
        finished = tokens = nodes = 0

        def jobs() -> Iterator[Job[Trace]]:
            for index, question in enumerate(questions):
                run = Run(self.solver, question, self.settings.budget.ledger(cancel))
                job = Job(run.search(self.settings.depth), run.ledger)
                live[job] = index, run
                yield job

        def report() -> None:
            if on_progress:
                spent, grown = sum(j.spent for j in live), sum(j.ledger.nodes for j in live)
                on_progress(Progress(finished, tokens + spent, nodes + grown))

        driver = Driver(self.backend, partial(self.settings.breadth.select_many, embed=self.embed))
        with self._turn:
            for job in driver.run(jobs(), report):
                index, run = live.pop(job)
                finished, tokens, nodes = finished + 1, tokens + job.spent, nodes + job.ledger.nodes
                if job.error:
                    job.result = run.failure(job.error)
                yield index, job


def _fields(part: Any, kind: type) -> dict[str, Any]:
    """Only a governor's parameters are taken, so that no stand-in can get past the real one."""
    if part is not None and type(part) is not kind:
        raise InputError(f"expected a {kind.__name__}, not {type(part).__name__}")
    return {} if part is None else dict(vars(part))
