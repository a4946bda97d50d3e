"""Makes parts distinct and fits them to the cap. All are needed, so they join and do not drop."""

import re
from collections.abc import Sequence
from itertools import pairwise

import torch

from gov.governors.distinctness import Embed, Group, duplicate_rows, embed_all
from gov.governors.selection import Rejection, Selection, Siblings


def regroup(
    node: Siblings, vectors: torch.Tensor, cutoff: float, cap: int, embed: Embed
) -> Selection:
    """`kept` is in the parts' own order, and `texts` has what each kept one now says."""
    count, reasons = len(node.texts), dict[int, Rejection]()
    groups = {index: [index] for index in range(count)}
    # The ancestor's own work stays with it: it is done when its parts are integrated.
    for index, row in enumerate(
        duplicate_rows([Group(node.everything, vectors, range(count))], cutoff)
    ):
        if len(row) > count and row[twin := count + int(row[count:].argmax())] >= 0:
            reasons[index] = Rejection("ancestor", twin, float(row[twin]))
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
        rows = enumerate(duplicate_rows([Group(said, own, range(len(said)))], cutoff))
        twins = ((int(row[:b].argmax()), b, row) for b, row in rows if b and row[:b].max() >= 0)
        if repeat := next(twins, None):
            a, b, row = repeat
            join(heads[a], heads[b], Rejection("duplicate", heads[a], float(row[a])))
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


def _joined(texts: Sequence[str]) -> str:
    """Near-duplicates can differ in the word that matters, so only a plain repeat is left out."""
    spelled = {tuple(re.findall(r"\w+|[-+*/<>=]", text.casefold())): text for text in texts[::-1]}
    return "\n".join(dict.fromkeys(text for text in texts if text in spelled.values()))
