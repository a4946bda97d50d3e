"""Split reasoning into steps: lines or sentences that make a claim."""

import re
from collections.abc import Iterator
from itertools import pairwise

_MARKER = re.compile(
    r"\A[\s#*>•]*+(?:-\s++)?"
    r"(?:step\s*+\d++\s*+[:.)-]?|\(?\d{1,2}[.)](?=[\s*])|\d{1,2}、)?[\s*]*+",
    re.IGNORECASE,
)
# Blocks are consumed whole, so nothing inside them is a break. Each stops at the next opener,
# which keeps the scan linear when none is ever closed.
_BREAK = re.compile(
    r"""(?P<block>```(?:(?!```).)*+``` | \$\$(?:(?!\$\$).)*+\$\$
        | \\\[(?:(?!(?<!\\)\\[\[\]]).)*+\\\] | \\\((?:(?!\\[()])[^\n])*+\\\)
        | \\begin\{(?:(?!\\begin\{|\\end\{).)*+\\end\{)
    | (?P<line>\n(?:[^\S\n]*+\n)*+)
    | (?P<stop>(?<!\\)[.!?]["'”’)*$]{0,3}+(?=[^\S\n]) | [。！？]++[”」』）]?)""",
    re.VERBOSE | re.DOTALL,
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Rs|vs|cf|[Aa]pprox|Fig|Eq|e\.g|i\.e|z\.B|bzw|ca)|\.\.)\Z"
)
# These end a sentence only when a capital follows: "at 5 p.m. on Monday", "No. 5".
_WEAK_ABBREVIATION = re.compile(
    r"\b(?:[ap]\.m|etc|No|lbs?|oz|ft|sq|hrs?|min|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|U\.S)\Z"
)
_INITIAL = re.compile(r"(?:^|\b[A-Z][a-z]+\.? |\b[A-Z]\. ?|\b(?:by|is) (?=[F-W]))[A-Z]\Z")
_LABEL = re.compile(
    r"\b(?:Option|Choice|Answer|Plan|Train|Car|Point|Team|Box|So|Then|Thus) [A-Z]\Z"
)
_NEXT = re.compile(r"[^\S\n]*+(.{0,7})")
_DISPLAY = ("$$", "\\[", "\\begin{")
_LEAD_IN = re.compile(
    r"(?:(?:ok(?:ay)?|sure|alright|certainly|of course|first|now|so|solution|a|answer)\b\W*+)*+"
    r"(?:(?:let['’]?s|let us|let me|we will|we'll|i will|i'll|here['’]s|here is)\b\D*"
    r"(?:step.by.step|\bthink|\bdown|\bout|\bthis|\bit|\bbegin|\bstart|\bsee|\bproblem)\W*+)?",
    re.IGNORECASE,
)


def without_marker(line: str) -> str:
    """Drop the bullet, list number or "Step 2:" that opens a line."""
    return _MARKER.sub("", line, count=1)


def sentence_ends(text: str) -> Iterator[int]:
    """Yield the offset after each line and sentence, whether or not it makes a claim."""
    start = 0
    for found in _BREAK.finditer(text):
        if found["block"] or found.end() == len(text):
            continue
        before = text[max(start, found.start() - 24) : found.start()]
        after = (_NEXT.match(text, found.end()) or ("", ""))[1]
        if _ends_line(before, after) if found["line"] else _ends_sentence(before, found[0], after):
            yield (start := found.end())
    if text:
        yield len(text)


def sentences(text: str) -> list[str]:
    """Return each line and sentence, without the space around it."""
    return [text[start:end].strip() for start, end in pairwise([0, *sentence_ends(text)])]


def step_ends(text: str) -> list[int]:
    """Return the offsets at which steps end; the last is `len(text)`, and blank text has none.

    A line ends after its newlines and a sentence after its punctuation. Headings and lead-ins
    join the step that follows.
    """
    last = len(text.rstrip())
    ends, start = [], 0
    for end in sentence_ends(text):
        if end >= last:
            break
        if _makes_claim(text[start:end].strip()):
            ends.append(end)
        start = end
    return [*ends, len(text)] if last else []


def _ends_line(before: str, after: str) -> bool:
    """Return whether a line break ends a sentence. Display math may continue one across it."""
    before = before.rstrip()
    if before.endswith(("$$", "\\]")):
        return not after[:1].islower()
    return not after.startswith(_DISPLAY) or before.endswith((".", "!", "?", "。"))


def _ends_sentence(before: str, stop: str, after: str) -> bool:
    if not after:  # the line break that follows is the end
        return False
    if stop[0] == "!" and before[-1:].isdigit():  # perhaps a factorial
        return after[0].isupper()
    if stop[0] != ".":
        return after[0] not in "=+*/"
    if _WEAK_ABBREVIATION.search(before):
        return after[0].isupper()
    initial = _INITIAL.search(before) and not _LABEL.search(before)
    return not (initial or _ABBREVIATION.search(before) or _MARKER.fullmatch(before + ". "))


def _makes_claim(piece: str) -> bool:
    body = without_marker(piece)
    if "=" in body and any(map(str.isalnum, body)):
        return True
    if body in ("<think>", "</think>") or not any(map(str.isalnum, body)):
        return False
    titled = piece.startswith("#") or ("**" in piece[: -len(body)] and body.endswith("**"))
    titled |= piece[:4].lower() == "step" and body[-1].isalpha()
    if (titled and not any(map(str.isdigit, body))) or body.rstrip("*").endswith((":", "：")):
        return False
    return not (len(body) < 120 and _LEAD_IN.fullmatch(body))
