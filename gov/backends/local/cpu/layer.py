"""A Llama-shaped decoder layer as four packed products, with the small operations compiled."""

from typing import Any

import numpy as np
import torch
from numba import prange

from gov.backends.local.cpu.linear import ROTATION, PackedLinear, as_array, can_pack
from gov.backends.local.cpu.simd import (
    LANES,
    exp,
    kernel,
    load,
    parallel_kernel,
    splat,
    store,
    total,
)
from gov.backends.local.cpu.threads import kernel_threads
from gov.backends.local.llama import plain_layers, window_of

_SHAPED_LIKE_LLAMA = {"llama", "mistral", "qwen2"}


@kernel
def _normalise(x: Any, weight: Any, epsilon: float) -> Any:
    out, width = np.empty_like(x), x.shape[1]
    for row in range(0, x.size, width):
        squares = splat(0)
        for i in range(row, row + width, LANES):
            squares = squares + load(x, i) * load(x, i)
        scale = splat(1 / np.sqrt(total(squares) / width + epsilon))
        for i in range(0, width, LANES):
            store(out, row + i, load(x, row + i) * scale * load(weight, i))
    return out


@kernel
def _rotate(qkv: Any, heads: int, cos: Any, sin: Any) -> None:
    """Rotary positions, in place, on the first `heads` of qkv (tokens, all heads, size)."""
    tokens, every, size = qkv.shape
    for token in range(tokens):
        for head in range(heads):
            for i in range(0, size // 2, LANES):
                at = (token * every + head) * size + i
                a, b = load(qkv, at), load(qkv, at + size // 2)
                c, s = load(cos, token * size + i), load(sin, token * size + i)
                store(qkv, at, a * c - b * s)
                store(qkv, at + size // 2, b * c + a * s)


@parallel_kernel
def _gate(both: Any) -> Any:
    """silu(gate) * up, from the two side by side."""
    tokens, width = both.shape[0], both.shape[1] // 2
    out = np.empty((tokens, width), np.float32)
    for token in prange(tokens):
        for i in range(0, width, LANES):
            gate, up = load(both, 2 * token * width + i), load(both, (2 * token + 1) * width + i)
            store(out, token * width + i, gate * up / (splat(1) + exp(splat(0) - gate)))
    return out


def can_fuse(model: Any) -> bool:
    if not plain_layers(model, _SHAPED_LIKE_LLAMA):
        return False
    layers = model.base_model.layers
    linears = [m for name, m in layers.named_modules() if name.endswith("_proj")]
    return layers[0].self_attn.head_dim % (2 * LANES) == 0 and all(
        can_pack(linear) and linear.out_features % ROTATION == 0 for linear in linears
    )


class FusedLayer(torch.nn.Module):
    """Stands in for a transformers decoder layer inside its own model."""

    def __init__(self, layer: Any, precision: str) -> None:
        super().__init__()
        attention, mlp = layer.self_attn, layer.mlp
        config = attention.config
        self.index, self.size = attention.layer_idx, attention.head_dim
        self.scaling, self.window = attention.scaling, window_of(attention)
        self.heads, self.kv_heads = config.num_attention_heads, config.num_key_value_heads
        self.norms = [
            (as_array(norm.weight.float().clone()), norm.variance_epsilon)
            for norm in (layer.input_layernorm, layer.post_attention_layernorm)
        ]
        groups = (
            [attention.q_proj, attention.k_proj, attention.v_proj],
            [attention.o_proj],
            [mlp.gate_proj, mlp.up_proj],
            [mlp.down_proj],
        )
        self.products = [PackedLinear(group, precision).product for group in groups]

    @kernel_threads()
    def forward(
        self, hidden_states: torch.Tensor, *, position_embeddings: Any, flat_pass: Any, **_: Any
    ) -> torch.Tensor:
        project, output, expand, contract = self.products
        x = hidden_states.numpy()[0]
        qkv = project(_normalise(x, *self.norms[0])).reshape(len(x), -1, self.size)
        keys, values = self.heads, self.heads + self.kv_heads
        _rotate(qkv, values, position_embeddings[0].numpy(), position_embeddings[1].numpy())
        q, k, v = qkv[:, :keys], qkv[:, keys:values], qkv[:, values:]
        attended = flat_pass.attend_arrays(self.index, q, k, v, self.scaling, self.window)
        x = x + output(attended.reshape(len(x), -1))
        x += contract(_gate(expand(_normalise(x, *self.norms[1]))))
        return torch.from_numpy(x[None])
