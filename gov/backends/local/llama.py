"""What the CPU's and the GPU's fused layers ask of a model that is shaped like Llama."""

from collections.abc import Collection
from typing import Any

import torch


def is_plain_linear(module: torch.nn.Module) -> bool:
    """Return whether it is a bare `Linear`, with no adapter, quantisation or hook."""
    return type(module) is torch.nn.Linear and not _hooked(module)


def plain_layers(model: Any, kinds: Collection[str]) -> bool:
    """Return whether fused layers, which skip adapters and hooks, can replace the model's."""
    if model.config.model_type not in kinds or model.config.hidden_act != "silu":
        return False
    return all(
        is_plain_linear(module) if name.endswith("_proj") else not _hooked(module)
        for name, module in model.base_model.layers.named_modules()
    )


def window_of(attention: Any) -> int | None:
    config = attention.config
    everywhere = config.sliding_window if config.model_type == "mistral" else None
    return getattr(attention, "sliding_window", everywhere)


def _hooked(module: torch.nn.Module) -> bool:
    """transformers' own hooks only record outputs, once a caller has asked for any."""
    hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
    homes = {getattr(hook, "__module__", "") for hook in hooks}
    return bool(homes - {"transformers.utils.output_capturing"})
