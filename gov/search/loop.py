"""The expansion loop: the one place where children are made, under both governors."""

from gov.governors.depth import DepthGovernor
from gov.search.coroutines import Search
from gov.search.task import BaseTask
from gov.search.trace import Trace
from gov.search.tree import Node, Plan, S


def expand(task: BaseTask[S], depth: DepthGovernor) -> Search[Trace]:
    """Grow the task's tree until the task or the budget ends it, and return its trace."""
    tree, new = task.tree, [task.tree.root]
    while True:
        # The depth card: draft each new node's plan, then execute it or mark it for splitting.
        plans = yield from task.draft(new)
        with tree.ledger.governing():
            for node, plan in zip(new, plans, strict=True):
                _gate(node, plan, depth)
        yield from task.execute([node for node in new if not node.descend])
        chosen = [] if tree.ledger.exhausted else task.choose(new)
        if not (parents := [node for node in dict.fromkeys(chosen) if node.descend]):
            return (yield from task.combine())

        # The breadth card: the driver answers each set of siblings with the governor's selection.
        candidates = yield from task.propose(parents)
        selections = yield list(map(task.siblings, parents, candidates))
        families = zip(parents, candidates, selections, strict=True)
        new = [child for family in families for child in tree.adopt(*family)]


def _gate(node: Node[S], plan: Plan, depth: DepthGovernor) -> None:
    """Record the depth governor's decision on a node. A terminal node has nothing to split."""
    node.plan = plan
    if plan.terminal:
        node.reason = plan.terminal
    else:
        trend = [above.plan.entropy_per_token for above in node.line if above.plan.tokens]
        decision = depth.decide(plan.entropy, node.depth, trend)
        node.descend, node.reason = decision.descend, decision.reason
