"""What the loop asks of a task, and the parts of a trace that all tasks share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Generic

from gov.governors.selection import Siblings
from gov.search.coroutines import Search
from gov.search.trace import Trace, TraceNode, Usage, snapshot
from gov.search.tree import Candidate, Node, Plan, S, Tree


class BaseTask(ABC, Generic[S]):
    """One problem's search. The loop makes every node; a task only supplies the content."""

    name: ClassVar[str]
    floor: float | None = None  # a candidate of less value is dropped even when there is room
    all_needed = False  # whether candidates are parts of one whole, and not alternatives

    def __init__(self, tree: Tree[S], config: dict[str, Any], backend: Mapping[str, str]) -> None:
        self.tree, self.ledger = tree, tree.ledger
        self._setup = {"task": self.name, "config": config, "backend": dict(backend)}

    @property
    @abstractmethod
    def prompt_tokens(self) -> int:
        """The number of prompt tokens that the model has read for this task."""

    @abstractmethod
    def draft(self, nodes: Sequence[Node[S]]) -> Search[list[Plan]]:
        """Return each new node's plan, which runs from that node to the end of the task."""

    def execute(self, nodes: Sequence[Node[S]]) -> Search[None]:
        """Carry out the plans that are not split. A plan that is written whole needs nothing."""
        yield from ()

    @abstractmethod
    def choose(self, new: Sequence[Node[S]]) -> list[Node[S]]:
        """Return the nodes to split or widen next, given the newly gated ones; none to end."""

    @abstractmethod
    def propose(self, nodes: Sequence[Node[S]]) -> Search[list[list[Candidate[S]]]]:
        """Return the candidates for each node's children."""

    @abstractmethod
    def combine(self) -> Search[Trace]:
        """Turn the finished tree into the result."""

    def siblings(self, node: Node[S], candidates: Sequence[Candidate[S]]) -> Siblings:
        """Return what the breadth governor needs in order to select among a node's candidates."""
        everything: list[Candidate[S] | Node[S]] = [*candidates, *node.children, *node.line]
        return Siblings(
            texts=[candidate.text for candidate in candidates],
            values=[candidate.value for candidate in candidates],
            existing=[child.text for child in node.children],
            ancestors=[above.text for above in node.line],
            floor=self.floor,
            all_needed=self.all_needed,
            keys=None if node.key is None else [each.key for each in everything],
        )

    def record(self, node: Node[S]) -> TraceNode:
        """Return a node as the trace holds it."""
        return snapshot(node)

    def trace(self, **outcome: object) -> Trace:
        """Return the trace of the tree so far. `outcome` holds the answer, text and status."""
        usage = Usage(
            prompt_tokens=self.prompt_tokens,
            generated_tokens=self.ledger.tokens,
            seconds=self.ledger.seconds,
            governor_seconds=self.ledger.governor_seconds,
        )
        nodes = [self.record(node) for node in self.tree.nodes if node.reason]
        tree = {"question": self.tree.root.text, "nodes": nodes, "rejected": self.tree.rejected}
        return Trace.model_validate({**tree, "usage": usage, **self._setup, **outcome})

    def failure(self, error: Exception) -> Trace:
        """Return the trace of a search that raised `error`."""
        stop = f"{type(error).__name__}: {error}"
        return self.trace(answer=None, text="", status="failed", stop=stop, nodes=[], rejected=[])
