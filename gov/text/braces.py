"""Brace groups in LaTeX."""

import re


def braced(text: str) -> str | None:
    """Return the inside of the brace group that opens `text`, or None if it never closes."""
    depth = 0
    for brace in re.finditer(r"\\.|[{}]", text):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return text[1 : brace.start()]
    return None
