"""Decides whether two texts with the same numbers and symbols say the same thing.

The entailment model decides. Pairs that it cannot judge reliably count as different.
"""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

from gov.backends.entailment import Entailment
from gov.text.steps import sentences
from gov.text.wording import wording

Pair = tuple[str, str]
_MIN_ENTAILMENT = 0.8  # the probability that is needed in each direction
_MAX_UNKNOWN = 0.25  # above this share of unknown words, a text is in another language
_MOST_SENTENCES = 8  # that differ between two texts
_WORD = re.compile(r"[^\W\d_]+")


def are_paraphrases(pairs: Sequence[Pair], model: Entailment) -> list[bool]:
    """Return whether each pair's texts entail each other. Each stops at its first failed check."""
    questions = [_questions(a, b, model.knows) for a, b in pairs]
    while waiting := {at: own.pop() for at, own in enumerate(questions) if own}:
        for at, chance in zip(waiting, model(list(waiting.values())), strict=True):
            if chance < _MIN_ENTAILMENT:
                questions[at] = None
    return [own is not None for own in questions]


def _questions(a: str, b: str, knows: Callable[[str], bool]) -> list[Pair] | None:
    """Return the premises and hypotheses that must all hold, or None if the model cannot tell."""
    # A long shared passage would drown the difference, or push it out of the model's window.
    left, right = ([*filter(None, sentences(wording(text).text))] for text in (a, b))
    if len(left) != len(right):
        left, right = ([" ".join(rest)] for rest in _without_shared_ends(left, right))
    parts = [p for p in zip(left, right, strict=True) if wording(p[0])[1:] != wording(p[1])[1:]]
    if len(parts) > _MOST_SENTENCES or not all(_can_judge(*part, knows) for part in parts):
        return None
    # The shorter text is less likely to entail the other, so that question is taken first.
    ordered = [sorted(part, key=lambda text: (len(text), text)) for part in sorted(parts)]
    return [question for short, long in ordered for question in ((long, short), (short, long))]


def _can_judge(a: str, b: str, knows: Callable[[str], bool]) -> bool:
    left, right = _WORD.findall(a), _WORD.findall(b)
    if not (left and right) or wording(a).symbols != wording(b).symbols:
        return False
    unknown = {word for word in {*left, *right} if not knows(word.casefold())}
    # Rare words, and capitals such as SQL's keywords, can differ in ways that the model misses.
    exact = unknown | {word for word in left + right if len(word) > 1 and word.isupper()}
    shared = {word.casefold() for word in left} & {word.casefold() for word in right}
    if any(word.casefold() not in shared for word in exact):
        return False
    uncapitalised = [word for word in left + right if word == word.lower()]
    if sum(word in unknown for word in uncapitalised) > _MAX_UNKNOWN * len(uncapitalised):
        return _opening_swapped(left, right)
    ours, theirs = wording(a).tokens, wording(b).tokens
    return not (_exchanged(ours, theirs) or _short_word_replaced(ours, theirs))


def _opening_swapped(a: list[str], b: list[str]) -> bool:
    """Return whether `b` is `a` with its first two words swapped, and neither is a name."""
    return a[0].istitle() and [a[0].lower(), *a[1:]] == [*b[1:2], b[0].lower(), *b[2:]]


def _exchanged(a: Sequence[str], b: Sequence[str]) -> bool:
    """Return whether two phrases trade places, as in "A, then B" and "B, then A".

    The model often overlooks this. One phrase that moves, as in "today it rains", is left to it.
    """
    shared = set(a) & set(b)
    spans = [[at for at, token in enumerate(text) if token in shared] or [0] for text in (a, b)]
    a, b = (text[span[0] : span[-1] + 1] for text, span in zip((a, b), spans, strict=True))
    a, b = _without_shared_ends(a, b)
    return sorted(a) == sorted(b) and " ".join(a) not in " ".join([*b, *b])


def _short_word_replaced(a: Sequence[str], b: Sequence[str]) -> bool:
    """Return whether just one short word differs, as in "rises by 2" and "rises to 2".

    The model takes little notice of such words. An opening word, such as "So", is left to it.
    """
    rests = (" ".join(rest) for rest in _without_shared_ends(a, b))
    return a[0] == b[0] and all(rest.isalpha() and len(rest) <= 4 for rest in rests)


def _without_shared_ends(a: Sequence[str], b: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    for _ in range(2):  # the start, then the end
        shared = len([*takewhile(bool, map(str.__eq__, a, b))])
        a, b = a[shared:][::-1], b[shared:][::-1]
    return a, b
