"""Renders a decomposition as a Markdown outline."""

import re

from gov.search.trace import Trace
from gov.viewer.wording import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!$@]|:(?=//)|^[-+=]|(?<=^\d)[.)]|(?<=^\d\d)[.)]|(?<=www)\.")


def to_markdown(trace: Trace) -> str:
    """Return the numbered parts, each with what it needs and its result. All text is escaped."""
    labels, children = {0: ""}, {node.id: list[int]() for node in trace.nodes}
    for node in trace.nodes:
        if node.parent is not None:
            children[node.parent].append(node.id)
            labels[node.id] = f"{labels[node.parent]}{len(children[node.parent])}."
    lines, stack = [f"# {' '.join(_escaped(trace.question))}", ""], children.get(0, [])[::-1]
    while stack:
        node = trace.nodes[stack.pop()]
        stack += children[node.id][::-1]
        indent, after = "  " * (node.depth - 1), ", ".join(labels[n][:-1] for n in node.needs)
        title = f"{indent}- **{labels[node.id]}** {' '.join(_escaped(node.text))}"
        lines.append(f"{title} *(after {after})*" if after else title)
        lines += [f"{indent}  > {line}  " for line in _escaped(node.result or "")]
    if trace.text:
        lines += [""] * bool(lines[-1]) + ["## Result", ""]
        lines += [f"{line}  " for line in _escaped(trace.text)]
    return "\n".join(lines).rstrip() + "\n"


def _escaped(text: str) -> list[str]:
    lines = (line.strip() for line in printable(text).splitlines())
    return [_MARKUP.sub(r"\\\g<0>", line) for line in lines if line]
