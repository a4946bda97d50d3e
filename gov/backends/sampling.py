"""Draws a token from the head of a distribution, the same way for every backend and search."""

import hashlib
import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from gov.util.validated import Validated

TOP = 20  # tokens kept of each distribution


class Distribution(NamedTuple):
    """The raw next-token distribution: its whole entropy in nats, and its head, likeliest first."""

    entropy: float
    ids: np.ndarray
    logprobs: np.ndarray


class Sampling(Validated):
    temperature: float = Field(default=0.7, ge=0, le=2)
    top_k: int = Field(default=TOP, ge=1, le=TOP)
    top_p: float = Field(default=1.0, gt=0, le=1)


GREEDY = Sampling(temperature=0)


def head_entropy(logprobs: np.ndarray) -> float:
    """Return a lower bound on the entropy, with the tail of `logprobs` as one more token."""
    head = np.exp(logprobs.astype(np.float64))
    chances = np.append(head[head > 0], max(1 - head.sum(), 1e-12))
    return abs(float(chances @ np.log(chances)))


def derive_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())


def draw(source: Distribution, sampling: Sampling, seed: int, position: int) -> int:
    """Return the token at `position` of a reply. It depends on no batch and no earlier draw."""
    if sampling.temperature == 0:
        return int(source.ids[0])
    share = derive_seed(seed, position) / 2**64
    first, *second = source.logprobs[:2].tolist()
    # Most draws fall on the first token even if every other were as likely as the second.
    rival = math.exp((second[0] - first) / sampling.temperature) if second else 0
    if share * (1 + sampling.top_k * rival) < 1:
        return int(source.ids[0])
    logprobs = source.logprobs[: sampling.top_k].astype(np.float64)
    mass = np.exp((logprobs - logprobs[0]) / sampling.temperature).cumsum()
    last = min(int(mass.searchsorted(sampling.top_p * mass[-1])), len(mass) - 1)
    return int(source.ids[min(int(mass.searchsorted(share * mass[last])), last)])
