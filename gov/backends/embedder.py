"""Sentence embeddings from sentence-transformers."""

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from gov.backends import hub
from gov.backends.devices import choose_device
from gov.errors import InputError

_REMEMBERED = 8192  # texts


def as_embedder(source: Any, device: str = "auto") -> Callable[[list[str]], Any]:
    """`source` is a model's name or folder, a loaded model, or a function from texts to vectors."""
    if isinstance(source, str):
        return _load(source, choose_device(device))
    if hasattr(source, "encode"):
        return functools.partial(source.encode, convert_to_tensor=True, show_progress_bar=False)
    if not callable(source):
        raise InputError(f"embedder must be a name, a model or a function, not {source!r:.60}")
    return source  # type: ignore[no-any-return]


class Embedder:
    """Loads on first use, which takes seconds, and remembers a model's latest vectors.

    A search asks about a node's children and ancestors each time that it widens the node.
    """

    def __init__(self, source: Any, device: str) -> None:
        self._source, self._device = source, device
        self._model: Callable[[list[str]], Any] | None = None
        self._known: dict[str, torch.Tensor] = {}
        if isinstance(source, str):
            _locate(source)  # downloaded or refused now, before any work is spent
        else:
            self.load()

    def load(self) -> Callable[[list[str]], Any]:
        if self._model is None:
            self._model = as_embedder(self._source, self._device)
        return self._model

    def __call__(self, texts: list[str]) -> Any:
        if self.load() is self._source:  # a function may be fitted anew to each batch, like TF-IDF
            return self._source(texts)
        known = self._known = self._known if len(self._known) < _REMEMBERED else {}
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, torch.as_tensor(self.load()(new)).detach().clone(), strict=True))
        return torch.stack([known[text] for text in texts])


@functools.lru_cache(maxsize=2)
def _locate(name: str) -> Path:
    short = "/" not in name and not Path(name).is_dir()
    return hub.locate(f"sentence-transformers/{name}" if short else name)


@functools.lru_cache(maxsize=2)
def _load(name: str, device: torch.device) -> Callable[[list[str]], Any]:
    from sentence_transformers import SentenceTransformer

    options = {"use_safetensors": True}
    model = hub.load(SentenceTransformer, _locate(name), device=str(device), model_kwargs=options)
    return with_graphs(model) if device.type == "cuda" else as_embedder(model)


def with_graphs(model: Any) -> Callable[[list[str]], Any]:
    """The model behind CUDA graphs, if they give the same vectors."""
    from gov.backends.local.cuda.encoder import GraphEncoder

    plain = as_embedder(model)
    with suppress(Exception):  # the plain call is right whatever went wrong, only slower
        if model[0].auto_model.config.model_type == "bert":
            encoder = GraphEncoder(model, plain)
            return encoder if encoder.agrees() else plain
    return plain
