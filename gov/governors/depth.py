"""Decides whether a node is split further or executed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from gov.errors import InputError
from gov.util.validated import Validated

DEFAULT_THRESHOLD = 0.2
_PATIENCE = 2  # levels without a fall in entropy before a line counts as stalled


def checked_entropy(entropy: Any) -> float:
    """Return `entropy` as a float, or raise: a missing or NaN one must never pass for low."""
    try:
        measured = float(entropy)
    except (TypeError, ValueError):
        measured = math.nan
    if not 0 <= measured < math.inf:
        raise InputError(f"entropy must be a finite number of at least 0, not {entropy!r}")
    return measured


@dataclass(frozen=True)
class DepthDecision:
    descend: bool
    reason: Literal["uncertain", "confident", "max_depth", "stalled"]
    entropy: float
    threshold: float


class DepthGovernor(Validated):
    """Descends while a plan's entropy is above the threshold, and never past `max_depth`."""

    entropy_threshold: float = Field(default=DEFAULT_THRESHOLD, ge=0.1, le=0.5)
    max_depth: int = Field(default=6, ge=3, le=20)

    def decide(self, entropy: float, depth: int, trend: Sequence[float] = ()) -> DepthDecision:
        """Decide on a node. The root has depth 0; `trend` is each level's entropy per token."""
        measured = checked_entropy(entropy)
        if not depth >= 0:
            raise InputError(f"depth must be at least 0, not {depth!r}")
        recent = list(trend[-_PATIENCE - 1 :])
        if measured <= self.entropy_threshold:
            return DepthDecision(False, "confident", measured, self.entropy_threshold)
        if depth >= self.max_depth:
            return DepthDecision(False, "max_depth", measured, self.entropy_threshold)
        if len(recent) > _PATIENCE and recent == sorted(recent):
            return DepthDecision(False, "stalled", measured, self.entropy_threshold)
        return DepthDecision(True, "uncertain", measured, self.entropy_threshold)
