"""Joins a model, its set-up for this machine and the scheduler into an engine."""

from typing import Any

import torch

from gov.backends.local.engine import Engine
from gov.backends.local.flat import FlatRunner, flat_reach
from gov.backends.local.options import EngineOptions
from gov.backends.local.scheduler import Limits, Scheduler
from gov.backends.local.setup import MOST_SLOTS, Setup, float_precision, place
from gov.backends.local.source import Source, load_model, open_source, twin
from gov.backends.local.speculator import Speculator
from gov.backends.local.stock import StockRunner
from gov.backends.local.storage import SlotStorage, slot_bytes
from gov.backends.tokenizer import ChatTokenizer

__all__ = ["assemble", "build_engine", "load_model"]

_CPU_POOL_BYTES = int(3.5 * 2**30)
_FLOAT32_CHEAP_ROWS = 4
_STOCK_ROWS = 8  # each keeps a whole cache of its own


def build_engine(
    model: Any, options: EngineOptions, *, tokenizer: Any = None, int8_revision: str | None = None
) -> Engine:
    """Return an engine for a hub id, a folder, or a loaded model, which is left as it was.

    `int8_revision` is the revision that passed the int8 fidelity check, if one has.
    """
    source = open_source(model, tokenizer, options.device)
    if source.device.type == "cpu":
        int8_passed = bool(source.revision) and source.revision == int8_revision
        return assemble(source, options, _set_up_cpu(source, options, int8_passed))
    from gov.backends.local.cuda.setup import set_up_cuda

    return assemble(source, options, set_up_cuda(source, options))


def assemble(source: Source, options: EngineOptions, setup: Setup) -> Engine:
    limits = Limits(
        rows=options.rows if setup.flat else min(options.rows, _STOCK_ROWS),
        tokens=setup.tokens,
        reach=setup.reach,
    )
    identity = {
        "model": source.name,
        "revision": source.revision,
        "device": source.device.type,
        "precision": setup.precision,
        "path": setup.path,
    }
    capacity = options.pool_tokens or setup.capacity
    tokenizer = ChatTokenizer(source.tokenizer, min(source.context, capacity), source.end_ids)
    scheduler, cheap_rows = Scheduler(capacity, limits), min(setup.cheap_rows, limits.rows)
    guesses = options.speculate and setup.flat and setup.precision != "float32"
    speculator = Speculator(setup.cheap_rows) if guesses else None
    return Engine(tokenizer, scheduler, (setup.flat, setup.stock), identity, cheap_rows, speculator)


def _set_up_cpu(source: Source, options: EngineOptions, int8_passed: bool) -> Setup:
    model, device = source.model, source.device
    place(model, device, model.dtype)
    reach = flat_reach(model)
    precision = _cpu_precision(model, options.precision, reach, int8_passed)
    dtype = torch.bfloat16 if precision == "int8" else getattr(torch, precision)
    packed = reach and precision != "float32"
    if not packed:
        place(model, device, dtype)
    stock = StockRunner(twin(model)) if reach < source.context else None
    if not reach:
        return Setup("stock", precision, None, stock)
    cheap = _FLOAT32_CHEAP_ROWS
    if packed:
        from gov.backends.local.cpu.packing import cheap_rows, pack

        pack(model, precision)
        cheap = cheap_rows(precision)
    fitting = min(_CPU_POOL_BYTES // slot_bytes(model.config, dtype), MOST_SLOTS)
    storage = SlotStorage(options.pool_tokens or fitting, dtype, device)
    flat = FlatRunner(model, storage, compiled=True)
    return Setup(
        "flat", precision, flat, stock, reach, storage.capacity, tokens=256, cheap_rows=cheap
    )


def _cpu_precision(model: Any, asked: str, reach: int, int8_passed: bool) -> str:
    if reach and (asked == "int8" or (asked == "auto" and int8_passed)):
        from gov.backends.local.cpu.packing import supports_int8

        if supports_int8(model):
            return "int8"
    precision = float_precision(model, asked)
    return "bfloat16" if precision == "float16" else precision
