"""The Game of 24 as a custom task. The rules list the legal moves; the model ranks them."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import TypeAlias

from gov.custom.steps import Step, Task
from gov.kinds.prompt import Example, Prompt
from gov.search.coroutines import Search
from gov.tasks.model import Choice, Model

State: TypeAlias = tuple[tuple[int, str], ...]  # largest first: each number, and how it was made

_WORKED = {
    "8, 3": "8 * 3",
    "7, 5, 2": "7 + 5",
    "31, 7": "31 - 7",
    "9, 8, 6, 2": "9 - 6",
    "10, 6, 4": "10 - 4",
    "15, 9": "15 + 9",
    "11, 9, 3": "11 * 3",
    "72, 3": "72 / 3",
    "20, 8, 2": "8 / 2",
}
PROMPT = Prompt(
    system="Combine two of the numbers with + - * or /, so that the numbers left can still "
    "make 24.",
    examples=tuple(Example(question=left, solution=move) for left, move in _WORKED.items()),
)


def start(numbers: Sequence[int]) -> State:
    return tuple((number, str(number)) for number in sorted(numbers, reverse=True))


def left(state: State) -> str:
    return ", ".join(str(number) for number, _ in state)


def is_won(state: State) -> bool:
    return left(state) == "24"


def legal_moves(state: State) -> dict[str, State]:
    """Return each way to make two numbers into one that is whole and not negative."""
    moves = {}
    for (i, (a, first)), (j, (b, second)) in combinations(enumerate(state), 2):
        rest = [each for at, each in enumerate(state) if at not in (i, j)]
        results = {"+": a + b, "-": a - b, "*": a * b} | ({"/": a // b} if b and not a % b else {})
        for sign, result in results.items():
            made = result, f"({first} {sign} {second})"
            moves[f"{a} {sign} {b}"] = tuple(sorted([*rest, made], reverse=True))
    return moves


def describe(move: str, state: State) -> str:
    return f"{state[0][1][1:-1]} = 24" if is_won(state) else f"{move} leaves {left(state)}"


def rank(state: State, model: Model) -> Search[Choice]:
    moves = legal_moves(state)
    return (yield from model.choose(PROMPT, left(state), list(moves))) if moves else Choice([])


def propose(state: State, model: Model) -> Search[list[Step]]:
    """Return the legal moves, valued by their chance and more highly the nearer the end."""
    choice = yield from rank(state, model)
    return [
        Step(describe(move, after), value=chance * 100 ** -len(after), state=after)
        for (move, after), chance in zip(legal_moves(state).items(), choice.chances, strict=True)
    ]


def entropy(state: State, model: Model) -> Search[float]:
    """Return the entropy of the next move, scaled to 0.5 if the model has no preference."""
    choice = yield from rank(state, model)
    return choice.entropy / math.log(max(len(choice.chances), 2)) / 2


def game24(numbers: Sequence[int]) -> Task:
    root = Step(f"Make 24 from {left(start(numbers))}", state=start(numbers))
    return Task(root, propose, is_final=is_won, entropy=entropy, key=left, one_at_a_time=True)
