"""Loads a model, and sets the engine up for it and for this machine."""

import copy
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from gov.backends import hub
from gov.backends.codec import TokenizerCodec
from gov.backends.devices import choose_device
from gov.backends.local.engine import Engine
from gov.backends.local.flat import FlatRunner, flat_reach
from gov.backends.local.options import EngineOptions
from gov.backends.local.scheduler import Limits, Scheduler
from gov.backends.local.stock import StockRunner
from gov.backends.local.storage import SlotStorage, slot_bytes
from gov.errors import InputError

_CPU_POOL_BYTES = 3.5 * 2**30
_MOST_SLOTS = 2**17
_STOCK_ROWS = 8  # each keeps a whole cache of its own
_UNSTATED_CONTEXT = 8192


def build_engine(
    model: Any, options: EngineOptions, *, tokenizer: Any = None, int8_revision: str | None = None
) -> Engine:
    """`model` is a hub id, a folder, or a loaded model, which is left as it was.

    `int8_revision` is the revision that passed the int8 fidelity check, if one has.
    """
    if isinstance(model, str):
        name, device = model, choose_device(options.device)
        folder = hub.locate(name)
        model, revision = load_model(str(folder)), hub.revision(name, folder)
    else:
        name, revision = model.name_or_path, ""  # its weights may have been changed
        device = model.device if options.device == "auto" else choose_device(options.device)
        model, folder = _twin(model), None
    if tokenizer is None and not name:
        raise InputError("this model does not name its tokenizer: pass tokenizer=")
    if tokenizer is None:
        tokenizer = hub.load(
            AutoTokenizer.from_pretrained, folder or hub.locate(name, weights=False)
        )
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # what missing files load as
            raise InputError(f"{name} has no tokenizer files")
    if model.device != device:
        model.to(device)
    model.eval()

    config = model.config.get_text_config()
    context = getattr(config, "max_position_embeddings", None) or _UNSTATED_CONTEXT
    reach = flat_reach(model)
    precision = _choose_precision(
        model, options.precision, reach, bool(revision) and revision == int8_revision
    )
    dtype = torch.bfloat16 if precision == "int8" else getattr(torch, precision)
    on_cpu = device.type == "cpu"
    packed = reach and on_cpu and precision != "float32"
    if not packed and model.dtype != dtype:
        for parameter in model.parameters():  # not the buffers: rotary frequencies need float32
            parameter.data = parameter.data.to(dtype)
    stock = StockRunner(_twin(model)) if reach < context else None
    if packed:
        from gov.backends.local.cpu.packing import pack

        pack(model, precision)
    capacity = options.pool_tokens or (_pool_size(config, dtype, device) if reach else _MOST_SLOTS)
    flat = FlatRunner(model, SlotStorage(capacity, dtype, device), on_cpu) if reach else None
    limits = Limits(
        rows=options.rows if reach else min(options.rows, _STOCK_ROWS),
        tokens=256 if on_cpu and reach else 2048,
        spare=0 if not options.speculate or precision == "float32" else 12 if on_cpu else 64,
        reach=reach,
    )
    identity = {
        "model": name,
        "revision": revision,
        "device": device.type,
        "precision": precision,
        "path": "flat" if reach else "stock",
    }
    codec = TokenizerCodec(tokenizer, min(context, capacity), _end_ids(model, tokenizer))
    return Engine(codec, Scheduler(capacity, limits), (flat, stock), identity)


def load_model(name: str) -> Any:
    """Only safetensors are read, because other formats are pickles."""
    loader = AutoModelForCausalLM.from_pretrained
    return hub.load(loader, hub.locate(name), dtype="auto", use_safetensors=True)


def _twin(model: Any) -> Any:
    """A copy whose modules can be changed freely, on the same weights in memory."""
    shared = {
        id(p): torch.nn.Parameter(p.data, False) if type(p) is torch.nn.Parameter else p
        for p in model.parameters()
    }
    return copy.deepcopy(model, shared)


def _choose_precision(model: Any, asked: str, reach: int, int8_passed: bool) -> str:
    own = str(model.dtype).removeprefix("torch.")
    if (
        model.device.type == "cpu"
        and reach
        and (asked == "int8" or (asked == "auto" and int8_passed))
    ):
        from gov.backends.local.cpu.packing import supports_int8

        if supports_int8(model):
            return "int8"
    if asked == "int8":
        raise InputError("int8 needs an x86 CPU with AVX2 and a Llama, Mistral or Qwen2 model")
    if asked != "auto":
        return asked
    return "bfloat16" if own == "float16" and model.device.type == "cpu" else own


def _pool_size(config: Any, dtype: torch.dtype, device: torch.device) -> int:
    room = _CPU_POOL_BYTES if device.type == "cpu" else torch.cuda.mem_get_info(device)[0] / 2
    return min(int(room // slot_bytes(config, dtype)), _MOST_SLOTS)


def _end_ids(model: Any, tokenizer: Any) -> set[int]:
    ends: set[int] = set()
    for source in (getattr(model, "generation_config", None), model.config, tokenizer):
        found = getattr(source, "eos_token_id", None)
        ends.update([] if found is None else [found] if isinstance(found, int) else found)
    return ends
