"""Find the label that a reply gives, where the answers come from a closed set."""

import re
from collections.abc import Sequence

from gov.answers.cleaning import MAX_LENGTH
from gov.text.steps import sentences

# A negation reaches to the end of its clause.
_NEGATED = re.compile(
    r"(?:\b(?:not|no(?! doubt)|never|neither|nor|nothing|cannot|hardly|than|instead of|far from"
    r"|whether|if|anything but)\b|n['’]t\b)(?:(?!\b(?:but|so|and|which|because)\b)[^,;:.])*\Z"
)
_VERDICT = re.compile(r"\W*(?:so|thus|hence|therefore|overall|in \w+,)(?!\w)|[\w *]{1,30}:")


def label_in(text: str, labels: Sequence[str]) -> str | None:
    """Return the one label that `text` affirms, or None if it affirms none or several.

    A sentence that is only a label, or a last one like "Overall, ...", overrules the others.
    """
    spelled = {label.casefold().replace("_", " "): label for label in labels}
    # Before a word, "no" is a determiner.
    names = [
        re.escape(name) + r"(?! (?!because|since)\w)" * (name == "no")
        for name in sorted(spelled, key=len, reverse=True)
    ]
    pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(names)})(?![\w-])")
    pieces = sentences(text[-8 * MAX_LENGTH :].casefold().replace("_", " "))
    naming = [s for s in pieces if pattern.search(s) and not s.endswith("?")]
    verdicts = [s for s in naming if s.strip("*. ") in spelled]
    if naming and naming[-1] == pieces[-1] and _VERDICT.match(naming[-1]):
        verdicts = naming[-1:]
    affirmed, denied = set[str](), set[str]()
    for sentence in verdicts or naming:
        negated = False
        for before, name in zip(pattern.split(sentence), pattern.findall(sentence), strict=False):
            negated = bool(_NEGATED.search(before[-80:])) or (negated and before.strip() == "or")
            (denied if negated else affirmed).add(spelled[name])
    return affirmed.pop() if len(affirmed) == 1 and not affirmed & denied else None
