"""Finds a model, its tokenizer and its device."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from gov.backends import hub
from gov.backends.devices import choose_device
from gov.backends.tokenizer import UNSTATED_CONTEXT, end_ids
from gov.errors import InputError


@dataclass(frozen=True)
class Source:
    """A model that the engine may change freely. It has not been moved to `device` yet."""

    model: Any
    tokenizer: Any
    name: str
    revision: str
    device: torch.device

    @property
    def context(self) -> int:
        config = self.model.config.get_text_config()
        return getattr(config, "max_position_embeddings", None) or UNSTATED_CONTEXT

    @property
    def end_ids(self) -> set[int]:
        homes = getattr(self.model, "generation_config", None), self.model.config, self.tokenizer
        return end_ids(getattr(home, "eos_token_id", None) for home in homes)


def open_source(model: Any, tokenizer: Any, device_name: str) -> Source:
    if isinstance(model, str):
        name, device = model, choose_device(device_name)
        folder = hub.locate(name)
        model, revision = load_model(str(folder)), hub.revision(name, folder)
    else:
        name, revision = model.name_or_path, ""  # its weights may have been changed
        device = model.device if device_name == "auto" else choose_device(device_name)
        model, folder = twin(model), None
    if tokenizer is None and not name:
        raise InputError("this model does not name its tokenizer: pass tokenizer=")
    if tokenizer is None:
        tokenizer = hub.load(
            AutoTokenizer.from_pretrained, folder or hub.locate(name, weights=False)
        )
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # what missing files load as
            raise InputError(f"{name} has no tokenizer files")
    return Source(model.eval(), tokenizer, name, revision, device)


def load_model(name: str) -> Any:
    """Load a model from safetensors alone, because the other formats are pickles."""
    loader = AutoModelForCausalLM.from_pretrained
    return hub.load(loader, hub.locate(name), dtype="auto", use_safetensors=True)


def twin(model: Any) -> Any:
    """Return a copy whose modules can be changed freely, on the same weights in memory."""
    shared = {
        id(p): torch.nn.Parameter(p.data, False) if type(p) is torch.nn.Parameter else p
        for p in model.parameters()
    }
    return copy.deepcopy(model, shared)
