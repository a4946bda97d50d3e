"""Rewrite numbers from other locales and scripts as plain decimals."""

import re
import unicodedata
from decimal import Decimal
from functools import cache

from gov.answers import units
from gov.answers.languages import locale

_NUMERAL = re.compile(r"(?<![\d.,])\d++(?:[.,'’]\d++| \d{3}(?!\d))++")
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<group>[.,'’ ])(?:\d{2,3}(?P=group))*\d{3})"
    r"(?:(?!(?P=group))[.,](?P<part>\d+))?"
)
_IDEOGRAPHS = "零〇一二两三四五六七八九十百千万萬亿億만억"
_IDEOGRAPHIC = re.compile(rf"(?:\d+(?:\.\d+)? ?)?[{_IDEOGRAPHS}][\d{_IDEOGRAPHS}]*")
_COUNTER = re.compile(r"$|[个個只本人名张件次岁歳條条块つ，,]|です")
_SCRIPT = str.maketrans({"两": "二", "만": "万", "억": "億", "٫": ".", "٬": ","})


def standard(text: str, language: str = "en") -> str:
    """Return `text` with ASCII digits and decimal points, and with its first number in digits.

    `language` decides what "1.250" and "1,250" are, and which number words are read.
    """
    if not text.isascii():
        text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)
        text = _without_ideographs(re.sub("[٫٬]", lambda mark: mark[0].translate(_SCRIPT), text))
    comma = language != "en" and locale(language).number_symbols["latn"]["decimal"] == ","
    text = _NUMERAL.sub(lambda found: _decimal(found, comma), text)
    if language == "en" and "rillion" not in text:  # `with_digits` reads the smaller scales
        return text
    has_number_words = language in ("de", "es", "fr", "it", "nl", "pt")
    if has_number_words and text[:1].islower() and text.isprintable():
        from text_to_num import alpha2digit

        spelled = alpha2digit(text, language, threshold=0)
        article = re.match(r"1 \D", spelled)  # "un chat" is a cat, not 1
        text = text if article else _NUMERAL.sub(lambda found: _decimal(found, comma), spelled)
    scaled = re.match(r"(-?\d{1,9}(?:\.\d{1,9})?) (\w+)\.?(?: de\b)?", text)
    if scaled and (scale := _scales(language).get(scaled[2].lower())):
        return f"{Decimal(scaled[1]) * scale:f}{text[scaled.end() :]}"
    return text


def _decimal(found: re.Match[str], comma: bool) -> str:
    numeral, text = found[0], found.string
    if re.search(r"[(\[{\\]", text[: found.start()]):  # a tuple or an interval
        return numeral
    grouped = _GROUPED.fullmatch(numeral)
    ambiguous = re.fullmatch(r"\d+,\d{3}" if comma else r"\d+\.\d{3}", numeral)
    if grouped and not ambiguous and not re.fullmatch(r"(?:\d+\.){3}\d+", numeral):
        return f"{re.sub('[^0-9]', '', grouped['whole'])}.{grouped['part'] or ''}".rstrip(".")
    # In English "3,5" may be a list, unless a unit follows.
    decimal = comma or re.match(r" \w\w| ?[€%]", text[found.end() :])
    return numeral.replace(",", ".") if decimal and re.fullmatch(r"\d+,\d+", numeral) else numeral


def _without_ideographs(text: str) -> str:
    if re.match(rf"[负負][\d{_IDEOGRAPHS}]", text):
        return "-" + _without_ideographs(text[1:])
    found = _IDEOGRAPHIC.match(text)
    if not found or len(found[0]) > 30:
        return text
    rest = text[found.end() :]
    if rest.startswith("分之"):  # "B parts of A" is written with A first
        parts = _without_ideographs(rest[2:])
        return f"{parts}%" if found[0] == "百" else f"{parts}/{_without_ideographs(found[0])}"
    if part := re.match("点([零〇一二三四五六七八九]+)(?![十刻分])", rest):  # "三点五" is 3.5
        decimals = "".join(f"{unicodedata.numeric(digit):.0f}" for digit in part[1])
        whole = _without_ideographs(found[0])
        return _without_ideographs(f"{whole}.{decimals}{rest[part.end() :]}")
    if not (text[0].isdigit() or _COUNTER.match(rest) or units.leading(rest) == rest):
        return text  # a name, such as 四川
    total = group = digits = Decimal(0)
    for token in re.findall(r"[\d.]+|\S", found[0].translate(_SCRIPT)):
        value = Decimal(token if token.isascii() else unicodedata.numeric(token))
        if token.isascii() or value < 10:
            digits = digits * 10 + value
        elif value < 10_000:
            group, digits = group + (digits or 1) * value, Decimal(0)
        else:
            count, group, digits = group + digits, Decimal(0), Decimal(0)
            total = total + count * value if total > value else ((total + count) or 1) * value
    return f"{total + group + digits:f}{rest}"


@cache
def _scales(language: str) -> dict[str, int]:
    """Return the value of each word for a thousand, a million and so on."""
    return {
        word[1].lower(): int(size)
        for forms in locale(language).compact_decimal_formats.values()
        for sizes in forms.values()
        for size, form in sizes.items()
        if (word := re.fullmatch(r"0\s(\w{3,})\W*", form.pattern))
    }
