"""Finds a false equation in a reply as it grows, and says what belongs there.

It is one-sided: an equation is false only if no reasonable reading makes it true, because
repairing a right text costs more than missing a wrong one.
"""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

from gov.text.arithmetic import NUMBER, bit_size, decimal, evaluate, plain
from gov.text.steps import without_marker

_WORD = r"[^\W\d_][^\W\d_]*+(?:['’-][^\W\d_]++)?"
_CLOSER = r"(?:\*\*|\ ?\$(?!\d)|\ ?\\[)\]]|[)}])*+"
_NEXT_WORD = rf"(?:(?:\\?\ \(?|/|\ ?\\text\{{\ ?){_WORD}{_CLOSER})"
# A result has ended only once the words after it have: "= 2" may go on as "2 hours 15 minutes",
# "2 million" or "2 eggs * 6".
_RESULT = re.compile(
    rf"""(?<![-<>!=~+*/:])=\ {{0,3}}(?:\*\*|\\boxed\{{)?(?P<money>\\?[$€£]\ ?)?
    (?P<number>-?{NUMBER})(?P<percent>\ ?\\?%)?{_CLOSER}
    (?P<words>{_NEXT_WORD}{{0,6}}+)
    (?:[.,;]{_CLOSER}\s | \ *+\r?\n | 。 | (?<=[^\W\d_])[.!] | (?<=\.\d\d)\.
      | (?<=[a-z])\ (?=[a-z]{{2}})
      | (?:(?<=[a-z]\ for)|(?<=[a-z]\ in)|(?<=[a-z]\ on)|(?<=\ the)|(?<=\ after))\ \$?\d)""",
    re.VERBOSE,
)
_CONTEXT, _TAIL, _FRESH = 2000, 120, 20  # characters: looked back, looked ahead, "just" written
_UNITS = re.compile(rf"(?<=[\d)%])(?:(?: {{0,2}}|/)(?!x\b){_WORD}){{1,4}}+(?= *+(?:[-+*/)]|\Z))")
_REVERSED_RUN = re.compile(r"(?:[-+*/^()%\d ]|(?<=\d)\.(?![a-zA-Z])|(?<=\d),(?=\d))*+")
_OTHER_SYSTEM = re.compile(
    r"\b(?:p?mod|bmod|modul[oau]\w*|base[ -](?:\d|two|eight|sixteen)|binary|octal|hex\w*|xor|gf"
    r"|congruen\w+|o'clock|clock)\b|\\equiv|≡|z_"
)
# Words near an equation that change its value, or say that it is not asserted.
_MODIFIER = re.compile(
    r"\b(?:half|halves|twice|double|triple|thirds?|fourths?|fifths?|tenths?|squared?|cubed?|root"
    r"|sqrt|log|ln|sin|cos|tan|pi|factorial|times|plus|minus|divided|multiplied|negative|point"
    r"|dozens?|(?:hundred|thousand|[mb]illion|trillion)\w*|dutzend|tausend|lakhs?|crores?|grand|[ap]m|noon"
    r"|about|around|approx\w*|roughly|nearly|almost|round\w*|nearest|estimated?|remainder"
    r"|false|wrong|incorrect|not|whether|suppose|assume|claims?|says?|said|wrote|mistake"
    r"|january|february|march|april|june|july|august|september|october|november|december)\b"
)
# Prose that makes the expression only the end of a longer one: "x - ", "half of ", "3 and ".
_OPERAND_BEFORE = re.compile(
    r"(?:[^\s:=,;.(]|\d[:,.]|\b(?![ai]\b)[a-z] |[^\w\s:=,;.(] |\d "
    r"|(?:\d|\b[b-z]\b)\S* (?:[a-z]+ )?(?:and|or|with|at|for|in|per|each) "
    r"|(?<!total )(?<!cost )(?<!profit )(?<!distance )(?<!price )\bof "
    r"|\b(?:than|by|from|to|over|if|less|as) |\\[a-z]+ )\Z"
)
# Unit word -> its dimension and its sizes, in that dimension's smallest unit.
_MEASURES = {
    unit: (dimension, size)
    for dimension, sizes in {
        "time": "second,sec=1 minute,min=60 hour,hr,h,mph=3600 day=86400 week=604800 "
        "month=2592000,2419200,2628000 year=31536000,31449600 decade=315360000",
        "length": "mm,millimeter=1 cm,centimeter=10 m,meter,metre=1000 km,kilometer=1000000 "
        "inch,inche=25.4 foot,feet,ft=304.8 yard=914.4 mile=1609344",
        "mass": "g,gram=1 kg,kilogram=1000 ounce,oz=28.35 pound,lb=453.6 ton=907200",
        "volume": "tablespoon=1 teaspoon=1/3 cup=16 pint=32 quart=64 gallon=256",
        "metric volume": "ml,milliliter=1 l,liter,litre=1000",
        "money": "cent,penny,pennie=1 nickel=5 dime=10 quarter=25 dollar=100",
        "count": "each=1 pair=2",
    }.items()
    for names, _, size in (entry.partition("=") for entry in sizes.split())
    for unit in names.split(",")
}


