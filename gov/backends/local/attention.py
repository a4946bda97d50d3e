"""Attention for one flat batch of tokens, each over its own list of slots."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface

from gov.backends.local.scheduler import Span
from gov.backends.local.storage import SlotStorage

NAME = "gov_slots"
NO_WINDOW = 2**31 - 1


def slot_table(spans: Sequence[Span]) -> np.ndarray:
    """Every span's slots, end to end: the index that an attention kernel reads."""
    parts = [part for span in spans for part in (span.slots, span.guessed_slots)]
    return np.frombuffer(b"".join(parts), np.int32)


class FlatPass:
    """Token t sees the `lengths[t]` slots from `slots[starts[t]]` on, the last being its own."""

    def __init__(self, spans: Sequence[Span], storage: SlotStorage, compiled: bool) -> None:
        self._storage, self._compiled = storage, compiled
        self.slots = slot_table(spans)
        sizes = np.array([span.end for span in spans])
        self.starts = np.repeat(sizes.cumsum() - sizes, sizes - [span.start for span in spans])
        self.lengths = np.concatenate([np.arange(s.start, s.end) + 1 for s in spans])
        own = self.slots[self.starts + self.lengths - 1]
        self.own = torch.from_numpy(own).to(storage.device, torch.long)

    def attend(
        self, layer: int, q: Any, k: Any, v: Any, scaling: float, window: int | None
    ) -> torch.Tensor:
        """Store k and v, then attend q. All are (tokens, heads, head size)."""
        if self._compiled and q.shape[-1] % 16 == 0:
            from gov.backends.local.cpu.threads import kernel_threads

            with kernel_threads():
                arrays = [side.float().contiguous().numpy() for side in (q, k, v)]
                attended = self.attend_arrays(layer, *arrays, scaling, window)
            return torch.from_numpy(attended).to(q.dtype)
        cache = self._storage.store(layer, self.own, k, v)
        used, distances = self._tree
        keys, values = cache[:, used].to(q.dtype).unbind(2)
        mask = (distances >= 0) & (distances < (window or NO_WINDOW))
        return torch.nn.functional.scaled_dot_product_attention(
            q.transpose(0, 1)[None], keys[None], values[None], mask, scale=scaling, enable_gqa=True
        )[0].transpose(0, 1)

    def attend_arrays(self, layer: int, *inputs: Any) -> np.ndarray:
        """Do `attend` for float32 arrays, in the compiled kernel."""
        from gov.backends.local.cpu.attention import attend
        from gov.backends.local.cpu.linear import as_array

        q, k, v, scaling, window = inputs
        cache = as_array(self._storage.layer(layer, *k.shape[1:]))
        layout = self.slots, self.starts, self.lengths
        out: np.ndarray = attend(q, k, v, cache, layout, scaling, window or NO_WINDOW)
        return out

    @cached_property
    def _tree(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The slots in use, and how far behind each token each lies; negative if unseen."""
        used, columns = np.unique(self.slots, return_inverse=True)
        distances = np.full((len(self.starts), len(used)), -1, np.int32)
        for token, (start, length) in enumerate(zip(self.starts, self.lengths, strict=True)):
            distances[token, columns[start : start + length]] = np.arange(length)[::-1]
        device = self._storage.device
        return torch.from_numpy(used).to(device, torch.long), torch.from_numpy(distances).to(device)


def _attention(
    module: Any, q: Any, k: Any, v: Any, _mask: None, *, flat_pass: FlatPass, **options: Any
) -> tuple[torch.Tensor, None]:
    scaling = options.get("scaling") or q.shape[-1] ** -0.5
    q, k, v = (side[0].transpose(0, 1) for side in (q, k, v))
    window = options.get("sliding_window")
    return flat_pass.attend(module.layer_idx, q, k, v, scaling, window)[None].contiguous(), None


AttentionInterface.register(NAME, _attention)
