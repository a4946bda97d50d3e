"""Turns a transformers model into its tuned CPU form."""

from typing import Any

import numpy as np
import torch

from gov.backends.local.cpu.layer import FusedLayer, can_fuse
from gov.backends.local.cpu.linear import PackedLinear, can_pack, operand_types
from gov.backends.local.cpu.threads import kernel_threads


def supports_int8(model: Any) -> bool:
    return operand_types("int8") is not None and can_fuse(model)


def cheap_rows(precision: str) -> int:
    """Return how many rows this processor's kernel multiplies in about twice the time of one."""
    return 12 if operand_types(precision) in {("int8", "uint8"), ("uint16", "uint16")} else 4


@kernel_threads()
def pack(model: Any, precision: str) -> None:
    """Pack the linear layers, in place. Everything between them then runs in float32."""
    # After freeing a block this large, glibc keeps twice as much for reuse. Otherwise it hands a
    # long pass's activations back to the system in every layer, and faults them in again.
    np.empty(31 * 2**20, np.uint8)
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
