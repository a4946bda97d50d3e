"""What the model is told when it attempts a task, splits it, or integrates its parts."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gov.search.prompt import Example, Prompt

_CYCLING = (
    "Mira cycles 18 km on Friday and half as far on Saturday. On Sunday she cycles 5 km more "
    "than on Saturday. How far does she cycle in all?"
)
_PARTY = "Throw a surprise party for thirty guests, with a cake, games and a slide show."
_TASTE = "Which is the more romantic instrument, the violin or the piano?"
OPINION = "Opinion"
_SATURDAY = ("How far does Mira cycle on Saturday?", "On Saturday she cycles 18 / 2 = 9 km.")
_SUNDAY = ("How far does Mira cycle on Sunday?", "On Sunday she cycles 9 + 5 = 14 km.")
_ITEM = re.compile(r"^\W{0,3}(\d{1,3})[.)] +(\S.*)$", re.MULTILINE)
_AFTER = re.compile(r"\((?:after|needs) ([^()]{1,80})\)\W{0,3}$", re.IGNORECASE)


class Listed(NamedTuple):
    text: str
    needs: list[int]  # places in the list, all before its own


def brief(task: str, whole: str | None = None, done: Sequence[tuple[str, str]] = ()) -> str:
    """A task, with the `whole` that it is a part of and the results that it builds on."""
    lines = [] if whole is None else [f"Background: {whole}"]
    lines += ["Done so far:"] * bool(done) + [f"- {part} {result}" for part, result in done]
    return "\n".join([*lines, f"Task: {task}"])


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
    (brief("Which metal is a liquid at room temperature?"), "Mercury."),
    (
        brief(_TASTE),
        "People differ on this. Some hear a singing voice in the violin, and find it the more "
        "intimate. Others prefer the piano for its depth and its range of moods. Much depends on "
        "the listener's own memories, so there is no one right answer.",
    ),
    (brief(_SUNDAY[0], _CYCLING, [_SATURDAY]), _SUNDAY[1]),
    (
        brief("Choose the games.", _PARTY),
        "Charades, a quiz about the guest of honour, and a treasure hunt.",
    ),
    (
        brief(_CYCLING, done=[_SATURDAY, _SUNDAY]),
        "In all she cycles 18 + 9 + 14 = 41 km.\nThe answer is 41.",
    ),
    (
        brief("A library has 6 shelves with 14 books on each. It lends out 19. How many are left?"),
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
    (brief(_CYCLING), f"1. {_SATURDAY[0]}\n2. {_SUNDAY[0]} (after 1)"),
    (brief("Which metal is a liquid at room temperature?"), "One step."),
    (
        brief("Make a weather station that publishes its readings online."),
        "1. Choose the sensors.\n2. Write the program that reads them. (after 1)\n"
        "3. Design the web page.\n4. Send the readings to the page. (after 2, 3)",
    ),
)
