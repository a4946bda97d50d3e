"""Finds false equations in a reply, and corrects those that are plainly slips.

Many true statements look false: `22 + 5 = 3` on a clock, or `3/5 = 18 pupils`. So an equation
counts as false only if no other simple reading makes it true, and it is corrected only on
evidence that it is an ordinary calculation of the reply's own. Thinking and code are left alone.
"""

import math
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache, partial
from itertools import permutations
from typing import NamedTuple

from gov.answers.thinking import spans
from gov.text.arithmetic import NUMBER, bit_size, decimal, evaluate, plain, with_digits
from gov.text.steps import without_marker

_LINE, _FRESH, _CONTEXT = 200, 20, 4000  # characters: in half a line, just written, looked back
_WORD = r"[^\W\d_]++(?:['’-][^\W\d_]++)?"
_RESULT = re.compile(
    rf"(?<![-<>!=~+*/:])= {{0,3}}(?:\*\*|\\boxed\{{)?(?:\\?[$€£] ?)?(?P<number>-?{NUMBER})"
    rf"(?=(?P<rest>.{{0,{_LINE}}}?(?:[.!?][*$]{{0,2}}\s|。|\n)))"
)
_UNITS = re.compile(rf"(?<=[\d)%])(?:(?: {{1,2}}|/)(?!\w\b){_WORD}){{1,4}}+(?= *+(?:[-+*/)]|\Z))")
_REVERSED_EXPRESSION = re.compile(r"(?:[-+*/^()%\d ]|(?<=\d)[.,](?=\d)|(?<=\d)\.(?= ))*+")
# Prose that makes the expression the end of a longer one: "x - ", "3 more than ", "half of ".
_BEGUN_EARLIER = re.compile(
    r"(?:[^\s:=,;(]|\d[:,]|\b[b-hj-z] |[^\w\s:=,;.(] |\d%? (?:\w+ ){0,2}"
    r"|\b(?:half|twice|root|square)(?: of)? |\\[a-z]+ )\Z"
)
# What follows a result that is not all of its side: "2x", "3 1/2", "12 eggs - 4", "0.33...".
_GOES_ON = re.compile(rf"[\w!:^…]|\.\.|,\d| [b-z]\b|(?:[ /]{_WORD}){{0,3}} *(?:[-+*^=\\(]|/? ?\d)")
_ASKS_FOR_A_QUANTITY = re.compile(r"(?i)\b(?:how|what|calculate|compute|find|determine)\b")
_NOT_ASSERTED = re.compile(
    r"[?\"“”]|\b(?:if|whether|suppose|assume|not|never|but|which|might|could|should|wrote|s[ao]y?i?ds?)\b"
)
_FACTORS = (10, 12, 24, 60, 100, 1000, 1024, 3600, 10**6)  # between a unit and its parts
_CYCLES = (7, 10, 12, 24, 60, 100, 256, 360)


class _Equation(NamedTuple):
    start: int  # of the stated result, in the reply
    end: int  # of its sentence
    before: str  # the clause that leads up to the expression
    expression: str
    units: list[str]  # the words among the operands
    result: str
    after: str  # the rest of the sentence
    value: Fraction
    stated: Fraction


def has_false_equation(text: str, question: str = "") -> bool:
    """Return whether a finished reply holds an equation that no simple reading makes true."""
    return any(_false_equations(text + "\n", question, 0))


def correction(text: str, question: str = "") -> tuple[int, str] | None:
    """If growing `text` has just ended a sentence with a slip, return where to cut and what to write.

    When generation stops, call once more with a newline appended.
    """
    for equation in _false_equations(text, question, len(text) - _FRESH):
        if _is_slip(equation, question, text[max(0, equation.start - _CONTEXT) : equation.start]):
            return equation.start, _written(equation)
    return None


def _false_equations(text: str, question: str, since: int) -> Iterator[_Equation]:
    """Yield the false equations of the sentences that end at `since` or later."""
    reply = counted = fences = -1
    for found in _RESULT.finditer(text, max(0, since - 2 * _LINE)):
        equation = _read(text, found) if found.end("rest") >= since else None
        if not equation or _has_formulas(question) or _is_explained(equation, _numbers(question)):
            continue
        if reply < 0:  # only now, because it reads the whole text
            reply = counted = spans(text).reply
            fences = 0
        fences, counted = (
            fences + text.count("`", counted, found.start()),
            max(reply, found.start()),
        )
        if found.start() >= reply and fences % 2 == 0:
            yield equation


def _read(text: str, found: re.Match[str]) -> _Equation | None:
    """Return the equation whose result was `found`, if its sides are whole, numeric and differ."""
    line = text[max(0, found.start() - _LINE) : found.start()].rpartition("\n")[2]
    line = plain(without_marker(line)).lower().rstrip()
    bare = _UNITS.sub(lambda units: " " * len(units[0]), line)
    run = (_REVERSED_EXPRESSION.match(bare[::-1]) or [""])[0][::-1].lstrip()
    prose, units = line[: len(line) - len(run)], re.findall(_WORD, line[len(line) - len(run) :])
    expression = re.sub(rf"({NUMBER}) ?%(?! *\d)", r"(\1/100)", run).strip()
    value, stated = evaluate(expression), evaluate(found["number"])
    if value is None or stated is None or value == stated or bit_size(value) > 100:
        return None
    before, after = re.split(r"[.!?;,] ", prose)[-1], re.sub(" +", " ", plain(found["rest"]))
    if (
        not re.search(r"[\d)%] *[-+*/^]", run)
        or re.search(r"^[-+] |\d *\(", run)
        or _BEGUN_EARLIER.search(prose[-40:])
        or _GOES_ON.match(after.lstrip("%})"))
    ):
        return None
    start, end = found.start("number"), found.end("rest")
    return _Equation(start, end, before, expression, units, found["number"], after, value, stated)


