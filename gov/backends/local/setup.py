"""What setting a model up for a device gives, and the steps that devices have in common."""

from dataclasses import dataclass
from typing import Any

import torch

from gov.backends.local.runner import Runner
from gov.errors import InputError

MOST_SLOTS = 2**17
PASS_TOKENS = 2048


@dataclass(frozen=True)
class Setup:
    path: str
    precision: str
    flat: Runner | None  # serves the first `reach` positions
    stock: Runner | None  # serves the rest
    reach: int = 0
    capacity: int = MOST_SLOTS
    tokens: int = PASS_TOKENS
    cheap_rows: int = 1  # a pass of this many tokens takes about twice the time of one token


def float_precision(model: Any, asked: str) -> str:
    if asked == "int8":
        raise InputError("int8 needs an x86 CPU with AVX2 and a Llama, Mistral or Qwen2 model")
    return str(model.dtype).removeprefix("torch.") if asked == "auto" else asked


def place(model: Any, device: torch.device, dtype: torch.dtype) -> None:
    moves = model.device != device  # one that is spread over devices already stays so
    if model.dtype != dtype:
        for parameter in model.parameters():  # not the buffers: rotary frequencies need float32
            parameter.data = parameter.data.to(device if moves else parameter.device, dtype)
    if moves:
        model.to(device)
