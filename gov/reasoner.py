"""Joins a model, the governors and the search."""

import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from gov.backends.protocol import Backend
from gov.custom.task import CustomRun, Task
from gov.decomposition.run import Decomposition, Executor
from gov.errors import InputError
from gov.governors.breadth import BreadthGovernor
from gov.governors.budget import Budget
from gov.governors.depth import DepthGovernor
from gov.governors.parameters import parameters
from gov.loading import load_backend
from gov.scale import with_scale, with_task_scale
from gov.search.driver import Driver, Job
from gov.search.events import Event, Finished, Progress, Watcher
from gov.search.prompt import check_question
from gov.search.run import GovernedRun
from gov.search.trace import Trace
from gov.settings import Source, load_settings
from gov.solving.checks import CHECKS, Check
from gov.solving.solver import Extractor, Run, Solver
from gov.solving.value import ValueFunction

OnProgress = Callable[[Progress], None] | None
Cancel = threading.Event | None
_Numbered = tuple[int, GovernedRun[Any], Job[Trace]]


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
        from gov.backends.embedder import Embedder

        given = (
            parameters(depth, DepthGovernor)
            | parameters(breadth, BreadthGovernor)
            | parameters(budget, Budget)
        )
        loaded = None if isinstance(model, str | Path | None) else model
        if loaded is not None and not hasattr(loaded, "name_or_path"):
            raise InputError(
                f"model must be a name, a folder or a transformers model, not {model!r:.60}"
            )
        name = (loaded.name_or_path or "unnamed") if loaded is not None else model and str(model)
        if isinstance(tokenizer, str | Path):
            settings, tokenizer = settings | {"tokenizer": str(tokenizer)}, None
        chosen = load_settings(config, profile, model=name, **given | settings)
        self.backend = backend or load_backend(chosen, loaded, tokenizer)
        self.embed = Embedder(chosen.breadth.embedder, chosen.engine.device)
        self.settings = with_scale(chosen, self.backend)
        codec, identity = self.backend.codec, self.backend.identity
        self.solver = Solver(self.settings, codec, identity, extract, value, (*CHECKS, *checks))
        self._turn = threading.Lock()
        self._user: int | None = None  # the thread that holds the lock

    def solve(
        self, question: str, *, on_progress: OnProgress = None, cancel: Cancel = None
    ) -> Trace:
        """Once `cancel` is set, the search stops and gives its best answer so far."""
        return _outcome(self.stream(question, cancel=cancel), on_progress)

    def solve_many(
        self, questions: Iterable[str], *, on_progress: OnProgress = None, cancel: Cancel = None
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
        runs = (Run(self.solver, text, self.settings.budget.ledger(cancel)) for text in questions)
        traces: dict[int, Trace] = {}
        with closing(self._run(runs)) as steps:
            for progress, finished in steps:
                for index, run, job in finished:
                    traces[index] = run.failure(job.error) if job.error else job.outcome()
                if on_progress:
                    on_progress(progress)
        return [traces[index] for index in range(len(questions))]

    def decompose(
        self,
        task: str,
        *,
        execute: Executor | None = None,
        plan_only: bool = False,
        on_progress: OnProgress = None,
        cancel: Cancel = None,
    ) -> Trace:
        """Split a task into parts for as long as attempts at it are uncertain, and run them.

        `execute(part, results)` does each leaf in the model's place. `results` are those of the
        parts that it needs, by their text.
        """
        events = self.stream_decompose(task, execute=execute, plan_only=plan_only, cancel=cancel)
        return _outcome(events, on_progress)

    def search(self, task: Task, *, on_progress: OnProgress = None, cancel: Cancel = None) -> Trace:
        """Run a task of your own under both governors."""
        return _outcome(self.stream(task, cancel=cancel), on_progress)

    def stream(
        self, question: str | Task, *, cancel: Cancel = None
    ) -> Generator[Event, None, None]:
        """`solve` or `search`, as events that end with `Finished`. Closing it ends the run."""
        ledger = self.settings.budget.ledger(cancel)
        if isinstance(question, Task):
            return self._events(CustomRun(self.solver, question, ledger))
        return self._events(Run(self.solver, question, ledger))

    def stream_decompose(
        self,
        task: str,
        *,
        execute: Executor | None = None,
        plan_only: bool = False,
        cancel: Cancel = None,
    ) -> Generator[Event, None, None]:
        check_question(task)
        solver = self.decomposer
        ledger = solver.settings.decompose.budget(solver.settings.budget).ledger(cancel)
        return self._events(Decomposition(solver, task, ledger, execute, plan_only))

    @cached_property
    def decomposer(self) -> Solver:
        """The solver with a scale for `decompose`, which is measured only if that is used."""
        with self._engine():
            return replace(self.solver, settings=with_task_scale(self.settings, self.backend))

    def _events(self, run: GovernedRun[Any]) -> Generator[Event, None, None]:
        watcher = Watcher(run)
        with closing(self._run([run])) as steps:
            for progress, finished in steps:
                yield from watcher.news()
                yield progress
                outcome = [job for *_, job in finished]
        yield Finished(outcome[0].outcome())

    def _run(
        self, runs: Iterable[GovernedRun[Any]]
    ) -> Generator[tuple[Progress, list[_Numbered]], None, None]:
        """After each forward pass: the totals so far, and the runs that have just finished."""
        select = partial(self.settings.breadth.select_many, embed=self.embed)
        driver = Driver(self.backend, select, self.embed.load)
        live: dict[Job[Trace], _Numbered] = {}
        done = tokens = nodes = 0

        def jobs() -> Iterator[Job[Trace]]:
            for index, run in enumerate(runs):
                run.ledger.started = time.perf_counter()  # waiting is not the search's time
                job = Job(run.search(self.settings.depth), run.ledger)
                live[job] = index, run, job
                yield job

        with self._engine(), closing(driver.steps(jobs())) as steps:
            for step in steps:
                finished = [live.pop(job) for job in step]
                for *_, job in finished:
                    done, tokens, nodes = done + 1, tokens + job.spent, nodes + job.ledger.nodes
                spent, grown = sum(j.spent for j in live), sum(j.ledger.nodes for j in live)
                yield Progress(done, tokens + spent, nodes + grown), finished

    @contextmanager
    def _engine(self) -> Iterator[None]:
        """It serves one caller at a time. One that waited for itself would wait for ever."""
        if self._user == threading.get_ident():
            raise InputError("this Reasoner is in the middle of a run: finish or close that first")
        with self._turn:
            self._user = threading.get_ident()
            try:
                yield
            finally:
                self._user = None


def _outcome(events: Generator[Event, None, None], on_progress: OnProgress) -> Trace:
    with closing(events):
        for event in events:
            if on_progress and isinstance(event, Progress):
                on_progress(event)
    assert isinstance(event, Finished)
    return event.trace
