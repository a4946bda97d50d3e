"""Drafts vote for their answers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gov.search.sampler import Draft

Equal = Callable[[str, str], bool]


class Vote(NamedTuple):
    draft: Draft
    weight: float = 1.0
    samples: float = 1.0  # how many samples it stands for


@dataclass
class Tally:
    """The votes for one answer."""

    answer: str
    votes: list[Vote] = field(default_factory=list)

    @property
    def weight(self) -> float:
        return sum(vote.weight * vote.samples for vote in self.votes)

    @property
    def best(self) -> Draft:
        return max(self.votes, key=lambda vote: vote.weight).draft


def tally(votes: Iterable[Vote], equal: Equal) -> list[Tally]:
    """Group votes by answer, heaviest first and ties to the earliest. No answer is no vote."""
    tallies: list[Tally] = []
    for vote in votes:
        if (answer := vote.draft.answer) is not None:
            own = next((each for each in tallies if equal(each.answer, answer)), None)
            if own is None:
                tallies.append(own := Tally(answer))
            own.votes.append(vote)
    return sorted(tallies, key=lambda each: -each.weight)


def chances(votes: Iterable[Vote], equal: Equal) -> list[tuple[Tally, float]]:
    """Return each answer's chance of being right, best first, from votes weighted by their odds.

    An answer's score is the sum of its odds times its number of votes, because wrong drafts
    scatter and right ones agree. Its chance is its score over one plus all scores. The one stands
    for the case that no answer so far is right.
    """
    scores = [(t, t.weight * sum(vote.samples for vote in t.votes)) for t in tally(votes, equal)]
    total = 1 + sum(score for _, score in scores)
    return sorted(((each, score / total) for each, score in scores), key=lambda pair: -pair[1])
