"""The equations that a step asserts, in a form that is the same however they are spelled."""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import groupby

from gov.text.arithmetic import NUMBER, Tree, parse, plain, shortest
from gov.text.steps import without_marker

# A calculator's note, and the units inside an equation such as "16 eggs - 3 eggs = 13".
_SKIPPED = re.compile(r"<<[^<>]{0,80}>>|(?<=\d)(?: [a-z]{2,20}){1,3}(?= ?[-+*/=] ?[\d(])")
_TOKEN = re.compile(rf"{NUMBER}|[^\W\d_]++(?:[-/'’][^\W\d_]{{2,}}+)*+|\S|\n")
_PROSE = re.compile(r"[^\W\d_].+|[.,;:?\n]")
_SIGNS = frozenset("+-*/^=")


@lru_cache(maxsize=4096)
def claim(text: str) -> Hashable | None:
    """Return a value that is equal for steps with the same equations, or None if there are none.

    It is also None if an equation cannot be read whole, as in "x = 3 * price".
    """
    text = _SKIPPED.sub("", plain("\n".join(map(without_marker, text.splitlines()))))
    tokens = [shortest(t) if t[-1].isdecimal() else t for t in _TOKEN.findall(text)]
    equations = set()
    for run in _math_runs(tokens):
        sides = [list(side) for is_sign, side in groupby(run, "=".__eq__) if not is_sign]
        if len(sides) > 1:
            trees = [tree for side in sides if (tree := _parsed(side)) is not None]
            if len(trees) < len(sides):
                return None
            equations.add(frozenset(map(_spelling, trees)))
    return frozenset(equations) or None


def _math_runs(tokens: list[str]) -> Iterator[list[str]]:
    """Yield each stretch of numbers, variables and symbols."""
    run: list[str] = []
    for last, token, following in zip([".", *tokens], tokens, [*tokens[1:], "."], strict=False):
        is_prose = _PROSE.fullmatch(token) or (token.isalpha() and not {last, following} & _SIGNS)
        if is_prose or (token[-1].isdecimal() and last[-1].isalnum()):
            yield run
            run = []
        if not is_prose:
            run.append(token)
    yield run


def _parsed(side: list[str]) -> "Tree | None":
    side = [part for token in side for part in (("/", "100") if token == "%" else (token,))]
    opened = side.count("(") - side.count(")")  # a bracket around prose is punctuation
    return parse(side[opened > 0 and side[0] == "(" : len(side) - (side[-1] == "(" or opened < 0)])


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
