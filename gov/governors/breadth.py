"""Keeps a node's children distinct and few."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from pydantic import Field, field_validator

from gov.errors import InputError
from gov.governors.selection import Selection, Siblings
from gov.util.coroutines import run, together
from gov.util.validated import Validated

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"


class BreadthGovernor(Validated):
    """Removes duplicate candidates, and keeps at most `max_breadth` children of a node.

    Duplicates reach the cosine cutoff, have the same numbers and symbols, and entail each other
    by `entailment_model`. `topk` drops duplicates and keeps the best. `cluster` merges them and
    pools their values; if too many remain, it clusters them and keeps each cluster's best.
    `embedder` is a sentence-transformers model, its name, or a function from texts to vectors.
    """

    max_breadth: int = Field(default=5, ge=3, le=10)
    selection_strategy: Literal["topk", "cluster"] = "cluster"
    similarity_cutoff: float = Field(default=0.75, gt=0, le=1)
    embedder: Any = DEFAULT_EMBEDDER
    entailment_model: str = Field(default=DEFAULT_ENTAILMENT_MODEL, min_length=1)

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
        embeddings: Any = None,
    ) -> Selection:
        """Return which of `texts` are kept, merged or dropped. A value under `floor` is dropped.

        `existing` children stay, and count toward the cap. `embeddings`, if given, has a row for
        each of `texts`, `existing` and `ancestors`.
        """
        node = Siblings(texts, values, existing, ancestors, floor)
        embed = None if embeddings is None else looking_up(node.everything, embeddings)
        return self.select_many([node], embed)[0]

    def select_many(
        self, nodes: Sequence[Siblings], embed: Callable[[list[str]], Any] | None = None
    ) -> list[Selection]:
        """Return a selection for each node. They share batches, which run on `embed.device`."""
        # Imported here so that settings can be read without torch.
        from gov.governors.distinctness import Group, embed_all, needing_vectors
        from gov.governors.reduction import reduce
        from gov.governors.regrouping import regroup

        cutoff, cap = self.similarity_cutoff, self.max_breadth
        pool, needed = self.selection_strategy == "cluster", set()
        for node in nodes:
            if len(node.existing) > cap:
                raise InputError(f"{len(node.existing)} children exceed max_breadth already")
            if node.keys is not None:
                continue  # keys need no embedder, and the best by value fill the cap
            needed.update(needing_vectors(node.everything, node.claims))
            if (pool or node.all_needed) and len(node.texts) > cap - len(node.existing) > 0:
                needed.update(node.texts, node.existing)
        embed = embed or self._embed
        vectors = embed_all(embed, [node.everything for node in nodes], needed)
        selecting = []
        for node, own in zip(nodes, vectors, strict=True):
            node = node if node.all_needed else node.by_keys()
            group = Group(node.everything, node.claims, own, cutoff)
            if node.all_needed:
                selecting.append(regroup(node, group, cap, embed))
            else:
                selecting.append(reduce(node, group, cap, pool))
        return run(together(selecting), partial(self._judge, getattr(embed, "device", "auto")))

    def _judge(self, device: str, pairs: list[tuple[str, str]]) -> list[bool]:
        from gov.backends.entailment import load_entailment
        from gov.governors.paraphrase import are_paraphrases

        return are_paraphrases(pairs, load_entailment(self.entailment_model, device))

    def _embed(self, texts: list[str]) -> Any:
        from gov.backends.embedder import as_embedder

        return as_embedder(self.embedder)(texts)


def looking_up(texts: Sequence[str], embeddings: Any) -> Callable[[list[str]], Any]:
    """Return an embedder that looks these texts up in `embeddings`."""
    import torch

    wrong = InputError(f"embeddings must be {len(texts)} equal rows of finite numbers, one a text")
    try:
        table = torch.stack([torch.as_tensor(row) for row in embeddings] or [torch.empty(0)])
    except (TypeError, ValueError, RuntimeError) as error:
        raise wrong from error
    if texts and (table.ndim != 2 or len(table) != len(texts) or not table.isfinite().all()):
        raise wrong
    rows = {text: row for row, text in enumerate(texts)}
    return lambda asked: table[[rows[text] for text in asked]]
