"""Speeds up the embedder and the entailment model on the CPU."""

from typing import Any

import torch

from gov.backends.local.cpu.linear import PackedLinear, can_pack, operand_types
from gov.backends.threads import free_threads


def pack_encoder(model: Any) -> None:
    """Pack the linear layers of a BERT or DeBERTa as int8, in place. Others stay as they are.

    Any model then runs only on as many threads as have a free core.
    """
    model.forward = free_threads()(model.forward)
    config = model.config
    known = config.model_type in ("bert", "deberta-v2") and model.dtype == torch.float32
    if not known or config.hidden_size % 64 or operand_types("int8") is None:
        return
    encoder = model.base_model.encoder
    if getattr(config, "share_att_key", False) and set(config.pos_att_type) == {"c2p", "p2c"}:
        for layer in encoder.layer:
            layer.attention.self = _Attention(layer.attention.self, encoder.get_rel_embedding())
    for parent in list(encoder.modules()):
        for name, child in parent.named_children():
            if can_pack(child):
                setattr(parent, name, PackedLinear([child], "int8"))


class _Attention(torch.nn.Module):
    """DeBERTa-v3's attention, with its 512 relative positions projected once, not in every call."""

    @torch.no_grad()
    def __init__(self, stock: Any, positions: torch.Tensor) -> None:
        super().__init__()
        self._heads, self._span = stock.num_attention_heads, stock.pos_ebd_size
        self._project = PackedLinear([stock.query_proj, stock.key_proj, stock.value_proj], "int8")
        self._position_queries, self._position_keys = (
            stock.transpose_for_scores(project(positions[None]), self._heads).mT
            for project in (stock.query_proj, stock.key_proj)
        )  # (heads, head size, positions)

    def forward(
        self, hidden: torch.Tensor, mask: torch.Tensor, *_: Any, relative_pos: Any, **__: Any
    ) -> tuple[torch.Tensor, None]:
        batch, length, _width = hidden.shape
        projected = self._project(hidden).view(batch, length, 3, self._heads, -1)
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # (batch, heads, length, head size)
        # Only the distances that occur in a text of this length are scored.
        near = slice(low := max(self._span - length, 0), self._span + length)
        index = (relative_pos + self._span).clamp(0, 2 * self._span - 1) - low
        index = index.expand(batch, self._heads, length, length)
        bias = (query @ self._position_keys[..., near]).gather(-1, index)
        bias += (key @ self._position_queries[..., near]).gather(-1, index.mT).mT
        scale = (3 * query.shape[-1]) ** -0.5
        bias = (bias * scale).masked_fill_(mask == 0, -1e9)
        mixed = torch.nn.functional.scaled_dot_product_attention(
            query, key, value, bias, scale=scale
        )
        return mixed.transpose(1, 2).flatten(2), None
