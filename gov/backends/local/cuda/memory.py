"""Shares out a GPU's free memory between the weights, one pass and the slot pool."""

import gc
from typing import Any

import torch

from gov.backends.local.setup import MOST_SLOTS, PASS_TOKENS
from gov.backends.local.source import Source
from gov.backends.local.storage import slot_bytes
from gov.errors import InputError

FEWEST_SLOTS = 1024  # a prompt and a reply; also what the check at load needs
_LIBRARIES = 2**29  # cuBLAS, compiled kernels and the embedder
_POOL_SHARE = 0.8  # of what is left over, so that the card's other users are not starved
_JOINED = ("q_proj.weight", "k_proj.weight", "v_proj.weight")


def free_bytes(device: torch.device) -> int:
    gc.collect()
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def fit(source: Source, dtype: torch.dtype, predictions: int, slots: int | None) -> int:
    """Return `slots`, or else as many as fit. With `slots=0`, only the weights must fit."""
    model, device = source.model, source.device
    needed = _weight_bytes(model, device, dtype)
    each = 0 if slots == 0 else slot_bytes(model.config, dtype)
    if each:
        # Joining these projections copies weights that are here already: the caller keeps them.
        joined = (p.nbytes for name, p in model.named_parameters() if name.endswith(_JOINED))
        needed = (needed or sum(joined)) + _pass_bytes(model.config, dtype, predictions)
    least, free = max(slots or 0, FEWEST_SLOTS), free_bytes(device)
    if (short := needed + least * each - free) > 0:
        pool = f" with pool_tokens={slots}" if slots else ""
        raise InputError(
            f"{source.name or 'the model'} does not fit on {device}{pool} by "
            f"{max(short / 1e9, 0.1):.1f} GB: {free / 1e9:.1f} GB are free"
        )
    if slots is not None:
        return slots
    return min(max(int((free - needed) * _POOL_SHARE) // each, least), MOST_SLOTS)


def _weight_bytes(model: Any, device: torch.device, dtype: torch.dtype) -> int:
    """Return the bytes that have yet to be put on the device."""
    if model.dtype != dtype:
        return sum(parameter.numel() * dtype.itemsize for parameter in model.parameters())
    return 0 if model.device == device else sum(p.nbytes for p in model.parameters())


def _pass_bytes(config: Any, dtype: torch.dtype, predictions: int) -> int:
    """Return an upper estimate of the bytes for the graphs and for one pass outside them."""
    inner = getattr(config, "intermediate_size", None) or 4 * config.hidden_size
    activations = PASS_TOKENS * (3 * inner + 12 * config.hidden_size) * dtype.itemsize
    logits = predictions * config.vocab_size * 24  # with the float32 steps towards the entropy
    return int(2 * (activations + logits) + _LIBRARIES)
