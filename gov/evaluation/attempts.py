"""What a method is, and how its attempt at one problem is graded."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from gov.answers import is_correct, matches, solves_24
from gov.data import Problem
from gov.governors.budget import UNLIMITED
from gov.kinds.number import Number
from gov.search.coroutines import Search
from gov.search.driver import Job, Select
from gov.search.sampler import Sampler
from gov.search.trace import Trace
from gov.settings import Settings
from gov.tasks.context import Context
from gov.util.validated import Validated


class Attempt(NamedTuple):
    figures: dict[str, Any]  # fields of a Result
    text: str
    trace: Trace | None = None


class RunOptions(NamedTuple):
    """What a method takes from the evaluation as a whole."""

    shuffles: int = 1  # orders of a problem's first `pool` samples that a vote is averaged over
    pool: int = 16
    gate_rates: tuple[float, float] = (1, 1)  # how often gov descended at the root, and below it


class Method(Validated):
    """A way to attempt problems. Its fields are the settings that can follow its name."""

    sweep: ClassVar[tuple[str, ...]] = ()  # the further settings that `--sweep` runs it with
    repairs: ClassVar[bool] = False  # whether it follows the `repair` setting
    decomposes: ClassVar[bool] = False  # whether it needs the entropy scale of `decompose`

    def settings(self, base: Settings) -> Settings:
        """Return the settings that this method runs with."""
        return base if self.repairs else base.changed(repair=False)

    def selector(self, select: Select) -> Select:
        """Return what stands for the breadth governor's `select` in this method."""
        return select

    def job(self, problem: Problem, context: Context, options: RunOptions) -> Job[Attempt]:
        return Job(self.attempt(problem, context, options), UNLIMITED.ledger())

    def attempt(self, problem: Problem, context: Context, options: RunOptions) -> Search[Attempt]:
        raise NotImplementedError


def context_for(problem: Problem, context: Context) -> Context:
    """Return `context` with the kind of answer that `problem` has."""
    return replace(context, kind=Number(problem.labels))


def is_right(problem: Problem, answer: str | None, text: str) -> bool:
    """Grade the `answer` that was extracted from the reply `text`, or that is the whole reply."""
    if problem.numbers:
        return answer is not None and solves_24(text, problem.numbers)
    references = (problem.answer or "", *problem.aliases)
    if answer == text:
        return any(is_correct(text, one, problem.question, problem.labels) for one in references)
    return any(matches(answer, one, problem.question) for one in references)


def graded(problem: Problem, answer: str | None, text: str, figures: Mapping[str, Any]) -> Attempt:
    return Attempt({"answer": answer, "correct": is_right(problem, answer, text), **figures}, text)


def draft_figures(sampler: Sampler) -> dict[str, Any]:
    """Return the fields of a Result that describe the drafts of `sampler`."""
    return {
        "prompt_tokens": len(sampler.prompt),
        "drafts": len(sampler.drafts),
        "truncated": sum(not draft.finished for draft in sampler.drafts),
        "answerless": sum(draft.finished and draft.answer is None for draft in sampler.drafts),
    }
