"""The tree that a search grows, and what a task puts in it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from gov.backends.protocol import Token
from gov.governors.budget import Ledger
from gov.governors.selection import Rejection, Selection
from gov.kinds.signals import mean_entropy

S = TypeVar("S")  # what a task keeps with each node


@dataclass(frozen=True)
class Plan:
    """The model's draft from a node to the end of the task."""

    tokens: Sequence[Token]
    nats: float  # the estimator's raw figure
    entropy: float  # that figure on the threshold's scale
    answer: str | None = None
    value: float | None = None
    terminal: str | None = None  # the reason, if there is nothing to split

    @property
    def entropy_per_token(self) -> float:
        return mean_entropy(self.tokens)


@dataclass(eq=False)
class Candidate(Generic[S]):
    text: str
    state: S
    value: float = 1.0
    key: Hashable = None  # where a task has keys, they alone say what is a duplicate
    # What became of it:
    parent: "Node[S] | None" = None
    repeats: "Node[S] | None" = None  # the sibling or ancestor that stands in its place
    merged: bool = False


@dataclass(eq=False)
class Node(Generic[S]):
    id: int
    parent: "Node[S] | None"
    text: str
    state: S
    key: Hashable = None
    line: "list[Node[S]]" = field(init=False, repr=False)  # from the root down to this one
    plan: Plan = field(init=False)
    reason: str = ""  # for the depth governor's decision; empty until the node is gated
    descend: bool = False
    support: int = 1  # the candidates that it stands for
    children: "list[Node[S]]" = field(default_factory=list)

    def __post_init__(self) -> None:
        self.line = [*self.parent.line, self] if self.parent else [self]

    @property
    def depth(self) -> int:
        return len(self.line) - 1


@dataclass(frozen=True)
class Rejected:
    """A candidate that did not become a node."""

    parent: int
    after: int  # the last node that existed then
    text: str
    merged: bool
    reason: str
    twin: int | None = None  # the node that it repeats or that stands for its group
    similarity: float | None = None

    @property
    def action(self) -> str:
        """Its reason, except for one that was `merged`, or `clustered` with a better one."""
        if self.reason == "max_breadth" and self.twin is not None:
            return "clustered"
        return "merged" if self.merged else self.reason


class Tree(Generic[S]):
    def __init__(self, text: str, state: S, ledger: Ledger, key: Hashable = None) -> None:
        self.ledger = ledger
        ledger.spend(nodes=1)
        self.root = Node(0, None, text, state, key)
        self.nodes = [self.root]
        self.rejected: list[Rejected] = []

    def adopt(
        self, parent: Node[S], candidates: Sequence[Candidate[S]], selection: Selection
    ) -> list[Node[S]]:
        """Give `parent` the candidates that were kept, as far as the budget goes."""
        known = dict(enumerate([*parent.children, *parent.line], len(candidates)))
        born: list[Node[S]] = []
        # Parts are all needed, so a budget that cannot pay for all of them pays for none.
        affordable = not selection.texts or len(selection.kept) <= self.ledger.nodes_left
        for index in selection.kept:
            if affordable and self.ledger.spend(nodes=1):
                kept, text = candidates[index], selection.texts.get(index, candidates[index].text)
                known[index] = Node(len(self.nodes), parent, text, kept.state, kept.key)
                for family in (self.nodes, parent.children, born):
                    family.append(known[index])
        for index, candidate in enumerate(candidates):
            candidate.parent = parent
            if index not in known:
                why = selection.reasons.get(index)
                twin = known.get(why.twin) if why and why.twin is not None else None
                self._reject(candidate, why, twin, index in selection.merged)
        return born

    def _reject(
        self, candidate: Candidate[S], why: Rejection | None, twin: Node[S] | None, merged: bool
    ) -> None:
        assert candidate.parent
        if twin and why and why.reason != "max_breadth":
            candidate.repeats, candidate.merged = twin, merged
            twin.support += merged
        self.rejected.append(
            Rejected(
                parent=candidate.parent.id,
                after=len(self.nodes) - 1,
                text=candidate.text,
                merged=candidate.merged,
                reason=why.reason if why else "max_nodes",
                twin=twin.id if twin else None,
                similarity=why.similarity and round(why.similarity, 4) if why else None,
            )
        )
