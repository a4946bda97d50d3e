"""Find the answer that a reply explicitly states."""

import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gov.answers.cleaning import DOUBT, MAX_LENGTH, bare, clean, is_title, unmarked, words
from gov.answers.dates import is_date
from gov.answers.languages import MARKERS
from gov.answers.sentences import short_answer
from gov.text.arithmetic import evaluate
from gov.text.braces import braced
from gov.text.steps import sentence_ends
from gov.text.thinking import visible

_MARKER = re.compile(
    # Every marker passes this first test, which most places in a long reply fail at once.
    r"(?:^|(?=[\\<]|[^\0-\x7f]|an|be|co|er|r[eéi]))(?:"
    r"""(?P<box>\\(?:boxed|fbox)\ ?(?=\{)) | (?P<last>^(?-i:A):|^\#\#\#\#(?!\#))
    | <(?:final_?)?answer>
    | (?P<phrase>\b(?:answer(?:\ to\ (?:the|this|that|your)\ \w++(?:,?\ ["“][^"”\n]{1,200}+["”])?)?
         |(?:correct|right|best)\ (?:option|choice))
      [*\ ]{0,4}(?:(?:is|would\ be|will\ be|should\ be|must\ be)\b|[:：=]))
    | ^[#*\ ]{0,8}(?:final\ )?answer[*\ ]{0,4}$"""
    + "".join(rf"|(?P<{code}>(?-x:{marker}))" for code, marker in MARKERS.items())
    + ")",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_SUPPOSED = re.compile(
    r"\b(?:(?:if|whether|unless|suppose|assume|what) (?:\w+ ){0,3}|(?:wrong|incorrect) )\Z", re.I
)
_CALLED_WRONG = re.compile(r"\b(?:wrong|incorrect) answer is\W*\Z")
# An answer is only mentioned if it is not "the" answer ("a tempting answer", "Ann's answer"), if it
# is what someone else thinks, or if it holds under some other condition.
_OWN = re.compile(
    r"(?:^|[^\w\s]|\d|\b(?:the|my|our|so|thus|hence|therefore))"
    r"(?:\W*\b(?:final|correct(?:ed)?|right|best|real|true|actual|exact|revised|new))*\W*\Z",
    re.IGNORECASE,
)
_REPORTED = re.compile(
    r"^(?!.*\b(?:I|we|this|which)\b).*\b(?:that|(?:say|think|assume|claim|believe|guess|expect"
    r"|conclude|argue|suggest)s?|said|thought) the \Z",
    re.IGNORECASE,
)
_CONDITIONAL = re.compile(
    r"\b(?:if|had|without|otherwise|would|mistake\w*|wrongly)\b|(?<!\\)\([^)]*\Z", re.I
)
_PROSE = re.compile(
    r"(?:as follows|not\b(?! enough| possible)|correct|incorrect|wrong|right$|"
    r"helpful|useful|clear$|reasonable|consistent"
    r"|(?:given|shown|found|obtained|calculated|determined|based|expressed|rounded) \w|below$"
    r"|the following|in (?:the form|terms)|let['’]?s\b|let (?:me|us)\b|to (?:find|solve|get)\b"
    r"|first,|step \d|we (?:need|can|know|first)\b|\[[a-z ]{4,}\]$|\?)",
    re.IGNORECASE,
)
_HEDGE = rf"[\s$.,;()\\]*+(?:[a-z']+,? ){{0,4}}?(?:{DOUBT}|/)[a-z' ,]{{0,40}}?"
_HEDGE_BETWEEN = re.compile(rf"{_HEDGE}[ $(\\]*+(?:[a-z] ?= ?)?|[^.\n]*\balso [a-z ]*[$\\(]*", re.I)
_HEDGE_AFTER = re.compile(rf"{_HEDGE} \(?(\$?-?\d[\d.,/]*?|(?-i:[A-HJ]))[).!? ]*(?:\n|\Z)", re.I)
_ALSO = re.compile(r"[$ ]*(?:\w+ ){1,2}(?:also|equally|too|as well)\b")
_JSON_KEYS = ("final.?answer", "(?:correct.?)?answer|antwort|réponse|答案", "result|label|value")
_MAX_MARKERS = 32


class Statement(NamedTuple):
    text: str
    is_last: bool = True  # it is on the reply's last line
    asserted: bool = True  # it is the writer's own, and neither quoted nor conditional
    language: str = "en"


def extract(text: str) -> str | None:
    """Return the last answer that `text` explicitly states, without its unit, or None."""
    answer = stated_answer(visible(text))
    return answer and bare(answer)


def stated_answer(reply: str) -> str | None:
    """Return the last answer that a reply asserts, or else mentions, with its unit."""
    if (field := _json_answer(reply)) is not None:
        return clean(field) or None
    for stated, is_last, _, language in sorted(statements(reply), key=lambda s: not s.asserted):
        answer, end = clean(stated, language), stated.rstrip("* \n")[-1:]
        name = re.split(r"\d", answer)[0] or answer  # "Dirty Dancing (1987 film)"
        if is_title(name) and len(words(name)) > 1 and end != ":":
            return answer
        if not answer or _PROSE.match(answer) or end in (":", "?"):
            continue
        if len(words(bare(answer))) < 3 or is_date(answer):
            return answer
        # "Answer:" often opens the working, so a whole sentence counts only at the very end.
        if is_last:
            whole = re.search(DOUBT, answer) or language != "en"
            return answer if whole else short_answer(stated) or answer
        if len(answer.split()) <= 4 and not any(map(str.isdigit, answer)):
            return answer
    return None


def statements(text: str) -> Iterator[Statement]:
    """Yield what follows each answer marker, last first."""
    last_line = text.rfind("\n")
    for marker in reversed(deque(_MARKER.finditer(text), maxlen=_MAX_MARKERS)):
        start, end = marker.span()
        before, rest = text[max(0, start - MAX_LENGTH) : start], text[end : end + MAX_LENGTH]
        sentence = re.split(r"[.!?]\s|\n", before[-160:])[-1]
        if marker["box"]:
            boxed = braced(rest)
            if boxed is not None and not _CALLED_WRONG.search(sentence):
                after = rest[len(boxed) + 2 :]
                whole = _with_earlier_boxes(before, boxed, after) + _hedge(after, boxed)
                yield Statement(whole, asserted=whole != boxed or not _CONDITIONAL.search(sentence))
        elif marker["last"] and start < last_line:
            line = unmarked(rest.partition("\n")[0])
            if marker[0] == "####" and re.fullmatch(r"\$?-?[\d,.]+", line):  # else it is a heading
                yield Statement(line, is_last=False)
        elif not _SUPPOSED.search(before[-40:]):
            yield from _worded(marker, sentence, rest, last_line)


def _worded(marker: re.Match[str], sentence: str, rest: str, last_line: int) -> Iterator[Statement]:
    """Yield the statement after a marker such as "the answer is", unless it opens the working.

    `sentence` leads up to the marker, `rest` follows it, and `last_line` is an offset in the reply.
    """
    body = re.split(r"</\w*answer>", rest.lstrip(" \t\r\n:：*"))[0]
    stated, gap = body[: next(sentence_ends(body), 0)], rest[: rest.find(body)]
    # The sentence splitter takes "7. " at the start of a text for a list's number.
    if (number := re.match(r"\d\d?\.(?= )", body)) and not is_date(body):
        stated = number[0]
    after = body[len(stated) :]
    opens_list = "\n" in gap and re.match(r"(?:\d{1,2}[.)]|[-•]) +\S", body)
    opens_working = marker[0].lower() == "answer:" and "=" in stated and "=" in after
    if opens_list or opens_working or "\\boxed" in stated:
        return
    is_last = marker.end() + len(gap) + len(stated.rstrip()) > last_line
    own = bool(_OWN.search(sentence)) and not _REPORTED.search(sentence)
    asserted = not marker["phrase"] or (own and not _CONDITIONAL.search(sentence + marker[0]))
    if hedge := _hedge(after, stated):
        stated = unmarked(stated) + hedge
    if other := re.search(r"answer is (.+?),? or (?:\w+ )?the \Z", sentence):
        stated = f"{other[1]} or {stated}"
    language = next((code for code in MARKERS if marker[code]), "en")
    yield Statement(stated, is_last, asserted, language)


def _hedge(after: str, stated: str) -> str:
    """Return " or 6" if the text after a statement goes on like "Or maybe 6."."""
    found = _HEDGE_AFTER.match(after)
    return f" or {found[1]}" if found and not _same_number(found[1], stated.strip(". ")) else ""


def _same_number(a: str, b: str) -> bool:
    return a == b or (evaluate(a) is not None and evaluate(a) == evaluate(b))


def _with_earlier_boxes(before: str, boxed: str, after: str = "") -> str:
    """Join the boxes of a list or a hedge into one answer, so that a hedge stays a hedge."""
    head, found, tail = before.rpartition("\\boxed")
    earlier = braced(tail) if found else None
    if earlier is None:
        other = re.search(r"(?<![\w.])(-?\d[\d.]*)[$,]* or (?:[a-z]+ )?[$\\(]*\Z", before[-60:])
        return f"{other[1]} or {boxed}" if other and not _same_number(other[1], boxed) else boxed
    between = tail[len(earlier) + 2 :]
    hedged = _HEDGE_BETWEEN.fullmatch(between) or _ALSO.match(after)
    listed = re.fullmatch(r"[ $]*+(?:,?[ $]*+and|,)[ $]*", between)
    if _same_number(earlier, boxed) or not (hedged or listed):
        return boxed
    return _with_earlier_boxes(head, earlier) + (" or " if hedged else ", ") + boxed


def _json_answer(reply: str) -> str | None:
    """Return the answer field of the JSON object that a reply ends on, or its only field."""
    opening, end = re.search(r"(?<![\w\\}])\{\s*[\"']", reply), reply.rfind("}") + 1
    if not opening or _MARKER.search(reply, end):
        return None
    source = reply[opening.start() : end]
    with suppress(ValueError, RecursionError):
        value = json.loads(source if '"' in source else source.replace("'", '"'), parse_float=str)
        while isinstance(value, dict):
            keys = [key for name in _JSON_KEYS for key in value if re.fullmatch(name, key, re.I)]
            if not keys and len(value) != 1:
                return None
            unit, value = value.get("unit"), value[(keys or [*value])[0]]
        items = value if isinstance(value, list) else [value]
        return "" if value is None else ", ".join(map(str, items)) + (f" {unit}" if unit else "")
    return None
