"""Figures read off a draft: estimators for the depth gate, and signals for its value."""

import math
import re
from collections.abc import Callable, Sequence
from statistics import fmean

from gov.backends.protocol import Token, text_of
from gov.text.arithmetic import NUMBER, plain, with_digits

_CLAIM = re.compile(r"[\d+*/=-]")
_ENDING = 12  # tokens: the sentence that states the answer


def claim_tokens(tokens: Sequence[Token]) -> list[Token]:
    """Digits and operators. Doubt about the wording between them is not doubt about the answer."""
    return [token for token in tokens if _CLAIM.search(token.text)]


def summed_entropy(tokens: Sequence[Token]) -> float:
    return sum(token.entropy for token in tokens)


def claim_entropy(tokens: Sequence[Token]) -> float:
    """Wording counts a little, so that a plan with no arithmetic is not taken for certain."""
    claims = summed_entropy(claim_tokens(tokens))
    return claims + 0.1 * (summed_entropy(tokens) - claims)


ESTIMATORS: dict[str, Callable[[Sequence[Token]], float]] = {
    "mean": lambda tokens: summed_entropy(tokens) / max(len(tokens), 1),
    "sum": summed_entropy,
    "claims": claim_entropy,
}


def sharpness(token: Token) -> float:
    """How unlikely the runners-up were: minus the mean of the top log-probabilities."""
    return -fmean(token.source.logprobs.tolist()) if token.source else math.nan


class ClaimTotals:
    """The entropy and the surprise of a reply's claim tokens, in constant time as it grows."""

    def __init__(self) -> None:
        self._seen: list[Token] = []
        self._totals = [(0.0, 0.0)]

    def __call__(self, tokens: Sequence[Token]) -> tuple[float, float]:
        known = min(len(self._seen), len(tokens))
        while known and self._seen[known - 1] is not tokens[known - 1]:
            known -= 1
        del self._seen[known:], self._totals[known + 1 :]
        for token in tokens[known:]:
            entropy, surprise = self._totals[-1]
            if _CLAIM.search(token.text):
                entropy, surprise = entropy + token.entropy, surprise - token.logprob
            self._seen.append(token)
            self._totals.append((entropy, surprise))
        return self._totals[-1]


def claim_signals(entropy: float, surprise: float) -> dict[str, float]:
    return {"claim_entropy": math.log1p(entropy), "claim_surprise": math.log1p(surprise)}


def signals(question: str, tokens: Sequence[Token]) -> dict[str, float]:
    """What a profile's weights turn into the log-odds that a finished draft is right."""
    drawn = [token for token in tokens if token.source]
    return {
        **claim_signals(*ClaimTotals()(tokens)),
        "ending_entropy": math.log1p(summed_entropy(tokens[-_ENDING:])),
        "sharpness": fmean(map(sharpness, drawn)),
        "claim_sharpness": fmean(map(sharpness, claim_tokens(drawn) or drawn)),
        "unused_numbers": min(_unused_numbers(question, text_of(tokens)), 2),
    }


SIGNALS = (
    "claim_entropy",
    "claim_surprise",
    "ending_entropy",
    "sharpness",
    "claim_sharpness",
    "unused_numbers",
)


def _unused_numbers(question: str, reply: str) -> int:
    """A percentage is also used when it appears as a factor."""
    used = _numbers(with_digits(plain(reply)))
    forms = ({n, n / 100, 1 + n / 100, 1 - n / 100} for n in _numbers(question))
    return sum(not used & {round(form, 9) for form in each} for each in forms)


def _numbers(text: str) -> set[float]:
    return {round(float(found.replace(",", "")), 9) for found in re.findall(NUMBER, text)}
