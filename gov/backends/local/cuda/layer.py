"""A Llama-shaped decoder layer in eleven launches: five products and six small kernels."""

# Triton gives a kernel's annotations a meaning of its own.
# mypy: disable-error-code="no-untyped-def"

from typing import Any

import torch
import triton
import triton.language as tl
from torch.nn.functional import linear, rms_norm

from gov.backends.local.cuda.attention import TiledPass
from gov.backends.local.llama import plain_layers, window_of

_SHAPED_LIKE_LLAMA = {"llama", "mistral", "qwen2", "qwen3"}
_BLOCK = 2048  # elements for one program


def can_fuse(model: Any) -> bool:
    plain = plain_layers(model, _SHAPED_LIKE_LLAMA)
    return plain and model.base_model.layers[0].self_attn.head_dim in (16, 32, 64, 128, 256)


class FusedLayer(torch.nn.Module):
    """Stands in for a transformers decoder layer, which goes on working on the same memory."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer, attention = layer, layer.self_attn
        config = attention.config
        self.heads, self.kv_heads = config.num_attention_heads, config.num_key_value_heads
        self.window = window_of(attention)
        sides = attention.q_proj, attention.k_proj, attention.v_proj
        self.weight = _join([side.weight for side in sides])
        self.bias = None if sides[0].bias is None else _join([side.bias for side in sides])
        self.head_norms, self.epsilon = None, config.rms_norm_eps
        if hasattr(attention, "q_norm"):
            self.head_norms = _join([attention.q_norm.weight, attention.k_norm.weight])

    def forward(
        self, hidden_states: Any, *, position_embeddings: Any, flat_pass: TiledPass, **_: Any
    ) -> Any:
        """Adds to `hidden_states` in place."""
        layer, x = self.layer, hidden_states[0]
        attention, mlp = layer.self_attn, layer.mlp
        qkv = linear(_normalise(x, layer.input_layernorm), self.weight, self.bias)
        size, norms = attention.head_dim, self.head_norms
        cache = flat_pass.storage.layer(attention.layer_idx, self.kv_heads, size)
        q, rows = x.new_empty(len(x), self.heads, size), _BLOCK // size
        cos, sin = (table.contiguous() for table in position_embeddings)
        _rotate_and_store[(triton.cdiv(qkv.numel(), _BLOCK),)](
            qkv, cos, sin, qkv if norms is None else norms, flat_pass.layout.own, q, cache,
            len(x), cache.stride(0), self.epsilon,
            HEADS=self.heads, KV_HEADS=self.kv_heads, SIZE=size, ROWS=rows,
            NORMED=norms is not None,
        )  # fmt: skip
        attended = flat_pass.read(cache, q, attention.scaling, self.window)
        _add_product(x, attended.flatten(1), attention.o_proj)
        normed = _normalise(x, layer.post_attention_layernorm)
        gate, up = mlp.gate_proj(normed), mlp.up_proj(normed)
        gated = torch.empty_like(up)
        _gate[(triton.cdiv(up.numel(), _BLOCK),)](gate, up, gated, up.numel(), BLOCK=_BLOCK)
        _add_product(x, gated, mlp.down_proj)
        return hidden_states


def _join(parameters: list[Any]) -> torch.Tensor:
    """Join parameters into one tensor, of which they become views, so none is held twice."""
    whole = torch.cat([parameter.data for parameter in parameters])
    for parameter, part in zip(parameters, whole.split(list(map(len, parameters))), strict=True):
        parameter.data = part
    return whole


def _normalise(x: torch.Tensor, norm: Any) -> torch.Tensor:
    return rms_norm(x, x.shape[1:], norm.weight, norm.variance_epsilon)


def _add_product(x: torch.Tensor, inputs: torch.Tensor, projection: Any) -> None:
    x.addmm_(inputs, projection.weight.T)  # the product's own kernel adds the residual
    if projection.bias is not None:
        x += projection.bias


@triton.jit(do_not_specialize=["tokens"])
def _rotate_and_store(
    qkv, cos, sin, norms, own, q, cache, tokens, head_stride, epsilon,
    HEADS: tl.constexpr, KV_HEADS: tl.constexpr, SIZE: tl.constexpr, NORMED: tl.constexpr,
    ROWS: tl.constexpr,
):  # fmt: skip
    """Give queries and keys their positions. Queries go to q; keys and values to their slots."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    token, head = row // (HEADS + 2 * KV_HEADS), row % (HEADS + 2 * KV_HEADS)
    live, is_query, is_value = token < tokens, head < HEADS, head >= HEADS + KV_HEADS
    low = tl.arange(0, SIZE // 2)[None, :]
    high = low + SIZE // 2
    a = tl.load(qkv + row * SIZE + low, live, 0.0).to(tl.float32)
    b = tl.load(qkv + row * SIZE + high, live, 0.0).to(tl.float32)
    x, y = a, b
    if NORMED:
        scale = tl.rsqrt(tl.sum(a * a + b * b, 1) / SIZE + epsilon)[:, None]
        weights = norms + tl.where(is_query, 0, 1) * SIZE
        x = a * scale * tl.load(weights + low).to(tl.float32)
        y = b * scale * tl.load(weights + high).to(tl.float32)
    c = tl.load(cos + token * SIZE + low, live, 0.0).to(tl.float32)
    s = tl.load(sin + token * SIZE + low, live, 0.0).to(tl.float32)
    a, b = tl.where(is_value, a, x * c - y * s), tl.where(is_value, b, y * c + x * s)

    query = q + (token * HEADS + head) * SIZE
    tl.store(query + low, a, live & is_query)
    tl.store(query + high, b, live & is_query)
    stored = tl.maximum(head - HEADS, 0).to(tl.int64)
    slot = tl.load(own + token, live, 0).to(tl.int64)
    home = cache + stored % KV_HEADS * head_stride + (2 * slot + stored // KV_HEADS) * SIZE
    tl.store(home + low, a, live & (head >= HEADS))
    tl.store(home + high, b, live & (head >= HEADS))


@triton.jit
def _gate(gate, up, out, count, BLOCK: tl.constexpr):
    """silu(gate) * up"""
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(gate + at, at < count, 0.0).to(tl.float32)
    u = tl.load(up + at, at < count, 0.0).to(tl.float32)
    tl.store(out + at, g * tl.sigmoid(g) * u, at < count)