def correction(text: str) -> tuple[int, str] | None:
    """If growing `text` has just completed a false equation, say where to cut and what to write.

    A result is complete at the end of its clause, or a few words on. When generation stops,
    call once more with a newline appended.
    """
    sign = text.rfind("=", -_TAIL)
    result = _RESULT.match(text, sign) if sign >= 0 else None
    if result is None or len(text) - result.end() > _FRESH:
        return None
    return _check(text, result)


def _check(text: str, result: re.Match[str]) -> tuple[int, str] | None:
    line = text[max(0, result.start() - 200) : result.start()].rpartition("\n")[2]
    stated, words = result["number"], result["words"].replace("\\text", " ").lower()
    right = _right_result(line, stated, bool(result["money"]), bool(result["percent"]), words)
    if right is None:
        return None
    context = text[max(0, result.start() - _CONTEXT) : result.end()].lower()
    in_code = context.count("```") % 2 or line.count("`") % 2
    if in_code or _OTHER_SYSTEM.search(context):
        return None
    return result.start("number"), right


@lru_cache(maxsize=1024)  # a stream asks about the same equation after several tokens
def _right_result(line: str, number: str, money: bool, percent: bool, words: str) -> str | None:
    """Return the value of the expression that ends `line`, unless `number` may stand for it."""
    before, expression, units = _left_side(line)
    value, stated = evaluate(expression), evaluate(number)
    if value is None or stated is None or value == stated or bit_size(value) > 100:
        return None
    after = re.findall(_WORD, words)
    if value < 0 <= stated:  # a range, or a difference written backwards
        return None
    if after[:1] == ["hours"] and not units and 12 in (value + stated, value - stated):  # 9 to 5
        return None
    if not _is_plain_arithmetic(before, expression, units, after):
        return None
    factors = _unit_factors(expression, units, after, money, "$" in line)
    places = len(number.partition(".")[2])
    if factors is None or any(
        _rounds_to(reading * factor, stated, places, expression)
        for reading in _readings(expression, value)
        for factor in factors
    ):
        return None
    if percent and abs(value * 100 - stated) < abs(value - stated):
        value *= 100
    if (value * 10**places).denominator > 1:
        exact = (n for n in range(2 if money else 1, 5) if (value * 10**n).denominator == 1)
        places = next(exact, max(places, 2))
    return decimal(value, places, "," in number or (abs(stated) < 1000 and "," in expression))


def _is_plain_arithmetic(before: str, expression: str, units: list[str], after: list[str]) -> bool:
    """Say whether the expression is a whole, asserted calculation with no variable in it."""
    clause = re.split(r"[.!?;,] ", before)[-1]
    near = [*clause.split()[-4:], *units, *after]
    letters = {word for word in (*units, *after[:1]) if len(word) == 1}
    if units != ["a"]:
        letters.discard("a")  # "$5 a day"
    return not (
        not re.search(r"[\d)] *[-+*/^]", expression.replace("/100)", ""))
        or re.search(r"[\d)] *\(|(?<![\d.,])0\d|\d/\d+/\d{4}", expression)  # labels and dates
        or re.search(r"[-+] *\([\d.]+/100\)(?! *\*)", expression)  # "80 + 10%" is 88
        or ("=" not in clause and re.search(r"\d *[+*] *\d", clause))  # it began earlier
        or letters - (set(units) & set(after) & set(_MEASURES))
        or _OPERAND_BEFORE.search(before[-40:])
        or _MODIFIER.search(" ".join(near))
    )


