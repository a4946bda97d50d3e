"""Reduce the words that state an answer to the answer itself."""

import re

from gov.text.arithmetic import NUMBER, evaluate, shortest, with_digits

MAX_LENGTH = 500
"""No answer is longer. The bound also caps the cost of every pattern applied to one."""

QUANTITY = rf"-?(?:\d++ \d++/\d++|{NUMBER}(?:/{NUMBER}|[eE][-+]?\d{{1,3}}\b)?)"
_MARKUP = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\{,\}|,\\! ?", ","),
        (r"\\(?:text|textbf|textit|mathrm|mathbf|mbox)\s?\{([^{}]*)\}", r" \1"),
        (r"(?<!\\)\\[,;: ]|\s+", " "),
        (r"(?<=[\d)]) ?\*\* ?(?=\d+\b)(?!.*\*\*)", "^"),
        (r"\\(?:left|right|displaystyle)\b|(?<!\\)\\[!$()\[\]]|\*\*|__|`|[$€£¥₹]|\bRs\b\.?", ""),
        (r"\\[dt]frac", r"\\frac"),
        (r"\^\{?\\circ\}?|°[CF]?", ""),
        (r" ?\\?%|(?<=\d) per ?cent\b", "%"),
        (r"[−–]", "-"),
        (r"  +", " "),
    ]
]
_HEDGING = r"(?:about|around|approximately|roughly|exactly|only|just|maybe|perhaps|possibly)"
_OPENER = re.compile(
    rf"^(?:(?:{_HEDGING}|I think|therefore|thus|indeed|simply|equal to)\b,? |[≈~=] ?)+", re.I
)
_OPTION = re.compile(
    r"(?i:option |choice )?(?:\(([A-J])\)(?![\w(^])|"
    r"([A-J])(?:\)|[.:,] (?![A-Z]\.)|$| (?=because|since|[-(])))"
    r"|(?i:option|choice) \(?([A-Ja-j])\b\)?|\(([a-j])\)(?:$| (?=\w))"
)
_POLAR = re.compile(r"(yes|no|true|false)(?:$|[,.;:!]| (?=because|since|as\b|[-—(]))", re.I)
_ALTERNATIVE = re.compile(
    rf"(?:\b(?:or|oder)|或者?)(?:,? (?:{_HEDGING}|option|it is|it's))* ?\(?"
    rf"({QUANTITY}%?|(?-i:[A-J])\b|yes\b|no\b|true\b|false\b)",
    re.I,
)
_SECOND_OPTION = re.compile(r"[ ,/]*(?:and )?\(?[A-J](?:\)|,|$)")
_NUMBER_FIRST = re.compile(
    rf"\+?({QUANTITY}%?)"
    r"(?:$|[,;:]? \(?(?=[^\W\d_]{2}|[mgshlL]\b|a \w)|/(?=[a-z]{2})"
    r"| ?(?=[\u3040-\u9fff])|(?=(?:[ckm]m|[km]g|ml|mph|ft|lbs?|oz|st|nd|rd|th)\b)"
    r"| [-—] (?=[a-z]{2})"
    r"| \((?=[^()]*\)$)(?=.*[-+*/=a-z] ))"
)
# What follows the first number makes it only a part of the answer.
_GOES_ON = re.compile(
    r"(?:(?:and|to|out of|in|over|times|plus|minus|divided by) -?\d"
    r"|(?!(?:as|for|or|not|because|since|after)\b)[a-z]+(?:,| and)? \d"
    r"|(?:pi|sqrt|squared|cubed|factorial|sin|cos|tan|log|ln|[AaPp][Mm])\b"
    r"|and a half|(?:half|halves|thirds?|fourths?|fifths?)\b|[万亿千百])"
)
_UNIT_AFTER_LATEX = re.compile(r"^(.*\\.*[\d}]|.*\\pi)(?: [a-z]{2,}(?:\^[23])?)+$")
_REASON = re.compile(r",? (?:because|since|which|as it)\b|; | \((?=[a-z]{2,} [a-z]{2})")


def unmarked(text: str) -> str:
    """Strip markdown, math delimiters, currency signs and closing punctuation."""
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    text = text.strip(' *_"“”„「」:：,;。').rstrip('. *"”')
    text = text if text == "n!" else text.rstrip("!！")
    return text[1:-1] if text[:1] + text[-1:] in ("''", "<>") else text


def words(text: str) -> list[str]:
    """Return the words of prose, without variables and LaTeX commands."""
    return re.findall(r"(?<![\\\w])[^\W\d_]{2,}", text)


def clean(stated: str) -> str:
    """Drop units, reasons and decoration. A hedge such as "5 or 6" is kept whole."""
    text = _OPENER.sub("", unmarked(stated[:MAX_LENGTH]))
    left, _, right = text.rpartition("=")
    named = re.fullmatch(r"[A-Za-z] ?|[A-Za-z]{3}[A-Za-z ]*", left)
    if (named or _is_working(left)) and _leading_number(right.strip()):
        text = right.strip()
    if option := _OPTION.match(text):
        rest = text[option.end() :]
        if _ALTERNATIVE.search(rest) or _SECOND_OPTION.match(rest):
            return text
        letter = "".join(filter(None, option.groups()))
        return f"({letter.upper()})"
    if polar := _POLAR.match(text):
        return text if _ALTERNATIVE.match(text[polar.end() :].lstrip()) else polar[1]
    return _leading_number(text) or _UNIT_AFTER_LATEX.sub(r"\1", _REASON.split(text)[0])


def _is_working(left: str) -> bool:
    return bool(left) and all(evaluate(side) is not None for side in left.split("="))


def _leading_number(text: str) -> str | None:
    digits = with_digits(re.sub(r"(?i)^(?:negative|minus) ", "-", text))
    found = _NUMBER_FIRST.match(digits)
    if not found or not text:
        return None
    number, rest = found[1], digits[found.end() :]
    if text[0].isalpha() and (rest[:1].isupper() or rest.startswith("of ")):  # "One Direction"
        return None
    other = _ALTERNATIVE.search(rest)
    if _GOES_ON.match(rest) or (other and _amount(other[1]) != _amount(number)):
        return None
    if not re.fullmatch(rf"-?{NUMBER}%?", number):
        return number
    return "-" * number.startswith("-") + shortest(number.strip("-%")) + "%" * number.endswith("%")


def _amount(number: str) -> object:
    return evaluate(number.replace("%", "/100"))
