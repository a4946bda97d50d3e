"""Decide whether two answers mean the same, cheaply wherever that is possible."""

import re
import unicodedata
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from gov.answers import symbolic
from gov.answers.cleaning import MAX_LENGTH, clean
from gov.text.arithmetic import evaluate, parse, tokenize

_SYNONYMS = {"true": "yes", "false": "no", "ja": "yes", "nein": "no", "是": "yes", "否": "no"}
_CLOCK = re.compile(r"(\d\d?)(?::(\d\d)|(?= ?[ap]\.?m))(?: ?([ap])\.?m\b.*)?")
_DATE = re.compile(r"\d{1,2}[/.]\d{1,2}[/.]\d{2,4}|\d{4}-\d\d-\d\d")
_FUNCTION = r"(?:sqrt|pi|sin|cos|tan|cot|sec|csc|log|ln)"
_NOT_PROSE = re.compile(rf"\\(?:begin|end)\{{\w+\}}|\\[a-z]+|\b(?:or|and)\b|{_FUNCTION}")
_SEVERAL = re.compile(r",|\b(?:or|and)\b|\\pm|\\cup")


class _Reading(NamedTuple):
    text: str  # cleaned
    key: str  # equal for mere spellings of one answer
    values: frozenset[Fraction] = frozenset()
    meridiem: str = ""
    algebraic: bool = False  # only computer algebra can tell what else it equals
    numeric: bool = False


@lru_cache(maxsize=16384)
def equivalent(a: str, b: str) -> bool:
    """Say whether two extracted answers are the same. Symmetric."""
    if max(len(a), len(b)) > MAX_LENGTH:
        return a == b
    x, y = sorted((_read(a), _read(b)), key=lambda reading: reading.text)
    if x.key == y.key:
        return len({x.meridiem, y.meridiem} - {""}) < 2
    if x.values and y.values:
        if x.text.endswith("%") and y.text.endswith("%"):
            return max(x.values, key=abs) == max(y.values, key=abs)
        return bool(x.values & y.values) or _approximates(x, y) or _approximates(y, x)
    if not ((x.algebraic or y.algebraic) and all(r.algebraic or r.numeric for r in (x, y))):
        return False
    if any(" or " in one.text and not _SEVERAL.search(two.text) for one, two in ((x, y), (y, x))):
        return False
    return symbolic.equal(_latex(x.text), _latex(y.text))


@lru_cache(maxsize=4096)
def _read(answer: str) -> _Reading:
    text = clean(re.sub(r"[！-～]", lambda wide: unicodedata.normalize("NFKC", wide[0]), answer))
    text = text.replace("²", "^2").replace("³", "^3")
    folded = unicodedata.normalize("NFKC", text.casefold()).replace("⁄", "/")
    if clock := _CLOCK.fullmatch(folded):
        hour, half = int(clock[1]), clock[3] or ""
        key = f"{hour % 12}:{clock[2] or '00'}"
        return _Reading(text, key, meridiem="p" if hour > 12 else "a" if hour == 0 else half)
    if _DATE.fullmatch(folded):
        return _Reading(text, re.sub(r"\b0", "", folded))
    if re.fullmatch(r"\(?[a-z]\)?", folded):
        return _Reading(text, folded.strip("()"), numeric=text.islower())
    prose = re.search(r"[a-z]{3}|[^\W\d_a-zπ]", _NOT_PROSE.sub("", folded))
    if prose or (folded.isalpha() and folded not in ("π", "pi")):
        words = re.findall(r"-?\d+(?:\.\d+)?|[^\s.,;:!?'’\"()。、-]+", folded)
        key = " ".join(words[len(words) > 1 and words[0] in ("the", "a", "an") :])
        return _Reading(text, _SYNONYMS.get(key, key))
    key = re.sub(r"(?<!\d) | (?!\d)", "", folded)
    values = _values(folded)
    # Arithmetic that the evaluator declines as too large would only time out elsewhere.
    tower = re.search(r"\^[{(]?\d+\^|\^[{(]?\d{5}", key) and parse(tokenize(key)) is not None
    algebraic = not (values or tower or re.search(r"^[^\w\\]*$|\d:\d\d", key))
    return _Reading(text, key, values, algebraic=algebraic, numeric=bool(values))


def _values(text: str) -> frozenset[Fraction]:
    """Return what a number may stand for: "25%" is 25 or 1/4, and "3,5" is 3.5."""
    number = re.sub(r"^(-?)(\d+) (\d+/\d+)", r"\1(\2+\3)", text.removesuffix("%"))
    number = re.sub(r"^(-?[\d.]+)e([-+]?\d+)$", r"\1*10^(\2)", number)
    number = re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", number)
    number = re.sub(r"(?<=\d) (?=\d{3}\b)", "", number)
    value = None if re.fullmatch(r"\d+-\d+|[(\[].*,.*", number) else evaluate(number)
    if value is None:
        return frozenset()
    return frozenset({value, value / 100} if text.endswith("%") else {value})


def _approximates(decimal: _Reading, exact: _Reading) -> bool:
    """Six significant decimals stand for the fraction that they round."""
    found = re.fullmatch(r"-?\d+\.(0*[1-9]\d{5,})", decimal.text)
    if not found or "." in exact.text:
        return False
    error = abs(min(decimal.values) - min(exact.values))
    return bool(error * 10 ** len(found[1]) < 1)


def _latex(text: str) -> str:
    text = re.sub(r"(?:√|(?<!\\)sqrt) ?(?:\(([^()]*)\)|(\w+))", r"\\sqrt{\1\2}", text)
    text = re.sub(rf"(?<![\\a-z])({_FUNCTION})", r"\\\1", text.replace("π", " pi "))
    return re.sub(r",? (?:or|and) ", ", ", text).replace("∞", r"\infty ").replace("%", r"\%")
