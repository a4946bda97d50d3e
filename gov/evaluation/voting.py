"""The baselines that sample whole replies and vote."""

from collections.abc import Callable, Sequence
from math import comb
from statistics import fmean

import numpy as np
from pydantic import Field

from gov.backends.protocol import Token
from gov.evaluation.samples import Samples
from gov.search.drafting import Draft, Until
from gov.search.needs import Search, together
from gov.search.signals import sharpness
from gov.solving.vote import Ballot, tally
from gov.validated import Validated

Weigh = Callable[[Draft], float]


def _winner(ballots: Sequence[Ballot]) -> Draft | None:
    camps = tally(ballots)
    return camps[0].best if camps else None


def beta_confidence(first: int, second: int) -> float:
    """P(Beta(first + 1, second + 1) > 1/2), which is a binomial tail."""
    trials = first + second + 1
    return sum(comb(trials, k) for k in range(first + 1)) / (1 << trials)


class SelfConsistency(Validated):
    samples: int = Field(default=8, ge=1, le=1024)

    def vote(self, samples: Samples, weigh: Weigh) -> Search[Draft | None]:
        drafts = yield from together(map(samples.take, range(self.samples)))
        return _winner([Ballot(draft, weigh(draft)) for draft in drafts])


class AdaptiveConsistency(Validated):
    samples: int = Field(default=16, ge=1, le=1024)
    confidence: float = Field(default=0.95, gt=0.5, le=1)

    def stops(self, first: int, second: int) -> bool:
        return first + second >= 2 and beta_confidence(first, second) >= self.confidence

    def vote(self, samples: Samples, weigh: Weigh) -> Search[Draft | None]:
        drafts: list[Draft] = []
        while True:
            first, second, *_ = [*(len(c.ballots) for c in tally(map(Ballot, drafts))), 0, 0]
            # No fewer samples could stop it, so drawing these at once wastes none.
            left = self.samples - len(drafts)
            needed = next((n for n in range(left) if self.stops(first + n, second)), left)
            if not needed:
                return _winner([Ballot(draft, weigh(draft)) for draft in drafts])
            drafts += yield from together(
                map(samples.take, range(len(drafts), len(drafts) + needed))
            )


class DeepConf(Validated):
    """The window and the warm-up are scaled to replies of about a hundred tokens."""

    samples: int = Field(default=16, ge=1, le=1024)
    warmup: int = Field(default=4, ge=1)
    window: int = Field(default=32, ge=1)
    keep: float = Field(default=0.5, gt=0, le=1)  # the share of warm-up traces above the threshold
    consensus: float = Field(default=0.95, gt=0, le=1)

    def vote(self, samples: Samples, _weigh: Weigh) -> Search[Draft | None]:
        warm = yield from together(map(samples.take, range(min(self.warmup, self.samples))))
        ballots = [Ballot(draft, self._score(draft)) for draft in warm if draft.tokens]
        threshold = float(np.quantile([b.weight for b in ballots] or [0], 1 - self.keep))
        for position in range(len(warm), self.samples + 1):
            ballots = [ballot for ballot in ballots if ballot.weight >= threshold]
            weights = [camp.weight for camp in tally(ballots)]
            if position == self.samples or (
                weights and weights[0] >= self.consensus * sum(weights)
            ):
                break
            draft = yield from samples.take(position, self._falls_below(threshold))
            if draft.finished:
                ballots.append(Ballot(draft, self._score(draft)))
        return _winner(ballots)

    def _score(self, draft: Draft) -> float:
        """The lowest mean confidence of any window."""
        scores, width = list(map(sharpness, draft.tokens)), min(self.window, len(draft.tokens))
        return float(np.convolve(scores, np.ones(width) / width, "valid").min())

    def _falls_below(self, threshold: float) -> Until:
        scores: list[float] = []

        def falls(_text: str, tokens: Sequence[Token]) -> bool:
            scores.extend(map(sharpness, tokens[len(scores) :]))
            return len(scores) >= self.window and fmean(scores[-self.window :]) < threshold

        return falls
