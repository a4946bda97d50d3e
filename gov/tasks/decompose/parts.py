"""What a part is given: its background, and the results of the siblings that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

from gov.search.coroutines import Search, T, together
from gov.search.sampler import Draft
from gov.search.tree import Candidate, Node
from gov.tasks.decompose.prompts import Listed


@dataclass(eq=False)
class Part:
    listed_needs: Sequence[int] = ()  # places in its parent's list
    listed: "list[Candidate[Part]]" = field(default_factory=list)  # its own parts, as proposed
    attempt: Draft | None = None
    result: str | None = None
    whole: bool = False  # the result was written to its end
    sure: bool = False  # it is whole, and within the threshold

    def candidates(self, parts: Sequence[Listed]) -> "list[Candidate[Part]]":
        self.listed = [Candidate(part.text, Part(part.needs)) for part in parts]
        return self.listed


PartNode: TypeAlias = Node[Part]


def needs(node: PartNode) -> list[PartNode]:
    """Return the siblings whose results `node` needs. Joined parts pool their needs."""
    if node.parent is None:
        return []
    children = {child.state: child for child in node.parent.children}
    listed = node.parent.state.listed
    homes = [each.repeats if each.merged else children.get(each.state) for each in listed]
    own = (each for each, home in zip(listed, homes, strict=True) if home is node)
    wanted = {homes[place] for each in own for place in each.state.listed_needs}
    return [child for child in node.parent.children if child in wanted and child.id < node.id]


def given(node: PartNode) -> list[PartNode]:
    """Return the parts whose results `node` builds on, those of its ancestors included."""
    return [need for above in node.line for need in needs(above)]


def background(node: PartNode) -> str | None:
    return "\n".join(above.text for above in node.line[:-1]) or None


def in_order(nodes: Sequence[PartNode], work: Callable[[PartNode], Search[T]]) -> Search[list[T]]:
    """Return each node's `work`. A part waits for those that it needs; the rest share a batch."""
    waves: dict[PartNode, int] = {}
    for node in nodes:
        waves[node] = max((waves[need] + 1 for need in needs(node) if need in waves), default=0)
    done: dict[PartNode, T] = {}
    for _, group in groupby(sorted(nodes, key=waves.__getitem__), waves.__getitem__):
        wave = list(group)
        done.update(zip(wave, (yield from together(map(work, wave))), strict=True))
    return [done[node] for node in nodes]
