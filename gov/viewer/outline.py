"""Flattens a trace's tree into lines in reading order, without recursion."""

from collections import defaultdict
from typing import NamedTuple

from gov.search.trace import Trace, TraceNode
from gov.search.tree import Rejected


class Group(NamedTuple):
    """The candidates that were merged into one node, or dropped under it for one reason."""

    why: str
    members: list[Rejected]

    @property
    def sample(self) -> Rejected:
        """The member least similar to the text that it repeats, and so the likeliest mistake."""
        return min(self.members, key=lambda rejected: rejected.similarity or 0)

    @property
    def cosine(self) -> str:
        similarity = self.sample.similarity
        return "" if similarity is None else f" (cosine {similarity:.2f})"


class Line(NamedTuple):
    item: TraceNode | Group
    above: int | None  # the index of its parent's line
    depth: int
    last: bool  # whether it is its parent's last child


def outline(trace: Trace) -> list[Line]:
    below: dict[int | None, list[TraceNode | Group]] = defaultdict(list)
    for node in trace.nodes:
        below[node.parent].append(node)
    groups: dict[tuple[int, str], list[Rejected]] = defaultdict(list)
    for rejected in trace.rejected:
        if rejected.merged:
            home = rejected.parent if rejected.twin is None else rejected.twin
            groups[home, "merged"].append(rejected)
        else:
            groups[rejected.parent, f"dropped ({rejected.reason})"].append(rejected)
    for (home, why), members in groups.items():
        below[home].append(Group(why, members))

    lines: list[Line] = []
    waiting = [Line(root, None, 0, True) for root in below[None]]
    while waiting:
        lines.append(line := waiting.pop())
        if isinstance(line.item, TraceNode):
            items = enumerate(reversed(below.pop(line.item.id, [])))
            waiting += (Line(item, len(lines) - 1, line.depth + 1, i == 0) for i, item in items)
    return lines