@lru_cache(maxsize=256)
def _has_formulas(question: str) -> bool:
    """Return whether the question may quote an equation or give an operator its own meaning."""
    question = plain(question[-_CONTEXT:])
    operators = re.search(r"[+*^]|\s[-/]\s", question)
    return "=" in question or bool(operators and len(re.findall(_WORD, question)) > 3)


@lru_cache(maxsize=256)
def _numbers(text: str) -> frozenset[Fraction]:
    numerals = re.findall(NUMBER, with_digits(plain(text[-_CONTEXT:])))
    return frozenset(value for value in map(evaluate, numerals) if value is not None)


def _is_explained(equation: _Equation, given: frozenset[Fraction]) -> bool:
    """Return whether rounding, a unit, a modulus or another notation makes the equation true."""
    expression, value, stated = equation.expression, equation.value, equation.stated
    terms = re.split(r"(?<=[\d)]) *(?=[-+*/])", expression)
    spellings = [
        re.sub(rf"({NUMBER}/{NUMBER})", r"(\1)", expression),  # 6 / 1/2
        re.sub(r"/(.+)", r"/(\1)", expression),  # 12 / 2 * 3
        "(" * len(terms) + ")".join(terms) + ")",  # left to right, as a calculator is keyed
        re.sub(r"(.+)([-+]) *(?:\((.+)/100\)|([\d.]+))$", r"(\1)*(1\2\3\4/100)", expression),
        re.sub(r"^\d+ - (?=.*[-+*/])", "", expression),  # "Day 1 - 3 + 4"
    ]
    values = {value, *filter(None, map(evaluate, spellings))}
    values |= {value * Fraction(factor) ** power for factor in _FACTORS for power in (1, -1)}
    return (
        any(_rounds_to(each, equation) for each in values)
        or any(0 <= stated <= m and (value - stated) % m == 0 for m in {*_CYCLES, *given} - {0, 1})
        or any(_holds(equation, notation) for notation in _NOTATIONS)
    )


def _rounds_to(value: Fraction, equation: _Equation) -> bool:
    """Return whether the result is `value` rounded up or down, without regard to its sign."""
    whole, _, part = equation.result.replace(",", "").partition(".")
    error, zeros = abs(abs(value) - abs(equation.stated)), len(whole) - len(whole.rstrip("0"))
    if error * 10 ** len(part) < 1:
        return error <= abs(value)
    if error < 10**zeros and error * 8 < abs(value) and not part:
        return True
    # An operand such as 0.33 or 3.14 may itself be rounded.
    return error * 90 < abs(value) and bool(
        re.search(r"\b(?:0\.\d+[367]|3\.14\d*)\b", equation.expression)
    )


def _holds(equation: _Equation, notation: Callable[[str], object]) -> bool:
    """Return whether the sides are equal once `notation` has rewritten each numeral in decimal."""
    difference = f"{equation.expression} - ({equation.result})"
    try:
        return evaluate(re.sub(r"\d+(?:[.,]\d+)*", lambda n: f"{notation(n[0])}", difference)) == 0
    except ValueError:
        return False


def _in_two_units(numeral: str, ratio: int) -> int:
    """Read 9.45 or 945 as 9 of one unit and 45 of a smaller one."""
    large, small = numeral.split(".") if "." in numeral else (numeral[:-2] or "0", numeral[-2:])
    if int(small) >= ratio:
        raise ValueError(numeral)
    return int(large) * ratio + int(small)


_NOTATIONS: list[Callable[[str], object]] = [
    *(partial(int, base=base) for base in range(2, 17)),
    *(partial(_in_two_units, ratio=ratio) for ratio in (3, 6, 12, 14, 16, 20, 24, 60, 1000)),
    lambda numeral: numeral.replace(".", "").replace(",", "."),  # a decimal comma
]


def _is_slip(equation: _Equation, question: str, earlier: str) -> bool:
    """Return whether the reply asserts this as a calculation of its own, and nearly got it right."""
    operands = [Fraction(n.replace(",", "")) for n in re.findall(NUMBER, equation.expression)]
    value, stated = equation.value, equation.stated
    known = _numbers(question) | _numbers(earlier.rpartition("\n")[0])
    if question and not (_ASKS_FOR_A_QUANTITY.search(question) and known.intersection(operands)):
        return False
    if _NOT_ASSERTED.search(f"{equation.before} {equation.after.lower()}"):
        return False
    if len(operands) > 2:
        return True
    a, b = operands[0], operands[-1]
    others = {a + b, a - b, a * b, a, b, int(a) ^ int(b), int(a) | int(b), math.hypot(a, b)}
    if stated in known | others or value < 10:
        return False
    if "*" in equation.expression or "/" in equation.expression:
        return abs(value - stated) * 3 < value
    return 1 < abs(value - stated) < value / 5


def _written(equation: _Equation) -> str:
    """Return the true result, in the style of the stated one."""
    value, stated, result = equation.value, equation.stated, equation.result
    if equation.after.lstrip().startswith("%") and abs(value * 100 - stated) < abs(value - stated):
        value *= 100
    places = len(result.partition(".")[2])
    if (value * 10**places).denominator > 1:
        places = next((n for n in (2, 3, 4) if (value * 10**n).denominator == 1), max(places, 2))
    grouped = "," in result or (abs(stated) < 1000 and "," in equation.expression)
    return decimal(value, places, grouped)
