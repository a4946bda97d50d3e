"""The record of one run: what `solve` returns, and what `--json` prints."""

from collections import Counter
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from gov.search.tree import Node, Rejected

FORMAT = 1
Status = Literal["confident", "unresolved", "failed"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Usage(Record):
    prompt_tokens: int
    generated_tokens: int  # every token drawn, discarded ones too
    seconds: float
    governor_seconds: float


class TraceNode(Record):
    id: int
    parent: int | None
    depth: int
    text: str
    entropy: float  # the score that was gated
    nats: float
    reason: str
    support: int
    answer: str | None  # where its plan ends
    value: float | None
    plan: list[tuple[str, float]]  # each token's text and entropy
    result: str | None = None  # of a part: what executing or integrating it gave
    needs: list[int] = []  # of a part: the siblings whose results it was given


class Share(Record):
    answer: str
    share: float
    drafts: int


class Repair(Record):
    """A line of a draft as the model wrote it, and the start that replaced it."""

    before: str
    after: str


class Trace(Record):
    format: int = FORMAT
    task: Literal["solve", "decompose", "custom"] = "solve"
    question: str
    answer: str | None
    text: str  # the reasoning behind the answer, or the best reply if there is no short answer
    status: Status
    stop: str
    votes: list[Share] = []
    path: list[int] = []  # the nodes along `text`
    config: dict[str, Any]
    backend: dict[str, str]
    usage: Usage
    nodes: list[TraceNode] = []
    rejected: list[Rejected] = []
    repairs: list[Repair] = []  # in any draft, and only with `repair` on

    @property
    def tree(self) -> list[TraceNode]:
        """The nodes in order of growth, the root first."""
        return self.nodes

    def children(self, node: TraceNode) -> list[TraceNode]:
        return [other for other in self.nodes if other.parent == node.id]

    def actions(self) -> dict[str, int]:
        """Return how often each governor acted, by its reason."""
        counts = Counter(f"depth.{node.reason}" for node in self.nodes)
        counts.update(f"breadth.{rejected.action}" for rejected in self.rejected)
        counts["breadth.kept"] = max(len(self.nodes) - 1, 0)
        counts["repairs"] = len(self.repairs)
        return dict(counts)


def snapshot(node: Node[Any]) -> TraceNode:
    return TraceNode(
        id=node.id,
        parent=node.parent.id if node.parent else None,
        depth=node.depth,
        text=node.text,
        entropy=node.plan.entropy,
        nats=node.plan.nats,
        reason=node.reason,
        support=node.support,
        answer=node.plan.answer,
        value=node.plan.value,
        plan=[(token.text, round(token.entropy, 3)) for token in node.plan.tokens],
    )
