"""Renders a trace as a Mermaid flowchart."""

import re

from gov.search.trace import Trace, TraceNode
from gov.viewer.outline import Group, outline
from gov.viewer.wording import one_line

# Even inside quotes Mermaid reads HTML, Markdown, links, icons, maths and its own keywords, so all
# but plain characters go as entity codes: also the dot of "www." and the space of "direction LR".
# It marks those codes with ﬂ and ¶ while it parses, so text must not bring its own.
_SYNTAX = re.compile(r"[^\w .,+=/?()'\x80-\U0010ffff-]|[_ﬂ¶]|(?<=[^\W\d])\.(?=\S)|(?<=direction) ")
_WIDTH = 80
_STYLES = (
    "classDef winning stroke:#4f46e5,stroke-width:3px",
    "classDef rejected fill:none,stroke:#8b8f9a,stroke-dasharray:4 3",
)


def to_mermaid(trace: Trace) -> str:
    """Return a flowchart of the tree, from left to right. Thick arrows are the winning path."""
    chart, path, lines = ["flowchart LR", *_STYLES], set(trace.path), outline(trace)
    at = {line.item.id: i for i, line in enumerate(lines) if isinstance(line.item, TraceNode)}
    for i, (item, above, *_) in enumerate(lines):
        if isinstance(item, Group):
            head = f"{len(item.members)} {item.why}{item.cosine}"
            chart += [f"n{i}([{_label(head, item.sample.text)}]):::rejected", f"n{above} -.- n{i}"]
            continue
        style, arrow = (":::winning", "==>") if item.id in path else ("", "-->")
        end = item.answer if item.result is None else item.result
        outcome = [] if end is None else [f"→ {end}"]
        head = f"{item.entropy:.2f} {item.reason}"
        chart.append(f"n{i}[{_label(head, item.text, *outcome)}]{style}")
        if above is not None:
            chart.append(f"n{above} {arrow} n{i}")
        chart += (f"n{at[needed]} -. feeds .-> n{i}" for needed in item.needs)
    if not lines:
        chart.append(f"n0[{_label(trace.question, '→ ' + (trace.answer or 'no answer'))}]")
    return "\n  ".join(chart) + "\n"


def _label(*parts: str) -> str:
    safe = (_SYNTAX.sub(lambda m: f"#{ord(m[0])};", one_line(part, _WIDTH)) for part in parts)
    return '"' + "<br>".join(safe) + '"'
