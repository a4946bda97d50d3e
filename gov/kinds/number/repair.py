"""Finds false equations in a reply, and corrects those that are plainly slips.

Many true statements look false: `22 + 5 = 3` on a clock, or `3/5 = 18 pupils`. So an equation
counts as false only if no other simple reading makes it true, and it is corrected only on
evidence that it is an ordinary calculation of the reply's own. Thinking and code are left alone.
"""

import math
import re
from collections.abc import Iterator, Set
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from gov.kinds.number.readings import has_true_reading, numbers_in
from gov.text.arithmetic import NUMBER, bit_size, decimal, evaluate, plain, with_digits
from gov.text.steps import without_marker
from gov.text.thinking import spans

_LINE, _FRESH, _CONTEXT = 200, 20, 4000  # characters: in half a line, just written, looked back
_WORD = r"[^\W\d_]++(?:['’-][^\W\d_]++)?+"
# A result is judged once its sentence has ended: "= 2" may go on as "2 eggs * 6" or "2 is wrong".
_RESULT = re.compile(
    rf"(?<![-<>!=~+*/:])= {{0,3}}(?:\*\*|\\boxed\{{)?(?:\\?[$€£] ?)?(?P<number>-?{NUMBER})"
    rf"(?=(?P<rest>[^\n=]{{0,{_LINE}}}?(?:[.!?][*$]{{0,2}}\s|。|\n|, (?=so |and ))))"
)
_UNITS = re.compile(rf"(?<=[\d)%])(?:[ /] ?(?!\w\b){_WORD}){{1,4}}+(?! +-\d)(?= *+(?:[-+*/)]|\Z))")
_REVERSED_EXPRESSION = re.compile(r"(?:[-+*/^()%\d ]|(?<=\d)[.,](?=\d))*+")
# The rest of a longer sum, a label such as "Step 2 (3 + 4)", or a date.
_NOT_A_CALCULATION = re.compile(r"^[-+] |\d +\(|(?<![\d.,])0\d|\d/\d+/\d{4}|^\d{4}-\d")
# Prose that makes the expression the end of a longer one: "x - ", "3 more than ", "half of ".
_BEGUN_EARLIER = re.compile(
    r"(?:[^\s:=,;(]|\d[:,]|(?<!['’])\b[b-hj-z] |[^\w\s:=,;.(] |\\[a-z]+ "
    r"|\d%? (?:\w+ )?(?:and|of|by) |\b(?:than|times|plus|minus|half|twice|root|square)(?: of)? )"
    r"(?<!<<)\Z"
)
# What follows a result that is not all of its side: "2x", "3 1/2", "12 eggs - 4", "0.33...".
_GOES_ON = re.compile(
    rf"[\w!:…]|\.[.\\]|[,/ ]+\d|[ /][b-z]\b|(?:[ /]{_WORD}){{0,3}} *(?:[-+*^\\(]|/ ?\d)"
)
_QUANTITY = re.compile(r"[$€£] ?\d|\d(?:[%$€£]|[ -]?(?!and\b)[a-z]{3})")
_ASKS = re.compile(r"(?i)\b(?:how|what|calculate|compute|find|determine)\b")
_NOT_ASSERTED = re.compile(
    r'[?"“”]|\b(?:if|whether|suppose|but|might|we would)\b'
    r"|^,? (?:which )?(?:is|does|cannot) |\b(?:that|not) \Z"
)
_ABOUT_ARITHMETIC = re.compile(r"(?i)\b(?:numbers|digit|operat|plus|octal|hex|mistak|wrong)")


class _Equation(NamedTuple):
    start: int  # of the result, in the reply
    before: str  # the clause that leads up to the expression
    expression: str
    has_units: bool  # among the operands
    result: str
    after: str  # the rest of the sentence
    value: Fraction
    stated: Fraction


def has_false_equation(text: str, question: str = "") -> bool:
    """Return whether a finished reply holds an equation that no simple reading makes true."""
    return any(_false_equations(text + "\n", question, 0))


def correction(text: str, question: str = "") -> tuple[int, str] | None:
    """If growing `text` has just ended a sentence with a slip, return its offset and the fix.

    When generation stops, call once more with a newline appended.
    """
    for equation in _false_equations(text, question, len(text) - _FRESH):
        earlier = text[max(0, equation.start - _CONTEXT) : equation.start]
        if _is_slip(equation, question[-_CONTEXT:], earlier):
            return equation.start, _true_result(equation)
    return None


def _false_equations(text: str, question: str, since: int) -> Iterator[_Equation]:
    """Yield the false equations of the sentences that end at `since` or later."""
    seen, backticks = None, 0
    for found in _RESULT.finditer(text, max(0, since - 2 * _LINE)):
        equation = _read(text, found) if found.end("rest") >= since else None
        if not equation or _has_formulas(question):
            continue
        unit = re.match(r" ?(?!per |an? |[io]n |for )(\w+)|", equation.after) or ("", "")
        context = f"{question[-_CONTEXT:]} {equation.after} {equation.before}"
        if has_true_reading(equation.expression, equation.result, unit[1] or "", context):
            continue
        seen = spans(text).reply if seen is None else seen  # only now: it reads the whole text
        if equation.start >= seen:
            seen, backticks = equation.start, backticks + text.count("`", seen, equation.start)
            if backticks % 2 == 0:
                yield equation


