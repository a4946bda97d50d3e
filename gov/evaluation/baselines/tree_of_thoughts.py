"""The Tree of Thoughts baseline: breadth first, with the model rating each step."""

import math
from dataclasses import dataclass

from pydantic import Field

from gov.backends.protocol import Generation, Request
from gov.backends.sampling import derive_seed
from gov.data import Problem
from gov.evaluation.attempts import Attempt, Method, RunOptions, draft_figures, graded
from gov.evaluation.baselines.game24 import tree_of_moves
from gov.search.coroutines import Search, together
from gov.search.sampler import Draft, Sampler
from gov.settings import Settings
from gov.tasks.context import Context
from gov.tasks.solve.steps import StepRule

_ASK = "Will these steps reach the right answer? Reply sure, likely or impossible."
_WORTH = {"sure": 20.0, "likely": 1.0, "impossible": 0.001}  # as in the paper's code


class TreeOfThoughts(Method):
    sweep = ("keep=1",)
    keep: int = Field(default=5, ge=1, le=64)
    proposals: int = Field(default=2, ge=1, le=64)  # for each state that was kept
    depth: int = Field(default=5, ge=1, le=64)

    def attempt(self, problem: Problem, context: Context, options: RunOptions) -> Search[Attempt]:
        if problem.numbers:
            mover = context.model()
            found, states = yield from tree_of_moves(
                problem.numbers, mover, self.proposals, self.keep
            )
            figures = {"prompt_tokens": mover.prompt_tokens, "actions": {"states": states}}
            return graded(problem, found, found or "", figures)
        model = _Model(problem.question, context.sampler(problem.question), context.settings)
        best = yield from self._search(model)
        figures = draft_figures(model.sampler)
        figures["prompt_tokens"] = len(model.sampler.prompt) + model.rating_tokens
        return graded(problem, best.answer, best.text, figures)

    def _search(self, model: "_Model") -> Search[Draft]:
        """Return the best reply that has an answer, or else an empty one."""
        beam = [(0.0, Draft(paused=True))]
        for level in range(self.depth):
            growing = [state for _, state in beam if state.paused]
            count = max(self.proposals, self.keep) if level == 0 else self.proposals
            proposed = yield from together(
                model.propose(state, (level, rank, index))
                for rank, state in enumerate(growing)
                for index in range(count)
            )
            # As in the paper, only steps that are the same to the letter count as one.
            states = {d.text: d for d in proposed if d.paused or d.answer is not None}.values()
            worths = yield from together(map(model.rate, states))
            done = [(worth, state) for worth, state in beam if not state.paused]
            beam = sorted([*done, *zip(worths, states, strict=True)], key=lambda pair: -pair[0])
            beam = beam[: self.keep]
        for _, state in beam:  # the best state is written to its end
            draft = (yield from model.sampler.generate(state.tokens)) if state.paused else state
            if draft.answer is not None:
                return draft
        return Draft()


@dataclass
class _Model:
    question: str
    sampler: Sampler
    settings: Settings
    rating_tokens: int = 0

    def propose(self, state: Draft, place: tuple[int, ...]) -> Search[Draft]:
        seed = derive_seed(self.settings.seed, self.sampler.prompt, "tot", place)
        return self.sampler.generate(
            state.tokens, self.settings.sampling, seed, StepRule().until(state, len(state.tokens))
        )

    def rate(self, state: Draft) -> Search[float]:
        """Return the mean worth of the model's verdict, read off one token instead of sampled."""
        tokenizer = self.sampler.tokenizer
        turns = [{"role": "assistant", "content": state.text}, {"role": "user", "content": _ASK}]
        prompt = tokenizer.encode_chat([*self.settings.prompt.messages(self.question), *turns])
        self.rating_tokens += max(len(prompt) - len(self.sampler.prompt) - len(state.tokens), 0)
        verdict: Generation = (yield [Request(prompt, 1)])[0]
        if not (verdict.tokens and (source := verdict.tokens[0].source)):
            return 0.0
        words = [tokenizer.piece((), int(token)).strip().lower() for token in source.ids]
        rated = [
            (math.exp(logprob), worth)
            for word, logprob in zip(words, source.logprobs, strict=True)
            for name, worth in _WORTH.items()
            if len(word) > 1 and name.startswith(word)
        ]
        return sum(chance * worth for chance, worth in rated) / (sum(c for c, _ in rated) or 1)
