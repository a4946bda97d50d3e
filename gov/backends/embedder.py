"""Sentence embeddings from sentence-transformers."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from gov.backends import hub
from gov.backends.devices import choose_device
from gov.errors import InputError


def as_embedder(source: Any, device: str = "auto") -> Callable[[list[str]], Any]:
    """`source` is a model's name or folder, a loaded model, or a function from texts to vectors."""
    model = _load(source, choose_device(device)) if isinstance(source, str) else source
    if hasattr(model, "encode"):
        return functools.partial(model.encode, convert_to_tensor=True, show_progress_bar=False)
    if not callable(model):
        raise InputError(f"embedder must be a name, a model or a function, not {source!r:.60}")
    return model  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=2)
def _load(name: str, device: torch.device) -> Any:
    from sentence_transformers import SentenceTransformer

    full_name = name if "/" in name or Path(name).is_dir() else f"sentence-transformers/{name}"
    options = {"use_safetensors": True}
    return hub.load(
        SentenceTransformer, hub.locate(full_name), device=str(device), model_kwargs=options
    )
