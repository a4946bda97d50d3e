"""Makes a task's parts distinct and fits them to the cap, by joining parts instead of dropping."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gov.governors.distinctness import Comparing, Embed, Group, embed_all
from gov.governors.selection import Rejection, Selection, Siblings


def regroup(node: Siblings, parts: Group, cap: int, embed: Embed) -> Comparing[Selection]:
    """Return the selection among parts. `kept` is in their order, and `texts` has joined parts."""
    vectors, cutoff = parts.vectors, parts.cutoff
    count, reasons = len(node.texts), dict[int, Rejection]()
    groups = {index: [index] for index in range(count)}
    # The ancestor's own work stays with it: it is done when its parts are integrated.
    for index, cosines in parts.cosines(range(count)):
        if twin := (yield from parts.duplicate(index, cosines, np.arange(len(cosines)) >= count)):
            reasons[index] = Rejection("ancestor", *twin)
            del groups[index]

    def join(first: int, second: int, rejection: Rejection) -> None:
        groups[first] = sorted(groups[first] + groups.pop(second))
        reasons[second] = rejection

    texts: dict[int, str] = {}
    while len(groups) > 1:
        heads = list(groups)
        texts = {head: _joined([node.texts[i] for i in groups[head]]) for head in heads}
        joined, own = list(texts.values()), vectors[heads]
        if len(heads) <= cap and any(len(group) > 1 for group in groups.values()):
            [own] = embed_all(embed, [joined], set(joined))  # the survivors themselves are checked
        claims = node.claims and [None if groups[h][1:] else node.claims[h] for h in heads]
        current, size = Group(joined, claims, own, cutoff), len(heads)
        if repeat := (yield from current.first_duplicate(range(size), size, size > cap)):
            b, a, similarity = repeat
            join(heads[a], heads[b], Rejection("duplicate", heads[a], similarity))
        elif len(heads) > cap:
            # Only neighbours join, so that the order of work holds; small groups first.
            cosine = dict(zip(pairwise(heads), (own[:-1] * own[1:]).sum(1).tolist(), strict=True))
            a, b = min(cosine, key=lambda p: (len(groups[p[0]]) + len(groups[p[1]]), -cosine[p]))
            join(a, b, Rejection("regrouped", a, cosine[a, b]))
        else:
            break
    if len(groups) < 2:  # one part is the whole task again
        reasons |= {index: Rejection("alone") for group in groups.values() for index in group}
        return Selection(dropped=sorted(reasons), reasons=reasons, cutoff=cutoff)
    merged = {index: head for head, group in groups.items() for index in group if index != head}
    reasons |= {
        i: Rejection(reasons[i].reason, h, reasons[i].similarity) for i, h in merged.items()
    }
    dropped = sorted(reasons.keys() - merged.keys())
    return Selection(list(groups), dict(sorted(merged.items())), dropped, reasons, cutoff, texts)


def _joined(texts: Sequence[str]) -> str:
    """Return the texts as lines, without exact repeats. A near-duplicate may add a needed word."""
    spelled = {tuple(re.findall(r"\w+|[-+*/<>=]", text.casefold())): text for text in texts[::-1]}
    return "\n".join(dict.fromkeys(text for text in texts if text in spelled.values()))
