"""A task that the user defines by functions, run on the Reasoner's model."""

from collections.abc import Callable, Generator, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from gov.custom.steps import Step, StepSearch, checked, listed
from gov.governors.budget import Ledger
from gov.search.model import Model
from gov.search.needs import Search
from gov.search.tree import Node
from gov.solving.solver import Solver


@dataclass(frozen=True)
class Task:
    """A search over your own states. `start` is its root, whose entropy is gated like any other.

    `propose(state, model)` returns the next steps, each with its state. It and `entropy` may
    `yield from model.write(...)` and `model.choose(...)`. The other functions take a state.
    """

    start: Step
    propose: Callable[[Any, Model], Iterable[Step] | Search[Iterable[Step]]]
    is_final: Callable[[Any], bool]
    entropy: Callable[[Any, Model], float | Search[float]] | None = None  # of steps that lack one
    value: Callable[[Any], float] | None = None  # in place of the steps' own values
    key: Callable[[Any], Hashable] | None = None  # equal keys are duplicates, in place of the text
    floor: float | None = None
    finals: int = 1
    one_at_a_time: bool = False  # offer a node's next best step only once nothing open is better

    def judged(self, step: Step) -> Step:
        return replace(
            step,
            final=bool(self.is_final(step.state)),
            value=self.value(step.state) if self.value else step.value,
            key=self.key(step.state) if self.key else None,
        )


class CustomRun(StepSearch):
    def __init__(self, solver: Solver, task: Task, ledger: Ledger) -> None:
        [root] = map(task.judged, listed([task.start]))
        checked([root], root)
        config, backend = solver.settings.flat(), dict(solver.identity)
        super().__init__(root, ledger, config, backend, task.floor, task.finals)
        self._task, self._model = task, solver.model()
        self._longest = solver.settings.depth.max_depth
        self._cap, self._untried = (
            solver.settings.breadth.max_breadth,
            dict[Node[Step], list[Step]](),
        )

    @property
    def prompt_tokens(self) -> int:
        return self._model.prompt_tokens

    def steps(self, node: Node[Step]) -> Search[list[Step]]:
        if not self._task.one_at_a_time:
            return (yield from self._after(node.state))
        if node not in self._untried:
            steps = yield from self._after(node.state)
            self._untried[node] = sorted(steps, key=lambda step: -step.value)
        best, self._untried[node] = self._untried[node][:1], self._untried[node][1:]
        if self._untried[node] and len(node.children) < self._cap:
            self.reopen(node, self._untried[node][0])
        return best

    def measure(self, step: Step) -> Search[float]:
        if not self._task.entropy:
            return (yield from super().measure(step))
        entropy = self._task.entropy(step.state, self._model)
        return (yield from entropy) if isinstance(entropy, Generator) else entropy

    def rest(self, node: Node[Step]) -> Search[list[Step]]:
        """Always the best step, with no alternatives kept."""
        line = [node.state]
        while not line[-1].final and len(line) <= self._longest and self.ledger.tokens_left:
            if not (steps := (yield from self._after(line[-1]))):
                break
            line.append(max(steps, key=lambda step: step.value))
        return line[1:]

    def _after(self, step: Step) -> Search[list[Step]]:
        proposed = self._task.propose(step.state, self._model)
        steps = (yield from _asking(proposed)) if isinstance(proposed, Generator) else proposed
        return checked([*map(self._task.judged, listed(steps))], self.tree.root.state)


def _asking(proposal: Generator[Any, Any, Any]) -> Search[list[Step]]:
    """A generator may return its steps, or yield them among its questions to the model."""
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
