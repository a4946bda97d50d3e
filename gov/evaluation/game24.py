"""The Game of 24's own baselines, on the same legal moves and the same prompt for ranking them."""

import random
from collections.abc import Iterator, Sequence

from pydantic import Field

from gov.custom.game24 import State, describe, is_won, left, legal_moves, rank, start
from gov.evaluation.tree_of_thoughts import TreeOfThoughts
from gov.search.model import Model
from gov.search.needs import Search, together
from gov.search.prompt import Example, Prompt
from gov.validated import Validated

_WORKED = {
    "8, 3": "yes",
    "13, 2": "no",
    "31, 7": "yes",
    "45, 6": "no",
    "7, 5, 2": "yes",
    "9, 7": "no",
    "15, 9": "yes",
    "56, 11, 10": "no",
    "72, 3": "yes",
    "3, 1, 1": "no",
}
_ASK = "Can {} make 24?"
_RATING = Prompt(
    system="Say whether the numbers can make 24 with + - * /.",
    examples=tuple(Example(question=_ASK.format(n), solution=say) for n, say in _WORKED.items()),
)


def tree_of_thoughts(
    rule: TreeOfThoughts, numbers: Sequence[int], model: Model
) -> Search[tuple[str | None, int]]:
    """The solution, and the states looked at. Last moves are checked by the rules, not rated."""
    beam, seen = [start(numbers)], 1
    while True:
        choices = yield from together(rank(state, model) for state in beam)
        proposed: dict[str, State] = {}
        for state, choice in zip(beam, choices, strict=True):
            ranked = sorted(zip(choice.chances, legal_moves(state).values(), strict=True))[::-1]
            proposed |= {left(after): after for _, after in ranked[: rule.proposals]}
        states, seen = list(proposed.values()), seen + len(proposed)
        if len(states[0]) == 1:
            return next((describe("", state) for state in states if is_won(state)), None), seen
        if len(states) > rule.keep:
            asked = (model.choose(_RATING, _ASK.format(key), ["yes", "no"]) for key in proposed)
            worths = [verdict.chances[0] for verdict in (yield from together(asked))]
            states = [state for _, state in sorted(zip(worths, states, strict=True))[::-1]]
        beam = states[: rule.keep]


class RandomMoves(Validated):
    """Depth first in random order, never through the same numbers twice. No model is asked."""

    nodes: int = Field(default=50, ge=1, le=100_000)
    games: int = Field(default=100, ge=1, le=10_000)  # averaged for each puzzle

    def play(self, numbers: Sequence[int], dice: random.Random) -> tuple[bool, int]:
        """Whether it won, and the states that it looked at."""
        known: set[str] = set()

        def walk(state: State) -> Iterator[State]:
            yield state
            moves = list(legal_moves(state).values())
            for after in dice.sample(moves, len(moves)):
                if left(after) not in known:
                    known.add(left(after))
                    yield from walk(after)

        for seen, state in enumerate(walk(start(numbers)), 1):
            if is_won(state) or seen == self.nodes:
                break
        return is_won(state), seen
