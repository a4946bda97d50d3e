"""Finds which text a candidate repeats: by exact checks, then cosine, then entailment."""

from collections import Counter
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch

from gov.text.wording import wording

T = TypeVar("T")
Embed = Callable[[list[str]], Any]  # texts to one vector each, as an array or a tensor
# A coroutine that yields pairs of texts, and is sent whether each pair's texts are paraphrases.
Comparing: TypeAlias = Generator[list[tuple[str, str]], list[bool], T]
_BLOCK = 512  # rows of the matrix at a time, so that memory stays linear


def needing_vectors(texts: Sequence[str], claims: Sequence[Hashable] | None) -> list[str]:
    """Return the texts that need an embedding, since exact checks cannot tell them apart."""
    read = [*zip(map(wording, texts), claims or [None] * len(texts), strict=True)]
    unique = {(each.tokens, each.symbols, claim) for each, claim in read}
    by_claim = Counter(claim for _, _, claim in unique if claim is not None)
    by_symbols = Counter(symbols for _, symbols, _ in unique)
    unclaimed = {symbols for _, symbols, claim in unique if claim is None}
    return [
        text
        for text, (each, claim) in zip(texts, read, strict=True)
        if by_claim[claim] > 1 or (by_symbols[each.symbols] > 1 and each.symbols in unclaimed)
    ]


def embed_all(
    embed: Embed, groups: Sequence[Sequence[str]], needed: set[str]
) -> list[torch.Tensor]:
    """Return unit vectors for each group's texts, from one batch; zeros if not `needed`."""
    rows = {text: row for row, text in enumerate(sorted(needed), 1)}
    vectors = torch.as_tensor(embed(list(rows))).detach().float() if rows else torch.zeros(0, 1)
    table = torch.nn.functional.pad(torch.nn.functional.normalize(vectors), (0, 0, 1, 0))
    if max(map(len, groups), default=0) <= _BLOCK:
        table = table.cpu()  # one copy costs less than a GPU call for each small group
    chosen = table[[rows.get(text, 0) for texts in groups for text in texts]]
    return list(chosen.split([len(texts) for texts in groups]))


class Group:
    """Texts that are compared with each other."""

    def __init__(
        self,
        texts: Sequence[str],
        claims: Sequence[Hashable] | None,
        vectors: torch.Tensor,
        cutoff: float,
    ) -> None:
        self.texts, self.vectors, self.cutoff = texts, vectors, cutoff
        read = [*map(wording, texts)]
        self._tokens = _numbered([each.tokens for each in read])
        self._symbols = _numbered([each.symbols for each in read])
        self._claims = _numbered([None, *(claims or [None] * len(texts))])[1:]  # None is 0

    def cosines(self, order: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each index of `order` with its text's cosine to every text."""
        for start in range(0, len(order), _BLOCK):
            rows = list(order[start : start + _BLOCK])
            yield from zip(rows, (self.vectors[rows] @ self.vectors.T).cpu().numpy(), strict=True)

    def duplicate(
        self, index: int, cosines: np.ndarray, among: np.ndarray, nearest_only: bool = False
    ) -> Comparing[tuple[int, float] | None]:
        """Return a duplicate of a text from the mask `among`, with its cosine, or None.

        Equal tokens or claims decide at once. The entailment model judges the rest, nearest first.
        """
        equal, claim = self._tokens == self._tokens[index], self._claims[index]
        claimed = (self._claims > 0) & (claim > 0)
        agree = np.where(claimed, self._claims == claim, self._symbols == self._symbols[index])
        near = np.flatnonzero(among & agree & (equal | (cosines >= np.float32(self.cutoff))))
        similarity, certain = np.where(equal[near], 1, cosines[near]), (equal | claimed)[near]
        rank = similarity + 2.0 * certain
        for _ in near[:1] if nearest_only else near:
            rank[at := rank.argmax()] = -np.inf
            if certain[at] or (yield [(self.texts[index], self.texts[near[at]])])[0]:
                return int(near[at]), float(similarity[at])
        return None

    def first_duplicate(
        self, order: Sequence[int], fixed_from: int, nearest_only: bool = False
    ) -> Comparing[tuple[int, int, float] | None]:
        """Return the first index in `order` that has a duplicate, that duplicate, and their cosine.

        Each text is compared with those before it in `order`, and those from `fixed_from` on.
        """
        among = np.arange(len(self.texts)) >= fixed_from
        for index, cosines in self.cosines(order):
            if found := (yield from self.duplicate(index, cosines, among, nearest_only)):
                return index, *found
            among[index] = True
        return None


def cluster(vectors: torch.Tensor, fixed: int, count: int) -> list[int]:
    """Return each row's cluster. The centres are the first `fixed` rows, then the farthest ones."""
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
