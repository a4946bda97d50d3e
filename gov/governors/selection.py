"""What the breadth governor is asked, and what it answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from gov.errors import InputError

MOST_CANDIDATES = 50_000
Reason = Literal["duplicate", "ancestor", "weak", "max_breadth"]


@dataclass(frozen=True)
class Siblings:
    """One node's candidates, its children so far, and the steps above it."""

    texts: Sequence[str]
    values: Sequence[float] | None = None
    existing: Sequence[str] = ()
    ancestors: Sequence[str] = ()
    floor: float | None = None

    def __post_init__(self) -> None:
        for name in ("texts", "existing", "ancestors"):
            texts = getattr(self, name)
            if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
                raise InputError(f"{name} must be a list of strings")
        if len(self.texts) > MOST_CANDIDATES:
            raise InputError(f"at most {MOST_CANDIDATES} candidates, not {len(self.texts)}")
        if self.values is not None and len(self.values) != len(self.texts):
            raise InputError(f"{len(self.texts)} candidates, but {len(self.values)} values")
        if self.values is not None and not all(map(math.isfinite, self.values)):
            raise InputError("values must be finite numbers")

    @property
    def everything(self) -> list[str]:
        """The list that a selection's indices point into."""
        return [*self.texts, *self.existing, *self.ancestors]


@dataclass(frozen=True)
class Rejection:
    reason: Reason
    twin: int | None = None  # the text that it repeats, or that was kept for its group
    similarity: float | None = None


@dataclass(frozen=True)
class Selection:
    """Each candidate is in exactly one of `kept` (best first), `merged` and `dropped`.

    A candidate that merges into `existing[j]` maps to `len(texts) + j`.
    """

    kept: list[int] = field(default_factory=list)
    merged: dict[int, int] = field(default_factory=dict)
    dropped: list[int] = field(default_factory=list)
    reasons: dict[int, Rejection] = field(default_factory=dict)  # for all that were not kept
    cutoff: float | None = None
