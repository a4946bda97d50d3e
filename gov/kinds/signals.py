"""Figures that are read off a reply's logits, whatever its kind."""

import math
from collections.abc import Sequence
from statistics import fmean

from gov.backends.protocol import Token

LOGIT_SIGNALS = (
    "claim_entropy",
    "claim_surprise",
    "ending_entropy",
    "sharpness",
    "claim_sharpness",
)
_ENDING = 12  # tokens: the sentence that states the answer


def summed_entropy(tokens: Sequence[Token]) -> float:
    return sum(token.entropy for token in tokens)


def mean_entropy(tokens: Sequence[Token]) -> float:
    return summed_entropy(tokens) / max(len(tokens), 1)


def surprise(tokens: Sequence[Token]) -> float:
    """Return minus the log-probability of `tokens`."""
    return -sum(token.logprob for token in tokens)


def sharpness(token: Token) -> float:
    """Return minus the mean of the top log-probabilities, which is high if rivals are unlikely."""
    return -fmean(token.source.logprobs.tolist()) if token.source else math.nan


def logit_signals(tokens: Sequence[Token], claims: Sequence[Token]) -> dict[str, float]:
    """Return the `LOGIT_SIGNALS` of a reply, of which `claims` are the tokens with content."""
    drawn = [token for token in tokens if token.source]
    return {
        "claim_entropy": math.log1p(summed_entropy(claims)),
        "claim_surprise": math.log1p(surprise(claims)),
        "ending_entropy": math.log1p(summed_entropy(tokens[-_ENDING:])),
        "sharpness": fmean(map(sharpness, drawn)),
        "claim_sharpness": fmean(map(sharpness, [t for t in claims if t.source] or drawn)),
    }
