"""Turns a transformers model into its tuned CPU form."""

from typing import Any

import numba
import torch

from gov.backends.local.cpu.layer import FusedLayer, can_fuse
from gov.backends.local.cpu.linear import PackedLinear, can_pack, operand_types


def supports_int8(model: Any) -> bool:
    return operand_types("int8") is not None and can_fuse(model)


def match_threads() -> None:
    """Give the kernels as many threads as torch has. The setting is per calling thread."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(threads)  # numba's first use resets the OpenMP pool that both share


def pack(model: Any, precision: str) -> None:
    """Pack the linear layers, in place. Everything between them then runs in float32."""
    match_threads()
    if can_fuse(model):
        layers = model.base_model.layers
        for index, layer in enumerate(layers):
            layers[index] = FusedLayer(layer, precision)
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if can_pack(child):
                setattr(parent, name, PackedLinear([child], precision))
    table = model.get_input_embeddings()
    for parameter in model.parameters():
        # Copies, so that the checkpoint's mapping is let go. The large table stays narrow.
        dtype = parameter.dtype if parameter is table.weight else torch.float32
        parameter.data = parameter.data.to(dtype, copy=True)
    table.register_forward_hook(lambda _module, _inputs, output: output.float())
