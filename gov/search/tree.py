"""The tree that a search grows, and what a task puts in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from gov.backends.protocol import Token
from gov.governors.budget import Ledger
from gov.governors.selection import Rejection, Selection, Siblings

S = TypeVar("S")  # what a task keeps with each node


@dataclass(frozen=True)
class Plan:
    """The model's draft from a node to the end of the task."""

    tokens: Sequence[Token]
    nats: float  # the estimator's raw figure
    entropy: float  # that figure on the threshold's scale
    answer: str | None = None
    value: float | None = None
    closed: str | None = None  # why there is nothing to split, if there is not

    @property
    def entropy_per_token(self) -> float:
        return sum(token.entropy for token in self.tokens) / max(len(self.tokens), 1)


@dataclass(frozen=True)
class Candidate(Generic[S]):
    text: str
    state: S
    value: float = 1.0


@dataclass(eq=False)
class Node(Generic[S]):
    id: int
    parent: "Node[S] | None"
    text: str
    state: S
    plan: Plan = field(init=False)
    reason: str = field(init=False)
    descend: bool = False  # the depth governor's word
    support: int = 1  # the candidates that it stands for
    children: "list[Node[S]]" = field(default_factory=list)

    @property
    def line(self) -> "list[Node[S]]":
        """The nodes from the root down to this one."""
        return [*self.parent.line, self] if self.parent else [self]

    @property
    def depth(self) -> int:
        return len(self.line) - 1

    def siblings(self, candidates: Sequence[Candidate[S]], floor: float) -> Siblings:
        return Siblings(
            texts=[candidate.text for candidate in candidates],
            values=[candidate.value for candidate in candidates],
            existing=[child.text for child in self.children],
            ancestors=[node.text for node in self.line],
            floor=floor,
        )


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


class Tree(Generic[S]):
    def __init__(self, text: str, state: S, ledger: Ledger) -> None:
        self.ledger = ledger
        ledger.spend(nodes=1)
        self.root = Node(0, None, text, state)
        self.nodes = [self.root]
        self.rejected: list[Rejected] = []

    def adopt(
        self, parent: Node[S], candidates: Sequence[Candidate[S]], selection: Selection
    ) -> list[Node[S]]:
        """Give `parent` the candidates that were kept, as far as the budget goes."""
        known = dict(enumerate([*parent.children, *parent.line], len(candidates)))
        born: list[Node[S]] = []
        for index in selection.kept:
            if self.ledger.spend(nodes=1):
                candidate = candidates[index]
                known[index] = Node(len(self.nodes), parent, candidate.text, candidate.state)
                for family in (self.nodes, parent.children, born):
                    family.append(known[index])
        for index, candidate in enumerate(candidates):
            if index not in known:
                why: Rejection | None = selection.reasons.get(index)
                twin = known.get(why.twin) if why and why.twin is not None else None
                merged = twin is not None and index in selection.merged
                if twin and merged:
                    twin.support += 1
                self.rejected.append(
                    Rejected(
                        parent=parent.id,
                        after=len(self.nodes) - 1,
                        text=candidate.text,
                        merged=merged,
                        reason=why.reason if why else "max_nodes",
                        twin=twin.id if twin else None,
                        similarity=why.similarity if why else None,
                    )
                )
        return born
