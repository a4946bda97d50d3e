"""Chooses the torch device."""

import torch

from gov.errors import InputError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        count = torch.cuda.device_count()
        raise InputError(f"device {name} was asked for, but torch sees {count or 'no'} CUDA GPUs")
    if device.type == "cuda" and device.index is None:  # so that it equals its tensors' device
        return torch.device("cuda", torch.cuda.current_device())
    return device
