"""Reduce the words that state an answer to the answer itself, with its unit."""

import re
import unicodedata
from functools import lru_cache

from gov.answers import units
from gov.answers.dates import is_date
from gov.answers.languages import BOUNDS, CONNECTIVES
from gov.answers.numerals import standard
from gov.answers.units import SIGN
from gov.text.arithmetic import NUMBER, evaluate, plain, shortest, with_digits

MAX_LENGTH = 500
"""No answer is longer. The bound also caps the cost of every pattern applied to one."""

QUANTITY = rf"-?(?:\d++ \d++/\d++|{NUMBER}(?:/{NUMBER}|[eE][-+]?\d{{1,3}}\b)?)"
DOUBT = (
    r"(?:\b(?:or|oder|ou|maybe|perhaps|possibly|alternatively|unless"
    r"|(?:could|might|may)(?: \w+)? be(?! [a-z]{3}))\b|或者?)"
)
BOUND = (
    r"(?:\b(?:than(?: or equal to)?|at (?:the )?(?:very )?(?:least|most|best|worst)|over|under"
    r"|above|below|beyond|within|exceed\w*|almost|nearly|(?:upwards?|short|excess) of"
    rf"|(?<!add )(?<!adds )(?<!sums )(?<!round )(?<!rounds )(?<!ed )up to|{BOUNDS})\b|[<>≤≥]=?)"
)
INITIAL = re.compile(r"([A-J])\. ([A-Z][\w'-]+)")
"""Matches an option with its text, or a name with an initial: "B. Paris", "A. Lincoln"."""

_MARKUP = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\{,\}|,\\! ?", ","),
        (r"\\(?:text|textbf|textit|mathrm|mathbf|mbox)\s?\{([^{}]*)\}", r" \1"),
        (r"(?<!\\)\\[,;: ]|\s+", " "),
        (r"(?<=[\d)]) ?\*\* ?(?=\d+\b)(?!.*\*\*)", "^"),
        (r"(?<!\\)\$((?:\\\$|[^$])*[^$\\ ])\$(?!\d)", r"\1"),
        (r"\\(?=\$)|\bUS(?=\$)|\\(?:left|right|displaystyle)\b|(?<!\\)\\[!()\[\]]|\*\*|__|`", ""),
        (r"\bRs\b\.? ?", "₹"),
        (r"(?<!\d)(?<!\d )\$(?! ?-?\.?\d)", ""),
        (r"\\[dt]frac", r"\\frac"),
        (r" ?(?:\^\{?\\circ\}?|°)(?: *(?=[CF]\b))?", "°"),
        (r" ?\\?%|(?<=\d) per ?cent\b", "%"),
        (r"[−–]", "-"),
        (r"²|\^\{2\}", "^2"),
        (r"³|\^\{3\}", "^3"),
        (r"  +", " "),
    ]
]
_FILLERS = """about around approximately roughly exactly only just maybe perhaps possibly probably
    therefore thus hence indeed simply clearly obviously certainly definitely"""
