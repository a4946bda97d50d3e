"""Sets a model up on a GPU: on the fast path if that proves right here, else on the stock one."""

import logging
from importlib.util import find_spec
from typing import Any

import torch

from gov.backends.local.cuda import check, memory
from gov.backends.local.flat import FlatRunner, flat_reach
from gov.backends.local.options import EngineOptions
from gov.backends.local.runner import Runner
from gov.backends.local.setup import Setup, float_precision, place
from gov.backends.local.source import Source, twin
from gov.backends.local.speculator import WIDEST
from gov.backends.local.stock import StockRunner
from gov.backends.local.storage import SlotStorage
from gov.errors import first_line

SIZES = (8, 16, 32, 64, 128, 256, 384, 512)  # tokens in a graph; beyond, launches are not the cost
_CHEAP_ROWS = 64


def set_up_cuda(source: Source, options: EngineOptions) -> Setup:
    model, device = source.model, source.device
    precision = float_precision(model, options.precision)
    dtype, reach = getattr(torch, precision), flat_reach(model)
    predictions = max(options.rows, WIDEST * _CHEAP_ROWS)
    capacity = memory.fit(source, dtype, predictions, options.pool_tokens if reach else 0)
    place(model, device, dtype)
    stock = StockRunner(model)
    if reach:
        storage = SlotStorage(max(capacity, memory.FEWEST_SLOTS) + 1, dtype, device)
        try:
            path, flat = _checked_runner(model, storage, reach, predictions)
            return Setup(path, precision, flat, stock, reach, capacity, cheap_rows=_CHEAP_ROWS)
        except Exception as error:  # compilers, drivers and torch each have their own kinds
            logging.getLogger(__name__).warning(
                "the fast GPU path failed its check, so the slow stock one runs: %s: %s",
                type(error).__name__,
                first_line(error),
            )
    return Setup("stock", precision, None, stock)


def runs_triton(device: torch.device) -> bool:
    return find_spec("triton") is not None and torch.cuda.get_device_capability(device) >= (8, 0)


def _checked_runner(
    model: Any, storage: SlotStorage, reach: int, predictions: int
) -> tuple[str, Runner]:
    if not runs_triton(storage.device):
        plain = FlatRunner(twin(model), storage, compiled=False)
        check.check_model(plain, model, reach, SIZES[:1], predictions)
        return "flat", plain
    from gov.backends.local.cuda.runner import GraphRunner

    check.check_attention(model.config, storage.dtype, storage.device)
    runner = GraphRunner(model, storage, SIZES, predictions)
    check.check_model(runner, model, reach, [*SIZES, SIZES[-1] + 8], predictions)
    return "graphs", runner
