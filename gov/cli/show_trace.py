"""Shows a trace in the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.segment import Segment, Segments
from rich.table import Column, Table
from rich.text import Text

from gov.cli.terminal import one_line, out, printable
from gov.search.trace import Trace, TraceNode, Usage
from gov.viewer.outline import Group, outline
from gov.viewer.wording import governors_share, why_stopped

if TYPE_CHECKING:
    from gov.viewer.graded import Graded

_DEEPEST = 20  # levels of indentation, as many as max_depth allows
_NARROWEST = 30  # columns left to a label, however deep it is


def show_trace(trace: Trace) -> None:
    if trace.answer is not None:
        out.print(Text(f"Answer: {printable(trace.answer)}\n", "bold"), soft_wrap=True)
    if trace.text:
        out.print(printable(trace.text) + "\n", soft_wrap=True)
    if trace.stop:
        status = Text(trace.status, "green" if trace.status == "confident" else "yellow")
        out.print(Text.assemble("Status: ", status, f" ({why_stopped(trace)})"))
    if len(trace.nodes) > 1 and trace.votes:
        shares = (f"{one_line(vote.answer, 30)} {vote.share:.0%}" for vote in trace.votes)
        out.print("Vote: " + ", ".join(shares))
    out.print(_cost(trace.usage))
    if trace.nodes:
        out.print(f"\nTree (entropy above {trace.config['entropy_threshold']} may be split):")
        for line in _tree(trace):
            out.print(Segments([*line.render(out), Segment.line()]), crop=False)


def show_graded(trace: Trace, graded: "Graded") -> None:
    """Print one method's trace on a problem, and then a table of how every method did on it."""
    shown = graded.shown
    out.print(Text(one_line(f"Problem {shown.problem}, {shown.method}: {shown.grade}"), "bold"))
    out.print(printable(trace.question) + "\n", soft_wrap=True)
    show_trace(trace)
    table = Table("Method", "Answer", "Grade", Column("Tokens", justify="right"), box=None)
    for row in graded.rows:
        tokens = "" if row.generated_tokens is None else f"{row.generated_tokens:.0f}"
        cells = one_line(row.method), one_line(row.answer or "", 30), row.grade, tokens
        table.add_row(*map(Text, cells), style="bold" if row is shown else None)
    out.print("", table)


def _cost(usage: Usage) -> str:
    cost = f"Cost: {usage.generated_tokens} generated and {usage.prompt_tokens} prompt tokens"
    if usage.seconds:
        cost += f", {usage.seconds:.1f} s"
    return f"{cost}, governors {share}" if (share := governors_share(usage)) else cost


def _tree(trace: Trace) -> Iterator[Text]:
    """Yield the tree's lines. Rich's `Tree` would hold them all and redraw each level for each."""
    path, width = set(trace.path), out.width
    needed = {id for node in trace.nodes for id in node.needs}
    guides: list[str] = []  # for each line, the guide lines that its children are indented by
    for item, above, depth, last in outline(trace):
        elbow, guide = ("└── ", "    ") if last else ("├── ", "│   ")
        before = "" if above is None else guides[above]
        guides.append(before + guide if 0 < depth < _DEEPEST else before)
        lead, hanging = (before + elbow, before + guide) if depth else ("", "")
        room = max(width - len(lead), _NARROWEST)
        if isinstance(item, Group):
            labels = [_group_label(item)]
        else:
            labels = list(_node_labels(item, item.id in path, item.id in needed))
        for label in labels:
            for part in label.wrap(out, room) if label.cell_len > room else [label]:
                yield Text.assemble(lead, part)
                lead = hanging


def _node_labels(node: TraceNode, winning: bool, needed: bool) -> Iterator[Text]:
    label = Text.assemble((f"[{node.entropy:.2f} {one_line(node.reason, 30)}] ", "cyan"))
    if needed:
        label.append(f"#{node.id} ", "dim")
    label.append(one_line(node.text), "bold" if winning else None)
    if node.needs:
        label.append(f" (needs {', '.join(f'#{id}' for id in node.needs)})", "dim")
    if node.answer is not None:
        label.append(f" → {one_line(node.answer, 30)}", "green")
    yield label
    if node.result is not None:
        yield Text(f"→ {one_line(node.result)}", "green")


def _group_label(group: Group) -> Text:
    why = f"{len(group.members)} {one_line(group.why, 40)}"
    return Text(f"{why}: {one_line(group.sample.text)}{group.cosine}", "dim")