def _left_side(line: str) -> tuple[str, str, list[str]]:
    """Split a line into leading prose, the expression that ends it, and that one's unit words."""
    line = plain(without_marker(line)).lower().rstrip()
    bare = _UNITS.sub(lambda units: " " * len(units[0]), line)
    run = (_REVERSED_RUN.match(bare[::-1]) or [""])[0][::-1]
    run = run.lstrip()
    if run.startswith("(") and run.count("(") > run.count(")"):  # it encloses the whole equation
        run = run[1:]
    start = len(bare) - len(run)
    if re.match(r"[-+] ", run):  # subtracted from something that is not a number
        run = ""
    expression = re.sub(rf"({NUMBER}) ?%(?! *\d)", r"(\1/100)", run)
    return line[:start], expression, re.findall(_WORD, line[start:])


def _readings(expression: str, value: Fraction) -> Iterator[Fraction]:
    """Yield the values that a loosely written expression may be meant to have."""
    yield value
    terms = re.split(r"(?<=[\d)]) *(?=[-+*/])", expression)
    spellings = [
        re.sub(rf"({NUMBER}/{NUMBER})", r"(\1)", expression),  # 6 / 1/2
        re.sub(r"/(.+)", r"/(\1)", expression),  # 12 / 2 * 3
        "(" * len(terms) + ")".join(terms) + ")",  # left to right, as a calculator is keyed
        re.sub(r"(?<=\d)\.(?=\d{3}\b)", "", expression),  # 1.200 for 1,200
    ]
    if re.search(r"[-+*/]", rest := expression.partition("- ")[2]):  # "Day 1 - 3 + 4"
        spellings.append(rest)
    if re.fullmatch(r"[-+*/01 ]+", expression):
        binary = evaluate(re.sub(r"\d+", lambda bits: str(int(bits[0], 2)), expression))
        spellings.append(f"{int(binary or 0):b}")
    yield from (other for other in map(evaluate, spellings) if other is not None)


def _unit_factors(
    expression: str, units: list[str], after: list[str], money: bool, priced: bool
) -> set[Fraction] | None:
    """Return the factors by which units may scale the result; None if they could be anything."""
    left = {word.removesuffix("s") for word in units} | ({"dollar"} if priced else set())
    right = {word.removesuffix("s") for word in after[:2]} | ({"dollar"} if money else set())
    measures = {_MEASURES[word] for word in left | right if word in _MEASURES}
    if len(measures) > len({dimension for dimension, _ in measures}):
        return None
    # "2 dogs + 3 birds = 14 legs" and "3 boxes * 2 = 72 eggs" leave a rate unsaid.
    things = {word for word in units if word.endswith("s")}
    counted = things | {word for word in after[:1] if word.endswith("s")}
    if len(counted) > 1 and (len(units) == 1 or not re.search("[*/]", expression)):
        return None
    factors = {Fraction(10) ** power for power in (0, 2, -2, 3, -3, 6, -6)}  # %, cents, kilo-
    for dimension, own in (_MEASURES[word] for word in right - left if word in _MEASURES):
        sizes = [s for d, size in _MEASURES.values() if d == dimension for s in size.split(",")]
        factors |= {Fraction(a) / Fraction(b) for a in sizes for b in own.split(",")}
    return factors


def _rounds_to(value: Fraction, stated: Fraction, places: int, expression: str) -> bool:
    error = abs(abs(value) - abs(stated))
    if error * 10**places < 1 and error <= abs(value):  # rounded up or down
        return True
    if value.denominator > 1 and any(round(value, -n) == stated != 0 for n in (1, 2, 3)):
        return error * 20 < abs(value)
    # An operand such as 0.33 or 3.14 was itself rounded.
    return error * 45 < abs(value) and bool(re.search(r"\.\d+[1-46-8]\b", expression))
