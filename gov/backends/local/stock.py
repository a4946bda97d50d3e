"""Runs any causal model the ordinary way, a row at a time."""

import inspect
from array import array
from collections.abc import Sequence
from typing import Any

import torch

from gov.backends.local.runner import Runner
from gov.backends.local.scheduler import Span


class StockRunner(Runner):
    """A row keeps its cache from one pass to the next, and is otherwise computed whole."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._caches: dict[int, tuple[array[int], int, dict[str, Any]]] = {}  # by last slot
        takes_last = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._options = {"logits_to_keep": 1} if takes_last else {}

    def logits(self, spans: Sequence[Span]) -> torch.Tensor:
        earlier, self._caches = self._caches, {}
        rows = []
        for span in spans:
            if not span.predictions:
                continue
            known = span.end - 1
            owner, length, cache = earlier.pop(span.slots[known - 1], (span.ids, 0, {}))
            # Another row's cache serves too, unless its slot has been given to other tokens.
            if length != known or (owner is not span.ids and owner[:known] != span.ids[:known]):
                cache = {}
            ids = torch.tensor([span.ids[-1:] if cache else span.ids], device=self._model.device)
            output = self._model(input_ids=ids, use_cache=True, **cache, **self._options)
            # Its name differs between architectures and between versions of transformers.
            names = ("cache", "past_key_values", "cache_params")
            cache = {name: value for name, value in output.items() if name in names}
            self._caches[span.slots[-1]] = span.ids, span.end, cache
            rows.append(output.logits[0, -1])
        return torch.stack(rows) if rows else torch.empty(0, 0)
