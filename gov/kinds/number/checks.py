"""Checks that say whether a finished reply can be right.

One returns False only when the reply is certainly wrong, because a check that harms right
replies costs more than it earns.
"""

import re

from gov.answers import equivalent, options
from gov.text.arithmetic import evaluate

_HOW_MANY = re.compile(r"how many ((?:\w+ ?){1,3})")
_DIVISIBLE = re.compile(
    r"\d[./]\d|%|\b(?:average|mean|expected|per|each|every|rate|times|half|quarters?|thirds?"
    r"|equally|evenly|fractions?|decimal|percent\w*|exact\w*|round\w*|more|fewer|less|net)\b"
)
_WHOLE_THINGS = re.compile(
    r"\b(?:people|persons|m[ea]n|wom[ea]n|child|children|kids|boys|girls|students|pupils|friends"
    r"|guests|workers|employees|members|players|customers|passengers|teachers|animals|dogs|cats"
    r"|birds|cows|sheep|cars|buses|tickets|cards|coins|books|marbles|stickers|toys|balls)\b"
)


def counts_are_whole(question: str, reply: str, answer: str) -> bool:
    """Return False if a count of indivisible things is negative or not whole."""
    asked = re.split(r"[.!?]\s", question.lower().strip())[-1]
    things, value = _HOW_MANY.search(asked), evaluate(answer)
    if (
        not things
        or value is None
        or _DIVISIBLE.search(asked)
        or not _WHOLE_THINGS.search(things[1])
    ):
        return True
    return value >= 0 and value.denominator == 1


def is_an_option(question: str, reply: str, answer: str) -> bool:
    """Return False if the question lists lettered options and the answer is none of them."""
    offered = options(question)
    if not offered or not re.search(r"(?i)\b(?:options|choices):", question):
        return True  # a lettered list can also be the parts of one question
    return any(equivalent(answer, each) for option in offered.items() for each in option)


CHECKS = (counts_are_whole, is_an_option)
