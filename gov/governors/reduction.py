"""Reduces each node's candidates: duplicates first, then weak ones, then the cap."""

import numpy as np

from gov.governors.distinctness import Asking, Group, cluster
from gov.governors.selection import Rejection, Selection, Siblings


def reduce(node: Siblings, group: Group, cap: int, pool: bool) -> Asking[Selection]:
    """Select among alternatives. With `pool`, duplicates merge and their values add up."""
    count = len(node.texts)
    values = np.ones(count) if node.values is None else np.array([*map(float, node.values)])
    room = cap - len(node.existing)
    leaders, reasons = yield from _find_duplicates(node, group, values, room)
    if node.floor is not None:
        reasons |= {index: Rejection("weak") for index in leaders if values[index] < node.floor}
        leaders = [index for index in leaders if index not in reasons]
    if pool and leaders:
        # Values that can be negative are log-odds or rewards; only positive amounts add up.
        worth = values if values.min() >= 0 else np.exp(values - values.max())
        for index, rejection in reasons.items():
            if rejection.twin is not None and rejection.twin < count:
                worth[rejection.twin] += worth[index]
        leaders.sort(key=lambda index: -worth[index])

    if pool and len(leaders) > room > 0 and group.vectors.any():
        reasons |= yield from _cover_ideas(node, group, leaders, cap)
    else:
        reasons |= {index: Rejection("max_breadth") for index in leaders[room:]}

    kept = [index for index in leaders if index not in reasons]
    merged = {
        index: rejection.twin
        for index, rejection in sorted(reasons.items())
        if pool and rejection.reason == "duplicate" and rejection.twin is not None
        if rejection.twin not in reasons
    }
    return Selection(kept, merged, sorted(reasons.keys() - merged.keys()), reasons, group.cutoff)


def _find_duplicates(
    node: Siblings, group: Group, values: np.ndarray, room: int
) -> Asking[tuple[list[int], dict[int, Rejection]]]:
    """Return the candidates that repeat no better text, best first, and why the others go.

    Once the room is filled, a candidate is asked about against its nearest text only, so that the
    number of questions grows no faster than the number of candidates.
    """
    standing = np.arange(len(group.texts)) >= len(node.texts)
    leaders, reasons = list[int](), {}
    for index, cosines in group.cosines(np.argsort(-values, kind="stable").tolist()):
        if twin := (yield from group.twin(index, cosines, standing, len(leaders) >= room)):
            reasons[index] = _repeat(node, *twin)
        else:
            standing[index] = True
            leaders.append(index)
    return leaders, reasons


def _cover_ideas(
    node: Siblings, group: Group, leaders: list[int], cap: int
) -> Asking[dict[int, Rejection]]:
    """Cluster the leaders, and reject all but the best of each cluster."""
    count, vectors = len(node.texts), group.vectors
    existing, repeats = [*range(count, count + len(node.existing))], dict[int, Rejection]()
    while True:
        members, best = [*existing, *(i for i in leaders if i not in repeats)], dict[int, int]()
        ideas = cluster(vectors[members], len(existing), min(cap, len(members)))
        heads = [best.setdefault(idea, index) for index, idea in zip(members, ideas, strict=True)]
        # Late leaders were compared with their nearest text only, so the survivors are checked.
        standing = np.arange(len(group.texts)) >= count
        for index, cosines in group.cosines([index for index in best.values() if index < count]):
            if twin := (yield from group.twin(index, cosines, standing)):
                repeats[index] = _repeat(node, *twin)
                break
            standing[index] = True
        else:
            alike = (vectors[members] * vectors[heads]).sum(1).tolist()
            rows = zip(members, heads, alike, strict=True)
            return repeats | {i: Rejection("max_breadth", h, c) for i, h, c in rows if i != h}


def _repeat(node: Siblings, twin: int, similarity: float) -> Rejection:
    is_ancestor = twin >= len(node.texts) + len(node.existing)
    return Rejection("ancestor" if is_ancestor else "duplicate", twin, similarity)
