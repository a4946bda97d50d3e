"""The options of a multiple-choice question, and which of them an answer means."""

import re
from functools import lru_cache
from string import ascii_uppercase as LETTERS

from gov.answers.cleaning import bare, clean
from gov.answers.comparison import equivalent
from gov.answers.dates import is_date
from gov.text.arithmetic import evaluate

_OPTION = re.compile(r"^ *\(?([A-Z])[).] +(\S.*)$", re.MULTILINE)


@lru_cache(maxsize=256)
def options(question: str) -> dict[str, str]:
    """Return each option's text by its "(B)", if the question ends in a list from A on."""
    found = list(_OPTION.finditer(question))
    listed = len(found) > 1 and "".join(match[1] for match in found) == LETTERS[: len(found)]
    if not listed or question[found[-1].end() :].strip():
        return {}
    return {f"({match[1]})": match[2].strip() for match in found}


def as_option(question: str, answer: str) -> str:
    """Return the letter of the option that `answer` spells out, or else `answer` itself."""
    offered = options(question)
    if not offered or answer in offered:
        return answer
    if re.match(r"[A-Z]\. ", answer) and (letter := f"({answer[0]})") in offered:
        # "E. coli" may be the text of another option.
        return next((k for k, text in offered.items() if equivalent(text, answer)), letter)
    meant = [label for label, text in offered.items() if _spelling(text) == _spelling(answer)]
    meant = meant or [label for label, text in offered.items() if _same_measure(text, answer)]
    return meant[0] if len(meant) == 1 else answer


def _same_measure(option: str, answer: str) -> bool:
    """Return whether both are the same number or date. This never starts computer algebra."""
    simple = all(
        evaluate(bare(clean(text))) is not None or is_date(text) for text in (option, answer)
    )
    return simple and equivalent(option, answer)


def _spelling(text: str) -> str:
    return re.sub(r"(?<![\d.,])0+(?=\d)|^the ", "", clean(text).casefold())
