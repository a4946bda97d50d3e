"""Find the short answer that a finished reply ends on, also when it does not announce it."""

import re

from gov.answers.cleaning import MAX_LENGTH, QUANTITY, bare, clean, is_title, unmarked, words
from gov.answers.sentences import results, short_answer
from gov.answers.statements import stated_answer
from gov.text.steps import sentences, without_marker
from gov.text.thinking import visible

_COURTESY = re.compile(
    r"\W*(?:(?:i )?hope (?:this|that)|let me know|feel free|would you like|$)", re.I
)
_CONCLUDING = re.compile(
    r"^(?:so|therefore|thus|hence|that means|this means|that leaves|that's|that is)\b"
    r"|\b(?:in total|total|altogether|in all)\b",
    re.IGNORECASE,
)
_CODE = re.compile(r"```|^ *(?:def|class|import|return|const|var|print)\b.*[\w:;)]$", re.MULTILINE)
_CLOSED_FORM = re.compile(rf"{QUANTITY}%?|\([A-J]\)|(?i:yes|no|true|false)")
_SENTENCE_WORD = re.compile(r"\b(?:is|are|was|has|have|i|we|he|she|it|you|let)\b|[?=]", re.I)


def conclusion(text: str) -> str | None:
    """Return the stated answer, or else the short answer that a reply ends on, without its unit."""
    reply = visible(text)
    answer = stated_answer(reply) or implied_answer(reply)
    return answer and bare(answer)


def implied_answer(reply: str) -> str | None:
    """Return the short answer, with its unit, that a reply ends on without announcing it."""
    tail = reply[-8 * MAX_LENGTH :]
    pieces = [piece for piece in sentences(tail) if not _COURTESY.match(piece)]
    if not pieces or len(pieces[-1]) > MAX_LENGTH or pieces[-1].endswith(":") or _CODE.search(tail):
        return None
    last, working = without_marker(pieces[-1]), "\n".join(pieces[:-1])
    listed = bool(working) and last != pieces[-1].lstrip("* ")
    answer = clean(last)
    brief = len(last.split()) <= (3 if working else 6)
    if brief and not listed and _CLOSED_FORM.fullmatch(bare(answer)):
        return answer
    if not working and (_is_short(last, answer) or (is_title(answer) and len(words(answer)) > 2)):
        return answer
    # Prose mentions numbers too. Only a calculation or a marked conclusion ends on an answer.
    found = short_answer(pieces[-1] if last.endswith("**") else last, working)
    calculated = results(last) or (not listed and results(working))
    concluding = not listed and _CONCLUDING.search(unmarked(last))
    if found and (calculated or not working or (concluding and len(pieces) <= 12)):
        return found
    if found and not listed and re.fullmatch(r"\([A-J]\)|(?i:yes|no)", found):
        return found
    opening = re.match(r"\W*(yes|no)[,.!]", pieces[0], re.IGNORECASE)
    return opening[1] if opening and len(pieces) <= 4 else None


def _is_short(reply: str, answer: str) -> bool:
    # A clause in a script without spaces looks like one long word.
    brief = len(words(answer)) <= 4 and all(
        len(word) <= (24 if word.isascii() else 14) for word in words(answer)
    )
    return bool(answer) and brief and not _SENTENCE_WORD.search(reply)
