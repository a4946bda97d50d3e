"""The Game of 24's own baselines, on the same legal moves and the same prompt for ranking them."""

import random
from collections.abc import Iterator, Sequence
from statistics import fmean

from pydantic import Field

from gov.custom.game24 import State, describe, is_won, left, legal_moves, rank, start
from gov.data import Problem
from gov.errors import InputError
from gov.evaluation.attempts import Attempt, Method, RunOptions
from gov.kinds.prompt import Example, Prompt
from gov.search.coroutines import Search, together
from gov.tasks.context import Context
from gov.tasks.model import Model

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


def tree_of_moves(
    numbers: Sequence[int], model: Model, proposals: int, keep: int
) -> Search[tuple[str | None, int]]:
    """Return the solution and the states looked at. Last moves are checked, and not rated."""
    beam, seen = [start(numbers)], 1
    while True:
        choices = yield from together(rank(state, model) for state in beam)
        proposed: dict[str, State] = {}
        for state, choice in zip(beam, choices, strict=True):
            ranked = sorted(zip(choice.chances, legal_moves(state).values(), strict=True))[::-1]
            proposed |= {left(after): after for _, after in ranked[:proposals]}
        states, seen = list(proposed.values()), seen + len(proposed)
        if len(states[0]) == 1:
            return next((describe("", state) for state in states if is_won(state)), None), seen
        if len(states) > keep:
            asked = (model.choose(_RATING, _ASK.format(key), ["yes", "no"]) for key in proposed)
            worths = [verdict.chances[0] for verdict in (yield from together(asked))]
            states = [state for _, state in sorted(zip(worths, states, strict=True))[::-1]]
        beam = states[:keep]


class RandomMoves(Method):
    """Depth first in random order, never through the same numbers twice. No model is asked."""

    nodes: int = Field(default=50, ge=1, le=100_000)
    games: int = Field(default=100, ge=1, le=10_000)  # averaged for each puzzle

    def attempt(self, problem: Problem, context: Context, options: RunOptions) -> Search[Attempt]:
        yield from ()
        if not problem.numbers:
            raise InputError("the random method plays only the Game of 24")
        dice = random.Random(problem.question)
        won, seen = zip(*(self.play(problem.numbers, dice) for _ in range(self.games)), strict=True)
        return Attempt({"correct": fmean(won), "actions": {"states": round(fmean(seen))}}, "")

    def play(self, numbers: Sequence[int], dice: random.Random) -> tuple[bool, int]:
        """Return whether it won, and the states that it looked at."""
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
