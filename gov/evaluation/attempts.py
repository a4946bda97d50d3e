"""Runs one method on one problem, and grades it."""

import random
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from gov.answers import is_correct, matches, solves_24
from gov.backends.sampling import derive_seed
from gov.custom.game24 import game24
from gov.custom.task import CustomRun
from gov.data import Problem
from gov.decomposition.run import Decomposition
from gov.decomposition.worker import Worker
from gov.errors import InputError
from gov.evaluation import ablations
from gov.evaluation.fixed_depth import FixedDepth
from gov.evaluation.game24 import RandomMoves, tree_of_thoughts
from gov.evaluation.methods import BASELINES, DECOMPOSING, GOVERNED, Method
from gov.evaluation.samples import Samples
from gov.evaluation.tree_of_thoughts import TreeOfThoughts
from gov.governors.budget import UNLIMITED, Ledger
from gov.search.drafting import Draft, Writer
from gov.search.driver import Job
from gov.search.model import Model
from gov.search.needs import Search, together
from gov.search.run import GovernedRun
from gov.search.trace import Trace
from gov.solving.solver import Run, Solver

_FIXED_DEPTH = {"max_depth": 3, "max_tokens": UNLIMITED.max_tokens}


class Attempt(NamedTuple):
    figures: dict[str, Any]  # fields of a Result
    text: str
    trace: Trace | None = None


class Shuffling(NamedTuple):
    """Average a sampling baseline over this many orders of a problem's first `pool` samples."""

    orders: int = 1
    pool: int = 16


def is_right(problem: Problem, answer: str | None, text: str) -> bool:
    """Grade the `answer` that was extracted from the reply `text`, or that is the whole reply."""
    if problem.numbers:
        return answer is not None and solves_24(text, problem.numbers)
    references = (problem.answer or "", *problem.aliases)
    if answer == text:
        return any(is_correct(text, one, problem.question, problem.labels) for one in references)
    return any(matches(answer, one, problem.question) for one in references)


@dataclass
class Attempts:
    method: Method
    solver: Solver
    shuffling: Shuffling
    gate_rates: tuple[float, float] = (1, 1)

    def __post_init__(self) -> None:
        name, settings = self.method.name, self.solver.settings
        if name in GOVERNED:
            usual = _FIXED_DEPTH if name == "fixed-depth" else {}
            settings = settings.changed(**usual | self.method.values)
        elif name not in ("asc+", "direct"):
            settings = settings.changed(repair=False)
        self.solver = ablations.without_part(name, replace(self.solver, settings=settings))

    def job(self, problem: Problem) -> Job[Attempt]:
        if problem.labels != self.solver.labels:
            labelled = copy(self)
            labelled.solver = replace(self.solver, labels=problem.labels)
            return labelled.job(problem)
        if self.method.name not in GOVERNED:
            return Job(self._baseline(problem), UNLIMITED.ledger())
        budget = self.solver.settings.budget
        if self.method.name in DECOMPOSING:
            budget = self.solver.settings.decompose.budget(budget)
        return Job(self._governed(problem, ledger := budget.ledger()), ledger)

    def _run(self, problem: Problem, ledger: Ledger) -> GovernedRun[Any]:
        if self.method.name in DECOMPOSING:
            parts = Decomposition(self.solver, problem.question, ledger)
            if self.method.name == "fixed-depth":
                parts.task = FixedDepth(parts.worker, self.solver.settings, parts.tree)
            return parts
        if problem.numbers:
            return CustomRun(self.solver, game24(problem.numbers), ledger)
        return Run(self.solver, problem.question, ledger)

    def _governed(self, problem: Problem, ledger: Ledger) -> Search[Attempt]:
        run, settings = self._run(problem, ledger), self.solver.settings
        seed = derive_seed(settings.seed, problem.question)
        search = run.search(ablations.gate(self.method.name, settings.depth, self.gate_rates, seed))
        if self.method.name == "logprobs-only":
            search = ablations.with_top_logprobs_only(search)
        trace = yield from search
        figures: dict[str, Any] = {
            "answer": trace.answer,
            "correct": is_right(problem, trace.answer, trace.text),
            "prompt_tokens": trace.usage.prompt_tokens,
            "confident": trace.status == "confident",
            "depth": max(node.depth for node in trace.nodes),
            "gate_fired": run.tree.root.descend,
            "actions": trace.actions(),
        }
        if isinstance(run, Run):
            figures |= _figures(run.writer)
            figures["actions"]["repairs"] = run.writer.repairs
        elif isinstance(run, CustomRun):
            figures["actions"]["states"] = run.states
        return Attempt(figures, trace.text, trace)

    def _baseline(self, problem: Problem) -> Search[Attempt]:
        rule: Any = BASELINES[self.method.name](**self.method.values)
        if isinstance(rule, RandomMoves):
            return _random_games(rule, problem)
        if isinstance(rule, TreeOfThoughts) and problem.numbers:
            return (yield from _tree_of_moves(rule, problem, self.solver.model()))
        if self.method.name == "direct":
            return (yield from _direct(problem, Worker(self.solver)))
        writer, figures = self.solver.writer(problem.question), dict[str, Any]()
        if self.method.name == "cot":
            winners: list[Draft | None] = [(yield from writer.write())]
        elif isinstance(rule, TreeOfThoughts):
            winner, ratings = yield from rule.search(problem.question, writer, self.solver.settings)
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


def _direct(problem: Problem, worker: Worker) -> Search[Attempt]:
    draft = yield from worker.attempt(problem.question, None, ())
    return _single(problem, draft.answer, draft.text, prompt_tokens=worker.model.prompt_tokens)


def _tree_of_moves(rule: TreeOfThoughts, problem: Problem, model: Model) -> Search[Attempt]:
    found, states = yield from tree_of_thoughts(rule, problem.numbers or (), model)
    figures = {"prompt_tokens": model.prompt_tokens, "actions": {"states": states}}
    return _single(problem, found, found or "", **figures)


def _random_games(rule: RandomMoves, problem: Problem) -> Attempt:
    if not problem.numbers:
        raise InputError("the random method plays only the Game of 24")
    dice = random.Random(problem.question)
    won, states = zip(*(rule.play(problem.numbers, dice) for _ in range(rule.games)), strict=True)
    return Attempt({"correct": fmean(won), "actions": {"states": round(fmean(states))}}, "")


def _single(problem: Problem, answer: str | None, text: str, **figures: Any) -> Attempt:
    return Attempt({"answer": answer, "correct": is_right(problem, answer, text), **figures}, text)


def _figures(writer: Writer) -> dict[str, Any]:
    return {
        "prompt_tokens": len(writer.prompt),
        "drafts": len(writer.drafts),
        "truncated": sum(not draft.finished for draft in writer.drafts),
        "answerless": sum(draft.finished and draft.answer is None for draft in writer.drafts),
    }
