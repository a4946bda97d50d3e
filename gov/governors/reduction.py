"""Reduces each node's candidates: duplicates first, then weak ones, then the cap."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from gov.governors.distinctness import Group, cluster, duplicate_rows
from gov.governors.selection import Rejection, Selection, Siblings


def reduce_all(
    nodes: Sequence[Siblings], vectors: Sequence[torch.Tensor], cutoff: float, cap: int, pool: bool
) -> list[Selection]:
    """All the nodes' similarities come from one batch on the vectors' device."""
    groups = [
        Group(node.everything, own, np.argsort(-_values(node), kind="stable").tolist())
        for node, own in zip(nodes, vectors, strict=True)
    ]
    rows = duplicate_rows(groups, cutoff)
    return [
        _select(node, group, rows, cutoff, cap, pool)
        for node, group in zip(nodes, groups, strict=True)
    ]


def _values(node: Siblings) -> np.ndarray:
    return np.ones(len(node.texts)) if node.values is None else np.array([*map(float, node.values)])


def _select(
    node: Siblings, group: Group, rows: Iterator[np.ndarray], cutoff: float, cap: int, pool: bool
) -> Selection:
    count, values, vectors = len(node.texts), _values(node), group.vectors
    existing = list(range(count, count + len(node.existing)))
    leaders, reasons = _find_duplicates(node, group.order, rows)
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

    room = cap - len(existing)
    if pool and len(leaders) > room > 0 and vectors.any():
        members, best = [*existing, *leaders], dict[int, int]()
        for index, idea in zip(members, cluster(vectors[members], len(existing), cap), strict=True):
            if (twin := best.setdefault(idea, index)) != index:
                reasons[index] = Rejection(
                    "max_breadth", twin, float(vectors[index] @ vectors[twin])
                )
    else:
        reasons |= {index: Rejection("max_breadth") for index in leaders[room:]}

    kept = [index for index in leaders if index not in reasons]
    merged = {
        index: rejection.twin
        for index, rejection in sorted(reasons.items())
        if pool and rejection.reason == "duplicate" and rejection.twin is not None
        if rejection.twin not in reasons
    }
    return Selection(kept, merged, sorted(reasons.keys() - merged.keys()), reasons, cutoff)


def _find_duplicates(
    node: Siblings, order: Sequence[int], rows: Iterator[np.ndarray]
) -> tuple[list[int], dict[int, Rejection]]:
    """Best first, each candidate either leads or repeats a leader, so leaders are distinct."""
    texts, first_ancestor = node.everything, len(node.texts) + len(node.existing)
    standing = np.arange(len(texts)) >= len(node.texts)
    leaders, reasons = [], {}
    for index in order:
        row = next(rows)
        twin = int(np.where(standing, row, -1).argmax())
        if not standing[twin] or row[twin] < 0:
            standing[index] = True
            leaders.append(index)
        elif twin >= first_ancestor:
            reasons[index] = Rejection("ancestor", twin, float(row[twin]))
        else:
            reasons[index] = Rejection("duplicate", twin, float(row[twin]))
    return leaders, reasons
