"""Guesses a row's next token from what followed the same few tokens before, in any row."""

import math
from array import array
from collections import defaultdict
from typing import NamedTuple

from gov.backends.protocol import Request
from gov.backends.sampling import Distribution, draw

_LENGTHS = (12, 6, 4, 3, 2, 1)  # of the contexts that are matched, longest first
CONTEXT = _LENGTHS[0]
_KEPT = 4  # sightings of one context, and tokens of one sighting
_SHORTER, _OLDER = 0.5, 0.7  # a sighting's weight, against that of the one before it
_PROMPT_CHANCE = 0.7  # given to a prompt's token, for which the model made no prediction
_PRIOR_TRIES = 6  # how many outcomes the estimate made before any outcome counts for
_FADING = 0.998  # of earlier outcomes, at each new one
_CONTEXTS = 50_000  # in each of the two tables


class _Sighting(NamedTuple):
    """What followed a context once: the model's distribution, if any, and its likeliest tokens."""

    source: Distribution | None
    chances: list[tuple[int, float]]


class Guess(NamedTuple):
    token: int
    chance: float  # that the row draws it
    kind: tuple[int, int]  # the longest match, and the token's share of the vote, binned


class Guesser:
    """An n-gram model of recent text, which learns how often each kind of guess is right."""

    def __init__(self) -> None:
        self._recent: dict[bytes, tuple[_Sighting, ...]] = {}
        self._older: dict[bytes, tuple[_Sighting, ...]] = {}
        self._outcomes: dict[tuple[int, int], tuple[float, float]] = {}  # hits and tries

    def forget(self) -> None:
        self._recent, self._older, self._outcomes = {}, {}, {}

    def note(self, context: "array[int]", follower: Distribution | int, *, real: bool) -> None:
        """Remember what follows `context`. A context that was only guessed displaces nothing."""
        if isinstance(follower, int):
            new = _Sighting(None, [(follower, _PROMPT_CHANCE)])
        else:
            chances = map(math.exp, follower.logprobs[:_KEPT].tolist())
            new = _Sighting(follower, [*zip(follower.ids[:_KEPT].tolist(), chances, strict=True)])
        if len(self._recent) >= _CONTEXTS:
            self._recent, self._older = {}, self._recent
        for length in _LENGTHS:
            key = context[-length:].tobytes()
            others = [seen for seen in self._sightings(key) if seen.source is not follower]
            self._recent[key] = ((new, *others) if real else (*others, new))[:_KEPT]

    def guess(self, context: "array[int]", request: Request, position: int) -> list[Guess]:
        """Distinct tokens that the request may draw at `position` of its reply, after `context`."""
        votes: dict[int, float] = defaultdict(float)
        counted: set[int] = set()
        longest, total = 0, 0.0
        for rank, length in enumerate(_LENGTHS):
            weight = latest = _SHORTER**rank
            for seen in self._sightings(context[-length:].tobytes()):
                if id(seen) in counted:
                    continue
                counted.add(id(seen))
                if seen.source and weight == latest:
                    # The row's seed is known, and draws alike from distributions that are alike.
                    votes[draw(seen.source, request.sampling, request.seed, position)] += weight
                    total += weight
                for token, chance in seen.chances:
                    votes[token] += weight * chance
                longest, total, weight = longest or length, total + weight, weight * _OLDER
        shares = [(token, vote / total) for token, vote in votes.items() if vote > total / 100]
        return [self._rate(token, share, longest) for token, share in shares]

    def judge(self, guesses: list[Guess], drawn: int) -> None:
        """Learn from the token that was drawn, also about guesses that were not computed."""
        for token, _, kind in guesses:
            hits, tries = self._outcomes.get(kind, (0, 0))
            self._outcomes[kind] = _FADING * hits + (token == drawn), _FADING * tries + 1

    def _sightings(self, key: bytes) -> tuple[_Sighting, ...]:
        return self._recent.get(key) or self._older.get(key, ())

    def _rate(self, token: int, share: float, longest: int) -> Guess:
        kind = longest, round(math.log(share / (1.02 - share)) / 1.5)
        hits, tries = self._outcomes.get(kind, (0, 0))
        prior = share * longest / (longest + 1)
        return Guess(token, (hits + _PRIOR_TRIES * prior) / (tries + _PRIOR_TRIES), kind)
