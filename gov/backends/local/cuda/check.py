"""Compares a fast path with stock transformers, on the card and the weights that it will serve."""

import random
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from gov.backends.local.attention import FlatPass
from gov.backends.local.cuda.tiles import Layout, lay_out
from gov.backends.local.entropy import FLOOR
from gov.backends.local.runner import Runner
from gov.backends.local.scheduler import Span
from gov.backends.local.storage import SlotStorage, head_shape

_TRUNK = 70  # tokens: more than one block of keys
# Rounding differs between the two paths and grows with depth, so a whole model's limit is loose.
# One attention, whose limit is tight, shows the small faults.
_MODEL_LIMITS = {torch.bfloat16: 0.25, torch.float16: 0.05, torch.float32: 0.01}
_ATTENTION_LIMITS = {torch.bfloat16: 0.02, torch.float16: 0.003, torch.float32: 0.003}
_ONE_TOKEN = 3  # times a span's limit


class MismatchError(RuntimeError):
    pass


@torch.inference_mode()
def check_model(
    runner: Runner, model: Any, reach: int, sizes: Sequence[int], predictions: int
) -> None:
    """Check one pass that nearly fills each of `sizes`, by what reaches the host."""
    for spans in forked_passes(model.config.vocab_size, reach, sizes, predictions):
        error = model_error(runner, model, spans)
        _require(error, _MODEL_LIMITS[model.dtype], f"a pass of {_tokens(spans)} tokens")


def model_error(runner: Runner, model: Any, spans: Sequence[Span]) -> float:
    """Return the worst span's or token's error, as a share of the spread of its logits."""
    found, errors = iter(runner.predict(spans)), []
    for span in spans:
        ids = torch.tensor([span.ids], device=model.device)
        options = {"attention_mask": ids >= 0, "logits_to_keep": span.predictions}
        logits = model(ids, use_cache=False, **options).logits[0].float()
        entropy, top, values = (
            torch.from_numpy(np.array(column)).to(model.device)
            for column in zip(*[next(found) for _ in logits], strict=True)
        )
        exact = logits.log_softmax(-1).clamp(min=FLOOR)
        gaps = [
            (values - exact.gather(1, top.long())).abs().mean(1),  # the tokens have these chances
            (values - exact.topk(top.shape[1]).values).abs().mean(1),  # and are the likeliest
            (entropy + (exact.exp() * exact).sum(1)).abs().float(),
        ]
        shares = torch.stack(gaps).amax(0) / logits.std(1)
        errors += [shares.mean(), shares.max() / _ONE_TOKEN]
    return float(torch.stack(errors).max())


@torch.inference_mode()
def check_attention(config: Any, dtype: torch.dtype, device: torch.device) -> None:
    """Check the kernel alone, in the model's shape, against torch's attention in float32."""
    from gov.backends.local.cuda.attention import TiledPass, tile_tokens

    heads, kv_heads, size = head_shape(config)
    dice = torch.Generator().manual_seed(0)
    ours, theirs = (SlotStorage(4 * _TRUNK, kind, device) for kind in (dtype, torch.float32))
    for spans in forked_passes(2, 2 * _TRUNK, [8], 1):
        tokens = _tokens(spans)
        padded = tokens + -tokens % 8
        words = lay_out(spans, padded, tile_tokens(heads // kv_heads), ours.capacity - 1)
        tiled = TiledPass(Layout.of(torch.from_numpy(words).to(device), padded), ours)
        sides = [
            torch.randn(padded, count, size, generator=dice).to(device, dtype)
            for count in (heads, kv_heads, kv_heads)
        ]
        q, k, v = (side[:tokens].float() for side in sides)
        for window in (None, 9):
            with torch.cuda.device_of(q):
                found = tiled.attend(0, sides[0], sides[1], sides[2], size**-0.5, window)[:tokens]
            exact = FlatPass(spans, theirs, False).attend(0, q, k, v, size**-0.5, window)
            error = ((found - exact).norm(dim=-1) / exact.norm(dim=-1)).max()
            _require(float(error), _ATTENTION_LIMITS[dtype], "attention")


def forked_passes(
    vocabulary: int, reach: int, sizes: Sequence[int], predictions: int
) -> Iterator[list[Span]]:
    """Make a trunk, and for each size new branches from its tip, its middle and nothing."""
    dice, trunk = random.Random(0), min(_TRUNK, reach // 2)
    ids = array("i", dice.choices(range(vocabulary), k=trunk))
    slots = array("i", range(trunk)[::-1])
    yield [Span(ids, slots, 0, min(trunk, predictions))]
    for size in sizes:
        branches = max(3, -(-size // (reach - trunk)))
        spans = []
        for n in range(branches):
            fork = (trunk, trunk // 3, 0)[n % 3]
            own = array("i", range(trunk + n, trunk + size - 1, branches))
            new = array("i", dice.choices(range(vocabulary), k=len(own)))
            wanted = min(len(own), max(predictions // branches, 1))
            spans.append(Span(ids[:fork] + new, slots[:fork] + own, fork, wanted))
        yield spans


def _tokens(spans: Sequence[Span]) -> int:
    return sum(span.end - span.start for span in spans)


def _require(error: float, limit: float, what: str) -> None:
    if not error <= limit:  # NaN fails too
        raise MismatchError(f"{what} is off by {error:.3g}, and the limit is {limit}")
