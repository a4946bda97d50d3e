"""The baselines that write one reply."""

from gov.data import Problem
from gov.evaluation.attempts import Attempt, Method, RunOptions, draft_figures, graded
from gov.search.coroutines import Search
from gov.tasks.context import Context
from gov.tasks.decompose.prompter import Prompter


class ChainOfThought(Method):
    """One greedy reply."""

    def attempt(self, problem: Problem, context: Context, options: RunOptions) -> Search[Attempt]:
        sampler = context.sampler(problem.question)
        draft = yield from sampler.generate()
        return graded(problem, draft.answer, draft.text, draft_figures(sampler))


class Direct(Method):
    """One greedy attempt with the prompt of `decompose`."""

    repairs = True

    def attempt(self, problem: Problem, context: Context, options: RunOptions) -> Search[Attempt]:
        prompter = Prompter(context)
        draft = yield from prompter.attempt(problem.question, None, ())
        figures = {"prompt_tokens": prompter.model.prompt_tokens}
        return graded(problem, draft.answer, draft.text, figures)
