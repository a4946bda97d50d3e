"""What a caller can watch of a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from gov.search.run import GovernedRun
from gov.search.trace import Trace, TraceNode
from gov.search.tree import Rejected


@dataclass(frozen=True)
class Progress:
    finished: int  # questions
    generated_tokens: int
    nodes: int


@dataclass(frozen=True)
class Gated:
    """A new node has its plan, and the depth governor's word."""

    node: TraceNode


@dataclass(frozen=True)
class Finished:
    trace: Trace


Event: TypeAlias = Progress | Gated | Rejected | Finished


class Watcher:
    def __init__(self, run: GovernedRun[Any]) -> None:
        self._run, self._nodes, self._rejected = run, 0, 0

    def news(self) -> Iterator[Gated | Rejected]:
        """What the governors did since the last call. A node comes before what refers to it."""
        tree = self._run.tree
        while self._nodes < len(tree.nodes) and hasattr(tree.nodes[self._nodes], "reason"):
            yield Gated(self._run.record(tree.nodes[self._nodes]))
            self._nodes += 1
        for rejected in tree.rejected[self._rejected :]:
            if rejected.after < self._nodes:
                self._rejected += 1
                yield rejected
