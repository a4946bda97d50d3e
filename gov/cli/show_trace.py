"""A trace in the terminal."""

from rich.text import Text
from rich.tree import Tree

from gov.cli.terminal import one_line, out, printable
from gov.search.trace import Trace, TraceNode
from gov.search.tree import Rejected

_STOPS = {
    "executed": "the first draft's entropy was within the threshold",
    "decided": "the vote was decided",
    "undecided": "no branch was left to split within the budget",
    "no_answer": "no draft gave a short answer",
    "max_tokens": "the token budget ran out",
    "max_nodes": "the node budget ran out",
    "max_seconds": "time ran out",
    "interrupted": "interrupted",
}


def show_trace(trace: Trace) -> None:
    if trace.answer is not None:
        out.print(Text(f"Answer: {printable(trace.answer)}\n", "bold"), soft_wrap=True)
    if trace.text:
        out.print(printable(trace.text) + "\n", soft_wrap=True)
    status = Text(trace.status, "green" if trace.status == "confident" else "yellow")
    out.print(Text.assemble("Status: ", status, f" ({_STOPS.get(trace.stop, trace.stop)})"))
    if len(trace.nodes) > 1 and trace.votes:
        out.print(
            "Vote: " + ", ".join(f"{one_line(v.answer, 30)} {v.share:.0%}" for v in trace.votes)
        )
    usage = trace.usage
    out.print(
        f"Cost: {usage.generated_tokens} generated and {usage.prompt_tokens} prompt tokens, "
        f"{usage.seconds:.1f} s, governors {usage.governor_seconds / usage.seconds:.1%}\n"
    )
    out.print(f"Tree (entropy above {trace.config['entropy_threshold']} may be split):")
    branches: dict[int, Tree] = {}
    for node in trace.nodes:
        label = _node_label(node, node.id in trace.path)
        branches[node.id] = Tree(label) if node.parent is None else branches[node.parent].add(label)
    alike: dict[tuple[int, str], list[Rejected]] = {}
    for rejected in trace.rejected:
        if rejected.merged and rejected.twin:
            alike.setdefault((rejected.twin, "merged"), []).append(rejected)
        else:
            alike.setdefault((rejected.parent, f"dropped ({rejected.reason})"), []).append(rejected)
    for (home, why), group in alike.items():
        branches[home].add(_rejected_label(why, group))
    out.print(branches[0])


def _node_label(node: TraceNode, winning: bool) -> Text:
    label = Text.assemble((f"[{node.entropy:.2f} {node.reason}] ", "cyan"))
    label.append(one_line(node.text), "bold" if winning else None)
    return (
        label if node.answer is None else label.append(f" → {one_line(node.answer, 30)}", "green")
    )


def _rejected_label(why: str, group: list[Rejected]) -> Text:
    """One line for them all, with the one that is least like its twin."""
    farthest = min(group, key=lambda rejected: rejected.similarity or 0)
    cosine = "" if farthest.similarity is None else f" (cosine {farthest.similarity:.2f})"
    return Text(f"{len(group)} {why}: {one_line(farthest.text)}{cosine}", "dim")
