"""Exact arithmetic on model text: reads numbers and evaluates expressions, never with `eval`."""

import operator
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

NUMBER = r"(?:\d{1,3}(?:,\d{3}(?!\d))++(?:\.\d++)?|\d++(?:\.\d++)?|(?<![\w.])\.\d++)"
Tree: TypeAlias = "str | tuple[str, Tree, Tree]"

_MAX_LENGTH, _MAX_TOKENS, _MAX_BITS = 1000, 200, 10_000
_TOKEN = re.compile(rf"{NUMBER}|\S")
_ARGUMENT = r"\s?(?:\{([^{}]{1,80})\}|(\d))"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\{,\}|,\\!", ","),
        (r"\\(?:text|mathrm|textbf|mathbf|mbox|boxed)\{([^{}]{0,80})\}", r" \1"),
        (r"\\(?:left|right)\b|\\[!$]|[$€£¥₹]", ""),
        (r"\\[,;: ()\[\]]", " "),
        (r"\\%", "%"),
        (r"\\times|\\cdot(?!s)|[×·⋅∗]|\\\*", "*"),
        (r"\\div|÷", "/"),
        (r"[−–]", "-"),
        (r"(?<=[\d)])\*\*(?=[-\d(])|(?<=[\d)]) \*\* ", "^"),
        (r"\*\*", ""),
        (r"\^\{([^{}]{1,80})\}", r"^(\1)"),
        (r"(?<![\d.^])(\d++) ?\\[dt]?frac\{(\d++)\}\{(\d++)\}", r"(\1+\2/\3)"),
        *[(rf"\\[dt]?frac{_ARGUMENT}{_ARGUMENT}", r"((\1\2)/(\3\4))")] * 2,
        (r"(?<=[\d)%])[xX](?: ?(?=\d)| (?=\())|(?<=[\w)%]) [xX] (?=[\d(]|\.\d)", " * "),
    ]
]
_NAMES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty
    ninety"""
_SMALL = dict(zip(_NAMES.split(), [*range(20), *range(20, 100, 10)], strict=True))
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_ONES, _TENS = "|".join(list(_SMALL)[1:10]), "|".join(list(_SMALL)[20:])
_BELOW_100 = rf"(?:(?:{_TENS})[ -](?:{_ONES})|{'|'.join(_SMALL)})\b"
_SPELLED = re.compile(
    rf"\b(?:{_BELOW_100}|(?<![.,])\d{{1,3}}(?:\.\d{{1,6}})?(?= (?:{'|'.join(_SCALES)})\b))"
    rf"(?: (?:{'|'.join(_SCALES)})\b(?:(?: and)? {_BELOW_100})?){{0,6}}",
    re.IGNORECASE | re.ASCII,
)


def plain(text: str) -> str:
    """Rewrite LaTeX, markdown and typographic arithmetic with `+ - * / ^`, without currency."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def with_digits(text: str) -> str:
    """Rewrite English number words, such as "twenty-one" or "1.5 million", as digits."""

    def digits(found: re.Match[str]) -> str:
        total = group = Fraction(0)
        for word in re.split(r" and |[ -]", found[0].lower()):
            if word not in _SCALES:
                group += _SMALL[word] if word in _SMALL else Fraction(word)
            elif _SCALES[word] < 1000:
                group *= _SCALES[word]
            else:
                total, group = total + group * _SCALES[word], Fraction(0)
        return shortest(decimal(total + group, 6))

    return _SPELLED.sub(digits, text)


def shortest(number: str) -> str:
    """Drop a numeral's thousands separators and trailing decimal zeros."""
    whole, _, part = number.replace(",", "").partition(".")
    return f"{whole or 0}.{part.rstrip('0')}".rstrip(".")


def tokenize(expression: str) -> list[str]:
    """Split an expression into numerals and single characters."""
    return _TOKEN.findall(plain(expression).translate(str.maketrans("[]{}", "()()")))


def parse(tokens: Sequence[str]) -> "Tree | None":
    """Return the tokens as a tree of `(operator, left, right)`, or None if they are malformed."""
    if len(tokens) > _MAX_TOKENS:  # which also bounds the recursion
        return None
    rest = ["", *reversed(tokens)]
    binding = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 4}

    def expression(floor: int) -> Tree:
        left: Tree = (token := rest.pop())
        if token in ("+", "-"):
            left = (token, "0", expression(3))
        elif token == "(":
            left = expression(1)
            if rest.pop() != ")":
                raise ValueError(token)
        elif not token[-1:].isalnum():
            raise ValueError(token)
        while True:
            implied = rest[-1] == "(" or rest[-1].isalpha()
            sign = "*" if implied else rest[-1]
            if binding.get(sign, 0) < floor:
                return left
            if not implied:
                rest.pop()
            left = (sign, left, expression(binding[sign] + (sign != "^")))

    try:
        tree = expression(1)
    except (ValueError, IndexError):
        return None
    return tree if rest == [""] else None


def evaluate(expression: str) -> Fraction | None:
    """Return the exact value of a numeric expression; None if malformed, undefined or huge."""
    tree = parse(tokenize(expression)) if len(expression) <= _MAX_LENGTH else None
    try:
        return None if tree is None else _value(tree)
    except (ValueError, ArithmeticError):
        return None


_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def _value(tree: Tree) -> Fraction:
    if isinstance(tree, str):
        return Fraction(tree.replace(",", ""))
    sign, left, right = tree[0], _value(tree[1]), _value(tree[2])
    if sign != "^":
        result: Fraction = _OPERATIONS[sign](left, right)
    elif right.denominator == 1 and bit_size(left) * abs(right) <= _MAX_BITS:
        result = left**right.numerator
    else:
        raise OverflowError(sign)
    if bit_size(result) > _MAX_BITS:
        raise OverflowError(sign)
    return result


def bit_size(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def decimal(value: Fraction, places: int, grouped: bool = False) -> str:
    whole, part = divmod(int(abs(value) * 10**places + Fraction(1, 2)), 10**places)
    digits = f"{'-' * (value < 0)}{whole:{',' * grouped}}"
    return f"{digits}.{part:0{places}}" if places else digits
