"""A `Task` whose steps the caller supplies between calls, for callers who run their own model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gov.custom.steps import Step, Task, check_keys
from gov.custom.task import CustomTask
from gov.errors import InputError
from gov.governors.breadth import BreadthGovernor, looking_up
from gov.governors.budget import UNLIMITED, Budget
from gov.governors.depth import DepthGovernor, checked_entropy
from gov.governors.parameters import parameters
from gov.governors.selection import Siblings
from gov.search.coroutines import Search
from gov.search.loop import expand
from gov.search.trace import Trace


@dataclass(frozen=True)
class Ask:
    """With `split`, tell alternatives for the next step. Without, tell the one way to the end."""

    split: bool
    path: tuple[Step, ...]  # from the root down to the node
    reason: str  # the depth governor's
    tokens_left: int

    @property
    def state(self) -> Any:
        return self.path[-1].state

    @property
    def text(self) -> str:
        """The steps so far, a line each, starting with the root's."""
        return "\n".join(step.text for step in self.path)


def _wait_for_steps(_state: Any, _model: None) -> Search[list[Step]]:
    """Pause the search with an empty request. `tell` sends the steps in as its answer."""
    return (yield [])


class AskTell:
    """Call `ask` and `tell` by turns until `ask` returns None, then read `result`."""

    def __init__(
        self,
        root: Step,
        *,
        depth: DepthGovernor | None = None,
        breadth: BreadthGovernor | None = None,
        budget: Budget = UNLIMITED,
        floor: float | None = None,
        finals: int = 1,
    ) -> None:
        depth = DepthGovernor(**parameters(depth, DepthGovernor))
        self._breadth = BreadthGovernor(**parameters(breadth, BreadthGovernor))
        config = parameters(budget, Budget) | depth.model_dump()
        config |= self._breadth.model_dump(exclude={"embedder"})
        self._task = Task(
            root, _wait_for_steps, floor=floor, finals=finals, execute=_wait_for_steps
        )
        self._run = CustomTask(self._task, budget.ledger(), config, {})
        self._check_candidates([root])
        self._search = expand(self._run, depth)
        self._embeddings: dict[str, Any] = {root.text: root.embedding}
        self._trace: Trace | None = None
        self._advance(None)

    def ask(self) -> Ask | None:
        """Return the same question until it is told, or None once the search is over."""
        node = self._run.current
        path = tuple(above.state for above in node.line)
        asked = Ask(node.descend, path, node.reason, self._run.ledger.tokens_left)
        return None if self._trace else asked

    def tell(self, steps: Iterable[Step], *, tokens: int = 0, again: bool = False) -> None:
        """Answer `ask` with steps that took `tokens` to generate.

        With `again`, the node is asked about once more. A call that is refused changes nothing.
        """
        if self._trace:
            raise InputError("the search is over: read result()")
        node, ledger, told = self._run.current, self._run.ledger, self._task.checked(steps)
        if node.descend:
            self._check_candidates(told)
        if not (isinstance(tokens, int) and tokens >= 0 and ledger.spend(tokens=tokens)):
            left = ledger.budget.max_tokens - ledger.tokens
            raise InputError(f"tokens must be a whole number from 0 to {left}, not {tokens!r}")
        self._embeddings |= {step.text: step.embedding for step in told}
        if again and told:
            self._run.reopen(node, node.state.value)
        self._advance(told)

    def result(self) -> Trace:
        """Return the trace. Before the search is over, it holds the best answer so far."""
        return self._trace or self._run.result("interrupted")

    def _check_candidates(self, steps: list[Step]) -> None:
        """Refuse what a governor would refuse, before any of it is in the tree."""
        root = self._task.start
        check_keys(steps, root)
        Siblings([step.text for step in steps])
        for step in steps:
            if not step.final:
                checked_entropy(step.entropy)
            if (step.embedding is None) != (root.embedding is None):
                raise InputError("give an embedding to the root and to every step, or to none")
        if root.embedding is not None:
            looking_up([s.text for s in (root, *steps)], [s.embedding for s in (root, *steps)])

    def _advance(self, answer: Any) -> None:
        try:
            while needs := self._search.send(answer):
                with self._run.ledger.governing():
                    answer = [self._select(siblings) for siblings in needs]
        except StopIteration as finished:
            self._trace = finished.value

    def _select(self, siblings: Any) -> Any:
        texts, embed = siblings.everything, None
        if self._task.start.embedding is not None:
            embed = looking_up(texts, [self._embeddings[text] for text in texts])
        return self._breadth.select_many([siblings], embed)[0]