# Any other adverb goes only before a number, a name or a yes, so that "friendly fire" stays whole.
_OPENER = re.compile(
    rf"^(?:, [a-z' ]{{2,30}}, |[≈~=,] ?|(?i:{'|'.join(_FILLERS.split())}"
    rf"|{CONNECTIVES}|I think|equal to|of course|in (?:fact|total|this case|the end)),? "
    r"|(?!nearly|hardly|scarcely|unlikely|incorrectly|wrongly)(?:(?:most|very|quite|almost) )?"
    r"(?:[a-zäöüé]{3,}(?:ly|ment|mente|lich)|still|then|now|again),? "
    rf"(?=[-\dA-Z(\\]|{SIGN}|(?:yes|no|true|false)\b))+"
)
_OPTION = re.compile(
    r"(?i:option |choice )?(?:\(([A-J])\)(?![\w(^])|"
    r"([A-J])(?:\)|[:,] |\. (?![A-Z]\.)|$| (?=because|since|[-(])))"
    r"|(?i:option|choice) \(?([A-Ja-j])\b\)?|\(([a-j])\)(?:$| (?=\w))"
)
# The letter is an initial: "E. coli", "J. Edgar Hoover".
_NAME = re.compile(r"[A-J]\. (?:(?!(?:the|an?|because|since|it)\b)[a-z]|(?:\b[A-Z][\w'-]+ ?)++$)")
_YES_NO = re.compile(r"(yes|no|true|false)(?:$|[,.;:!]| (?=because|since|as\b|[-—(]))", re.I)
_ALTERNATIVE = re.compile(
    rf"{DOUBT}(?:,? (?:\w+ly|about|around|else|even|rather|option|it|is|it's))*,? ?\(?"
    rf"({SIGN}?{QUANTITY}%?|(?-i:[A-HJ])\b|(?:yes|no|true|false)\b(?! \w))",
    re.I,
)
_SECOND_OPTION = re.compile(r"[ ,/]*(?:and )?\(?[A-J](?:\)|,|$)")
_NUMBER_FIRST = re.compile(
    rf"\+?({QUANTITY}%?)"
    r"(?:$|[,;:]? \(?(?=[^\W\d_]{2}|[mgshlLAJKNVW]\b|a \w)|/(?=[a-z]{2})"
    rf"| ?(?=[\u3040-\ud7a3°¢]|{SIGN})|(?=(?:[ckm]m|[km]g|m[lL]|mph|ft|lbs?|oz|st|nd|rd|th)\b)"
    r"| [-—] (?=[a-z]{2})"
    r"| \((?=[^()]*\)$)(?=.*[-+*/=a-z] ))"
)
# What follows the first number makes it only a part of the answer, or a bound.
_CONTINUES = re.compile(
    r"(?:(?:and|to|out of|in|over|times|plus|minus|divided by) \$?-?\d"
    r"|(?!(?:as|for|or|not|because|since|after)\b)[a-z]+(?:,| and)? \d"
    r"|(?:pi|sqrt|squared|cubed|factorial|sin|cos|tan|log|ln|[AaPp][Mm])\b"
    r"|and a half|(?:half|halves|thirds?|fourths?|fifths?)\b|分之|\S{0,3}以[上下]"
    r"|(?:\S+ ){0,2}\(?(?:or (?:[a-z]+er|more|less|above|below)|and (?:up|above|over|below|under)"
    r"|at (?:the )?(?:least|most))\b(?! \d))"
)
_AFTER_LATEX = re.compile(r"(.*\\.*?[\d}]|.*\\pi)((?: [a-z]{2,}(?:\^[23])?)+|°[CF]?)")
_REASON = re.compile(r",? (?:because|since|which|as it)\b|; | \((?=[a-z]{2,} [a-z]{2})")
_UNKNOWN = re.compile(
    r"(?<![A-Za-z\\'’])(?<!\d )(?:[a-z]{2}\^|[a-z](?![A-Za-z(]))|\d[a-z]{2} ?[-+]"
)
_MINOR_WORDS = re.split(" ", "a an the and or of in on to for at by with from de la von van der")
_MEASURE = re.compile(rf"(?:([A-Za-z]) = )?(-?)({SIGN}?)({QUANTITY}%?|.*\\.*?[\d}}]|.*\\pi) ?(.*)")


