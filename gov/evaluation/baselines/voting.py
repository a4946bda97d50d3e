"""The baselines that sample whole replies and vote."""

import random
from collections.abc import Callable, Sequence
from functools import cache, partial
from statistics import fmean
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.special import betaincc

from gov.backends.protocol import Token
from gov.data import Problem
from gov.evaluation.attempts import Attempt, Method, RunOptions, draft_figures, is_right
from gov.evaluation.baselines.samples import SamplePool
from gov.kinds.signals import sharpness
from gov.search.coroutines import Search, together
from gov.search.sampler import Draft, Until
from gov.search.vote import Equal, Vote, tally
from gov.tasks.context import Context

Weigh = Callable[[Draft], float]


class Voting(Method):
    scored: ClassVar[bool] = False  # whether votes are weighted by gov's values

    def votes(self, pool: SamplePool, weigh: Weigh, equal: Equal) -> Search[list[Vote]]:
        """Take samples from `pool` until the method stops, and return their votes."""
        raise NotImplementedError

    def attempt(self, problem: Problem, context: Context, options: RunOptions) -> Search[Attempt]:
        sampler, equal = context.sampler(problem.question), context.kind.equal
        pool, score = (
            SamplePool(sampler, context.settings),
            partial(context.scorer, problem.question),
        )
        weigh = cache(lambda draft: score(draft) if self.scored and draft.answer is not None else 1)
        if options.shuffles > 1:
            yield from together(map(pool.take, range(options.pool)))
            pool.tokens = 0
        winners, dice = list[Draft](), random.Random(problem.question)
        for _ in range(options.shuffles):
            tallies = tally((yield from self.votes(pool, weigh, equal)), equal)
            winners.append(tallies[0].best if tallies else Draft())
            pool.order = dice.sample(range(options.pool), options.pool)
        stopped = round(pool.stopped_early / options.shuffles)
        figures = draft_figures(sampler) | {
            "answer": winners[0].answer,
            "correct": fmean(is_right(problem, draft.answer, draft.text) for draft in winners),
            "generated_tokens": pool.tokens / options.shuffles,
            "actions": {"stopped_early": stopped, "repairs": len(sampler.repairs)},
        }
        # A mean over orders is not a run that anyone could time.
        return Attempt(
            figures | ({"seconds": None} if options.shuffles > 1 else {}), winners[0].text
        )


class SelfConsistency(Voting):
    sweep = tuple(f"samples={count}" for count in (1, 3, 4, 6, 12, 16))
    samples: int = Field(default=8, ge=1, le=1024)

    def votes(self, pool: SamplePool, weigh: Weigh, equal: Equal) -> Search[list[Vote]]:
        drafts = yield from together(map(pool.take, range(self.samples)))
        return [Vote(draft, weigh(draft)) for draft in drafts]


class AdaptiveConsistency(Voting):
    sweep = (
        *(f"samples={n}:confidence=0.8" for n in (2, 4, 8)),
        "confidence=0.8",
        "confidence=0.9",
    )
    samples: int = Field(default=16, ge=1, le=1024)
    confidence: float = Field(default=0.95, gt=0.5, le=1)

    def stops(self, first: int, second: int) -> bool:
        """Return whether the two highest counts make P(Beta > 1/2) reach the confidence."""
        return first + second >= 2 and betaincc(first + 1, second + 1, 0.5) >= self.confidence

    def votes(self, pool: SamplePool, weigh: Weigh, equal: Equal) -> Search[list[Vote]]:
        drafts: list[Draft] = []
        while True:
            first, second, *_ = [*(len(c.votes) for c in tally(map(Vote, drafts), equal)), 0, 0]
            # No fewer samples could stop it, so drawing these at once wastes none.
            left = self.samples - len(drafts)
            needed = next((n for n in range(left) if self.stops(first + n, second)), left)
            if not needed:
                return [Vote(draft, weigh(draft)) for draft in drafts]
            drafts += yield from together(map(pool.take, range(len(drafts), len(drafts) + needed)))


class ScoredAdaptiveConsistency(AdaptiveConsistency):
    """Adaptive-Consistency with gov's values and checks, and its repair where that is on."""

    scored = repairs = True


class DeepConf(Voting):
    """The window and the warm-up are scaled to replies of about a hundred tokens."""

    sweep = ("samples=4:warmup=2", "samples=8:warmup=3", "keep=0.9")
    samples: int = Field(default=16, ge=1, le=1024)
    warmup: int = Field(default=4, ge=1)
    window: int = Field(default=32, ge=1)
    keep: float = Field(default=0.5, gt=0, le=1)  # the share of warm-up traces above the threshold
    consensus: float = Field(default=0.95, gt=0, le=1)

    def votes(self, pool: SamplePool, weigh: Weigh, equal: Equal) -> Search[list[Vote]]:
        warm = yield from together(map(pool.take, range(min(self.warmup, self.samples))))
        votes = [Vote(draft, self._score(draft)) for draft in warm if draft.tokens]
        threshold = float(np.quantile([b.weight for b in votes] or [0], 1 - self.keep))
        for position in range(len(warm), self.samples + 1):
            votes = [vote for vote in votes if vote.weight >= threshold]
            weights = [each.weight for each in tally(votes, equal)]
            if position == self.samples or (
                weights and weights[0] >= self.consensus * sum(weights)
            ):
                break
            draft = yield from pool.take(position, self._falls_below(threshold))
            if draft.finished:
                votes.append(Vote(draft, self._score(draft)))
        return votes

    def _score(self, draft: Draft) -> float:
        """Return the lowest mean confidence of any window."""
        scores, width = list(map(sharpness, draft.tokens)), min(self.window, len(draft.tokens))
        return float(np.convolve(scores, np.ones(width) / width, "valid").min())

    def _falls_below(self, threshold: float) -> Until:
        scores: list[float] = []

        def falls(_text: str, tokens: Sequence[Token]) -> bool:
            scores.extend(map(sharpness, tokens[len(scores) :]))
            return len(scores) >= self.window and fmean(scores[-self.window :]) < threshold

        return falls
