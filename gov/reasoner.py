"""Joins a model, the governors and the search."""

import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from gov.backends.protocol import Backend
from gov.custom.steps import Task
from gov.custom.task import CustomTask
from gov.errors import InputError
from gov.governors.breadth import BreadthGovernor
from gov.governors.budget import Budget, Ledger
from gov.governors.depth import DepthGovernor
from gov.governors.parameters import parameters
from gov.kinds.prompt import check_question
from gov.kinds.protocol import Check
from gov.search.coroutines import Search
from gov.search.driver import Driver, Job, Select
from gov.search.events import Event, Finished, Progress, Watcher
from gov.search.loop import expand
from gov.search.scorer import ValueFunction
from gov.search.task import BaseTask
from gov.search.trace import Trace
from gov.settings import load_settings
from gov.settings.files import Source
from gov.settings.loading import load_backend
from gov.tasks.context import Context, Extractor
from gov.tasks.decompose.task import Decompose, Executor
from gov.tasks.scale import with_scale, with_task_scale
from gov.tasks.solve.task import Solve

OnProgress = Callable[[Progress], None] | None
Cancel = threading.Event | None


class Reasoner:
    """Answers questions with a governed tree of thought.

    `model` is a hub id, a folder or a loaded transformers model. Further keywords are settings,
    named as in a config file. They override `config`, which overrides the profile. Calls from
    several threads, and streams that are read by turns, share the model's batches.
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
        breadth = chosen.breadth
        self.embed = Embedder(breadth.embedder, chosen.engine.device, breadth.entailment_model)
        self.driver = Driver(self.backend, self.selector(breadth), self.embed.load)
        self.settings = with_scale(chosen, self.driver)
        context = Context(self.settings, self.backend.tokenizer, self.backend.identity)
        checks = (*context.checks, *checks)
        self.context = replace(context, extract=extract, value=value, checks=checks)

    def solve(
        self, question: str, *, on_progress: OnProgress = None, cancel: Cancel = None
    ) -> Trace:
        """Answer `question`. Once `cancel` is set, return the best answer so far."""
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
                self.context.sampler(question)
            except InputError as error:
                raise InputError(f"question {number}: {error}") from None

        def search(question: str, ledger: Ledger) -> Search[Trace]:
            # The task is made only once its job starts, and freed when that ends.
            task = Solve(self.context, question, ledger)
            try:
                return (yield from expand(task, self.settings.depth))
            except Exception as error:
                return task.failure(error)

        ledgers = [self.settings.budget.ledger(cancel) for _ in questions]
        jobs = list(map(Job, map(search, questions, ledgers), ledgers))
        with closing(self._run(jobs)) as passes:
            for progress in passes:
                if on_progress:
                    on_progress(progress)
        return [job.outcome() for job in jobs]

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
        """Run `solve` or `search` as events that end with `Finished`. Closing it ends the run."""
        context, ledger = self.context, self.settings.budget.ledger(cancel)
        if isinstance(question, Task):
            return self._events(CustomTask(question, ledger, *context.setup, context.model()))
        return self._events(Solve(context, question, ledger))

    def stream_decompose(
        self,
        task: str,
        *,
        execute: Executor | None = None,
        plan_only: bool = False,
        cancel: Cancel = None,
    ) -> Generator[Event, None, None]:
        """Run `decompose` as events, like `stream`."""
        check_question(task)
        ledger = self.settings.decompose.budget(self.settings.budget).ledger(cancel)
        return self._events(Decompose(self.decompose_context, task, ledger, execute, plan_only))

    @cached_property
    def decompose_context(self) -> Context:
        """The context with an entropy scale for `decompose`, which is measured on first use."""
        return replace(self.context, settings=with_task_scale(self.settings, self.driver))

    def selector(self, breadth: BreadthGovernor) -> Select:
        """Return `breadth`'s selection for the driver, on this reasoner's embedder."""
        return partial(breadth.select_many, embed=self.embed)

    def _events(self, task: BaseTask[Any]) -> Generator[Event, None, None]:
        watcher, job = Watcher(task), Job(expand(task, self.settings.depth), task.ledger)
        with closing(self._run([job])) as passes:
            for progress in passes:
                yield from watcher.news()
                yield progress
        yield Finished(job.outcome())

    def _run(self, jobs: Sequence[Job[Trace]]) -> Generator[Progress, None, None]:
        """Yield the totals of `jobs` after each forward pass."""
        live, done, tokens, nodes = set(jobs), 0, 0, 0
        with closing(self.driver.run(jobs)) as passes:
            for finished in passes:
                for job in finished:
                    live.remove(job)
                    done, tokens, nodes = done + 1, tokens + job.spent, nodes + job.ledger.nodes
                running = live.intersection(self.driver.running)
                spent, grown = sum(j.spent for j in running), sum(j.ledger.nodes for j in running)
                yield Progress(done, tokens + spent, nodes + grown)


def _outcome(events: Generator[Event, None, None], on_progress: OnProgress) -> Trace:
    with closing(events):
        for event in events:
            if on_progress and isinstance(event, Progress):
                on_progress(event)
    assert isinstance(event, Finished)
    return event.trace
