"""Other ways to read an equation that is false in ordinary arithmetic."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, partial

from gov.text.arithmetic import NUMBER, evaluate, plain, with_digits

_PARTS = (12, 24, 60, 100, 1000, 1024, 3600, 10**6)  # of a unit
_METRIC = (1.609, 2.205, 2.54, 3.281, 3.785)  # between metric and imperial units
_BASES = (2, 3, 4, 5, 6, 7, 8, 12, 16)
_RATIOS = (3, 6, 12, 14, 16, 20, 24, 60, 1000)  # of hours.minutes, feet.inches, major.minor
_CYCLES = (7, 10, 12, 24, 60, 100, 256, 360)
_ROUGH = re.compile(
    r"(?i)(?<![\w-])(?:about (?:how|\Z)|approx|estimat|nearest|rough|round(?:ed|ing))"
)


@lru_cache(maxsize=256)
def numbers_in(text: str) -> frozenset[Fraction]:
    numerals = re.findall(NUMBER, with_digits(plain(text)))
    return frozenset(value for value in map(evaluate, numerals) if value is not None)


def has_true_reading(expression: str, result: str, unit: str, context: str) -> bool:
    """Return whether rounding, a unit, grouping, a modulus or a notation explains `result`.

    `unit` is the word after the result. `context` is the prose, which may name a base or modulus.
    """
    value, stated = evaluate(expression) or Fraction(), evaluate(result) or Fraction()
    operands, error = numbers_in(expression), abs(abs(value) - abs(stated))
    given = numbers_in(context) - operands
    # Over several operations, some base or rounding fits by chance. There it has to be named.
    single = len(re.findall(NUMBER, expression)) == 2

    whole, _, part = result.replace(",", "").partition(".")
    step = 10 ** (len(whole) - len(whole.rstrip("0")))
    scales = {Fraction(n) ** power for n in _PARTS for power in (-1, 0, 1)}
    near, last = error * 8 < abs(value), Fraction(1, 10 ** len(part))
    rounded = (
        any(abs(abs(value * n) - abs(stated)) < min(last, abs(value * n)) for n in scales)
        or (near and stated % 5 == 0 and _ROUGH.search(context))
        or (near and single and not part and error * 2 <= step)
        or (error * 45 < abs(value) and re.search(r"\b(?:0\.\d+[367]|3\.14\d*)\b", expression))
    )
    ratio = max(abs(value / stated), abs(stated / value)) if value and stated else Fraction(1)
    converted = unit and not re.search(rf"\d (?:\w+ )?{unit.rstrip('s')}", with_digits(context))
    factor = (ratio > 2 and ratio % 1 == 0) or any(abs(ratio / n - 1) < 0.01 for n in _METRIC)
    moduli = [
        m
        for m in given.union(map(Fraction, _CYCLES))
        if m > 1 and ("-" not in expression or m > max(operands))
    ]
    wraps = value % 1 == 0 and any(0 <= stated <= m and (value - stated) % m == 0 for m in moduli)
    bases = {*(_BASES if single else [2]), *given} & {*range(2, 37)}
    ratios = _RATIOS if "." in expression + result or (single and "*" not in expression) else ()
    notations: list[Callable[[str], object]] = [
        *(partial(int, base=int(base)) for base in bases),
        *(partial(_in_two_units, ratio=n) for n in ratios),
        lambda numeral: re.sub(r"\.(?=\d{3}\b)", "", numeral).replace(",", "."),  # 1.250,5
    ]
    return bool(
        rounded
        or (converted and factor)
        or (wraps and "/" not in expression)
        or stated in map(evaluate, _respellings(expression))
        or any(_holds(f"{expression} - ({result})", notation) for notation in notations)
    )


def _respellings(expression: str) -> list[str]:
    terms = re.split(r"(?<=[\d)]) *(?=[-+*/])", expression)
    return [
        re.sub(rf"({NUMBER}/{NUMBER})", r"(\1)", expression),  # 6 / 1/2
        re.sub(r"/(.+)", r"/(\1)", expression),  # 12 / 2 * 3
        "(" * len(terms) + ")".join(terms) + ")",  # left to right, as a calculator is keyed
        re.sub(r"(.+)([-+]) *\(?([\d.]+)(?:/100\))?$", r"(\1)*(1\2\3/100)", expression),  # 80 + 10%
        re.sub(r"^\d+ - (?=.*[-+*/])", "", expression),  # "Day 1 - 3 + 4"
        re.sub(r"(\d+) */ *([1-9]\d*)", lambda n: f"{int(n[1]) // int(n[2])}", expression),
    ]


def _holds(difference: str, notation: Callable[[str], object]) -> bool:
    """Return whether `difference` is zero once `notation` has put each numeral in decimal."""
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
