"""The expansion loop, turned inside out for callers who run their own model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gov.custom.steps import Step, StepSearch, checked, listed
from gov.errors import InputError
from gov.governors.breadth import BreadthGovernor, looking_up
from gov.governors.budget import UNLIMITED, Budget
from gov.governors.depth import DepthGovernor, checked_entropy
from gov.governors.parameters import parameters
from gov.governors.selection import Siblings
from gov.search.needs import Search
from gov.search.trace import Trace
from gov.search.tree import Node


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
        """The steps so far, a line each, after the root's."""
        return "\n".join(step.text for step in self.path)


class _Told(StepSearch):
    prompt_tokens = 0
    asked: Node[Step] | None = None
    told: Sequence[Step] = ()

    def steps(self, node: Node[Step]) -> Search[list[Step]]:
        self.asked = node
        yield []
        return list(self.told)

    rest = steps


def _measured(steps: list[Step]) -> list[Step]:
    """What the depth governor would refuse is refused before any of it is in the tree."""
    for step in steps:
        if not step.final:
            checked_entropy(step.entropy)
    return steps


class AskTell:
    """Call `ask` and `tell` by turns until `ask` gives None, then read `result`."""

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
        [self._root] = _measured(checked(listed([root]), root))
        depth = DepthGovernor(**parameters(depth, DepthGovernor))
        self._breadth = BreadthGovernor(**parameters(breadth, BreadthGovernor))
        config = parameters(budget, Budget) | depth.model_dump()
        config |= self._breadth.model_dump(exclude={"embedder"})
        self._run = _Told(root, budget.ledger(), config, {}, floor, finals)
        self._search = self._run.search(depth)
        self._embeddings: dict[str, Any] = {root.text: root.embedding}
        self._trace: Trace | None = None
        self._advance(None)

    def ask(self) -> Ask | None:
        """The same question until it is told. None once the search is over."""
        if not (node := self._run.asked):
            return None
        path = tuple(above.state for above in node.line)
        return Ask(node.descend, path, node.reason, self._run.ledger.tokens_left)

    def tell(self, steps: Iterable[Step], *, tokens: int = 0, again: bool = False) -> None:
        """`tokens` were generated for them. With `again`, the node is asked about once more.

        A call that is refused changes nothing.
        """
        if not (node := self._run.asked):
            raise InputError("the search is over: read result()")
        told, ledger = self._checked(steps, node), self._run.ledger
        if not (isinstance(tokens, int) and tokens >= 0 and ledger.spend(tokens=tokens)):
            left = ledger.budget.max_tokens - ledger.tokens
            raise InputError(f"tokens must be a whole number from 0 to {left}, not {tokens!r}")
        self._embeddings |= {step.text: step.embedding for step in told}
        if again and told and node.descend and len(node.children) < self._breadth.max_breadth:
            self._run.reopen(node)
        self._run.told = told
        self._advance([])

    def result(self) -> Trace:
        """Before the end, the best so far."""
        return self._trace or self._run.outcome("interrupted")

    def _checked(self, steps: Iterable[Step], node: Node[Step]) -> list[Step]:
        told = listed(steps)
        if not node.descend:  # nothing here is gated or compared
            return told
        _measured(checked(told, self._root))
        Siblings([step.text for step in told])
        if any((step.embedding is None) != (self._root.embedding is None) for step in told):
            raise InputError("give an embedding to the root and to every step, or to none")
        if self._root.embedding is not None:
            everything = [self._root, *told]
            looking_up([step.text for step in everything], [s.embedding for s in everything])
        return told

    def _advance(self, answer: Any) -> None:
        self._run.asked = None
        try:
            while needs := self._search.send(answer):
                with self._run.ledger.governing():
                    answer = [self._select(siblings) for siblings in needs]
        except StopIteration as finished:
            self._trace = finished.value

    def _select(self, siblings: Any) -> Any:
        if self._root.embedding is None:
            return self._breadth.select_many([siblings])[0]
        texts = siblings.everything
        embed = looking_up(texts, [self._embeddings[text] for text in texts])
        return self._breadth.select_many([siblings], embed)[0]
