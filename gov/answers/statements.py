"""Find the answer that a reply explicitly states."""

import re
from collections import deque
from collections.abc import Iterator

from gov.answers.cleaning import MAX_LENGTH, clean, unmarked, words
from gov.answers.sentences import short_answer
from gov.text.braces import braced
from gov.text.steps import sentence_ends

_THINKING = re.compile(r"<(/?)think(?:ing)?>")
_MARKER = re.compile(
    r"""(?P<box>\\(?:boxed|fbox)\ ?(?=\{)) | (?P<last>^(?-i:A):|^\#\#\#\#(?!\#)) | <answer>
    | \b(?:answer(?:\ to\ (?:the|this|that|your)\ \w++(?:,?\ ["“][^"”\n]{1,200}+["”])?)?
         |(?:correct|right|best)\ (?:option|choice))
      [*\ ]{0,4}(?:(?:is|would\ be|will\ be|should\ be|must\ be)\b|[:：=])
    | ^[#*\ ]{0,8}(?:final\ )?answer[*\ ]{0,4}$
    | \bantwort(?:\ ist\b|\ lautet\b|:) | \b(?:respuesta\ es|réponse\ est)\b | 答案[是为為:：]""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_SUPPOSED = re.compile(r"\b(?:if|whether|unless|suppose|assume|what) (?:\w+ ){0,3}\Z", re.I)
_PROSE = re.compile(
    r"(?:as follows|not\b(?! enough| possible)|correct|incorrect|wrong|right$|"
    r"helpful|useful|clear$|reasonable|consistent"
    r"|(?:given|shown|found|obtained|calculated|determined|based|expressed|rounded) \w|below$"
    r"|the following|in (?:the form|terms)|let['’]?s\b|let (?:me|us)\b|to (?:find|solve|get)\b"
    r"|first,|step \d|we (?:need|can|know|first)\b|\[[a-z ]{4,}\]$|\?)",
    re.IGNORECASE,
)
_BETWEEN_BOXES = re.compile(r"[ $]*(?:,[ $]*)?(or|and|,)[ $]*\Z")
_MAX_MARKERS = 32


def visible(text: str) -> str:
    """Drop thinking blocks. A reply that is still thinking has said nothing yet."""
    parts = _THINKING.split(text)
    kept: list[str] = []
    thinking = False
    for part, closes in zip(parts[::2], parts[1::2], strict=False):
        if closes and not thinking:  # the prompt held the opening tag
            kept.clear()
        elif not thinking:
            kept.append(part)
        thinking = not closes
    return "" if thinking else "".join([*kept, parts[-1]]).strip()


def extract(text: str) -> str | None:
    """Return the last answer that `text` explicitly states, cleaned for display, or None."""
    for stated, is_last in statements(visible(text)):
        answer = clean(stated)
        if not answer or _PROSE.match(answer) or stated.rstrip("* \n").endswith((":", "?")):
            continue
        if len(words(answer)) < 3:
            return answer
        # "Answer:" often opens the working, so a whole sentence counts only at the very end.
        if is_last:
            return short_answer(stated) or answer
        if len(answer.split()) <= 4 and not any(map(str.isdigit, answer)):
            return answer
    return None


def statements(text: str) -> Iterator[tuple[str, bool]]:
    """Yield what follows each answer marker, last first, and whether it is on the last line."""
    last_line = text.rfind("\n")
    for marker in reversed(deque(_MARKER.finditer(text), maxlen=_MAX_MARKERS)):
        start, end = marker.span()
        before, rest = text[max(0, start - MAX_LENGTH) : start], text[end : end + MAX_LENGTH]
        if marker["box"]:
            if (boxed := braced(rest)) is not None:
                yield _with_earlier_boxes(before, boxed), True
        elif marker["last"] and start < last_line:
            line = unmarked(rest.partition("\n")[0])
            if marker[0] == "####" and re.fullmatch(r"-?[\d,.]+", line):  # else it is a heading
                yield line, False
        elif not _SUPPOSED.search(before[-40:]):
            body = rest.lstrip(" \t\r\n:：*").partition("</answer>")[0]
            stated = body[: next(sentence_ends(body), 0)]
            stop = end + rest.find(body) + len(stated.rstrip())
            opens_list = (
                re.match(r"(?:\d{1,2}[.)]|[-•]) +\S", body) and "\n" in rest[: rest.find(body)]
            )
            opens_working = (
                marker[0].lower() == "answer:" and "=" in stated and "=" in body[len(stated) :]
            )
            if not (opens_list or opens_working) and "\\boxed" not in stated:
                yield stated, stop > last_line


def _with_earlier_boxes(before: str, boxed: str) -> str:
    """Boxes joined by "or", "and" or a comma are one answer, so that a hedge stays a hedge."""
    head, found, tail = before.rpartition("\\boxed")
    earlier = braced(tail) if found else None
    if earlier is None or earlier == boxed:
        return boxed
    joint = _BETWEEN_BOXES.match(tail[len(earlier) + 2 :])
    if not joint:
        return boxed
    return _with_earlier_boxes(head, earlier) + (" or " if joint[1] == "or" else ", ") + boxed
