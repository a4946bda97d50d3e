"""What the model is told when it attempts a task, splits it, or integrates its parts."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gov.kinds.prompt import Example, Prompt

_CYCLING = (
    "Mira cycles 18 km on Friday and half as far on Saturday. On Sunday she cycles 5 km more "
    "than on Saturday. How far does she cycle in all?"
)
_PARTY = "Throw a surprise party for thirty guests, with a cake, games and a slide show."
_TASTE = "Which is the more romantic instrument, the violin or the piano?"
_ONLY = "\nDo only this one part. Give the result itself, in a sentence or two."
OPINION = "Opinion"
_SATURDAY = ("How far does Mira cycle on Saturday?", "On Saturday she cycles 18 / 2 = 9 km.")
_SUNDAY = ("How far does Mira cycle on Sunday?", "On Sunday she cycles 9 + 5 = 14 km.")
_GAMES = ("Choose the games.", "Charades, a quiz about the guest of honour, and a treasure hunt.")
_GUESTS = ("Draw up the guest list.", "Thirty friends.")
_CAKE = ("Order the cake.", "A chocolate cake of thirty slices, from the baker a week ahead.")
_ITEM = re.compile(r"^\W{0,3}(\d{1,3})[.)] +(\S.*)$", re.MULTILINE)
_AFTER = re.compile(r"\((?:after|needs) ([^()]{1,80})\)\W{0,3}$", re.IGNORECASE)


class Listed(NamedTuple):
    text: str
    needs: list[int]  # places in the list, all before its own


def brief(task: str, whole: str | None = None, done: Sequence[tuple[str, str]] = ()) -> str:
    """Return a task's text, with the `whole` that it is part of and the results it builds on."""
    lines = [] if whole is None else [f"Background: {whole}"]
    lines += ["Done so far:"] * bool(done) + [f"- {part} {result}" for part, result in done]
    return "\n".join([*lines, f"Task: {task}"])


def order(task: str, whole: str | None = None, done: Sequence[tuple[str, str]] = ()) -> str:
    """Return the brief for an attempt. Left to itself, a model does the whole task each time."""
    return brief(task, whole, done) + ("" if whole is None else _ONLY)


def listed_parts(reply: str) -> list[Listed]:
    parts, places = list[Listed](), dict[str, int]()
    for number, line in _ITEM.findall(reply):
        after = _AFTER.search(line := line.strip())
        needs = [places[n] for n in re.findall(r"\d+", after[1] if after else "") if n in places]
        if text := line[: after.start() if after else None].strip():
            places[number] = len(parts)
            parts.append(Listed(text, needs))
    return parts


def _prompt(system: str, *examples: tuple[str, str]) -> Prompt:
    worked = tuple(Example(question=question, solution=reply) for question, reply in examples)
    return Prompt(system=system, examples=worked)


ATTEMPT = _prompt(
    "Do the task, and nothing else. Be brief and concrete. Show each calculation. On a matter of "
    "taste or opinion, weigh several views.",
    (order("Which metal is a liquid at room temperature?"), "Mercury."),
    (
        order(_TASTE),
        "People differ on this. Some hear a singing voice in the violin, and find it the more "
        "intimate. Others prefer the piano for its depth and its range of moods. Much depends on "
        "the listener's own memories, so there is no one right answer.",
    ),
    (order(_SUNDAY[0], _CYCLING, [_SATURDAY]), _SUNDAY[1]),
    (order(_GAMES[0], _PARTY), _GAMES[1]),
    (order(_CAKE[0], _PARTY, [_GUESTS]), _CAKE[1]),
    (
        order(_PARTY, done=[_GAMES, _GUESTS, _CAKE]),
        "Invite thirty friends, and keep it secret. Order a chocolate cake of thirty slices a week "
        "ahead. On the day, play charades, the quiz and the treasure hunt, and end with the "
        "slides.",
    ),
    (
        order("What is the finest way to spend a rainy afternoon?"),
        "That is a matter of taste. One person wants a novel and a blanket, another a noisy card "
        "game with friends, and a third likes to walk in the wet. Each finds something different "
        "to enjoy, and none of them is wrong.",
    ),
    (
        order(_CYCLING, done=[_SATURDAY, _SUNDAY]),
        "In all she cycles 18 + 9 + 14 = 41 km.\nThe answer is 41.",
    ),
    (
        order("A library has 6 shelves with 14 books on each. It lends out 19. How many are left?"),
        "The shelves hold 6 * 14 = 84 books.\nAfter lending, 84 - 19 = 65 books are left.\n"
        "The answer is 65.",
    ),
)

SPLIT = _prompt(
    "Split the task into a numbered list of smaller parts. Mark a part that needs the result of "
    'an earlier one. If the task is one step, reply "One step." If it asks for a taste or an '
    f'opinion, reply "{OPINION}."',
    (
        brief(_PARTY),
        "1. Draw up the guest list.\n2. Choose the games.\n3. Order the cake. (after 1)\n"
        "4. Make the slide show.\n5. Write the evening's schedule. (after 2, 3, 4)",
    ),
    (brief(_TASTE), f"{OPINION}."),
    (brief("Choose the games.", _PARTY), "One step."),
    (
        brief("Make the slide show.", _PARTY),
        "1. Collect old photos.\n2. Pick the music.\n3. Put the slides together. (after 1, 2)",
    ),
    (brief(_CYCLING), f"1. {_SATURDAY[0]}\n2. {_SUNDAY[0]} (after 1)"),
    (brief("Which metal is a liquid at room temperature?"), "One step."),
    (
        brief("Make a weather station that publishes its readings online."),
        "1. Choose the sensors.\n2. Write the program that reads them. (after 1)\n"
        "3. Design the web page.\n4. Send the readings to the page. (after 2, 3)",
    ),
)
