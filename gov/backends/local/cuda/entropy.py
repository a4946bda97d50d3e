"""`local.entropy.tabulate` in two launches, which read the logits once."""

# Triton gives a kernel's annotations a meaning of its own.
# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl

from gov.backends.local.entropy import BLOCK, FLOOR
from gov.backends.sampling import TOP

_RUN = 32  # blocks for one program; also the room for the best blocks


def tabulate(logits: torch.Tensor) -> torch.Tensor:
    rows, vocabulary = logits.shape
    top, runs = min(TOP, vocabulary), triton.cdiv(vocabulary, _RUN * BLOCK)
    sums = logits.new_empty((rows, 3, runs * _RUN), dtype=torch.float32)
    table, logits = sums.new_empty((rows, 1 + 2 * top)), logits.contiguous()
    shape = {"VOCABULARY": vocabulary, "BLOCK": BLOCK, "RUN": _RUN, "BLOCKS": runs * _RUN}
    _sum_blocks[rows, runs](logits, sums, **shape)
    wide = triton.next_power_of_2(runs * _RUN)
    _join_blocks[(rows,)](logits, sums, table, **shape, WIDE=wide, TOP=top, FLOOR=FLOOR)
    return table


@triton.jit
def _load_blocks(logits, blocks, VOCABULARY: tl.constexpr, BLOCK: tl.constexpr):
    """Banned tokens are made finite, and places past the vocabulary rank below even those."""
    token = blocks[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
    row = logits + tl.program_id(0).to(tl.int64) * VOCABULARY
    x = tl.load(row + token, token < VOCABULARY, 0.0).to(tl.float32)
    return token, tl.where(token < VOCABULARY, tl.where(x < -1e30, -1e30, x), -2e30)


@triton.jit
def _sum_blocks(
    logits, sums,
    VOCABULARY: tl.constexpr, BLOCK: tl.constexpr, RUN: tl.constexpr, BLOCKS: tl.constexpr,
):  # fmt: skip
    """Compute each block's peak, and under it the sums of e^x and of x e^x."""
    blocks = tl.program_id(1) * RUN + tl.arange(0, RUN)
    _, x = _load_blocks(logits, blocks, VOCABULARY, BLOCK)
    peak = tl.max(x, 1)
    below = x - peak[:, None]
    weight = tl.exp(below)
    home = sums + tl.program_id(0) * (3 * BLOCKS) + blocks
    tl.store(home, peak)
    tl.store(home + BLOCKS, tl.sum(weight, 1))
    tl.store(home + 2 * BLOCKS, tl.sum(weight * below, 1))


@triton.jit
def _best(x, places, TOP: tl.constexpr, RUN: tl.constexpr):
    """Return the TOP largest of x and their places. Of equals, the lowest place comes first."""
    # A float's bits sort like the float once a negative one's are flipped; the place follows.
    bits = x.to(tl.int32, bitcast=True)
    keys = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)).to(tl.int64) << 32) | (0x7FFFFFFF - places)
    found = tl.zeros([RUN], tl.int64)
    for rank in range(TOP):
        best = tl.max(keys)
        found = tl.where(tl.arange(0, RUN) == rank, best, found)
        keys = tl.where(keys == best, -(2**63) + 1, keys)
    bits = (found >> 32).to(tl.int32)
    values = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).to(tl.float32, bitcast=True)
    return values, 0x7FFFFFFF - found.to(tl.int32)


@triton.jit
def _join_blocks(
    logits, sums, table,
    VOCABULARY: tl.constexpr, BLOCK: tl.constexpr, RUN: tl.constexpr, BLOCKS: tl.constexpr,
    WIDE: tl.constexpr, TOP: tl.constexpr, FLOOR: tl.constexpr,
):  # fmt: skip
    """Compute the entropy from the blocks' sums, and the best tokens from their peaks."""
    block, rank = tl.arange(0, WIDE), tl.arange(0, RUN)
    home = sums + tl.program_id(0) * (3 * BLOCKS) + block
    peaks = tl.load(home, block < BLOCKS, -2e30)
    masses = tl.load(home + BLOCKS, block < BLOCKS, 0.0)
    moments = tl.load(home + 2 * BLOCKS, block < BLOCKS, 0.0)
    peak = tl.max(peaks)
    fade = tl.exp(peaks - peak)
    mass = tl.sum(fade * masses)
    entropy = tl.log(mass) - tl.sum(fade * (moments + masses * (peaks - peak))) / mass

    _, chosen = _best(peaks, block, TOP, RUN)
    token, x = _load_blocks(logits, tl.where(rank < TOP, chosen, BLOCKS), VOCABULARY, BLOCK)
    top, ids = _best(x, token, TOP, RUN)
    out = table + tl.program_id(0) * (1 + 2 * TOP)
    tl.store(out, tl.abs(entropy))  # a certain token's may round to just below 0
    tl.store(out + 1 + rank, tl.maximum(top - peak - tl.log(mass), FLOOR), rank < TOP)
    tl.store(out + 1 + TOP + rank, ids.to(tl.float32), rank < TOP)
