"""Runs one method on one problem, and grades it."""

import random
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from gov.answers import is_correct, solves_24
from gov.backends.sampling import derive_seed
from gov.data import Problem
from gov.evaluation import ablations
from gov.evaluation.methods import BASELINES, GOVERNED, Method
from gov.evaluation.samples import Samples
from gov.evaluation.tree_of_thoughts import TreeOfThoughts
from gov.governors.budget import UNLIMITED, Ledger
from gov.search.drafting import Draft, Writer
from gov.search.driver import Job
from gov.search.needs import Search, together
from gov.search.solver import Run, Solver
from gov.search.trace import Trace


class Attempt(NamedTuple):
    figures: dict[str, Any]  # fields of a Result
    text: str
    trace: Trace | None = None


class Shuffling(NamedTuple):
    """Average a sampling baseline over this many orders of a problem's first `pool` samples."""

    orders: int = 1
    pool: int = 16


def is_right(problem: Problem, answer: str | None, text: str) -> bool:
    if problem.numbers:
        return answer is not None and solves_24(text, problem.numbers)
    return answer is not None and is_correct(answer, problem.answer or "")


@dataclass
class Attempts:
    method: Method
    solver: Solver
    shuffling: Shuffling
    gate_rates: tuple[float, float] = (1, 1)

    def __post_init__(self) -> None:
        name, settings = self.method.name, self.solver.settings
        if name in GOVERNED:
            settings = settings.changed(**self.method.values)
        elif name != "asc+":
            settings = settings.changed(repair=False)
        self.solver = ablations.without_part(name, replace(self.solver, settings=settings))

    def job(self, problem: Problem) -> Job[Attempt]:
        if self.method.name in GOVERNED:
            ledger = self.solver.settings.budget.ledger()
            return Job(self._governed(problem, ledger), ledger)
        return Job(self._baseline(problem), UNLIMITED.ledger())

    def _governed(self, problem: Problem, ledger: Ledger) -> Search[Attempt]:
        run, settings = Run(self.solver, problem.question, ledger), self.solver.settings
        seed = derive_seed(settings.seed, problem.question)
        search = run.search(ablations.gate(self.method.name, settings.depth, self.gate_rates, seed))
        if self.method.name == "logprobs-only":
            search = ablations.with_top_logprobs_only(search)
        trace = yield from search
        figures = _figures(run.writer) | {
            "answer": trace.answer,
            "correct": is_right(problem, trace.answer, trace.text),
            "confident": trace.status == "confident",
            "depth": max(node.depth for node in trace.nodes),
            "gate_fired": run.tree.root.descend,
            "actions": trace.actions() | {"repairs": run.writer.repairs},
        }
        return Attempt(figures, trace.text, trace)

    def _baseline(self, problem: Problem) -> Search[Attempt]:
        writer, settings = self.solver.writer(problem.question), self.solver.settings
        rule: Any = BASELINES[self.method.name](**self.method.values)
        figures: dict[str, Any] = {}
        if self.method.name == "cot":
            winners: list[Draft | None] = [(yield from writer.write())]
        elif isinstance(rule, TreeOfThoughts):
            winner, ratings = yield from rule.search(problem.question, writer, settings)
            winners, figures = [winner], {"prompt_tokens": len(writer.prompt) + ratings}
        else:
            winners, figures = yield from self._votes(rule, problem, writer)
        figures["correct"] = fmean(is_right(problem, d.answer, d.text) if d else 0 for d in winners)
        first = winners[0] or Draft(())
        return Attempt(_figures(writer) | figures | {"answer": first.answer}, first.text)

    def _votes(
        self, rule: Any, problem: Problem, writer: Writer
    ) -> Search[tuple[list[Draft | None], dict[str, Any]]]:
        samples, (orders, pool) = Samples(writer, self.solver.settings), self.shuffling

        @cache
        def weigh(draft: Draft) -> float:
            informed = self.method.name == "asc+" and draft.answer is not None
            return self.solver.valuer(problem.question, draft) if informed else 1.0

        if orders > 1:
            yield from together(map(samples.take, range(pool)))
            samples.tokens = 0
        winners, dice = [], random.Random(problem.question)
        for _ in range(orders):
            winners.append((yield from rule.vote(samples, weigh)))
            samples.order = dice.sample(range(pool), pool)
        actions = {"stopped_early": round(samples.halted / orders), "repairs": writer.repairs}
        return winners, {"generated_tokens": samples.tokens / orders, "actions": actions}


def _figures(writer: Writer) -> dict[str, Any]:
    return {
        "prompt_tokens": len(writer.prompt),
        "drafts": len(writer.drafts),
        "truncated": sum(not draft.finished for draft in writer.drafts),
        "answerless": sum(draft.finished and draft.answer is None for draft in writer.drafts),
    }
