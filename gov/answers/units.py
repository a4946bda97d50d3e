"""Recognise units and currencies by their CLDR names, and convert between them with pint."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache
from itertools import product
from typing import Any

from gov.answers.languages import locales

SIGN = r"[$€£¥₹₽₩]"
_CURRENCIES = ("USD", "EUR", "GBP", "JPY", "CNY", "INR", "RUB", "KRW", "BRL", "MXN", "CHF")
# Common spellings that CLDR lacks.
_SPELLINGS = {
    "cent ¢ ct centime": "centiUSD centiEUR",
    "pence penny": "centiGBP centiUSD",
    "元 块": "CNY",
    "kilo": "kilogram",
    "kph": "kilometer/hour",
    "degree °": "degree celsius fahrenheit",
}
_POWER = re.compile(r"(?i:(square|sq\.?|cubic) )?(.+?)(?:\^(-?\d)| (squared))?")
_PER = re.compile(r" ?/ ?| (?:per|an?|each|every) ")
# A symbol such as mV or BC is kept even where CLDR does not list it.
_SYMBOL = re.compile(r"[a-zµμ][A-ZΩ][a-z]?|[A-Z]{2,3}|[kMG]Pa")


@cache
def _names() -> dict[str, set[str]]:
    """Return what each spelling may mean, in pint's names. "Pounds" has two meanings."""
    names = defaultdict(set)
    for locale in locales():
        # Babel formats units but does not parse them, so its table is read directly.
        for unit, lengths in locale._data["unit_patterns"].items():
            meaning = unit.partition("-")[2].replace("-per-", "/").removesuffix("-person")
            meaning = re.sub(r"square-(\w+)", r"\1^2", re.sub(r"cubic-(\w+)", r"\1^3", meaning))
            for form in {f for size in ("long", "short") for f in lengths.get(size, {}).values()}:
                spelling = " ".join(form.replace("{0}", "").split()).rstrip(".")
                names[spelling.replace("²", "^2").replace("³", "^3")].add(meaning.replace("-", "_"))
        for code in _CURRENCIES:
            for name in (code, locale.currency_symbols.get(code), locale.currencies.get(code)):
                names[name or code].add(code)
            if locale.language == "en":
                names[locale.currencies[code].split()[-1].lower()].add(code)
    for spellings, meanings in _SPELLINGS.items():
        names.update({spelling: set(meanings.split()) for spelling in spellings.split()})
    return {name: meant for name, meant in names.items() if name and "percent" not in meant}


@lru_cache(maxsize=4096)
def _meanings(unit: str) -> frozenset[str]:
    names, folded = _names(), unit.lower() if len(unit) > 1 else unit
    singular = folded[:-1] if len(unit) > 2 and unit.endswith("s") else unit
    if meant := names.get(unit, names.get(folded, set())) | names.get(singular, set()):
        return frozenset(meant)
    if len(_PER.findall(unit)) in (1, 2):  # each further one would multiply the meanings
        return frozenset(f"{a}/{b}" for a, b in product(*map(_meanings, _PER.split(unit, 1))))
    if (raised := _POWER.fullmatch(unit)) and raised[2] != unit:
        power = raised[3] or (3 if (raised[1] or "").lower() == "cubic" else 2)
        return frozenset(f"{name}^{power}" for name in _meanings(raised[2]))
    return frozenset([unit] if _SYMBOL.fullmatch(unit) else [])


def leading(text: str) -> str:
    """Return the longest unit that `text` starts with, or "" for a mere noun such as "eggs"."""
    if not text or re.fullmatch(SIGN, text):
        return text
    if re.match(r"(?:in|an?|am) \w", text):  # "5 in total"
        return ""
    ends = [end.start() for end in re.finditer(r"(?![a-zA-ZÀ-ӿ^\d])", text[:60])]
    return next((text[:end] for end in reversed(ends) if _meanings(text[:end])), "")


def same(a: Fraction, unit_a: str, b: Fraction, unit_b: str) -> bool:
    """Say whether two measures are equal. "$5 a day" equals "$5", but not "$5 an hour"."""
    rates = [_PER.split(unit, 1) for unit in (unit_a, unit_b)]
    # A rate with a name or symbol of its own, such as a speed, differs from its numerator.
    named = any("/" in meant for unit in (unit_a, unit_b) for meant in _names().get(unit, ()))
    named |= any("/" in unit and not re.match(SIGN, unit) for unit in (unit_a, unit_b))
    if len(rates[0]) != len(rates[1]) and not named:
        unit_a, unit_b = rates[0][0], rates[1][0]
    x, y = _meanings(unit_a), _meanings(unit_b)
    if x & y or max(abs(a), abs(b)) > 1e300:
        return a == b and bool(x & y)
    return any(math.isclose(_converted(a, p, q), b) for p, q in product(x, y))


def total(text: str) -> str:
    """Rewrite a measure in two units with the second alone: "1 hour 15 min" is "75 min"."""
    if found := re.fullmatch(r"(\d{1,9}) ?([^\W\d]+),? (?:and )?(\d{1,9}) ?([^\W\d]+)", text):
        for first, second in product(sorted(_meanings(found[2])), sorted(_meanings(found[4]))):
            if (size := _converted(Fraction(1), first, second)) > 1:
                return f"{int(found[1]) * size + int(found[3]):.12g} {found[4]}"
    return text


def _converted(value: Fraction, unit: str, into: str) -> float:
    """Return the value in another unit, or NaN if the two measure different things."""
    from pint import PintError

    with suppress(PintError, ArithmeticError, ValueError):
        return float(_registry().Quantity(float(value), unit).m_as(into))
    return math.nan


@cache
def _registry() -> Any:
    from pint import UnitRegistry

    registry: Any = UnitRegistry()
    for code in _CURRENCIES:
        registry.define(f"{code} = [{code}]")
    return registry
