"""Runs a pass padded to one of a few sizes, each a CUDA graph that ends in the entropy."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from gov.backends.local import attention
from gov.backends.local.cuda import graphs
from gov.backends.local.cuda.attention import TiledPass, tile_tokens
from gov.backends.local.cuda.entropy import tabulate
from gov.backends.local.cuda.layer import FusedLayer, can_fuse
from gov.backends.local.cuda.tiles import Layout, lay_out
from gov.backends.local.entropy import distributions
from gov.backends.local.flat import FIXED_ROPE
from gov.backends.local.runner import Runner
from gov.backends.local.scheduler import Span
from gov.backends.local.source import twin
from gov.backends.local.storage import SlotStorage, head_shape
from gov.backends.sampling import Distribution

_WORDS = 2**22  # room for the layout of a replayed pass: about a million keys
_ALIGNMENT = 8  # tokens; Triton would compile again for views that are aligned differently


class GraphRunner(Runner):
    """A pass that no graph has room for runs the same kernels, launched one by one.

    `model` stays a working stock model. The last slot of `storage` takes the padding's writes.
    """

    def __init__(
        self, model: Any, storage: SlotStorage, sizes: Sequence[int], predictions: int
    ) -> None:
        self._model, self._storage = _tuned(model), storage
        self._sizes, self._predictions = sorted(sizes), predictions
        heads, kv_heads, _ = head_shape(model.config)
        self._tile = tile_tokens(heads // kv_heads)
        # All zeros is a valid pass of any size, which writes only to a slot that is not in use yet.
        self._words = torch.zeros(_WORDS, dtype=torch.int32, device=storage.device)
        falling = self._sizes[::-1]
        works = [partial(self._compute, self._words, n, min(n, predictions)) for n in falling]
        self._replays = dict(zip(falling, graphs.capture(works, storage.device), strict=True))

    def logits(self, spans: Sequence[Span]) -> torch.Tensor:
        return self._run(spans)[0].clone()

    def predict(self, spans: Sequence[Span]) -> list[Distribution]:
        return distributions(self._run(spans)[1])

    @torch.inference_mode()
    def _run(self, spans: Sequence[Span]) -> tuple[torch.Tensor, torch.Tensor]:
        tokens = sum([span.end - span.start for span in spans])
        wanted = sum([span.predictions for span in spans])
        size = next((n for n in self._sizes if n >= tokens), tokens + -tokens % _ALIGNMENT)
        words = torch.from_numpy(lay_out(spans, size, self._tile, self._storage.capacity - 1))
        with torch.cuda.device_of(self._words):  # Triton launches on the current device
            if size in self._replays and wanted <= self._predictions and len(words) <= _WORDS:
                self._words[: len(words)].copy_(words)
                logits, table = self._replays[size]()
            else:
                logits, table = self._compute(words.to(self._words.device), size, max(wanted, 1))
        return logits[:wanted], table[:wanted]

    @torch.inference_mode()
    def _compute(self, words: Any, size: int, kept: int) -> tuple[torch.Tensor, torch.Tensor]:
        layout = Layout.of(words, size)
        logits = self._model(
            # Given ids, GPT-2 would look at them on the host, for padding to warn about.
            inputs_embeds=self._model.get_input_embeddings()(layout.ids[None].long()),
            position_ids=layout.positions[None].long(),
            logits_to_keep=layout.kept[:kept].long(),
            use_cache=False,
            flat_pass=TiledPass(layout, self._storage),
        ).logits[0]
        return logits, tabulate(logits)


def _tuned(model: Any) -> Any:
    fused = [FusedLayer(layer) for layer in model.base_model.layers] if can_fuse(model) else []
    model = twin(model)
    model.config._attn_implementation = attention.NAME
    if fused:
        model.base_model.layers = torch.nn.ModuleList(fused)
    rotary: Any = getattr(model.base_model, "rotary_emb", None)
    if isinstance(kind := getattr(rotary, "rope_type", None), str) and kind not in FIXED_ROPE:
        # These ask the host for the largest position. Within the reach, the answer changes nothing.
        rotary.rope_type, rotary.inv_freq = "default", rotary.original_inv_freq
    return model
