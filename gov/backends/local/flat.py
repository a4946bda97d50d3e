"""Runs transformers' own model code on one flat batch of tokens from many branches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from gov.backends.local import attention
from gov.backends.local.runner import Runner
from gov.backends.local.scheduler import Span
from gov.backends.local.storage import SlotStorage

# Each is tested against stock transformers. Others can accept the flat batch and be wrong.
_SERVED = {"gemma3_text", "gpt2", "granite", "llama", "mistral", "phi3", "qwen2", "qwen3"}
FIXED_ROPE = {"default", "linear", "llama3", "yarn"}


def flat_reach(model: Any) -> int:
    """Return how many positions the flat batch serves for this model: 0 if it is not known to."""
    config = model.config
    if (
        config.model_type not in _SERVED
        or not type(model).__module__.startswith("transformers.models.")
        or getattr(config, "quantization_config", None)
        or getattr(config, "attn_logit_softcapping", None)
        or getattr(config, "use_bidirectional_attention", False)
        or len({parameter.device for parameter in model.parameters()}) > 1
    ):
        return 0
    reach: int = config.max_position_embeddings
    rope = getattr(config, "rope_parameters", None) or {}
    for rule in [rule for rule in rope.values() if isinstance(rule, dict)] or [rope]:
        if rule.get("rope_type", "default") not in FIXED_ROPE:
            # Beyond this, frequencies follow the batch's longest row and corrupt the others.
            reach = min(reach, rule.get("original_max_position_embeddings", reach))
    return reach


class FlatRunner(Runner):
    def __init__(self, model: Any, storage: SlotStorage, compiled: bool) -> None:
        self._model, self._storage, self._compiled = model, storage, compiled
        model.config._attn_implementation = attention.NAME

    def logits(self, spans: Sequence[Span]) -> torch.Tensor:
        device = self._storage.device
        flat = attention.FlatPass(spans, self._storage, self._compiled)
        ends = np.cumsum([span.end - span.start for span in spans])
        kept = [
            i for s, end in zip(spans, ends, strict=True) for i in range(end - s.predictions, end)
        ]
        ids = np.concatenate([span.new_ids for span in spans])
        output = self._model(
            input_ids=torch.from_numpy(ids).to(device, torch.long)[None],
            position_ids=torch.from_numpy(flat.lengths - 1).to(device)[None],
            logits_to_keep=torch.tensor(kept or [0], device=device),
            use_cache=False,
            flat_pass=flat,
        )
        logits: torch.Tensor = output.logits[0, : len(kept)]
        return logits
