"""Embeds short texts with a CUDA graph: a small model costs more to launch than to run."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from gov.backends.local.cuda import graphs

_LENGTH, _BATCHES = 64, (32, 8)
_SAMPLES = [" Half of 48 is 24. ", "Anna is OLDER than Ben, so Ben is the youngest.", ""]


class GraphEncoder:
    """A BERT's mean token, at unit length. Batches that no graph has room for go to `plain`."""

    def __init__(self, model: Any, plain: Callable[[list[str]], Any]) -> None:
        self._bert, self._tokenizer, self._plain = (
            model[0].auto_model.eval(),
            model.tokenizer,
            plain,
        )
        self._longest = min(_LENGTH, model.max_seq_length)
        self._inputs = torch.ones(_BATCHES[0], 2, _LENGTH, dtype=torch.long, device=model.device)
        works = [partial(self._compute, self._inputs[:batch]) for batch in _BATCHES]
        self._replays = dict(zip(_BATCHES, graphs.capture(works, model.device), strict=True))
        self._turn = threading.Lock()  # reasoners share a loaded embedder

    def agrees(self) -> bool:
        """Return whether each graph gives the model's own vectors; it may pool in another way."""
        batches = [(_SAMPLES * batch)[: batch - 1] for batch in _BATCHES]
        return all(torch.allclose(self(texts), self._plain(texts), atol=1e-4) for texts in batches)

    @torch.inference_mode()
    def __call__(self, texts: list[str]) -> Any:
        with self._turn, torch.cuda.device_of(self._inputs):
            batch = min((size for size in _BATCHES if size >= len(texts) > 0), default=0)
            rows = self._tokenizer(texts, verbose=False)["input_ids"] if batch else []
            if not batch or max(map(len, rows)) > self._longest:
                return self._plain(texts)
            inputs = np.zeros((batch, 2, _LENGTH), np.int64)
            for index, ids in enumerate(rows):
                inputs[index, 0, : len(ids)], inputs[index, 1, : len(ids)] = ids, 1
            self._inputs[:batch].copy_(torch.from_numpy(inputs))
            return self._replays[batch]()[: len(texts)].clone()

    @torch.inference_mode()
    def _compute(self, inputs: torch.Tensor) -> torch.Tensor:
        ids, present = inputs[:, 0], inputs[:, 1].to(self._bert.dtype)
        # Given in full, because transformers asks the host whether a plain mask hides anything.
        mask = ((present - 1) * 1e4)[:, None, None].expand(-1, 1, _LENGTH, -1).contiguous()
        hidden = self._bert(input_ids=ids, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((hidden * present[..., None]).sum(1))