def unmarked(text: str) -> str:
    """Strip markdown, math delimiters and closing punctuation."""
    text = re.sub(r"[！-～℃℉]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    text = text.strip(' *_"“”„「」《》:;。').rstrip('., *"”')
    text = text if text == "n!" else text.rstrip("!")
    return text[1:-1] if text[:1] + text[-1:] in ("''", "<>") else text


def words(text: str) -> list[str]:
    """Return the words of prose, without variables and LaTeX commands."""
    return re.findall(r"(?<![\\\w])[^\W\d_]{2,}", text)


def is_title(text: str) -> bool:
    """Say whether `text` is capitalised like a name or a title: "A Tale of Two Cities"."""
    found = re.findall(r"[^\W\d_][\w'’]*", text)
    major = [*found[:1], *(word for word in found if word not in _MINOR_WORDS), *found[-1:]]
    capitalised = all(word[0].isupper() for word in major) and not text.isupper()
    return capitalised and bool(words(text)) and "=" not in text and not found[0][1:2].isupper()


def is_equation(text: str) -> bool:
    """Say whether `text` relates unknowns, as "2x + y = 0" does and "x = 3 + 1" does not."""
    if text.count("=") != 1 or re.fullmatch(r"[\d.]+([a-z]+)(?: ?[-+=] ?[\d.]+\1)+", text):
        return False  # "2g + 3g = 5g" is a calculation with units
    left = plain(text.partition("=")[0])
    if re.fullmatch(r"[a-z]{2} ?", left):  # a product
        return True
    prose = re.search(r"(?<![\\a-z])[a-z]{4}", left)
    return bool(not prose and _UNKNOWN.search(left) and re.search(r"[-+*/^]|\d[a-z]|\\frac", left))


@lru_cache(maxsize=4096)
def clean(stated: str, language: str = "en") -> str:
    """Return an answer with its unit, hedge or bound, but without reasons, markup or nouns."""
    text = standard(_OPENER.sub("", unmarked(stated[:MAX_LENGTH])), language)
    left, _, right = (side.strip() for side in text.rpartition("="))
    named = re.fullmatch(r"[A-Za-z]|[A-Za-z]{3}[A-Za-z ]*", left)
    if (named or _is_calculation(left)) and (number := _leading_number(right, language)):
        return f"{left} = {number}" if named and len(left) == 1 else number
    if not _NAME.match(text) and (option := _OPTION.match(text)):
        rest = text[option.end() :]
        if _ALTERNATIVE.search(rest) or _SECOND_OPTION.match(rest):
            return text
        letter = "".join(option.groups(""))
        return f"({letter.upper()})"
    if yes_no := _YES_NO.match(text):
        other = _ALTERNATIVE.search(text[yes_no.end() :][:40])
        return text if other and other[1].isalpha() and len(other[1]) > 1 else yes_no[1]
    if number := _leading_number(text, language):
        return number
    text = text if _ALTERNATIVE.search(text) else _REASON.split(text)[0]
    if latex := _AFTER_LATEX.fullmatch(text):
        return _with_unit(latex[1], units.leading(latex[2].strip()))
    return text


def measure(answer: str) -> tuple[str, str, str]:
    """Return a cleaned answer's variable, value and unit. The first and last may be empty."""
    if found := _MEASURE.fullmatch(answer):
        variable, minus, sign, value, rest = found.groups("")
        unit = f"{sign} {rest}".strip()
        algebra = len(rest) == 1 and rest.isalpha() and answer[-2] != " "  # "2m"
        follows = not rest or (_NUMBER_FIRST.match(f"1 {unit}") and not _CONTINUES.match(rest))
        if follows and not algebra and units.leading(unit) == unit:
            return variable, minus + value, unit
    return "", answer, ""


def bare(answer: str) -> str:
    """Return a cleaned answer without its unit or variable, and an option without its text."""
    option = INITIAL.fullmatch(answer)
    return f"({option[1]})" if option else measure(answer)[1]


def _is_calculation(left: str) -> bool:
    return bool(left) and all(evaluate(side) is not None for side in left.split("="))


def _leading_number(text: str, language: str) -> str | None:
    number, unit, rest = _split(re.sub(r"(?i)^(?:negative|minus) ", "-", text))
    if not number or _CONTINUES.match(rest) or (rest and is_date(text)):
        return None
    # German capitalises every noun. Elsewhere "12 Monkeys" is a name.
    if language != "de" and rest != unit and not re.match(SIGN, unit) and is_title(rest):
        return None
    if text[0].isalpha() and rest.startswith("of "):  # "one of them"
        return None
    other = _ALTERNATIVE.search(rest)
    if other and not _restates(rest[other.start(1) :].replace(")", ""), number, unit):
        return None
    if re.fullmatch(rf"-?{NUMBER}%?", number):
        number = re.sub(NUMBER, lambda digits: shortest(digits[0]), number)
    return _with_unit(number, unit)


def _split(text: str) -> tuple[str, str, str]:
    """Return the number that opens `text`, its unit, and all that follows the number."""
    sign = re.match(rf"(-?)({SIGN}) ?", text)
    digits = with_digits(sign[1] + text[sign.end() :] if sign else text)
    if not (found := _NUMBER_FIRST.match(re.sub(r"^(\d+) and a half\b", r"\1.5", digits))):
        return "", "", ""
    rest, joint = found.string[found.end() :], found[0][len(found[1]) :]
    if sign:
        return found[1], units.leading(f"{sign[2]}{joint}{rest}") or sign[2], rest
    return found[1], units.leading(rest) if joint in ("", " ") else "", rest


def _with_unit(number: str, unit: str) -> str:
    if re.match(SIGN, unit):
        return re.sub(r"^-?", lambda minus: minus[0] + unit[0], number) + unit[1:]
    return number + " " * unit[:1].isalpha() + unit


def _restates(text: str, number: str, unit: str) -> bool:
    """Say whether `text` opens with the same amount, so that "2 hours, or 120 min" is no hedge."""
    second, its_unit, _ = _split(text)
    a, b = (evaluate(value.replace("%", "/100")) for value in (number, second))
    if a is None or b is None:
        return False
    return units.same(a, unit, b, its_unit) if unit and its_unit else a == b
