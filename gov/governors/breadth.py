"""Keeps a node's children distinct and few."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from pydantic import Field, field_validator

from gov.errors import InputError
from gov.governors.selection import Selection, Siblings
from gov.validated import Validated

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


class BreadthGovernor(Validated):
    """Two candidates are duplicates when their cosine reaches the cutoff and their claims agree.

    `topk` drops duplicates and keeps the best. `cluster` merges duplicates and pools their
    values; if too many remain, it groups them and keeps each group's best. `embedder` is a
    sentence-transformers model, its name, or a function from texts to vectors.
    """

    max_breadth: int = Field(default=5, ge=3, le=10)
    selection_strategy: Literal["topk", "cluster"] = "cluster"
    similarity_cutoff: float = Field(default=0.75, gt=0, le=1)
    embedder: Any = DEFAULT_EMBEDDER

    @field_validator("selection_strategy", mode="before")
    @classmethod
    def _any_case(cls, name: Any) -> str:
        if str(name).lower() not in ("topk", "cluster"):
            raise ValueError(f"selection_strategy must be TopK or Cluster, not {name!r}")
        return str(name).lower()

    def select(
        self,
        texts: Sequence[str],
        values: Sequence[float] | None = None,
        *,
        existing: Sequence[str] = (),
        ancestors: Sequence[str] = (),
        floor: float | None = None,
    ) -> Selection:
        """`existing` children count toward the cap and stay. A value under `floor` is dropped."""
        return self.select_many([Siblings(texts, values, existing, ancestors, floor)])[0]

    def select_many(
        self, nodes: Sequence[Siblings], embed: Callable[[list[str]], Any] | None = None
    ) -> list[Selection]:
        """Select for many nodes, with one batch through the embedder."""
        # Imported here so that settings can be read without torch.
        from gov.backends.embedder import as_embedder
        from gov.governors.distinctness import embed_all, needing_vectors
        from gov.governors.reduction import reduce

        pool, needed = self.selection_strategy == "cluster", set()
        for node in nodes:
            if len(node.existing) > self.max_breadth:
                raise InputError(f"{len(node.existing)} children exceed max_breadth already")
            needed.update(needing_vectors(node.everything))
            if pool and len(node.texts) > self.max_breadth - len(node.existing) > 0:
                needed.update(node.texts, node.existing)
        embed = embed or (lambda texts: as_embedder(self.embedder)(texts))
        vectors = embed_all(embed, [node.everything for node in nodes], needed)
        return [
            reduce(node, own, self.similarity_cutoff, self.max_breadth, pool)
            for node, own in zip(nodes, vectors, strict=True)
        ]
