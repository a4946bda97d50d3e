"""Sentence embeddings from sentence-transformers."""

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from gov.backends import entailment, hub
from gov.backends.devices import choose_device
from gov.errors import InputError

_REMEMBERED = 8192  # texts


def as_embedder(source: Any, device: str = "auto") -> Callable[[list[str]], Any]:
    """Return a function from texts to vectors, given a model, its name or folder, or one such."""
    if isinstance(source, str):
        return _load(source, choose_device(device))
    if hasattr(source, "encode"):
        return functools.partial(source.encode, convert_to_tensor=True, show_progress_bar=False)
    if not callable(source):
        raise InputError(f"embedder must be a name, a model or a function, not {source!r:.60}")
    return source  # type: ignore[no-any-return]


class Embedder:
    """Remembers a model's latest vectors, since a search embeds a node's children repeatedly.

    The embedder and the entailment model are downloaded at once, but loaded only on first use.
    """

    def __init__(self, source: Any, device: str, entailment_model: str | None = None) -> None:
        self._source, self.device, self._entailment_model = source, device, entailment_model
        self._model: Callable[[list[str]], Any] | None = None
        self._known: dict[str, torch.Tensor] = {}
        if isinstance(source, str):
            _locate(source)  # downloaded or refused now, before any work is spent
        else:
            self._encoder()
        if entailment_model:
            entailment.locate(entailment_model)

    def load(self) -> Callable[[list[str]], Any]:
        """Load both models, which takes seconds, and return the embedder."""
        if self._entailment_model:
            entailment.load_entailment(self._entailment_model, self.device)
        return self._encoder()

    def _encoder(self) -> Callable[[list[str]], Any]:
        if self._model is None:
            self._model = as_embedder(self._source, self.device)
        return self._model

    def __call__(self, texts: list[str]) -> Any:
        encode = self._encoder()
        if encode is self._source:  # a function may be fitted anew to each batch, like TF-IDF
            return encode(texts)
        known = self._known = self._known if len(self._known) < _REMEMBERED else {}
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, torch.as_tensor(encode(new)).detach().clone(), strict=True))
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
    if device.type == "cpu" and hasattr(model[0], "auto_model"):
        from gov.backends.local.cpu.encoders import pack_encoder

        pack_encoder(model[0].auto_model)
    return with_graphs(model) if device.type == "cuda" else as_embedder(model)


def with_graphs(model: Any) -> Callable[[list[str]], Any]:
    """Return the model behind CUDA graphs, if they give the same vectors."""
    from gov.backends.local.cuda.encoder import GraphEncoder

    plain = as_embedder(model)
    with suppress(Exception):  # the plain call is right whatever went wrong, only slower
        if model[0].auto_model.config.model_type == "bert":
            encoder = GraphEncoder(model, plain)
            return encoder if encoder.agrees() else plain
    return plain
