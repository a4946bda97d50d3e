"""The breadth governor's input, `Siblings`, and its output, `Selection`."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from gov.errors import InputError

MOST_CANDIDATES, MOST_PARTS = 50_000, 200
Reason = Literal["duplicate", "ancestor", "weak", "max_breadth", "regrouped", "alone"]


@dataclass(frozen=True)
class Siblings:
    """One node's candidates, its children so far, and the steps above it.

    A task that can tell what its texts assert gives `claims`. Two texts with different claims are
    distinct, and two with the same claim are duplicates if their cosine reaches the cutoff.
    """

    texts: Sequence[str]
    values: Sequence[float] | None = None
    existing: Sequence[str] = ()
    ancestors: Sequence[str] = ()
    floor: float | None = None
    all_needed: bool = False  # parts of one whole, and not alternatives
    keys: Sequence[Hashable] | None = None  # equal keys mark duplicates in `everything`
    claims: Sequence[Hashable] | None = None  # for each of `everything`, a claim or None

    def __post_init__(self) -> None:
        for name in ("texts", "existing", "ancestors"):
            texts = getattr(self, name)
            if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
                raise InputError(f"{name} must be a list of strings")
        if len(self.texts) > (most := MOST_PARTS if self.all_needed else MOST_CANDIDATES):
            raise InputError(f"at most {most} candidates, not {len(self.texts)}")
        if self.values is not None and len(self.values) != len(self.texts):
            raise InputError(f"{len(self.texts)} candidates, but {len(self.values)} values")
        if self.values is not None and not all(map(math.isfinite, self.values)):
            raise InputError("values must be finite numbers")
        if self.claims is not None and len(self.claims) != len(self.everything):
            raise InputError(f"{len(self.everything)} texts, but {len(self.claims)} claims")

    @property
    def everything(self) -> list[str]:
        """The list that a selection's indices point into."""
        return [*self.texts, *self.existing, *self.ancestors]

    def by_keys(self) -> "Siblings":
        """Return a copy whose texts stand for the keys, so that only equal keys are duplicates."""
        if self.keys is None:
            return self
        numbers: dict[Hashable, int] = {}
        labels = (f"key = {numbers.setdefault(key, len(numbers))}" for key in self.keys)
        texts, existing = ([*islice(labels, len(own))] for own in (self.texts, self.existing))
        return Siblings(texts, self.values, existing, [*labels], self.floor, self.all_needed)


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
    texts: dict[int, str] = field(default_factory=dict)  # each kept part, with those joined to it
