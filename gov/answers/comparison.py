"""Decide whether two answers mean the same, cheaply wherever that is possible."""

import re
import unicodedata
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from gov.answers import dates, symbolic, units
from gov.answers.cleaning import INITIAL, MAX_LENGTH, clean, is_equation, measure, unmarked
from gov.text.arithmetic import evaluate, parse, tokenize

_WHOLE = re.compile("0|-?[1-9][0-9]*")
_SYNONYMS = {"true": "yes", "false": "no", "ja": "yes", "nein": "no", "是": "yes", "否": "no"}
_CLOCK = re.compile(r"(\d\d?)(?::(\d\d)|(?= ?[ap]\.?m))(?: ?([ap])\.?m\b.*)?")
_FUNCTION = r"(?:sqrt|pi|sin|cos|tan|cot|sec|csc|log|ln)"
_NOT_PROSE = re.compile(rf"\\(?:begin|end)\{{\w+\}}|\\[a-z]+|\b(?:or|and)\b|{_FUNCTION}")
_SEVERAL = re.compile(r",|\b(?:or|and)\b|\\pm|\\cup")


class _Parsed(NamedTuple):
    text: str  # cleaned, and without the unit
    key: str  # the same for all spellings of one answer
    values: frozenset[Fraction] = frozenset()
    meridiem: str = ""  # "a" or "p", for a time of day
    algebraic: bool = False  # only computer algebra can tell what else it equals
    numeric: bool = False


@lru_cache(maxsize=16384)
def equivalent(a: str, b: str) -> bool:
    """Say whether two extracted answers are the same. Votes and grades both rest on this.

    It is symmetric. A bare number equals that number in any unit; two units must agree.
    """
    if a == b or max(len(a), len(b)) > MAX_LENGTH or (_WHOLE.fullmatch(a) and _WHOLE.fullmatch(b)):
        return a == b
    if re.search(r"[^\W\d]{4}", a + " " + b) and unmarked(a).casefold() == unmarked(b).casefold():
        return True  # a title in either case, though only one spelling is read as a title
    a, b = sorted((clean(a), clean(b)))
    if dates.is_date(a) and dates.is_date(b):
        return a == b or dates.same(a, b)
    for one, two in ((a, b), (b, a)):
        if (option := INITIAL.fullmatch(one)) and option[1] == two.strip("()").upper():
            return True
    if bool(measure(a)[2]) != bool(measure(b)[2]):
        a, b = units.total(a), units.total(b)
    (name_a, value_a, unit_a), (name_b, value_b, unit_b) = measure(a), measure(b)
    if name_a and name_b and name_a.lower() != name_b.lower():
        return False
    if "=" in value_a + value_b:
        return _same_value(_parsed(a), _parsed(b))
    x, y = _parsed(value_a), _parsed(value_b)
    if not (unit_a and unit_b) or unit_a == unit_b:
        percent = "%" in value_a + value_b and bool(unit_a or unit_b)
        return not percent and _same_value(x, y)
    if x.values and y.values:
        return units.same(max(x.values), unit_a, max(y.values), unit_b)
    return units.same(Fraction(1), unit_a, Fraction(1), unit_b) and _same_value(x, y)


def _same_value(x: _Parsed, y: _Parsed) -> bool:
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
    # math-verify would compare only an equation's right side with a value.
    if any(is_equation(one.text) and "=" not in two.text for one, two in ((x, y), (y, x))):
        return False
    return symbolic.equal(_latex(x.text), _latex(y.text))


@lru_cache(maxsize=4096)
def _parsed(text: str) -> _Parsed:
    folded = unicodedata.normalize("NFKC", text.casefold()).replace("⁄", "/")
    if clock := _CLOCK.fullmatch(folded):
        hour, half = int(clock[1]), clock[3] or ""
        key = f"{hour % 12}:{clock[2] or '00'}"
        return _Parsed(text, key, meridiem="p" if hour > 12 else "a" if hour == 0 else half)
    if dates.is_date(text):
        return _Parsed(text, folded)
    if re.fullmatch(r"\(?[a-z]\)?", folded):
        return _Parsed(text, folded.strip("()"), numeric=text.islower())
    prose = re.search(r"[a-z]{3}|[^\W\d_a-zπ]", _NOT_PROSE.sub("", folded))
    if prose or (folded.isalpha() and folded not in ("π", "pi")):
        words = re.findall(r"-?\d+(?:\.\d+)?|[^\s.,;:!?'’\"()。、-]+", folded)
        key = " ".join(words[len(words) > 1 and words[0] in ("the", "a", "an") :])
        return _Parsed(text, _SYNONYMS.get(key, key))
    key = re.sub(r"(?<!\d) | (?!\d)", "", folded)
    values = _values(folded)
    # Arithmetic that the evaluator declines as too large would only time out elsewhere.
    tower = re.search(r"\^[{(]?\d+\^|\^[{(]?\d{5}", key) and parse(tokenize(key)) is not None
    algebraic = not (values or tower or re.search(r"^[^\w\\]*$|\d:\d\d", key))
    return _Parsed(text, key, values, algebraic=algebraic, numeric=bool(values))


def _values(text: str) -> frozenset[Fraction]:
    """Return what a number may stand for: "25%" is 25 or 1/4, and "3,5" is 3.5."""
    number = re.sub(r"^(-?)(\d+) (\d+/\d+)", r"\1(\2+\3)", text.removesuffix("%"))
    number = re.sub(r"^(-?[\d.]+)e([-+]?\d+)$", r"\1*10^(\2)", number)
    number = re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", number)
    value = None if re.fullmatch(r"\d+-\d+|[(\[].*,.*", number) else evaluate(number)
    if value is None:
        return frozenset()
    return frozenset({value, value / 100} if text.endswith("%") else {value})


def _approximates(decimal: _Parsed, exact: _Parsed) -> bool:
    """Return whether a decimal of six or more significant places rounds an exact value."""
    found = re.fullmatch(r"-?\d+\.(0*[1-9]\d{5,})", decimal.text)
    if not found or "." in exact.text:
        return False
    error = abs(min(decimal.values) - min(exact.values))
    return bool(error * 10 ** len(found[1]) < 1)


def _latex(text: str) -> str:
    text = re.sub(rf"{units.SIGN}|°", "", text)
    text = re.sub(r"(?:√|(?<!\\)sqrt) ?(?:\(([^()]*)\)|(\w+))", r"\\sqrt{\1\2}", text)
    text = re.sub(rf"(?<![\\a-z])({_FUNCTION})", r"\\\1", text.replace("π", " pi "))
    return re.sub(r",? (?:or|and) ", ", ", text).replace("∞", r"\infty ").replace("%", r"\%")
