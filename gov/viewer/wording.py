"""The phrases that all renderers share, and functions that make text safe to show."""

import re

from gov.search.trace import Trace, Usage

# Escape sequences and direction overrides would let a model's text redraw what is around it.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# A stop or a reason that is missing from these tables is shown as it is.
STOPS = {
    "executed": "the first draft's entropy was within the threshold",
    "decided": "the vote was decided",
    "undecided": "no branch was left to split within the budget",
    "no_answer": "no draft gave a short answer",
    "integrated": "the parts' results were integrated",
    "planned": "planned only, no part was executed",
    "unresolved_parts": "some parts stayed uncertain",
    "opinion": "the task asks for an opinion, so it has no parts and no right answer",
    "indivisible": "the attempt is uncertain, but the model found no parts",
    "solved": "a solution was found",
    "exhausted": "nothing was left to try",
    "max_tokens": "the token budget ran out",
    "max_nodes": "the node budget ran out",
    "max_seconds": "time ran out",
}
NODE_REASONS = {
    "uncertain": "Above the threshold, so it may be split.",
    "confident": "Within the threshold, so it is not split.",
    "stalled": "Entropy stopped falling along this line, so it is not split.",
    "max_depth": "Above the threshold, but at the deepest level allowed.",
    "answer": "It states the answer, so it is not gated.",
    "truncated": "Its draft was cut off.",
    "abandoned": "Its draft was given up before the end.",
}
CANDIDATE_REASONS = {
    "duplicate": "repeats a sibling",
    "ancestor": "repeats an ancestor",
    "repeated": "reached before by another route",
    "weak": "below the value floor",
    "max_breadth": "no room under the cap",
    "regrouped": "joined to another part to fit the cap",
    "alone": "one part alone is no split",
    "max_nodes": STOPS["max_nodes"],
}


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def why_stopped(trace: Trace) -> str:
    return STOPS.get(trace.stop) or one_line(trace.stop, 400)


def governors_share(usage: Usage) -> str | None:
    """Return the governors' share of the time, or None if they were not timed or did not run."""
    timed = usage.seconds > 0 and usage.governor_seconds > 0
    return f"{usage.governor_seconds / usage.seconds:.1%}" if timed else None
