"""Makes parts distinct and fits them to the cap. All are needed, so they join and do not drop."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gov.governors.distinctness import Asking, Embed, Group, embed_all
from gov.governors.selection import Rejection, Selection, Siblings


def regroup(node: Siblings, parts: Group, cap: int, embed: Embed) -> Asking[Selection]:
    """Select among parts. `kept` is in their own order, and `texts` has what each now says."""
    vectors, cutoff = parts.vectors, parts.cutoff
    count, reasons = len(node.texts), dict[int, Rejection]()
    groups = {index: [index] for index in range(count)}
    # The ancestor's own work stays with it: it is done when its parts are integrated.
    for index, cosines in parts.cosines(range(count)):
        if twin := (yield from parts.twin(index, cosines, np.arange(len(cosines)) >= count)):
            reasons[index] = Rejection("ancestor", *twin)
            del groups[index]

    def join(first: int, second: int, rejection: Rejection) -> None:
        groups[first] = sorted(groups[first] + groups.pop(second))
        reasons[second] = rejection

    texts: dict[int, str] = {}
    while len(groups) > 1:
        heads = list(groups)
        texts = {head: _joined([node.texts[i] for i in groups[head]]) for head in heads}
        said, own = list(texts.values()), vectors[heads]
        if len(heads) <= cap and any(len(group) > 1 for group in groups.values()):
            [own] = embed_all(embed, [said], set(said))  # the survivors themselves are checked
        claims = node.claims and [None if groups[h][1:] else node.claims[h] for h in heads]
        if repeat := (yield from _first_repeat(Group(said, claims, own, cutoff), len(heads) > cap)):
            b, a, similarity = repeat
            join(heads[a], heads[b], Rejection("duplicate", heads[a], similarity))
        elif len(heads) > cap:
            # Only neighbours join, so that the order of work holds; small groups first.
            alike = dict(zip(pairwise(heads), (own[:-1] * own[1:]).sum(1).tolist(), strict=True))
            a, b = min(alike, key=lambda p: (len(groups[p[0]]) + len(groups[p[1]]), -alike[p]))
            join(a, b, Rejection("regrouped", a, alike[a, b]))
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


def _first_repeat(group: Group, nearest_only: bool) -> Asking[tuple[int, int, float] | None]:
    """Return the first text that repeats an earlier one, that earlier one, and their cosine."""
    places = np.arange(len(group.texts))
    for index, cosines in group.cosines(range(len(places))):
        if twin := (yield from group.twin(index, cosines, places < index, nearest_only)):
            return index, *twin
    return None


def _joined(texts: Sequence[str]) -> str:
    """Near-duplicates can differ in the word that matters, so only a plain repeat is left out."""
    spelled = {tuple(re.findall(r"\w+|[-+*/<>=]", text.casefold())): text for text in texts[::-1]}
    return "\n".join(dict.fromkeys(text for text in texts if text in spelled.values()))
