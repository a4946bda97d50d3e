"""Which texts repeat which: cosines, from the embedder's device, and claims together."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from gov.text.claims import claim

Embed = Callable[[list[str]], Any]  # texts to one vector each, as an array or a tensor
# Steps with no number share a claim by default, and a common topic alone lifts their cosine. They
# must come this much of the rest of the way from the cutoff to 1.
_STRICTER = 0.3
_BLOCK = 512  # rows of the matrix at a time, so that memory stays linear


def needing_vectors(texts: Sequence[str]) -> list[str]:
    """A text whose claim no other shares is distinct whatever its embedding."""
    claims = {text: claim(text) for text in texts}
    counts = Counter(claims.values())
    return [text for text, made in claims.items() if counts[made] > 1]


def embed_all(
    embed: Embed, groups: Sequence[Sequence[str]], needed: set[str]
) -> list[torch.Tensor]:
    """Unit vectors for each group's texts, from one batch. Those not `needed` get zeros."""
    rows = {text: row for row, text in enumerate(sorted(needed), 1)}
    vectors = torch.as_tensor(embed(list(rows))).detach().float() if rows else torch.zeros(0, 1)
    table = torch.nn.functional.pad(torch.nn.functional.normalize(vectors), (0, 0, 1, 0))
    chosen = table[[rows.get(text, 0) for texts in groups for text in texts]]
    return list(chosen.split([len(texts) for texts in groups]))


class Group(NamedTuple):
    """Texts that are compared with each other."""

    texts: Sequence[str]
    vectors: torch.Tensor
    order: Sequence[int]  # those to give rows for


def duplicate_rows(groups: Sequence[Group], cutoff: float) -> Iterator[np.ndarray]:
    """Group by group, for each index of its order: the similarity to each duplicate, else -1.

    Small groups share one matrix, because a GPU's cost is in the number of calls.
    """
    for batch in _batches(groups):
        texts: list[str] = []
        order, columns = [], []
        for group in batch:
            order += [len(texts) + index for index in group.order]
            columns += [slice(len(texts), len(texts) + len(group.texts))] * len(group.order)
            texts += group.texts
        rows = _rows(texts, torch.cat([group.vectors for group in batch]), cutoff, order)
        yield from (row[own] for row, own in zip(rows, columns, strict=True))


def _batches(groups: Sequence[Group]) -> Iterator[list[Group]]:
    batch: list[Group] = []
    size = 0
    for group in groups:
        if batch and size + len(group.texts) > _BLOCK:
            yield batch
            batch, size = [], 0
        batch.append(group)
        size += len(group.texts)
    if batch:
        yield batch


def _rows(
    texts: Sequence[str], vectors: torch.Tensor, cutoff: float, order: Sequence[int]
) -> Iterator[np.ndarray]:
    made = [claim(text) for text in texts]
    claims, spellings = _numbered(made), _numbered(texts)
    cutoffs = cutoff + np.array([not each.quantities for each in made]) * _STRICTER * (1 - cutoff)
    for start in range(0, len(order), _BLOCK):
        rows = np.array(order[start : start + _BLOCK])
        similarity = (vectors[rows] @ vectors.T).cpu().numpy()
        similarity[spellings[rows, None] == spellings] = 1
        duplicate = (similarity >= cutoffs.astype(np.float32)) & (claims[rows, None] == claims)
        yield from np.where(duplicate, similarity, -1)


def cluster(vectors: torch.Tensor, fixed: int, count: int) -> list[int]:
    """Each row's group. The first `fixed` rows found groups; the farthest rows found the rest."""
    centres = list(range(max(fixed, 1)))
    while len(centres) < count:
        nearest = (vectors @ vectors[centres].T).amax(1)
        nearest[centres] = torch.inf
        centres.append(int(nearest.argmin()))
    groups = (vectors @ vectors[centres].T).argmax(1)
    groups[centres] = torch.arange(count, device=vectors.device)
    return groups.tolist()


def _numbered(keys: Sequence[Hashable]) -> np.ndarray:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.int32)