def _read(text: str, found: re.Match[str]) -> _Equation | None:
    """Return the equation whose result was `found`, if its sides are whole, numeric and differ."""
    cut = max(0, found.start() - _LINE)
    line = ("…" * bool(cut) + text[cut : found.start()]).rpartition("\n")[2]
    line = plain(without_marker(line)).lower().rstrip()
    bare = _UNITS.sub(lambda units: " " * len(units[0]), line)
    run = (_REVERSED_EXPRESSION.match(bare[::-1]) or [""])[0][::-1].lstrip()
    expression = re.sub(rf"({NUMBER}) ?%(?! *\d)", r"(\1/100)", run).strip()
    value, stated = evaluate(expression), evaluate(found["number"])
    if value is None or stated is None or value == stated or bit_size(value - stated) > 100:
        return None
    prose, after = line[: -len(run)], re.sub(" +", " ", plain(found["rest"]))
    if (
        not re.search(r"[\d)%] *[-+*/^]", run)
        or _NOT_A_CALCULATION.search(run)
        or _BEGUN_EARLIER.search(prose[-40:])
        or _GOES_ON.match(after.lstrip("%})"))
    ):
        return None
    if after.lstrip().startswith("%") and abs(value * 100 - stated) < abs(value - stated):
        value *= 100
    before, has_units = re.split(r"[.!?;,] ", prose)[-1], not line.endswith(run)
    start, result = found.start("number"), found["number"]
    return _Equation(start, before, expression, has_units, result, after, value, stated)


@lru_cache(maxsize=256)
def _has_formulas(question: str) -> bool:
    """Return whether the question may quote an equation or give an operator its own meaning."""
    operators = re.search(r"[+*^]|\s[-/]\s", question := plain(question))
    return "=" in question or bool(operators and len(re.findall(_WORD, question)) > 2)


def _is_slip(equation: _Equation, question: str, earlier: str) -> bool:
    """Return whether the reply asserts this as a step of its own, and has miscalculated it."""
    operands = [Fraction(n.replace(",", "")) for n in re.findall(NUMBER, equation.expression)]
    given, question = numbers_in(question), with_digits(question)
    known = given | numbers_in(earlier.rpartition("\n")[0])
    # A word problem, or a bare calculation. Other questions are about numbers themselves.
    ordinary = _QUANTITY.search(question) or len(re.findall(_WORD, question)) <= 2
    grounded = known & {*operands} or "=" in equation.before
    # A result that was there before is being quoted or tested, not calculated.
    quotable = known if len(operands) == 2 else given if given >= {*operands} else set()
    return (
        (not question or bool(ordinary and grounded and _ASKS.search(question)))
        and equation.stated not in quotable - {*operands}
        and not _ABOUT_ARITHMETIC.search(f"{question} {equation.before}")
        and not _NOT_ASSERTED.search(f"{equation.after.lower()} {equation.before}")
        and _is_likely_miss(equation, operands, given - {*operands})
    )


def _is_likely_miss(equation: _Equation, operands: list[Fraction], unused: Set[Fraction]) -> bool:
    """Return whether a model could miss by this much. The easier the sum, the nearer it must be."""
    value, stated, signs = equation.value, equation.stated, set(equation.expression) & set("+-*/^")
    error, adds = abs(value - stated), signs <= {"+", "-"}
    if "^" in signs or ("/100)" in equation.expression and "*" not in signs):  # XOR; 20% + 10%
        return False
    if not adds and stated in (value * 10, value / 10):  # a zero lost or gained
        return True
    if value < 0 == stated or (signs <= {"+", "*"} and stated <= max(operands) < value):
        return False
    if "/" in signs and "*" not in signs and 0 < value < 1 and stated > 2:  # 5/7 - 2/7 = 45 pens
        return False
    if len(operands) > 2:
        only_near = signs == {"+"} or (adds and equation.has_units)
        return not only_near or error * 3 < max(value, stated)
    a, b = operands[0], operands[-1]
    by_other_operators = {a + b, a - b, a * b, a, b, math.hypot(a, b), a * b + a + b}
    by_other_operators |= {int(a) ^ int(b), int(a) | int(b), int(a) & int(b), a % (b or 1)}
    if stated in by_other_operators or {a, b, stated} <= {*range(10)}:
        return False
    if adds and max(a, b) > 100 and error in (10, 100, 1000):  # a carry lost or gained
        return True
    if any(stated in (value + n, value - n, value * n) for n in unused):  # a step left unsaid
        return False
    if signs == {"-"} and error == 1:  # both ends of a range are counted
        return False
    return error * (5 if adds else 3) < abs(value)


def _true_result(equation: _Equation) -> str:
    """Return the expression's value, written in the style of the stated one."""
    value, stated, result = equation.value, equation.stated, equation.result
    places = len(result.partition(".")[2])
    if (value * 10**places).denominator > 1:
        places = next((n for n in (2, 3, 4) if (value * 10**n).denominator == 1), max(places, 2))
    grouped = "," in result or (abs(stated) < 1000 and "," in equation.expression)
    return decimal(value, places, grouped)
