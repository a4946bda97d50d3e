"""gov's own searches as methods of an evaluation."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import ConfigDict

from gov.custom.game24 import game24
from gov.custom.task import CustomTask
from gov.data import Problem
from gov.errors import InputError
from gov.evaluation.attempts import Attempt, Method, RunOptions, draft_figures, graded
from gov.governors.budget import UNLIMITED, Ledger
from gov.search.coroutines import Search
from gov.search.driver import Job
from gov.search.loop import expand
from gov.search.task import BaseTask
from gov.search.trace import Trace
from gov.search.tree import Plan
from gov.settings import Settings
from gov.settings.files import read_preset
from gov.tasks.context import Context
from gov.tasks.decompose.parts import PartNode, background
from gov.tasks.decompose.prompts import Listed
from gov.tasks.decompose.task import Decompose
from gov.tasks.solve.task import Solve

_KEYS = (
    *("config", "confidence", "max_tokens", "max_nodes", "entropy_threshold", "max_depth"),
    *("max_breadth", "selection_strategy", "similarity_cutoff"),
)


class Governed(Method):
    """`solve`, or on a Game of 24 puzzle the search over its moves."""

    model_config = ConfigDict(extra="allow")
    sweep: ClassVar[tuple[str, ...]] = ("config=fast", "config=thorough")
    # Nothing is drawn ahead, so that a result never depends on how full its batch was.
    defaults: ClassVar[dict[str, Any]] = {"draw_ahead": False}

    def settings(self, base: Settings) -> Settings:
        values = dict(self.model_extra or {})
        if unknown := values.keys() - set(_KEYS):
            raise InputError(f"a governed method takes {', '.join(_KEYS)}; not {min(unknown)!r}")
        preset = read_preset(str(values.pop("config"))) if "config" in values else {}
        return base.changed(**self.defaults | preset | values)

    def job(self, problem: Problem, context: Context, options: RunOptions) -> Job[Attempt]:
        budget = context.settings.budget
        ledger = (context.settings.decompose.budget(budget) if self.decomposes else budget).ledger()
        return Job(self._attempt(problem, context, options, ledger), ledger)

    def task(self, problem: Problem, context: Context, ledger: Ledger) -> BaseTask[Any]:
        if problem.numbers:
            return CustomTask(game24(problem.numbers), ledger, *context.setup, context.model())
        return Solve(context, problem.question, ledger)

    def search(self, task: BaseTask[Any], settings: Settings, options: RunOptions) -> Search[Trace]:
        return expand(task, settings.depth)

    def _attempt(
        self, problem: Problem, context: Context, options: RunOptions, ledger: Ledger
    ) -> Search[Attempt]:
        task = self.task(problem, context, ledger)
        trace = yield from self.search(task, context.settings, options)
        figures: dict[str, Any] = {
            "prompt_tokens": trace.usage.prompt_tokens,
            "confident": trace.status == "confident",
            "depth": max(node.depth for node in trace.nodes),
            "gate_fired": task.tree.root.descend,
            "actions": trace.actions(),
        }
        answer = trace.answer
        if isinstance(task, CustomTask):
            figures["actions"]["states"] = task.states
        elif isinstance(task, Solve):  # a trace's answer is bare, but its unit is graded too
            answer, figures = task.best.answer, figures | draft_figures(task.sampler)
        else:
            answer = answer and context.answer(problem.question, trace.text)
        return graded(problem, answer, trace.text, figures)._replace(trace=trace)


class Decomposed(Governed):
    sweep, decomposes = (), True

    def task(self, problem: Problem, context: Context, ledger: Ledger) -> BaseTask[Any]:
        return Decompose(context, problem.question, ledger)


class FixedDepth(Decomposed):
    """Every task is split down to `max_depth`, and none is attempted first."""

    defaults: ClassVar[dict[str, Any]] = {"max_depth": 3, "max_tokens": UNLIMITED.max_tokens}

    def task(self, problem: Problem, context: Context, ledger: Ledger) -> BaseTask[Any]:
        return _AlwaysSplit(context, problem.question, ledger)


class _AlwaysSplit(Decompose):
    def draft(self, nodes: Sequence[PartNode]) -> Search[list[Plan]]:
        yield from ()
        return [Plan((), 1.0, 1.0) for _ in nodes]

    def _split(self, node: PartNode) -> Search[list[Listed]]:
        return (yield from self._prompter.split(node.text, background(node), insist=True))[0]
