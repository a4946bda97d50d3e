"""Runs any causal model the ordinary way, a row at a time."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch

from gov.backends.local.runner import Runner
from gov.backends.local.scheduler import Span


class StockRunner(Runner):
    """A row keeps its cache from one pass to the next, and is otherwise computed whole."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._caches: dict[bytes, dict[str, Any]] = {}
        takes_last = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._options = {"logits_to_keep": 1} if takes_last else {}

    def logits(self, spans: Sequence[Span]) -> torch.Tensor:
        earlier, self._caches = self._caches, {}
        rows = []
        for span in spans:
            if not span.predictions:
                continue
            cache = earlier.pop(span.ids[:-1].tobytes(), {})
            ids = torch.tensor([span.ids[-1:] if cache else span.ids], device=self._model.device)
            output = self._model(input_ids=ids, use_cache=True, **cache, **self._options)
            # Its name differs between architectures and between versions of transformers.
            names = ("cache", "past_key_values", "cache_params")
            self._caches[span.ids.tobytes()] = {k: v for k, v in output.items() if k in names}
            rows.append(output.logits[0, -1])
        return torch.stack(rows) if rows else torch.empty(0, 0)
