"""What a step asserts, in the details that sentence embeddings are blind to.

Two steps agree when their claims are equal. To keep that an equivalence relation, only one pole
of each opposition is recorded: "7 more" agrees with a plain "7", and "7 fewer" with neither.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from gov.text.arithmetic import NUMBER, Tree, parse, plain, shortest, with_digits
from gov.text.steps import without_marker


@dataclass(frozen=True, slots=True)
class Claim:
    """The numbers, options, polarity and order of names in a step. Equal claims agree."""

    quantities: tuple[str, ...]
    options: tuple[str, ...]
    negations: int
    poles: frozenset[str]
    order: tuple[str, ...]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PAIRS = """more greater larger bigger higher/less fewer smaller lower; older/younger;
    most greatest largest biggest highest maximum/least fewest smallest lowest minimum;
    taller longer/shorter; tallest longest/shortest; oldest/youngest newest; faster/slower;
    fastest/slowest; heavier/lighter; heaviest/lightest; after later/before earlier; above/below;
    pricier/cheaper; priciest/cheapest; better/worse; best/worst; farther/closer nearer;
    hotter warmer/colder cooler; rightward/leftward; rightmost/leftmost; north/south; east/west;
    forward/backward; increase increases increased/decrease decreases decreased; positive/negative;
    win wins won/lose loses; profit gain/loss; even/odd; add/subtract; multiply/divide;
    enable/disable; ascending/descending; clockwise/counterclockwise"""
_OPPOSITES = [[side.split() for side in pair.split("/")] for pair in _PAIRS.split(";")]
_POLES = {word: low[0] for _, low in _OPPOSITES for word in low}
_COMPARATIVES = {word: low[0] for high, low in _OPPOSITES for word in high + low}
_RELATIONS = _words("than above below rightward leftward north south east west")
_LINKS = _words(
    """beat beats defeated defeats gave gives owes owed paid pays loves likes follows followed
    precedes implies causes caused chased chases told tells lent lends exceeds outranks father
    mother parent son daughter child behind ahead before after"""
)
_NEGATIONS = _words(
    """not no never none neither nobody nothing cannot false incorrect untrue invalid impossible
    wrong isnt arent wasnt werent dont doesnt didnt cant couldnt wont wouldnt shouldnt hasnt havent
    hadnt mustnt nicht kein keine nie nein falsch"""
)
_PRONOUNS = _words("he she they i you him her them")
_FILLERS = _words(
    """a an the so thus therefore hence then since because and but that this we know it is are was
    were be must has have had of to than in on at as now first next also if means clearly not"""
)
# Letter case must not matter, so capitals cannot mark names. Other names are caught as the two
# sides of a relation.
_NAMES = _words(
    """aaron adam alex alice amanda amy ana andrew ann anna anne anthony barbara ben beth betty bob
    brian carl carla carlos carol charlie chris claire dan daniel dave david diana ed eli elizabeth
    ella emily emma eric eve frank fred gary george gertrude grace greg hannah harry helen henry
    jack jake james jane janet jason jeff jen jennifer jenny jerry jessica jill jim joe john jose
    josh julia julie karen kate kelly ken kevin kim larry laura lee leo liam lily linda lisa lola
    lucy luke maria mary matt maya mel melissa mia michael mike nancy nick nina noah oliver olivia
    paul peter rachel raj robert rodrigo ryan sally sam sara sarah sophia steve sue susan ted
    thomas tim tina tom tony victor wendy william zoe"""
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"<<[^<>]{0,80}>>|['’]s\b|['’]", ""),
        (r"\b(?:plus|added to)\b", "+"),
        (r"\bminus\b", "-"),
        (r"\b(?:times|multiplied by)(?= [\d(])", "*"),
        (r"\bdivided by\b", "/"),
        (r"\b(?:equals|is equal to)\b|≈|\\approx", "="),
        (r"([-+*/] ?[\d.,]{1,20}\)?) (?:is|gives|makes)(?= -?\d)", r"\1 ="),
        (r"\bper ?cent\b", "%"),
        (r"\btwice\b", "2"),
        (r"\\leq?\b|<=", "≤"),
        (r"\\geq?\b|>=", "≥"),
        (r"\\neq?\b|!=", "≠"),
        (r"(?<=\w)-(?=[a-z]{2})|(?<=[a-z]{2})-(?=\w)|/(?=[a-z]{2})", " "),
        # "left" and "right" are mostly "remaining" and "correct".
        (r"\b(?:(?<=the )|(?<=turn )|(?<=turns )|(?<=go )|(?<=move )|(?<=step )|(?<=steps ))"
         r"(left|right)\b(?! answer| option)|\b(left|right)(?= of\b)", r"\1\2ward"),
        (r"(?<=\d)(?: [a-z]{2,20}){1,3}(?= ?[-+*/=] ?[\d(])", ""),  # units inside an equation
    ]
]  # fmt: skip
_PRONOUN = re.compile(r"\b(each|every|the|this|that|which|no|any) one\b|\bone (?=of\b)")
_OPTION = re.compile(
    r"(?<![\w)])\(([a-j])\)|^([a-j])\W*+\Z|\b(?:option|choice) ([a-j])\b"
    r"|\b(?:answer|option|choice)(?: is)?[: ]{1,4}([b-h]\b|a(?! \w))(?!\w)"
)
_TOKEN = re.compile(rf"{NUMBER}|[a-zà-ÿ]++|[^\W\d_]++|[-+*/^()=<>≤≥≠%√]|[.,;:\n]")
_SIGNS = _words("+ - * / ^ = < > ≤ ≥ ≠ √")


@lru_cache(maxsize=4096)
def claim(text: str) -> Claim:
    """Reduce a step to a hashable value that is equal for steps whose claims agree."""
    text = "\n".join(map(without_marker, text.casefold().splitlines()))
    text = unicodedata.normalize("NFKC", text.replace("²", "^2").replace("³", "^3"))
    text = with_digits(_PRONOUN.sub(r"\1", plain(text))).replace("⁄", "/")
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    tokens = [shortest(t) if t[-1].isdigit() else t for t in _TOKEN.findall(text)]
    words = [token for token in tokens if token[-1].isalnum()]
    runs = [run for run in _math_runs(tokens) if any(token[-1].isalnum() for token in run)]
    equations = sorted({_canonical(run) for run in runs if "=" in run[1:-1]})
    names = tuple(dict.fromkeys(word for word in words if word in _NAMES))
    return Claim(
        quantities=tuple(equations or dict.fromkeys(map(_canonical, runs))),
        options=tuple(dict.fromkeys("".join(found) for found in _OPTION.findall(text))),
        negations=sum(word in _NEGATIONS for word in words) + len(re.findall("[不没]", text)),
        poles=frozenset(_POLES[word] for word in words if word in _POLES),
        order=names if len(names) > 1 else () if equations else _relation(words),
    )


def _math_runs(tokens: list[str]) -> Iterator[list[str]]:
    """Yield each lone number, and each stretch of numbers and variables joined by signs."""
    run: list[str] = []
    for last, token, following in zip([".", *tokens], tokens, [*tokens[1:], "."], strict=False):
        number = token[-1].isdigit()
        variable = len(token) == 1 and token.isalpha() and bool({last, following} & _SIGNS)
        belongs = number or variable or token in _SIGNS or token in "()%"
        if run and (not belongs or (number and last[-1].isalnum())):
            yield run
            run = []
        if belongs:
            run.append(token)
    yield run


def _canonical(run: list[str]) -> str:
    sides = set()
    for is_sign, group in groupby(run, "=".__eq__):
        side = list(group)
        # Brackets around prose are punctuation.
        side = [part for token in side for part in (("/", "100") if token == "%" else (token,))]
        opened = side.count("(") - side.count(")")
        side = side[opened > 0 and side[0] == "(" : len(side) - (side[-1] == "(" or opened < 0)]
        if side and not is_sign:
            tree = parse(side)
            sides.add(" ".join(side) if tree is None else _spelling(tree))
    return " = ".join(sorted(sides))


def _spelling(tree: Tree) -> str:
    """Write a tree so that the order of commutative operands does not show."""
    if isinstance(tree, str):
        return tree
    if tree[0] == "^":
        return f"({_spelling(tree[1])}^{_spelling(tree[2])})"
    signs, terms = "+-" if tree[0] in "+-" else "*/", []
    pending: list[tuple[Tree, bool]] = [(tree, False)]
    while pending:
        node, inverse = pending.pop()
        if isinstance(node, tuple) and node[0] in signs:
            pending += [(node[1], inverse), (node[2], inverse != (node[0] == signs[1]))]
        else:
            terms.append(signs[inverse] + _spelling(node))
    return f"({''.join(sorted(terms))})"


def _relation(words: list[str]) -> tuple[str, ...]:
    """Return the two sides of the first one-way relation, as in "the owl is left of the jay"."""
    if route := re.search(r"\bfrom (?:the )?(\w++) to (?:the )?(\w+)", " ".join(words)):
        return route.groups()
    words = [word for word in words if word in _RELATIONS or word not in _FILLERS]
    # An everyday word relates two things only when the step says little else.
    linked = len(words) == 3 and (words[1] in _LINKS or words[1].endswith("ed"))
    if linked and all(word.isalpha() and word not in _PRONOUNS for word in words):
        return (words[0], words[2])
    for index, word in enumerate(words):
        if word in _RELATIONS:
            left, right = (
                [other for other in side if other not in _COMPARATIVES]
                for side in (words[:index], words[index + 1 :])
            )
            return (left[0], right[0]) if left and right else ()
    return ()
