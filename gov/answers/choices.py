"""The options of a multiple-choice question, and which of them an answer means."""

import re
from functools import lru_cache
from string import ascii_uppercase as LETTERS

from gov.answers.cleaning import clean

_OPTION = re.compile(r"^ *\(?([A-Z])[).] +(\S.*)$", re.MULTILINE)


@lru_cache(maxsize=256)
def options(question: str) -> dict[str, str]:
    """Each option's text by its "(B)". Empty unless the question ends in a list from A on."""
    found = list(_OPTION.finditer(question))
    listed = len(found) > 1 and "".join(match[1] for match in found) == LETTERS[: len(found)]
    if not listed or question[found[-1].end() :].strip():
        return {}
    return {f"({match[1]})": match[2].strip() for match in found}


def as_option(question: str, answer: str) -> str:
    """Models often answer with an option's text. That is the same answer as its letter."""
    offered = options(question)
    meant = [label for label, text in offered.items() if _spelling(text) == _spelling(answer)]
    return meant[0] if len(meant) == 1 and answer not in offered else answer


def _spelling(text: str) -> str:
    return re.sub(r"(?<![\d.,])0+(?=\d)|^the ", "", clean(text).casefold())
