"""Recognise dates by CLDR's month names, and compare them with dateparser."""

import re
from datetime import datetime
from functools import cache, lru_cache

from gov.answers.languages import MARKERS, locales

_NUMERIC = re.compile(
    r"\d\d?[/.-]\d\d?[/.-]\d{2,4}|\d{4}[-/]\d\d?[-/]\d\d?|(?:\d+年)?\d\d?月(?:\d\d?[日号])?"
)
_DAY_FIRST = re.compile(r"(?:[^\W\d]+,? ){0,2}\d\d?(?:st|nd|rd|th|er|\.)? (?:of |de )?(\w+)")
_MONTH_FIRST = re.compile(r"(?:[^\W\d]+, )?([^\W\d]+)\.? (?:the )?\d")


@cache
def _months() -> set[str]:
    tables = [months["wide"] for locale in locales() for months in locale.months.values()]
    tables += [locale.months["format"]["abbreviated"] for locale in locales()[:2]]
    return {name.lower() for table in tables for name in table.values()}


def is_date(text: str) -> bool:
    """Say whether `text` starts with a date that names its month, or is a date in digits."""
    named = filter(None, (_DAY_FIRST.match(text), _MONTH_FIRST.match(text)))
    return bool(_NUMERIC.fullmatch(text)) or any(word[1].lower() in _months() for word in named)


def same(a: str, b: str) -> bool:
    """Say whether two dates give the same parts with the same values."""
    return _parts(a) is not None and _parts(a) == _parts(b)


@lru_cache(maxsize=1024)
def _parts(date: str) -> dict[str, int] | None:
    from dateparser.date import DateDataParser

    # A leap year as the base keeps 29 February, and keeps today's date out of the verdict.
    settings = {"PARSERS": ["absolute-time"], "RELATIVE_BASE": datetime(2000, 1, 1)}
    found = DateDataParser(["en", *MARKERS], settings=settings).get_date_data(date)
    if found.date_obj is None:
        return None
    return {part: getattr(found.date_obj, part) for part in (*found.parts, "hour", "minute")}
