"""What one problem may spend, and what it has spent."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import Field

from gov.util.validated import Validated


class Budget(Validated):
    """Tokens and nodes are hard limits. Seconds are checked between forward passes."""

    max_tokens: int = Field(default=1500, ge=1)
    max_nodes: int = Field(default=200, ge=1)
    max_seconds: float | None = Field(default=None, gt=0)

    def ledger(self, cancel: threading.Event | None = None) -> "Ledger":
        """Return a new account for one problem, whose clock starts now."""
        return Ledger(self, cancel)


UNLIMITED = Budget(max_tokens=10**9)  # for work that its own settings bound


@dataclass
class Ledger:
    """What one problem has spent of its budget."""

    budget: Budget
    cancel: threading.Event | None = None
    tokens: int = 0
    nodes: int = 0
    governor_seconds: float = 0.0
    cheap_rows: int = 0  # its share of the rows that cost little now; the driver sets it
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def halted(self) -> str | None:
        """Why work that is under way must stop now, if it must."""
        if self.cancel and self.cancel.is_set():
            return "interrupted"
        limit = self.budget.max_seconds
        return "max_seconds" if limit and self.seconds >= limit else None

    @property
    def tokens_left(self) -> int:
        return 0 if self.halted else self.budget.max_tokens - self.tokens

    @property
    def nodes_left(self) -> int:
        return self.budget.max_nodes - self.nodes

    @property
    def exhausted(self) -> str | None:
        """Why nothing new may start, if nothing may."""
        if not self.tokens_left:
            return self.halted or "max_tokens"
        return None if self.nodes_left else "max_nodes"

    def spend(self, tokens: int = 0, nodes: int = 0) -> bool:
        """Charge both if both fit, and say whether they did."""
        if (
            self.tokens + tokens > self.budget.max_tokens
            or self.nodes + nodes > self.budget.max_nodes
        ):
            return False
        self.tokens += tokens
        self.nodes += nodes
        return True

    @contextmanager
    def governing(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.governor_seconds += time.perf_counter() - started
