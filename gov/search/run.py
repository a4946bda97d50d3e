"""One task under both governors, and the record of how it went."""

from collections.abc import Mapping
from typing import Any, ClassVar, Generic

from gov.governors.depth import DepthGovernor
from gov.search.needs import Search
from gov.search.trace import Trace, TraceNode, Usage, snapshot
from gov.search.tree import Node, S, Tree


class GovernedRun(Generic[S]):
    kind: ClassVar[str]

    def __init__(self, tree: Tree[S], config: dict[str, Any], backend: Mapping[str, str]) -> None:
        self.tree, self.ledger = tree, tree.ledger
        self._setup = {"task": self.kind, "config": config, "backend": dict(backend)}

    @property
    def prompt_tokens(self) -> int:
        raise NotImplementedError

    def search(self, depth: DepthGovernor) -> Search[Trace]:
        raise NotImplementedError

    def record(self, node: Node[S]) -> TraceNode:
        return snapshot(node)

    def failure(self, error: Exception) -> Trace:
        stop = f"{type(error).__name__}: {error}"
        return self._trace(answer=None, text="", status="failed", stop=stop)

    def _trace(self, **outcome: object) -> Trace:
        usage = Usage(
            prompt_tokens=self.prompt_tokens,
            generated_tokens=self.ledger.tokens,
            seconds=self.ledger.seconds,
            governor_seconds=self.ledger.governor_seconds,
        )
        return Trace.model_validate(
            {"question": self.tree.root.text, "usage": usage, **self._setup, **outcome}
        )

    def _grown(self, **outcome: object) -> Trace:
        nodes = [self.record(node) for node in self.tree.nodes]
        return self._trace(nodes=nodes, rejected=self.tree.rejected, **outcome)
