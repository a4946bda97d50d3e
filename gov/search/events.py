"""What a caller can watch of a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from gov.search.task import BaseTask
from gov.search.trace import Trace, TraceNode
from gov.search.tree import Rejected


@dataclass(frozen=True)
class Progress:
    """The totals after a forward pass."""

    finished: int  # questions
    generated_tokens: int
    nodes: int


@dataclass(frozen=True)
class Gated:
    """A new node has its plan and the depth governor's decision."""

    node: TraceNode


@dataclass(frozen=True)
class Finished:
    trace: Trace


Event: TypeAlias = Progress | Gated | Rejected | Finished


class Watcher:
    def __init__(self, task: BaseTask[Any]) -> None:
        self._task, self._nodes, self._rejected = task, 0, 0

    def news(self) -> Iterator[Gated | Rejected]:
        """Yield what the governors did since the last call, each node before what refers to it."""
        tree = self._task.tree
        while self._nodes < len(tree.nodes) and tree.nodes[self._nodes].reason:
            yield Gated(self._task.record(tree.nodes[self._nodes]))
            self._nodes += 1
        for rejected in tree.rejected[self._rejected :]:
            if rejected.after < self._nodes:
                self._rejected += 1
                yield rejected
