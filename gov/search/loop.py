"""The expansion loop: the one place where children are made, under both governors."""

from collections.abc import Sequence
from typing import Protocol

from gov.governors.depth import DepthGovernor
from gov.search.needs import Search, together
from gov.search.tree import Candidate, Node, Plan, S, Tree


class Task(Protocol[S]):
    floor: float | None  # a candidate of less value is dropped even when there is room
    all_needed: bool  # candidates are parts, which are regrouped, and not rivals

    def draft(self, nodes: Sequence[Node[S]]) -> Search[list[Plan]]:
        """The plan from each new node to the end."""

    def execute(self, nodes: Sequence[Node[S]]) -> Search[None]:
        """Carry out plans that are not split. One that is written whole needs nothing more."""
        yield from ()

    def choose(self, uncertain: Sequence[Node[S]]) -> list[Node[S]]:
        """The nodes to split or widen next, each once. An empty list ends the search."""

    def propose(self, node: Node[S]) -> Search[list[Candidate[S]]]:
        """Candidates for children of `node`."""


def expand(task: Task[S], tree: Tree[S], depth: DepthGovernor) -> Search[None]:
    """Grow `tree`. The driver answers each list of siblings with the breadth governor's word."""
    born, uncertain = [tree.root], list[Node[S]]()
    while True:
        plans = yield from task.draft(born)
        with tree.ledger.governing():
            uncertain += [n for n, plan in zip(born, plans, strict=True) if _gate(n, plan, depth)]
        yield from task.execute([node for node in born if not node.descend])
        if tree.ledger.exhausted:
            return
        if not (parents := [n for n in dict.fromkeys(task.choose(uncertain)) if n.descend]):
            return
        proposals = yield from together(map(task.propose, parents))
        selections = yield [
            node.siblings(candidates, task.floor, task.all_needed)
            for node, candidates in zip(parents, proposals, strict=True)
        ]
        families = zip(parents, proposals, selections, strict=True)
        born = [child for family in families for child in tree.adopt(*family)]


def _gate(node: Node[S], plan: Plan, depth: DepthGovernor) -> bool:
    node.plan = plan
    if plan.closed:
        node.reason = plan.closed
    else:
        trend = [above.plan.entropy_per_token for above in node.line if above.plan.tokens]
        decision = depth.decide(plan.entropy, node.depth, trend)
        node.descend, node.reason = decision.descend, decision.reason
    return node.descend
