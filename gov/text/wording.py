"""Splits a text into what must match exactly, in any language, and what may be reworded."""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

_SPELLINGS = str.maketrans(dict(zip('×·÷−–‘’“”"。，；：！？', "**/--'''''.,;:!?", strict=True)))
_MARKER = re.compile(r"\A(?:[-*•] (?=[^\W\d]{2})|\d{1,2}[.)] |step \d+[:.] )", re.IGNORECASE)
_THOUSANDS = re.compile(r"(?<![\d,.])[1-9]\d{0,2}(?:,\d{3})++(?!\d|,\d)")
_CODE = re.compile(r"[^\W\d][(_]|[^\W\d]\.[^\W\d]{2}|[][{}`\\]|[-+*/=!]=|\n[ \t]|[<>=].{0,80}:$")
_TOKEN = re.compile(
    r"""(?P<literal> (?<!\w)'[^'\n]{1,200}+'(?!\w) | [^\W\d_]++(?=\d) | (?<=\d)[^\W\d_]++ )
      | (?P<word> [^\W\d_]++ )
      | (?P<pause> (?:[.,;:?] | (?<!\d)!)(?=['\s]|$) | (?<!\d)' | (?<=[^\W\d])-(?=[^\W\d]) )
      | (?P<symbol> \d++(?:\.\d++)? | \n[ \t]++ | \S )""",
    re.VERBOSE,
)


class Wording(NamedTuple):
    """Texts with equal `tokens` are the same. Texts with different `symbols` are different."""

    text: str  # with each equation cut to its result, since arithmetic misleads language models
    tokens: tuple[str, ...]  # without letter case, spacing and the closing full stop
    symbols: tuple[str, ...]  # the numbers and formulas in order; for code, every token


@lru_cache(maxsize=4096)
def wording(text: str) -> Wording:
    """Return the parts of a text that are compared to tell whether another repeats it."""
    text = unicodedata.normalize("NFC", text).translate(_SPELLINGS).replace("<>", "!=").strip()
    if not (is_code := bool(_CODE.search(text))):
        text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), _MARKER.sub("", text))
    found = list(_TOKEN.finditer(text))
    pieces, tokens, symbols, end = [], [], [], 0
    for exact, group in groupby(range(len(found)), lambda at: _is_exact(found, at)):
        run = [found[at] for at in group]
        if exact:
            symbols.append(_formula([token[0] for token in run]))
            pieces += [text[end : run[0].start()], symbols[-1].rpartition(" = ")[2]]
            tokens += symbols[-1].split(" ")
            end = run[-1].end()
        else:
            # In code, only keywords such as SELECT are the same in either case.
            words = (token[0] for token in run)
            tokens += [w.casefold() if not is_code or w[1:].isupper() else w for w in words]
    if tokens and tokens[-1] in (".", ";", "!"):
        tokens.pop()
    spelled = "".join(pieces) + text[end:]
    return Wording(spelled, tuple(tokens), tuple(tokens if is_code else symbols))


def _is_exact(tokens: list[re.Match[str]], at: int) -> bool:
    """Return whether a token is a number, a symbol, a quotation, or a name like e4, x or Mb."""
    token, before, after = tokens[at], tokens[at - 1 : at], tokens[at + 1 : at + 2]
    if token.lastgroup != "word":
        return token.lastgroup != "pause"
    if len(token[0]) == 1 and any(other[0] in "+-*/^=<>()" for other in before + after):
        return True
    is_unit = len(token[0]) <= 2 and not token[0].islower()
    return is_unit and any(other[0][-1].isdigit() for other in before)


def _formula(tokens: list[str]) -> str:
    """Return a formula in a form that ignores the order of factors and where currency signs are."""
    if "=" not in tokens:
        return " ".join(tokens)
    currencies = {token for token in tokens if unicodedata.category(token[0]) == "Sc"}
    sides = " ".join(token for token in tokens if token not in currencies).split(" = ")
    for at, side in enumerate(sides):
        for sign in (" + ", " * "):
            if all(part.replace(".", "").isdecimal() for part in side.split(sign)):
                sides[at] = sign.join(sorted(side.split(sign)))
    sides[-1] = "".join(sorted(currencies)) + sides[-1]
    return " = ".join(sides)
