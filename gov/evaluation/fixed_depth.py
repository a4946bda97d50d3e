"""The baseline for `decompose`: parts to a fixed depth."""

from collections.abc import Sequence

from gov.decomposition.parts import Part, PartNode, background
from gov.decomposition.task import Decompose
from gov.search.needs import Search
from gov.search.tree import Candidate, Plan


class FixedDepth(Decompose):
    """Every node is split down to `max_depth`, so none is attempted first, or pays for that."""

    def draft(self, nodes: Sequence[PartNode]) -> Search[list[Plan]]:
        yield from ()
        return [Plan((), 1.0, 1.0) for _ in nodes]

    def propose(self, node: PartNode) -> Search[list[Candidate[Part]]]:
        parts, _ = yield from self._worker.split(node.text, background(node), insist=True)
        return node.state.candidates(parts)
