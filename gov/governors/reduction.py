"""Selects among a node's candidates: duplicates go first, then weak ones, then the cap applies."""

import numpy as np

from gov.governors.distinctness import Comparing, Group, cluster
from gov.governors.selection import Rejection, Selection, Siblings


def reduce(node: Siblings, group: Group, cap: int, pool: bool) -> Comparing[Selection]:
    """Return the selection among alternatives. With `pool`, duplicates merge and values add up."""
    count = len(node.texts)
    values = np.ones(count) if node.values is None else np.array([*map(float, node.values)])
    room = cap - len(node.existing)
    distinct, reasons = yield from _find_duplicates(node, group, values, room)
    if node.floor is not None:
        reasons |= {index: Rejection("weak") for index in distinct if values[index] < node.floor}
        distinct = [index for index in distinct if index not in reasons]
    if pool and distinct:
        # Values that can be negative are log-odds or rewards; only positive amounts add up.
        pooled = values if values.min() >= 0 else np.exp(values - values.max())
        for index, rejection in reasons.items():
            if rejection.twin is not None and rejection.twin < count:
                pooled[rejection.twin] += pooled[index]
        distinct.sort(key=lambda index: -pooled[index])

    if pool and len(distinct) > room > 0 and group.vectors.any():
        reasons |= yield from _best_of_clusters(node, group, distinct, cap)
    else:
        reasons |= {index: Rejection("max_breadth") for index in distinct[room:]}

    kept = [index for index in distinct if index not in reasons]
    merged = {
        index: rejection.twin
        for index, rejection in sorted(reasons.items())
        if pool and rejection.reason == "duplicate" and rejection.twin is not None
        if rejection.twin not in reasons
    }
    return Selection(kept, merged, sorted(reasons.keys() - merged.keys()), reasons, group.cutoff)


def _find_duplicates(
    node: Siblings, group: Group, values: np.ndarray, room: int
) -> Comparing[tuple[list[int], dict[int, Rejection]]]:
    """Return the candidates that duplicate no better one, best first, and the others' rejections.

    Once `room` candidates are kept, each further one is compared with its nearest text only, so
    that the entailment model's work grows no faster than the number of candidates.
    """
    accepted = np.arange(len(group.texts)) >= len(node.texts)
    distinct, reasons = list[int](), {}
    for index, cosines in group.cosines(np.argsort(-values, kind="stable").tolist()):
        if twin := (yield from group.duplicate(index, cosines, accepted, len(distinct) >= room)):
            reasons[index] = _rejection(node, *twin)
        else:
            accepted[index] = True
            distinct.append(index)
    return distinct, reasons


def _best_of_clusters(
    node: Siblings, group: Group, distinct: list[int], cap: int
) -> Comparing[dict[int, Rejection]]:
    """Cluster the distinct candidates, and return rejections for all but the best of each."""
    count, vectors = len(node.texts), group.vectors
    existing, repeats = [*range(count, count + len(node.existing))], dict[int, Rejection]()
    while True:
        members, best = [*existing, *(i for i in distinct if i not in repeats)], dict[int, int]()
        labels = cluster(vectors[members], len(existing), min(cap, len(members)))
        heads = [best.setdefault(label, i) for i, label in zip(members, labels, strict=True)]
        # Late candidates were compared with their nearest text only, so the survivors are checked.
        survivors = [index for index in best.values() if index < count]
        if not (found := (yield from group.first_duplicate(survivors, count))):
            cosines = (vectors[members] * vectors[heads]).sum(1).tolist()
            rows = zip(members, heads, cosines, strict=True)
            return repeats | {i: Rejection("max_breadth", h, c) for i, h, c in rows if i != h}
        repeats[found[0]] = _rejection(node, *found[1:])


def _rejection(node: Siblings, twin: int, similarity: float) -> Rejection:
    is_ancestor = twin >= len(node.texts) + len(node.existing)
    return Rejection("ancestor" if is_ancestor else "duplicate", twin, similarity)
