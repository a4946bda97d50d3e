"""The languages in which answers are read. Their units, months and numerals come from CLDR."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from babel import Locale

# "The answer is", in each language other than English.
MARKERS = {
    "de": r"\b(?:antwort|ergebnis)(?: ist\b| lautet\b|:)",
    "es": r"\brespuesta(?: final| correcta)?(?: es\b|:)",
    "fr": r"\bréponse(?: finale| correcte)?(?: est\b|\s?:)",
    "it": r"\brisposta(?: finale| corretta)?(?: è|:)",
    "nl": r"\bantwoord(?: is\b|:)",
    "pt": r"\bresposta(?: final| correta)?(?: é|:)",
    "ru": r"\bответ ?[:—]",
    "ja": r"答え[は:：]",
    "ko": r"답(?:은|:)",
    "zh": r"答案[是为為:：]|答[:：]",
}
# "Therefore" and "about", which may stand between the marker and the answer.
CONNECTIVES = (
    "also|daher|somit|demnach|folglich|etwa|genau|entonces|por (?:lo )?tanto|por supuesto|donc"
    "|alors|environ|bien sûr|quindi|dunque|circa|dus|portanto|então"
)
# "More than", "at least" and their opposites.
BOUNDS = (
    r"(?:mehr|weniger) als|(?:mindest|höchst)ens|(?:plus|moins|más|mais|menos) de|(?:più|meno) di"
    r"|au moins|al menos|(?:meer|minder) dan|(?:бол|мен)(?:ее|ьше)"
)


@cache
def locale(language: str) -> "Locale":
    """Return a language's CLDR data. Plain numbers never need it, so it is loaded late."""
    from babel import Locale

    return Locale.parse(language)


def locales() -> list["Locale"]:
    """Return the CLDR data of every language, English first."""
    return [locale(language) for language in ("en", "en_GB", *MARKERS)]
