"""A best-first search over steps that somebody else writes."""

import heapq
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gov.errors import InputError
from gov.governors.budget import Ledger
from gov.governors.depth import DepthGovernor, checked_entropy
from gov.search import loop
from gov.search.needs import Search, together
from gov.search.run import GovernedRun
from gov.search.trace import Trace, TraceNode
from gov.search.tree import Candidate, Node, Plan, Rejected, Tree


@dataclass(frozen=True, eq=False)
class Step:
    """A candidate for a node's child."""

    text: str
    entropy: float | None = None  # of the plan from here on; only a final step needs none
    value: float = 1.0
    final: bool = False
    state: Any = None  # yours; it comes back when this step is asked about
    key: Hashable = None  # if the root has one, equal keys alone make duplicates
    embedding: Any = field(default=None, repr=False)


def listed(steps: Any) -> list[Step]:
    own: list[Any] = (
        [*steps] if isinstance(steps, Iterable) and not isinstance(steps, str) else [None]
    )
    if not all(isinstance(step, Step) for step in own):
        raise InputError("give a list of gov.Step")
    return own


def checked(steps: list[Step], root: Step) -> list[Step]:
    for step in steps:
        if not isinstance(step.text, str):
            raise InputError(f"a step's text must be text, not {type(step.text).__name__}")
        if not hasattr(step.value, "__float__"):
            raise InputError(f"a step's value must be a number, not {step.value!r:.60}")
        if not math.isfinite(step.value):
            raise InputError("values must be finite numbers")
        if not isinstance(step.key, Hashable) or (step.key is None) != (root.key is None):
            raise InputError("give a hashable key to the root and to every step, or to none")
    return steps


class StepSearch(GovernedRun[Step], loop.Task[Step]):
    """Subclasses say where steps come from. It ends at `finals` final steps, or with none left."""

    kind = "custom"
    all_needed = False

    def __init__(
        self,
        root: Step,
        ledger: Ledger,
        config: dict[str, Any],
        backend: dict[str, str],
        floor: float | None,
        finals: int,
    ) -> None:
        if not finals >= 1:
            raise InputError(f"finals must be at least 1, not {finals!r}")
        super().__init__(Tree(root.text, root, ledger, root.key), config, backend)
        self.floor, self._finals = floor, finals
        self._open: list[tuple[float, int]] = []
        self._queued, self._keys = 0, dict[Hashable, Node[Step]]()
        self._rests: dict[Node[Step], list[Step]] = {}  # how executed nodes went on
        self._ends: list[tuple[Node[Step], Step]] = []

    def steps(self, node: Node[Step]) -> Search[list[Step]]:
        """Alternatives for the step after an uncertain node."""
        raise NotImplementedError

    def rest(self, node: Node[Step]) -> Search[list[Step]]:
        """The one way on from an executed node, as far as it goes."""
        raise NotImplementedError

    def measure(self, step: Step) -> Search[float]:
        """The entropy of a step that came without one."""
        raise InputError(f"the step {step.text!r:.60} has no entropy")

    def draft(self, nodes: Sequence[Node[Step]]) -> Search[list[Plan]]:
        return together(map(self._plan, nodes))

    def execute(self, nodes: Sequence[Node[Step]]) -> Search[None]:
        for node in nodes:
            if not (node.plan.closed or self._solved or self.ledger.halted):
                rest = self._rests[node] = yield from self.rest(node)
                self._ends += [(node, step) for step in rest[-1:] if step.final]

    def choose(self, uncertain: Sequence[Node[Step]]) -> list[Node[Step]]:
        for node in uncertain[self._queued :]:
            self.reopen(node)
        self._queued = len(uncertain)
        if self._solved or not self._open:
            return []
        return [self.tree.nodes[heapq.heappop(self._open)[1]]]

    def propose(self, node: Node[Step]) -> Search[list[Candidate[Step]]]:
        steps = yield from self.steps(node)
        fresh = (step for step in steps if not self._met_elsewhere(step, node))
        return [Candidate(step.text, step, float(step.value), step.key) for step in fresh]

    @property
    def states(self) -> int:
        """The nodes, and the steps that executing them took."""
        return len(self.tree.nodes) + sum(map(len, self._rests.values()))

    def reopen(self, node: Node[Step], worth: Step | None = None) -> None:
        heapq.heappush(self._open, (-float((worth or node.state).value), node.id))

    def record(self, node: Node[Step]) -> TraceNode:
        rest = "\n".join(step.text for step in self._rests.get(node, ()))
        return super().record(node).model_copy(update={"result": rest or None})

    def search(self, depth: DepthGovernor) -> Search[Trace]:
        yield from loop.expand(self, self.tree, depth)
        return self.outcome()

    def outcome(self, stop: str | None = None) -> Trace:
        if not self._ends:
            stop = stop or self.ledger.exhausted or "exhausted"
            return self._grown(answer=None, text="", status="unresolved", stop=stop)
        node, last = max(self._ends, key=lambda end: end[1].value)
        steps = [*(above.state for above in node.line[1:]), *self._rests.get(node, ())]
        return self._grown(
            answer=last.text,
            text="\n".join(step.text for step in steps),
            status="confident",
            stop="solved",
            path=[above.id for above in node.line],
        )

    @property
    def _solved(self) -> bool:
        return len(self._ends) >= self._finals

    def _met_elsewhere(self, step: Step, parent: Node[Step]) -> bool:
        """The breadth governor sees siblings and ancestors. With keys, cousins are known too."""
        twin = self._keys.get(step.key)
        if (
            not twin
            or twin.parent is parent
            or twin.depth > parent.depth + 1
            or twin in parent.line
        ):
            return False
        after = len(self.tree.nodes) - 1
        self.tree.rejected.append(Rejected(parent.id, after, step.text, False, "repeated", twin.id))
        return True

    def _plan(self, node: Node[Step]) -> Search[Plan]:
        step = node.state
        if step.final:
            self._ends.append((node, step))
            return Plan((), 0, 0, step.text, float(step.value), "answer")
        if step.key is not None:
            self._keys[step.key] = node
        entropy = (yield from self.measure(step)) if step.entropy is None else step.entropy
        entropy = checked_entropy(entropy)
        return Plan((), entropy, entropy, None, float(step.value))
