"""Runs a user's `Task` on the loop, best node first."""

import heapq
from collections.abc import Generator, Hashable, Mapping, Sequence
from typing import Any

from gov.custom.steps import Proposer, Step, Task, check_keys
from gov.errors import InputError
from gov.governors.budget import Ledger
from gov.governors.depth import checked_entropy
from gov.search.coroutines import Search, together
from gov.search.task import BaseTask
from gov.search.trace import Trace, TraceNode
from gov.search.tree import Candidate, Node, Plan, Rejected, Tree
from gov.tasks.model import Model


class CustomTask(BaseTask[Step]):
    """The search ends once `task.finals` final steps are found, or when no node is open."""

    name = "custom"

    def __init__(
        self,
        task: Task,
        ledger: Ledger,
        config: dict[str, Any],
        backend: Mapping[str, str],
        model: Model | None = None,
    ) -> None:
        [root] = task.checked([task.start])
        check_keys([root], root)
        if not task.finals >= 1:
            raise InputError(f"finals must be at least 1, not {task.finals!r}")
        super().__init__(Tree(root.text, root, ledger, root.key), config, backend)
        self.floor, self._task, self._model = task.floor, task, model
        self.current = self.tree.root  # the node that the task's functions were last asked about
        self._max_depth, self._max_breadth = config["max_depth"], config["max_breadth"]
        self._open: list[tuple[float, int]] = []  # a heap of node ids, by value
        self._keys: dict[Hashable, Node[Step]] = {}
        self._untried: dict[Node[Step], list[Step]] = {}
        self._rests: dict[Node[Step], list[Step]] = {}  # how executed nodes went on
        self._ends: list[tuple[Node[Step], Step]] = []

    @property
    def prompt_tokens(self) -> int:
        return self._model.prompt_tokens if self._model else 0

    @property
    def states(self) -> int:
        """The number of nodes, plus the steps that executing them took."""
        return len(self.tree.nodes) + sum(map(len, self._rests.values()))

    def draft(self, nodes: Sequence[Node[Step]]) -> Search[list[Plan]]:
        return together(map(self._plan, nodes))

    def execute(self, nodes: Sequence[Node[Step]]) -> Search[None]:
        for node in nodes:
            if not (node.plan.terminal or self._solved or self.ledger.halted):
                self.current = node
                rest = self._rests[node] = yield from self._rest(node.state)
                self._ends += [(node, step) for step in rest[-1:] if step.final]

    def choose(self, new: Sequence[Node[Step]]) -> list[Node[Step]]:
        for node in new:
            self.reopen(node, node.state.value)
        if self._solved or not self._open:
            return []
        return [self.tree.nodes[heapq.heappop(self._open)[1]]]

    def propose(self, nodes: Sequence[Node[Step]]) -> Search[list[list[Candidate[Step]]]]:
        [node] = nodes
        self.current = node
        steps = self._untried.pop(node, None) or (yield from self._ask(node.state))
        check_keys(steps, self.tree.root.state)
        if self._task.one_at_a_time:
            ranked = sorted(steps, key=lambda step: -step.value)
            steps, self._untried[node] = ranked[:1], ranked[1:]
            if ranked[1:]:
                self.reopen(node, ranked[1].value)
        fresh = (step for step in steps if not self._reached_elsewhere(step, node))
        return [[Candidate(step.text, step, float(step.value), step.key) for step in fresh]]

    def combine(self) -> Search[Trace]:
        yield from ()
        return self.result(self.ledger.exhausted or "exhausted")

    def result(self, stop: str) -> Trace:
        """Return the best final step's trace, or an unresolved one with `stop` if there is none."""
        if not self._ends:
            return self.trace(answer=None, text="", status="unresolved", stop=stop)
        node, last = max(self._ends, key=lambda end: end[1].value)
        steps = [*(above.state for above in node.line[1:]), *self._rests.get(node, ())]
        text, path = "\n".join(step.text for step in steps), [above.id for above in node.line]
        return self.trace(answer=last.text, text=text, status="confident", stop="solved", path=path)

    def reopen(self, node: Node[Step], value: float) -> None:
        """Queue an uncertain node that has room for more children, at the priority `value`."""
        if node.descend and len(node.children) < self._max_breadth:
            heapq.heappush(self._open, (-float(value), node.id))

    def record(self, node: Node[Step]) -> TraceNode:
        rest = "\n".join(step.text for step in self._rests.get(node, ()))
        return super().record(node).model_copy(update={"result": rest or None})

    @property
    def _solved(self) -> bool:
        return len(self._ends) >= self._task.finals

    def _plan(self, node: Node[Step]) -> Search[Plan]:
        step, entropy = node.state, node.state.entropy
        if step.final:
            self._ends.append((node, step))
            return Plan((), 0, 0, step.text, float(step.value), "answer")
        if step.key is not None:
            self._keys[step.key] = node
        if entropy is None:
            if not self._task.entropy:
                raise InputError(f"the step {step.text!r:.60} has no entropy")
            asked = self._task.entropy(step.state, self._model)
            entropy = (yield from asked) if isinstance(asked, Generator) else asked
        entropy = checked_entropy(entropy)
        return Plan((), entropy, entropy, None, float(step.value))

    def _rest(self, step: Step) -> Search[list[Step]]:
        """Return the way on from an executed step: by default, always the best next step."""
        if self._task.execute:
            return (yield from self._ask(step, self._task.execute))
        line = [step]
        while not line[-1].final and len(line) <= self._max_depth and self.ledger.tokens_left:
            if not (steps := (yield from self._ask(line[-1]))):
                break
            line.append(max(steps, key=lambda step: step.value))
        return line[1:]

    def _ask(self, step: Step, function: Proposer | None = None) -> Search[list[Step]]:
        proposed = (function or self._task.propose)(step.state, self._model)
        steps = (yield from _collect(proposed)) if isinstance(proposed, Generator) else proposed
        return self._task.checked(steps)

    def _reached_elsewhere(self, step: Step, parent: Node[Step]) -> bool:
        """Reject a step whose key a cousin has. The breadth governor sees only its own line."""
        twin = self._keys.get(step.key)
        if not twin or twin.parent is parent or twin in parent.line:
            return False
        if repeated := twin.depth <= parent.depth + 1:
            last = len(self.tree.nodes) - 1
            rejected = Rejected(parent.id, last, step.text, False, "repeated", twin.id)
            self.tree.rejected.append(rejected)
        return repeated


def _collect(proposal: Generator[Any, Any, Any]) -> Search[list[Step]]:
    """Return a generator's steps, whether it returns them or yields them among its requests."""
    steps, answer = list[Step](), None
    while True:
        try:
            item = proposal.send(answer)
        except StopIteration as finished:
            return [*steps, *(finished.value or ())]
        if isinstance(item, list):
            answer = yield item
        else:
            steps.append(item)
            answer = None
