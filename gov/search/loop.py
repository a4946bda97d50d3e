"""The expansion loop: the one place where children are made, under both governors."""

from collections.abc import Sequence
from typing import Protocol

from gov.governors.depth import DepthGovernor
from gov.search.needs import Search, together
from gov.search.tree import Candidate, Node, Plan, S, Tree


class Task(Protocol[S]):
    floor: float  # a candidate of less value is dropped even when there is room

    def draft(self, node: Node[S]) -> Search[Plan]:
        """The plan from `node` to the end."""

    def choose(self, uncertain: Sequence[Node[S]]) -> list[Node[S]]:
        """The nodes to split or widen next, each once. An empty list ends the search."""

    def propose(self, node: Node[S]) -> Search[list[Candidate[S]]]:
        """Candidates for children of `node`."""


def expand(task: Task[S], tree: Tree[S], depth: DepthGovernor) -> Search[None]:
    """Grow `tree`. The driver answers each list of siblings with the breadth governor's word."""
    born = [tree.root]
    while True:
        plans = yield from together(map(task.draft, born))
        with tree.ledger.governing():
            for node, plan in zip(born, plans, strict=True):
                _gate(node, plan, depth)
        if tree.ledger.exhausted:
            return
        chosen = task.choose([node for node in tree.nodes if node.descend])
        if not (parents := [node for node in dict.fromkeys(chosen) if node.descend]):
            return
        proposals = yield from together(map(task.propose, parents))
        asked = zip(parents, proposals, strict=True)
        selections = yield [node.siblings(candidates, task.floor) for node, candidates in asked]
        families = zip(parents, proposals, selections, strict=True)
        born = [child for family in families for child in tree.adopt(*family)]


def _gate(node: Node[S], plan: Plan, depth: DepthGovernor) -> None:
    node.plan = plan
    if plan.closed:
        node.reason = plan.closed
    else:
        trend = [above.plan.entropy_per_token for above in node.line]
        decision = depth.decide(plan.entropy, node.depth, trend)
        node.descend, node.reason = decision.descend, decision.reason
