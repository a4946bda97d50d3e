"""The tensors behind the slots."""

from typing import Any

import numpy as np
import torch

PAGE = 256  # slots; a layer holds a whole number of pages


class SlotStorage:
    """Keys and values for every layer, made when a layer first shows its shape."""

    def __init__(self, capacity: int, dtype: torch.dtype, device: torch.device) -> None:
        self.capacity, self.dtype, self.device = capacity, dtype, device
        self._layers: dict[int, torch.Tensor] = {}

    def layer(self, index: int, heads: int, size: int) -> torch.Tensor:
        """Return (kv heads, slots, key and value, head size). The CPU's kernel repages it."""
        if index not in self._layers:
            slots = self.capacity + -self.capacity % PAGE
            self._layers[index] = self._allocate(heads, slots, 2, size)
        return self._layers[index]

    def store(self, index: int, slots: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> Any:
        """Write k and v, both (tokens, kv heads, head size), and give the layer."""
        cache = self.layer(index, *k.shape[1:])
        cache[:, slots] = torch.stack([k, v], 2).transpose(0, 1).to(cache.dtype)
        return cache

    def _allocate(self, *shape: int) -> torch.Tensor:
        if self.device.type != "cpu":
            return torch.empty(shape, dtype=self.dtype, device=self.device)
        from gov.backends.local.cpu.simd import aligned

        # numpy asks for huge pages and torch does not; scattered slots need them.
        words = aligned(shape, np.dtype(f"int{8 * self.dtype.itemsize}"))
        return torch.from_numpy(words).view(self.dtype)


def head_shape(config: Any) -> tuple[int, int, int]:
    """Query heads, kv heads and their size."""
    heads = config.num_attention_heads
    size = getattr(config, "head_dim", None) or config.hidden_size // heads
    return heads, getattr(config, "num_key_value_heads", None) or heads, size


def slot_bytes(config: Any, dtype: torch.dtype) -> int:
    _, heads, size = head_shape(config)
    return int(2 * config.num_hidden_layers * heads * size * dtype.itemsize)
