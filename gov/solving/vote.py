"""Drafts vote for their answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gov.answers import equivalent
from gov.search.drafting import Draft


class Ballot(NamedTuple):
    draft: Draft
    weight: float = 1.0
    draws: float = 1.0  # the draws that it stands for


@dataclass
class Camp:
    """The ballots for one answer."""

    answer: str
    ballots: list[Ballot] = field(default_factory=list)

    @property
    def weight(self) -> float:
        return sum(ballot.weight * ballot.draws for ballot in self.ballots)

    @property
    def best(self) -> Draft:
        return max(self.ballots, key=lambda ballot: ballot.weight).draft


def tally(ballots: Iterable[Ballot]) -> list[Camp]:
    """The heaviest first, ties to the earliest. Truncated and answerless drafts do not vote."""
    camps: list[Camp] = []
    for ballot in ballots:
        if (answer := ballot.draft.answer) is not None:
            camp = next((camp for camp in camps if equivalent(camp.answer, answer)), None)
            if camp is None:
                camps.append(camp := Camp(answer))
            camp.ballots.append(ballot)
    return sorted(camps, key=lambda camp: -camp.weight)


def chances(ballots: Iterable[Ballot]) -> list[tuple[Camp, float]]:
    """Each answer's chance of being right, best first, from ballots weighted by their odds.

    Wrong drafts scatter and right ones agree, so agreement multiplies an answer's odds. What the
    chances leave over is the chance that no answer so far is right.
    """
    scored = [(camp, camp.weight * sum(b.draws for b in camp.ballots)) for camp in tally(ballots)]
    total = 1 + sum(score for _, score in scored)
    return sorted(((camp, score / total) for camp, score in scored), key=lambda pair: -pair[1])
